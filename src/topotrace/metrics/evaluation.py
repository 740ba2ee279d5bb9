"""How near a segmentation is to the truth, by the standard definitions."""

import math

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.curves.trace import as_labels, from_labels
from topotrace.errors import TopoTraceError
from topotrace.shape.registration import shape_distance
from topotrace.topology.betti import label_holes

_MAX_SHAPES = 40

MEANINGS = {
    "hausdorff": "The furthest that a pixel of one mask lies from the other, in pixels.",
    "hamming": "The share of all pixels on which the masks differ.",
    "jaccard": "The Jaccard distance, 1 - intersection / union.",
    "pm": "Luo and Strait's measure, 1 - TP / (TP + FP + FN); it equals the Jaccard distance.",
    "dice": "Twice the intersection over the sum of the areas; 1 is perfect.",
    "f1": "Objects matched at an IoU above one half; 1 is perfect.",
    "elastic": f"The mean elastic distance of up to {_MAX_SHAPES} matched outlines, in radians.",
    "pieces_error": "How far the number of pieces is off.",
    "holes_error": "How far the number of holes is off.",
}


def evaluate(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Compare a segmentation with the truth.

    Parameters
    ----------
    found, truth : arrays of the same shape
        Label images or masks. In a mask of one value, each piece counts as an object.

    Returns
    -------
    scores : dict of float
        `dice` and `f1` are 1 at best. `hausdorff`, `hamming`, `jaccard`, `pm`, `elastic`,
        `pieces_error` and `holes_error` are distances, so 0 at best. What has no meaning is NaN.

    Examples
    --------
    >>> import numpy as np, topotrace
    >>> truth = np.zeros((20, 20), bool)
    >>> truth[5:15, 5:15] = True
    >>> scores = topotrace.evaluate(np.roll(truth, 2, axis=1), truth)
    >>> scores["dice"], scores["hausdorff"]
    (0.8, 2.0)
    """
    found, truth = as_labels(found), as_labels(truth)
    if found.shape != truth.shape:
        raise TopoTraceError(f"The result has shape {found.shape}, and the truth {truth.shape}.")
    found_mask, true_mask = found > 0, truth > 0
    both = int((found_mask & true_mask).sum())
    either = int((found_mask | true_mask).sum())
    found_objects, true_objects = numbered_objects(found), numbered_objects(truth)
    counts = [int(found_objects.max()), int(true_objects.max())]
    matches = matched_objects(found_objects, true_objects)
    compared = [(1, 1)] if counts == [1, 1] else matches  # a lone pair counts however far apart
    pieces_error, holes_error = np.abs(_pieces_and_holes(found) - _pieces_and_holes(truth))
    return {
        "hausdorff": _hausdorff(found_mask, true_mask),
        "hamming": (either - both) / found.size,
        "jaccard": 1 - both / either if either else 0.0,
        "pm": 1 - both / either if either else 0.0,
        "dice": 2 * both / (both + either) if either else 1.0,
        "f1": 2 * len(matches) / sum(counts) if sum(counts) else 1.0,
        "elastic": _elastic(found_objects, true_objects, compared),
        "pieces_error": int(pieces_error),
        "holes_error": int(holes_error),
    }


def numbered_objects(labels: np.ndarray) -> np.ndarray:
    """Number the objects from 1 without gaps."""
    values = np.union1d(labels, np.zeros(1, labels.dtype))
    return ndi.label(labels)[0] if len(values) <= 2 else np.searchsorted(values, labels)


def matched_objects(found: np.ndarray, truth: np.ndarray) -> list[tuple[int, int]]:
    """Pair the objects whose IoU is above one half. No object can have two such partners."""
    width = int(truth.max()) + 1
    shared = (found > 0) & (truth > 0)
    keys, both = np.unique(
        found[shared].astype(np.int64) * width + truth[shared], return_counts=True
    )
    a, b = np.divmod(keys, width)
    either = np.bincount(found.ravel())[a] + np.bincount(truth.ravel())[b] - both
    good = 2 * both > either
    return list(zip(a[good].tolist(), b[good].tolist(), strict=True))


def _hausdorff(a: np.ndarray, b: np.ndarray) -> float:
    if not (a.any() and b.any()):
        return np.inf if a.any() or b.any() else 0.0
    return float(max(ndi.distance_transform_edt(~x)[y].max() for x, y in ((a, b), (b, a))))


def _pieces_and_holes(labels: np.ndarray) -> np.ndarray:
    pieces = measure.label(labels, connectivity=1)
    boxes = enumerate(ndi.find_objects(pieces), 1)
    return np.array([pieces.max(), sum(label_holes(pieces[box] == i)[1] for i, box in boxes)])


def _elastic(found: np.ndarray, truth: np.ndarray, matches: list[tuple[int, int]]) -> float:
    if found.ndim != 2 or not matches:
        return np.nan
    first, second = _largest_outlines(found), _largest_outlines(truth)
    chosen = matches[:: math.ceil(len(matches) / _MAX_SHAPES)]
    return float(np.mean([shape_distance(first[a], second[b]) for a, b in chosen]))


def _largest_outlines(labels: np.ndarray) -> dict[int | None, np.ndarray]:
    """Return the outline of each label's largest piece."""
    smallest_first = sorted(from_labels(labels, smooth=True), key=lambda region: region.area)
    return {region.label: region.outline for region in smallest_first}
