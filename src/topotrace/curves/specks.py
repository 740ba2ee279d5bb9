"""Trimming an outline, so that a label image shows the same pieces and holes."""

from collections.abc import Iterable

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.joining import closing, holes_of
from topotrace.curves.overlap import polygons_in
from topotrace.curves.pixel_counts import count_faults, mask_of
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels

# A piece is a speck if it is under this share of the largest, held between these numbers of pixels.
_SPECK_SHARE, _SPECK_PIXELS = 0.05, (3, 50)
_GAP_RADIUS = 0.75  # the pixels of a gap that reaches this far either side are connected
_PIECE_GAP = 1.05  # pixels on either side of a gap this wide are not neighbours
_MAX_BOX_PIXELS = 16_000_000  # an outline round a whole slide takes too long to paint


def is_same_in_pixels(region: Region) -> bool:
    """Tell whether a region's pixels are one piece with its holes. A huge one is not checked."""
    top, left, bottom, right = region.bounds
    return (bottom - top) * (right - left) > _MAX_BOX_PIXELS or not count_faults(region.polygon)


def without_specks(regions: Iterable[Region]) -> list[Region]:
    """Trim valid regions until each is one piece in pixels, with as many holes as it has here.

    A tip that sheds a few pixels is cut off, a neck that pixels cannot show parts the region, and
    an inlet or hole that they cannot show is widened. Nothing is added, so regions stay disjoint.
    A region that needs no trimming, or that has no pixel, is returned itself.
    """
    return [piece for region in regions for piece in _trimmed(region)]


def apart_from(region: Region, pieces: Iterable[Region]) -> list[Region]:
    """Trim a region where its pixels could touch those of a larger piece of the same object."""
    larger = (piece.polygon for piece in pieces if piece.area > region.area)
    near = [each.buffer(_PIECE_GAP) for each in larger if each.dwithin(region.polygon, 1)]
    return [region.shaped(part) for part in _without(region.polygon, near)] if near else [region]


def _trimmed(region: Region) -> list[Region]:
    if is_same_in_pixels(region):
        return [region]
    parts = [region.polygon]
    # The steps that change the outline least come first, and each acts only where a fault is left.
    for step in (_cut_specks, _widen_gaps, _cut_specks, _cut_to_pixels, _widen_gaps, _cut_specks):
        parts = [new for part in parts for new in (step(part) if count_faults(part) else [part])]
    parts.sort(key=lambda part: -part.area)
    return [region.shaped(part).with_attributes(doubt=region.doubt) for part in parts] or [region]


def _cut_specks(polygon: shapely.Polygon) -> list[shapely.Polygon]:
    pieces, count = ndi.label(mask_of(polygon, polygon))
    if count < 2:
        return [polygon] if count else []
    sizes = np.bincount(pieces.ravel())
    is_speck = sizes < np.clip(_SPECK_SHARE * sizes[1:].max(), *_SPECK_PIXELS)
    is_speck[[0, sizes[1:].argmax() + 1]] = False
    centres = np.argwhere(is_speck[pieces]) + np.floor(polygon.bounds[:2])
    # A diamond reaches the centres of the four pixels beside its own, and none of the piece kept.
    diamonds = shapely.buffer(shapely.points(centres), 1, quad_segs=1)
    return _without(polygon, list(diamonds))


def _widen_gaps(polygon: shapely.Polygon) -> list[shapely.Polygon]:
    """Widen the inlets that pixels close into holes, and the holes that have no pixel."""
    background, _ = ndi.label(~np.pad(mask_of(polygon, polygon), 1), np.ones((3, 3)))
    enclosed = np.argwhere(background > 1) - 1 + np.floor(polygon.bounds[:2])
    filled = shapely.Polygon(polygon.exterior)
    in_bays = shapely.MultiPoint(enclosed[~shapely.contains_xy(filled, enclosed)])
    narrows = polygons_in(closing(filled, _GAP_RADIUS).difference(filled))
    gaps = [each for each in narrows if each.dwithin(in_bays, 2 * _GAP_RADIUS)]
    gaps += [hole for hole in holes_of(polygon) if not mask_of(hole, hole).any()]
    return _without(polygon, [gap.buffer(_GAP_RADIUS, quad_segs=2) for gap in gaps])


def _cut_to_pixels(polygon: shapely.Polygon) -> list[shapely.Polygon]:
    corner = np.floor(polygon.bounds[:2])
    traced = [each.shifted(corner).polygon for each in from_labels(mask_of(polygon, polygon))]
    return [part for each in traced for part in _with_pixels(polygon.intersection(each))]


def _without(polygon: shapely.Polygon, cuts: list[shapely.Polygon]) -> list[shapely.Polygon]:
    return _with_pixels(polygon.difference(shapely.union_all(cuts))) if cuts else [polygon]


def _with_pixels(area: shapely.Geometry) -> list[shapely.Polygon]:
    return [part for part in polygons_in(area) if mask_of(part, part).any()]
