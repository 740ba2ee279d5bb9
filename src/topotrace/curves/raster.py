"""Regions to pixels. A pixel belongs to a region if its centre does."""

from collections.abc import Iterable, Sequence
from math import floor
from typing import Any

import numpy as np

from topotrace.compiled import inlined, kernel, read_only
from topotrace.curves.region import Region, numbered
from topotrace.errors import TopoTraceError

Window = tuple[slice, slice]


def to_labels(regions: Iterable[Region], shape: Sequence[int]) -> np.ndarray:
    """Paint regions into a label image. A pixel belongs to a region if its centre does.

    Parameters
    ----------
    regions : iterable of Region
        Those without a label are numbered in order. Contested pixels go to the earlier region.
    shape : sequence of int
        With more than two axes, each region lands on its own plane.

    Returns
    -------
    labels : array
        The type is uint16, or wider where the labels need it.

    Examples
    --------
    >>> from topotrace import Region, to_labels
    >>> box = Region([(0.5, 0.5), (0.5, 2.5), (1.5, 2.5), (1.5, 0.5)], label=7)
    >>> to_labels([box], (3, 4)).tolist()
    [[0, 0, 0, 0], [0, 7, 7, 0], [0, 0, 0, 0]]
    """
    regions = numbered(regions)
    labels = np.zeros(tuple(shape), label_type(regions))
    for region in reversed(regions):
        plane = labels if labels.ndim == 2 else plane_of(labels, region)
        window, mask = rasterise(region, plane.shape)
        plane[window][mask] = region.label
    return labels


def label_type(regions: Iterable[Region]) -> np.dtype:
    """Return the narrowest type, from uint16 up, that holds the regions' labels."""
    largest = max((region.label or 0 for region in regions), default=0)
    return np.promote_types(np.min_scalar_type(largest), np.uint16)


def plane_of(stack: np.ndarray, region: Region) -> np.ndarray:
    """Return a view of the plane of `stack` that the region lies in."""
    view = np.moveaxis(stack, region.axes or (-2, -1), (-2, -1))
    if len(region.plane) != stack.ndim - 2 or not all(
        0 <= index < size for index, size in zip(region.plane, view.shape, strict=False)
    ):
        raise TopoTraceError(
            f"A region on plane {region.plane} does not fit shape {stack.shape}. "
            "For one image, give its height and width only."
        )
    return view[region.plane]


def rasterise(region: Region, shape: Sequence[int]) -> tuple[Window, np.ndarray]:
    """Return the region's bounding window within `shape`, and its mask there."""
    rows, columns = (
        slice(min(max(floor(places.min()), 0), size), min(max(floor(places.max()) + 1, 0), size))
        for places, size in zip(region.outline.T, map(int, shape), strict=True)
    )
    return (rows, columns), mask_in(region, (rows, columns))


def mask_in(region: Region, window: Window) -> np.ndarray:
    """Return the region's mask in any window, however little of the region lies there."""
    rows, columns = window
    mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
    for ring in region.rings:
        _mark_crossings(read_only(ring), rows.start, columns.start, mask)
    _fill_between_crossings(mask)
    return mask


def erase(region: Region, window: Window, mask: np.ndarray) -> None:
    """Clear a region's pixels in a mask that covers `window`, working only where both are."""
    (rows, columns), bounds = window, region.bounds
    top, bottom = max(int(bounds[0]), rows.start), min(int(bounds[2]) + 1, rows.stop)
    left, right = max(int(bounds[1]), columns.start), min(int(bounds[3]) + 1, columns.stop)
    if top < bottom and left < right:
        own = mask_in(region, (slice(top, bottom), slice(left, right)))
        mask[top - rows.start :, left - columns.start :][: bottom - top, : right - left] &= ~own


@inlined
def first_column_past(row: int, r0: float, c0: float, r1: float, c1: float) -> int:
    """Return the first column of `row` right of a side. As in ImageJ, a centre on it is not."""
    if r1 < r0:
        r0, c0, r1, c1 = r1, c1, r0, c0
    return int(np.floor(c0 + (row - r0) * (c1 - c0) / (r1 - r0))) + 1


@kernel
def _mark_crossings(ring: np.ndarray, top: int, left: int, mask: np.ndarray) -> None:
    height, width = mask.shape
    for i in range(len(ring)):
        r0, c0, r1, c1 = ring[i - 1, 0], ring[i - 1, 1], ring[i, 0], ring[i, 1]
        first, last = max(np.ceil(min(r0, r1)), top), min(np.ceil(max(r0, r1)), top + height)
        for row in range(int(first), int(last)):
            column = max(first_column_past(row, r0, c0, r1, c1) - left, 0)
            if column < width:
                mask[row - top, column] = not mask[row - top, column]


@kernel
def _fill_between_crossings(mask: np.ndarray) -> None:
    for row in range(mask.shape[0]):
        inside = False
        for column in range(mask.shape[1]):
            inside = inside != mask[row, column]
            mask[row, column] = inside


def window_round(mask: np.ndarray, *, share: float = 0.0, pixels: int = 0) -> Any:
    """Return the slices that hold a mask with a margin, or all of an image whose mask is empty."""
    box = []
    for axis, size in enumerate(mask.shape):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        held = np.flatnonzero(mask.any(others)).tolist()
        box.append(slice(held[0], held[-1] + 1) if held else slice(0, size))
    return widened(box, mask.shape, share=share, pixels=pixels)


def widened(box: Sequence[slice], shape: Sequence[int], *, share: float, pixels: int) -> Any:
    """Widen a box on each side by a share of its size and some pixels, within `shape`."""
    margins = [pixels + int(share * (span.stop - span.start)) for span in box]
    return tuple(
        slice(max(span.start - margin, 0), min(span.stop + margin, size))
        for span, margin, size in zip(box, margins, shape, strict=True)
    )
