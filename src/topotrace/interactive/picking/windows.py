"""This module turns a region into the pixels of a window, and those pixels back into a region."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.raster import Window, rasterise, widened, window_round
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels, trace_piece
from topotrace.interactive.picking.clicks import Click

_ROOM = 8  # pixels round the object in which a bridge or a wall may run
_SEAM = 3  # pixels; the side of the square round a changed pixel in which the outline is new


def window_for(region: Region, clicks: Sequence[Click], shape: tuple[int, int]) -> Window:
    """Return a window that holds a region and the object clicks, with room for repairs."""
    points = np.vstack([region.outline, *(click.pixel for click in clicks if click.inside)])
    points = np.clip(points, 0, np.subtract(shape, 1)).astype(int)
    box = list(map(slice, points.min(axis=0).tolist(), (points.max(axis=0) + 1).tolist()))
    return widened(box, shape, share=0, pixels=_ROOM)


def mask_in(region: Region, window: Window) -> np.ndarray:
    """Return a region's pixels in a window."""
    rows, columns = window
    mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
    part, pixels = rasterise(region.shifted((-rows.start, -columns.start)), mask.shape)
    mask[part] = pixels
    return mask


def traced(mask: np.ndarray, window: Window) -> Region:
    """Return the region of a window's mask, which is in one piece."""
    corner = window[0].start, window[1].start
    outline, *holes = (ring + corner for ring in trace_piece(np.pad(mask, 1).astype(np.int32)))
    return Region(outline, holes)


def joined(window: Window, other: Window, shape: tuple[int, int]) -> Window:
    """Return a window that holds two others, with room for repairs round the second."""
    rows, columns = (
        slice(min(one.start, two.start), max(one.stop, two.stop))
        for one, two in zip(window, widened(other, shape, share=0, pixels=_ROOM), strict=True)
    )
    return rows, columns


def redrawn(
    region: Region, before: np.ndarray, after: np.ndarray, window: Window, shape: tuple[int, int]
) -> Region:
    """Return a region whose pixels went from one mask to another. Elsewhere its points stay."""
    top, left, bottom, right = region.bounds
    on_image = min(top, left) >= -0.5 and bottom <= shape[0] - 0.5 and right <= shape[1] - 0.5
    may_stay, changed = on_image and region.is_valid, before != after
    if may_stay and not changed.any():
        return region
    new = traced(after, window)
    if may_stay:
        part = window_round(changed, pixels=_SEAM)
        corner = [outer.start + inner.start for outer, inner in zip(window, part, strict=True)]
        patches = from_labels(ndi.maximum_filter(changed[part], _SEAM))
        seam = shapely.union_all([patch.shifted(corner).polygon for patch in patches])
        spliced = (region.polygon - seam) | (new.polygon & seam)
        if isinstance(spliced, shapely.Polygon) and len(spliced.interiors) == len(new.holes):
            result = region.shaped(spliced)
            if np.array_equal(mask_in(result, window), after):
                return result
    return region.replace(outline=new.outline, holes=new.holes)


def trimmed(region: Region, others: Sequence[shapely.Geometry], window: Window) -> Region:
    """Cut off the slivers by which a region overlaps others, unless that would change a pixel."""
    if not others:
        return region
    parts = shapely.get_parts(region.polygon - shapely.union_all(others))
    largest = max(parts, key=lambda part: part.area)
    if largest.is_empty or len(largest.interiors) != len(region.holes):
        return region
    result = region.shaped(largest)
    return result if np.array_equal(mask_in(result, window), mask_in(region, window)) else region


def obeys(region: Region, click: Click) -> bool:
    """Tell whether a click's pixel is on the side of the outline that it asks for."""
    pixel = slice(click.row, click.row + 1), slice(click.column, click.column + 1)
    return bool(mask_in(region, pixel).item() == click.inside)
