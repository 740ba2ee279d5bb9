"""Dividing an object on one plane as it is divided on the plane beside it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from shapely.affinity import translate

from topotrace.curves.overlap import polygons_in, valid_area
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.interactive.splitting import split_at_neck

Parts = dict[int, shapely.Geometry]  # the area of each part, by its id

_MIN_SHARE = 0.04  # of a piece; less than this is no part of its own
_CONVEX = 0.96  # a piece that fills this much of its hull has no neck
_MIN_AGREEMENT = 0.8  # the share of a piece on which a cut at the neck must agree with the guides
_SHIFT_COST = 0.1  # in IoU, for a shift by the object's own width
_SITES = 200  # points round each guide, to which distances are taken


def split_like(regions: Sequence[Region], guides: Parts, *, moving: bool) -> Parts:
    """Share an object's regions among the parts that it has on the plane beside theirs.

    Each place goes to the nearest guide, and a cut moves to a neck if there is one close by. A
    part that has ended is left out. If the object is `moving`, the guides are first laid over it.
    """
    whole = shapely.union_all([valid_area(region) for region in regions])
    if moving:
        guides = _aligned(guides, whole)
        if apart := _one_piece_each(guides, polygons_in(whole)):
            return apart
    if len(guides) == 1:
        return dict.fromkeys(guides, whole)
    zones, shares = _nearest_zones(guides, whole), defaultdict(list)
    for piece in polygons_in(whole):
        for label, area in _divided(regions[0].shaped(piece), guides, zones).items():
            shares[label].append(area)
    return {label: shapely.union_all(areas) for label, areas in shares.items()}


def _aligned(guides: Parts, whole: shapely.Geometry) -> Parts:
    """Return the guides moved onto an object, or only one if the others have left it."""

    def fit(choice: Parts) -> tuple[float, Parts]:
        before = shapely.union_all(list(choice.values()))
        shift = np.subtract(whole.centroid.coords[0], before.centroid.coords[0])
        moved = translate(before, *shift)
        iou = moved.intersection(whole).area / moved.union(whole).area
        growth = abs(np.log(whole.area / before.area))
        score = iou - growth - _SHIFT_COST * np.hypot(*shift) / np.sqrt(whole.area)
        return score, {label: translate(area, *shift) for label, area in choice.items()}

    if len(polygons_in(whole)) >= len(guides):
        return fit(guides)[1]
    choices = [guides, *({label: area} for label, area in guides.items())]
    return max(map(fit, choices), key=lambda fitted: fitted[0])[1]


def _one_piece_each(guides: Parts, pieces: list[shapely.Polygon]) -> Parts | None:
    """Match the pieces with the guides, if the parts have come apart and need no cut."""
    areas = shapely.area(list(guides.values()))
    is_fused = max(shapely.area(pieces)) > (areas.max() + areas.sum()) / 2
    if len(pieces) != len(guides) or (is_fused and min(shapely.area(pieces)) < areas.min() / 4):
        return None
    centres = shapely.centroid(list(guides.values()))
    distances = shapely.distance(centres[:, None], shapely.centroid(pieces))
    order = linear_sum_assignment(distances**2)[1]
    return {label: pieces[index] for label, index in zip(guides, order, strict=True)}


def _nearest_zones(guides: Parts, whole: shapely.Geometry) -> Parts:
    """Return the area that is nearer to each guide than to the others."""
    owners: dict[tuple[float, ...], int] = {}
    for label, area in guides.items():
        # Guides touch, so the sites lie a little inside them.
        core = area.buffer(-0.5 * area.area / area.length)
        along = np.linspace(0, 1, _SITES, endpoint=False)
        sites = shapely.line_interpolate_point(core.boundary, along, normalized=True)
        owners |= dict.fromkeys(map(tuple, shapely.get_coordinates(sites).round(2)), label)
    diagram = shapely.voronoi_polygons(
        shapely.multipoints(list(owners)), extend_to=whole.envelope, ordered=True
    )
    cells, labels = shapely.make_valid(shapely.get_parts(diagram)), np.array([*owners.values()])
    return {label: shapely.union_all(cells[labels == label]) for label in guides}


def _divided(piece: Region, guides: Parts, zones: Parts) -> Parts:
    polygon = piece.polygon
    parts = {label: polygon.intersection(zone) for label, zone in zones.items()}
    is_convex = shapely.Polygon(piece.outline).area > _CONVEX * polygon.convex_hull.area
    total = sum(guide.area for guide in guides.values())
    kept = {}
    for label, part in parts.items():
        # A round section that just reaches over where a part was holds nothing of that part.
        least = max(_MIN_SHARE, guides[label].area / total / 2 if is_convex else 0)
        if part.area >= least * polygon.area and part.intersects(guides[label]):
            kept[label] = guides[label]
    if len(kept) < 2:
        return {max(kept or parts, key=lambda label: parts[label].area): polygon}
    if len(kept) < len(parts):
        return _divided(piece, kept, _nearest_zones(kept, polygon))
    return (len(parts) == 2 and not is_convex and _at_neck(piece, parts)) or parts


def _at_neck(piece: Region, parts: Parts) -> Parts | None:
    """Return the two parts as a cut at the neck gives them, if they are much the same."""
    (first, one), (second, other) = parts.items()
    border = one.buffer(0.5).intersection(other)
    if border.is_empty:
        return None
    with suppress(TopoTraceError):
        halves = [half.polygon for half in split_at_neck(piece, border.centroid.coords[0])]
        for a, b in (halves, halves[::-1]):
            if a.intersection(one).area + b.intersection(other).area > _MIN_AGREEMENT * piece.area:
                return {first: a, second: b}
    return None
