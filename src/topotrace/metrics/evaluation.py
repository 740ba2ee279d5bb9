"""How near a segmentation is to the truth, by the standard definitions."""

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.curves.trace import as_labels, from_labels
from topotrace.errors import TopoTraceError
from topotrace.shape.registration import shape_distance
from topotrace.topology.betti import label_holes

_MOST_SHAPES = 40

MEANINGS = {
    "hausdorff": "The furthest that a pixel of one mask lies from the other, in pixels.",
    "hamming": "The share of all pixels on which the masks differ.",
    "jaccard": "The Jaccard distance, 1 - intersection / union.",
    "pm": "Luo and Strait's measure, 1 - TP / (TP + FP + FN); it equals the Jaccard distance.",
    "dice": "Twice the intersection over the sum of the areas; 1 is perfect.",
    "f1": "Objects matched at an IoU above one half; 1 is perfect.",
    "elastic": f"The mean elastic distance of up to {_MOST_SHAPES} matched outlines, in radians.",
    "pieces_error": "How far the number of pieces is off.",
    "holes_error": "How far the number of holes is off.",
}


def evaluate(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Compare two label images or masks; `MEANINGS` explains the keys.

    In a mask of one value, each piece counts as an object. What has no meaning is NaN.
    """
    found, truth = as_labels(found), as_labels(truth)
    if found.shape != truth.shape:
        raise TopoTraceError(f"The result has shape {found.shape}, and the truth {truth.shape}.")
    a, b = found > 0, truth > 0
    both, either = int((a & b).sum()), int((a | b).sum())
    objects = _objects(found), _objects(truth)
    matches, counts = _matches(*objects), [int(labels.max()) for labels in objects]
    errors = np.abs(_topology(found) - _topology(truth))
    return {
        "hausdorff": _hausdorff(a, b),
        "hamming": (either - both) / a.size,
        "jaccard": 1 - both / either if either else 0.0,
        "pm": 1 - both / either if either else 0.0,
        "dice": 2 * both / (both + either) if either else 1.0,
        "f1": 2 * len(matches) / sum(counts) if sum(counts) else 1.0,
        "elastic": _elastic(*objects, [(1, 1)] if counts == [1, 1] else matches),
        "pieces_error": int(errors[0]),
        "holes_error": int(errors[1]),
    }


def _objects(labels: np.ndarray) -> np.ndarray:
    values = np.union1d(labels, np.zeros(1, labels.dtype))
    return ndi.label(labels)[0] if len(values) <= 2 else np.searchsorted(values, labels)


def _matches(found: np.ndarray, truth: np.ndarray) -> list[tuple[int, int]]:
    """Above one half, a match is unique, so nothing has to be assigned."""
    width, shared = int(truth.max()) + 1, (found > 0) & (truth > 0)
    keys, both = np.unique(
        found[shared].astype(np.int64) * width + truth[shared], return_counts=True
    )
    a, b = np.divmod(keys, width)
    good = 3 * both > np.bincount(found.ravel())[a] + np.bincount(truth.ravel())[b]
    return list(zip(a[good].tolist(), b[good].tolist(), strict=True))


def _hausdorff(a: np.ndarray, b: np.ndarray) -> float:
    if not (a.any() and b.any()):
        return np.inf if a.any() or b.any() else 0.0
    return float(max(ndi.distance_transform_edt(~x)[y].max() for x, y in ((a, b), (b, a))))


def _topology(labels: np.ndarray) -> np.ndarray:
    pieces = measure.label(labels, connectivity=1)
    boxes = enumerate(ndi.find_objects(pieces), 1)
    return np.array([pieces.max(), sum(label_holes(pieces[box] == i)[1] for i, box in boxes)])


def _elastic(found: np.ndarray, truth: np.ndarray, matches: list[tuple[int, int]]) -> float:
    if found.ndim != 2 or not matches:
        return np.nan
    first, second = (
        {
            region.label: region.outline
            for region in sorted(from_labels(x, smooth=True), key=lambda r: r.area)
        }
        for x in (found, truth)
    )
    chosen = matches[:: (len(matches) - 1) // _MOST_SHAPES + 1]
    return float(np.mean([shape_distance(first[a], second[b]) for a, b in chosen]))
