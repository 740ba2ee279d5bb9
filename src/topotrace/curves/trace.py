"""Pixels to regions, such that painting the regions gives the same pixels back."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from skimage import measure

from topotrace.compiled import kernel
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError

# Where two pixels meet only at a corner, each gives up this much so that polygons stay valid.
_CHAMFER = 1 / 32


class Rings(NamedTuple):
    """Rings in the order of their images. A piece's outline comes before its holes."""

    points: np.ndarray  # of all the rings, end to end
    # These have an entry for each ring.
    ends: np.ndarray
    images: np.ndarray
    pieces: np.ndarray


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
    points, ends, _, owners = trace_rings([np.pad(pieces, 1)], smooth=smooth)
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
    points, ends, _, _ = trace_rings([padded], smooth=True)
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


def trace_rings(images: Sequence[np.ndarray], *, smooth: bool) -> Rings:
    """Walk round every ring in some int32 images of numbered pieces, each with a margin of zeros.

    Many small images are traced much sooner together than one by one.
    """
    flat = np.concatenate(images, axis=None)
    offsets = np.cumsum([0, *(image.size for image in images)])
    widths = np.array([image.shape[1] for image in images])
    unwalked = np.zeros(len(flat), bool)  # marks the pixels whose top side is on a ring
    for (first, stop), width in zip(pairwise(offsets.tolist()), widths.tolist(), strict=True):
        below = slice(first + width, stop)
        np.not_equal(flat[below], flat[first : stop - width], out=unwalked[below])
    unwalked &= flat != 0
    starts = np.flatnonzero(unwalked)
    in_image, pieces = np.searchsorted(offsets, starts, side="right") - 1, flat[starts]
    strides = widths[in_image]
    rows, columns = np.divmod(starts - offsets[in_image], strides)
    walks = np.column_stack([starts, rows - 1, columns - 1, strides, pieces, pieces + 1])
    # A ring has as many bottom sides as top sides, and each has a corner of two points at each end.
    points, ends = np.empty((8 * len(starts), 2)), np.zeros(len(walks), np.int64)
    _walk_rings(flat, walks, 0.5 if smooth else _CHAMFER, smooth, unwalked, points, ends)
    walked = np.flatnonzero(ends)
    return Rings(points[: ends.max(initial=0)], ends[walked], in_image[walked], pieces[walked])


def trace_outlines(values: np.ndarray, walks: np.ndarray, sides: int) -> tuple[np.ndarray, ...]:
    """Return the points of some pieces' smooth outlines, end to end, and where each outline ends.

    The pieces may nest, and have no more than so many `sides` of pixels along all their outlines.
    Each has a row of `walks`: the index in the flat int32 `values` of its first pixel, that
    pixel's row and column, the step from row to row, and the start and end of its range of values.
    """
    points, ends = np.empty((2 * sides, 2)), np.zeros(len(walks), np.int64)
    _walk_rings(values, walks, 0.5, True, np.empty(0, bool), points, ends)
    return points[: ends.max(initial=0)], ends


@kernel
def _walk_rings(
    values: np.ndarray,
    walks: np.ndarray,
    cut: float,
    smooth: bool,
    unwalked: np.ndarray,
    points: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill the last two arrays. Unless `unwalked` is empty, no ring is walked twice.

    The walk is at pixel (r, c), and heads along (dr, dc).
    """
    count = 0
    for n in range(len(walks)):
        start, r, c = walks[n, 0], walks[n, 1], walks[n, 2]
        width, low, high = walks[n, 3], walks[n, 4], walks[n, 5]
        if len(unwalked) and not unwalked[start]:
            continue
        pixel, dr, dc = start, 0, -1
        last_row = last_column = np.nan
        while True:
            if len(unwalked) and dc == -1:
                unwalked[pixel] = False
            ahead, outwards = pixel + dr * width + dc, dc * width - dr
            is_convex = (values[ahead] < low) | (values[ahead] >= high)
            across = (low <= values[ahead + outwards]) & (values[ahead + outwards] < high)
            next_r, next_c = r + dr + across * dc, c + dc - across * dr
            if is_convex or across:
                turn = -1 if is_convex else 1
                gap = cut if smooth or (across and is_convex) else 0.0
                row, column = r + (dr + dc) / 2, c + (dc - dr) / 2
                before_row, before_column = row - gap * dr, column - gap * dc
                if before_row != last_row or before_column != last_column:
                    points[count, 0], points[count, 1] = before_row, before_column
                    count += 1
                dr, dc = turn * dc, -turn * dr
                last_row, last_column = row + gap * dr, column + gap * dc
                points[count, 0], points[count, 1] = last_row, last_column
                count += gap > 0
            if not is_convex:
                pixel, r, c = ahead + across * outwards, next_r, next_c
            if pixel == start and dc == -1:
                break
        ends[n] = count
