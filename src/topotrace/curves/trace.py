"""Pixels to regions, such that painting the regions gives the same pixels back."""

import numpy as np
from skimage import measure

from topotrace.compiled import kernel
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError

# Where two pixels meet only at a corner, each gives up this much so that polygons stay valid.
_CHAMFER = 1 / 32


def from_labels(labels: np.ndarray, *, smooth: bool = False) -> list[Region]:
    """Trace the objects of a label image, such that `to_labels` restores it.

    Parameters
    ----------
    labels : (..., H, W) array
        Whole numbers or booleans; 0 is background. In a stack, each plane is traced.
    smooth : bool
        Cut across the pixels' corners, which gives a truer perimeter. By default, outlines follow
        the pixels' edges.

    Returns
    -------
    regions : list of Region
        One for each 4-connected piece of each label, in order of plane and label.

    Examples
    --------
    >>> from topotrace import from_labels
    >>> (ring,) = from_labels([[5, 5, 5], [5, 0, 5], [5, 5, 5]])
    >>> ring.label, ring.area, len(ring.holes)
    (5, 8.0, 1)
    """
    labels = as_labels(labels)
    if labels.ndim > 2:
        return [
            region.replace(plane=plane)
            for plane in np.ndindex(labels.shape[:-2])
            for region in from_labels(labels[plane], smooth=smooth)
        ]
    if not labels.any():
        return []
    pieces = measure.label(labels, connectivity=1).astype(np.int32)
    points, ends, owners = _trace_pieces(np.pad(pieces, 1), 0.5 if smooth else _CHAMFER, smooth)
    rings: dict[int, list[np.ndarray]] = {}
    for ring, owner in zip(np.split(points, ends[:-1]), owners.tolist(), strict=True):
        rings.setdefault(owner, []).append(ring)
    values = np.zeros(len(rings) + 1, labels.dtype)
    values[pieces] = labels
    regions = [
        Region(outline, holes, label=int(values[piece]))
        for piece, (outline, *holes) in rings.items()
    ]
    return sorted(regions, key=lambda region: region.label or 0)


def trace_piece(padded: np.ndarray) -> list[np.ndarray]:
    """Return the smooth rings of one piece, which is given as int32 ones in a margin of zeros."""
    points, ends, _ = _trace_pieces(padded, 0.5, True)
    return np.split(points, ends[:-1]) if len(ends) > 1 else [points]


def as_labels(labels: np.ndarray) -> np.ndarray:
    """Check that an array holds labels, and give it a whole-number type."""
    labels = np.asarray(labels)
    if labels.ndim < 2 or labels.dtype.kind not in "biuf":
        raise TopoTraceError(f"Labels must be an image of whole numbers, not {labels.shape}.")
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all() or (labels % 1).any():
            raise TopoTraceError("Labels must be whole numbers; threshold a probability first.")
        labels = labels.astype(np.int64)
    if labels.min(initial=0) < 0:
        raise TopoTraceError("Labels must not be negative; 0 is the background.")
    return labels.astype(np.uint8) if labels.dtype == bool else labels


@kernel
def _trace_pieces(
    pieces: np.ndarray, cut: float, smooth: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Walk round every ring of a padded image of pieces. A piece's outline comes first."""
    height, width = pieces.shape
    sides = 0
    for r in range(1, height):
        for c in range(1, width):
            sides += 2 * (pieces[r, c] != pieces[r - 1, c]) + 2 * (pieces[r, c] != pieces[r, c - 1])
    points = np.empty((2 * sides, 2))
    ends, owners = np.empty(sides // 4 + 1, np.int64), np.empty(sides // 4 + 1, np.int64)
    walked = np.zeros((height, width), np.bool_)
    count = rings = 0
    for top in range(1, height - 1):
        for left in range(1, width - 1):
            piece = pieces[top, left]
            if piece == 0 or pieces[top - 1, left] == piece or walked[top, left]:
                continue
            r, c, dr, dc, start = top, left, 0, -1, count
            while True:
                out_r, out_c = dc, -dr  # the side of pixel (r, c) that we walk along
                if out_r == -1:
                    walked[r, c] = True
                corner_r, corner_c = r - 1 + (dr + out_r) / 2, c - 1 + (dc + out_c) / 2
                ahead = pieces[r + dr, c + dc] == piece
                across = pieces[r + dr + out_r, c + dc + out_c] == piece
                was_r, was_c = dr, dc
                if not ahead:
                    dr, dc = -out_r, -out_c
                elif across:
                    r, c, dr, dc = r + dr + out_r, c + dc + out_c, out_r, out_c
                else:
                    r, c = r + dr, c + dc
                if dr != was_r:
                    gap = cut if smooth or (across and not ahead) else 0.0
                    for step_r, step_c in ((-was_r, -was_c), (dr, dc)):
                        row, column = corner_r + gap * step_r, corner_c + gap * step_c
                        if (
                            count == start
                            or points[count - 1, 0] != row
                            or points[count - 1, 1] != column
                        ):
                            points[count, 0], points[count, 1] = row, column
                            count += 1
                if r == top and c == left and dc == -1:
                    break
            ends[rings], owners[rings] = count, piece
            rings += 1
    return points[:count], ends[:rings], owners[:rings]
