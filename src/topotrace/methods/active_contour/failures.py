"""Detecting outlines that collapsed or leaked, and the neighbours that reverting them affects."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import shapely

from topotrace.curves.overlap import GAP, frame_of, neighbours, polygons_in
from topotrace.curves.region import Region
from topotrace.methods.active_contour.start import is_true_to_pixels

LogRatios = Callable[[np.ndarray], np.ndarray]  # at (N, 2) points

_TIP_VERTICES = 4  # vertices so many apart lie side by side only at the tip of a spur
# These are in point spacings, from the core that lies half a spacing within the outline.
_STUB = 0.6
_MIN_SPUR = 1.5
_MIN_SLIT = 1.0  # point spacings in length
_MIN_IN_SLIT = -0.1  # a log ratio; a real gap has a lower one

_MIN_AREA = 3.0  # pixels
_MIN_AREA_KEPT = 0.04  # what is left of a box five times as wide as its object
_THINNING = 0.8  # only a region that keeps less of its roundness is searched for lines
_MAX_NEW_LINES = 0.2  # the share of an outline that may come to run along mere lines

_MIN_OVERLAP = 0.1  # with the start, as a share of the smaller of the two
_FAR_GROWTH = 3  # a region whose area or perimeter grows so many times must have found an object
_MAX_FRAME_SHARE = 0.75  # only the background reaches more of the frame
_MIN_SUPPORT = 0.5  # the mean log ratio just inside the outline of an object
_CLEAR_SUPPORT = 1.8  # and of a ragged one, since an outline that leaks through texture is ragged
_RAGGED_BELOW = 0.25  # in roundness
_PROBE_PER_THICKNESS = 0.25
_FRAME_MARGIN = 1  # pixels

_FUSING_DISTANCE = 1.5  # pieces of one object that are so near may have neighbouring pixels


def prune_spurs(
    result: Region, spacing: float, shape: tuple[int, int], log_ratios: LogRatios
) -> Region:
    """Cut off the lines that a shrinking outline leaves where its two sides have met.

    The corners of a box leave such spurs. One that the image supports stays, and so does a line
    that joins two parts.
    """
    outline = result.outline
    if (np.linalg.norm(outline - np.roll(outline, _TIP_VERTICES, axis=0), axis=1) > spacing).all():
        return result
    core = result.polygon.buffer(-spacing / 2)
    body, near_body = core.buffer(_STUB * spacing), core.buffer(_MIN_SPUR * spacing)
    trimmed = result.polygon
    for line in polygons_in(result.polygon.difference(body)):
        if near_body.covers(line) or log_ratios(shapely.get_coordinates(line)).mean() > 0:
            continue
        parts = polygons_in(trimmed.difference(line.buffer(GAP)))
        if len(parts) == 1 and len(parts[0].interiors) == len(result.holes):
            trimmed = parts[0]
    if trimmed is result.polygon:
        return result
    pruned = result.shaped(trimmed)
    return pruned if is_true_to_pixels(pruned, shape) else result


def close_slits(
    result: Region,
    spacing: float,
    shape: tuple[int, int],
    log_ratios: LogRatios,
    others: Sequence[Region],
) -> Region:
    """Fill the slits that a growing outline leaves where two of its fronts have met.

    One that the image supports stays, and so does one that another region reaches into.
    """
    neighbouring = [other.polygon for other in others]
    closed = result.polygon
    for slit in polygons_in(closed.buffer(spacing).buffer(-spacing).difference(closed)):
        if (
            slit.length < 2 * _MIN_SLIT * spacing
            or log_ratios(shapely.get_coordinates(slit)).mean() < _MIN_IN_SLIT
        ):
            continue
        if shapely.dwithin(slit, neighbouring, _FUSING_DISTANCE).any():
            continue
        parts = polygons_in(closed.union(slit.buffer(GAP, quad_segs=1)))
        if len(parts) == 1 and len(parts[0].interiors) == len(result.holes):
            closed = parts[0]
    if closed is result.polygon:
        return result
    mended = result.shaped(closed)
    return (
        mended
        if frame_of(shape).covers(mended.polygon) and is_true_to_pixels(mended, shape)
        else result
    )


def has_collapsed(start: Region, result: Region, spacing: float) -> bool:
    """Return whether a region has shrunk to a speck, or to lines thinner than its point spacing."""
    if result.area < max(_MIN_AREA_KEPT * start.area, min(_MIN_AREA, start.area)):
        return True
    if _roundness(result) > _THINNING * _roundness(start):
        return False
    return _share_of_lines(result, spacing) > _share_of_lines(start, spacing) + _MAX_NEW_LINES


def has_run_away(
    start: Region, result: Region, shape: tuple[int, int], log_ratios: LogRatios
) -> bool:
    """Return whether a region has left its place, or has grown far without finding an object."""
    if max(result.area / start.area, result.perimeter / start.perimeter) > _FAR_GROWTH:
        frame = frame_of(shape).buffer(-_FRAME_MARGIN).boundary
        if frame.intersection(result.polygon).length > _MAX_FRAME_SHARE * frame.length:
            return True
        depth = _PROBE_PER_THICKNESS * 2 * result.area / result.perimeter
        probes = shapely.segmentize(result.polygon.buffer(-depth), depth)
        needed = _CLEAR_SUPPORT if _roundness(result) < _RAGGED_BELOW else _MIN_SUPPORT
        if log_ratios(shapely.get_coordinates(probes)).mean() < needed:
            return True
    if shapely.contains_xy(result.polygon, *start.outline.mean(axis=0)):  # the quick, usual case
        return False
    before, after = (shapely.Polygon(region.outline) for region in (start, result))
    return before.intersection(after).area < _MIN_OVERLAP * min(before.area, after.area)


def displaced_by(
    failed: Collection[int], starts: Mapping[int, Region], results: Mapping[int, Region]
) -> list[int]:
    """Return the regions that must start again if the failed ones are reverted to their starts.

    Those have moved into the place of a failed region, or into that of one which starts again.
    """
    if not failed:
        return []
    indices = list(starts)
    nearby = neighbours(
        [starts[index].polygon for index in indices],
        [results[index].polygon for index in indices],
        _FUSING_DISTANCE,
    )
    near = {
        index: [indices[i] for i in found] for index, found in zip(indices, nearby, strict=True)
    }
    reverted = set(failed)
    waiting = list(failed)
    while waiting:
        index = waiting.pop()
        for other in near[index]:
            if other not in reverted and _is_in_the_way(results[other], starts[index]):
                reverted.add(other)
                waiting.append(other)
    return sorted(reverted.difference(failed))


def _is_in_the_way(result: Region, start: Region) -> bool:
    one_object = start.label is not None and start.label == result.label
    distance = _FUSING_DISTANCE if one_object else GAP / 2
    return bool(shapely.dwithin(result.polygon, start.polygon, distance))


def _roundness(region: Region) -> float:
    return 4 * np.pi * region.area / region.perimeter**2


def _share_of_lines(region: Region, width: float) -> float:
    """Return the share of a region's perimeter that bounds parts thinner than `width`."""
    body = region.polygon.buffer(-width / 2, quad_segs=2).buffer(width, quad_segs=2)
    return float(region.polygon.boundary.difference(body).length / region.perimeter)
