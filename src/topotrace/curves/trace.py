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


def _trace_pieces(
    pieces: np.ndarray, cut: float, smooth: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Walk round every ring of a padded image of pieces. A piece's outline comes first.

    Return all the points, and each ring's end among them and its piece.
    """
    flat, width = pieces.ravel(), pieces.shape[1]
    unwalked = np.zeros(len(flat), bool)  # marks the pixels whose top side is on a ring
    np.not_equal(flat[width:], flat[:-width], out=unwalked[width:])
    (starts,) = unwalked.nonzero()
    # Such a side is on two rings at most, and has a corner of two points at each end.
    points = np.empty((8 * len(starts), 2))
    ends, owners = np.empty((2, len(starts)), np.int64)
    rings = _walk_rings(flat, width, starts, cut, smooth, unwalked, points, ends, owners)
    return points[: ends[rings - 1] if rings else 0], ends[:rings], owners[:rings]


@kernel
def _walk_rings(
    pieces: np.ndarray,
    width: int,
    starts: np.ndarray,
    cut: float,
    smooth: bool,
    unwalked: np.ndarray,
    points: np.ndarray,
    ends: np.ndarray,
    owners: np.ndarray,
) -> int:
    """Fill the last three arrays, and return the number of rings. The walk heads along (dr, dc)."""
    count = rings = 0
    for start in starts:
        piece = pieces[start]
        if piece == 0 or not unwalked[start]:
            continue
        pixel, dr, dc = start, 0, -1
        last_row = last_column = np.nan
        while True:
            if dc == -1:
                unwalked[pixel] = False
            ahead, outwards = pixel + dr * width + dc, dc * width - dr
            is_convex, across = pieces[ahead] != piece, pieces[ahead + outwards] == piece
            if is_convex or across:
                turn = -1 if is_convex else 1
                gap = cut if smooth or (across and is_convex) else 0.0
                row = pixel // width - 1 + (dr + dc) / 2
                column = pixel % width - 1 + (dc - dr) / 2
                before_row, before_column = row - gap * dr, column - gap * dc
                if before_row != last_row or before_column != last_column:
                    points[count, 0], points[count, 1] = before_row, before_column
                    count += 1
                dr, dc = turn * dc, -turn * dr
                last_row, last_column = row + gap * dr, column + gap * dc
                points[count, 0], points[count, 1] = last_row, last_column
                count += gap > 0
            if not is_convex:
                pixel = ahead + across * outwards
            if pixel == start and dc == -1:
                break
        ends[rings], owners[rings] = count, piece
        rings += 1
    return rings
