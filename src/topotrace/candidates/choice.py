"""Choosing the objects among candidates that overlap.

The filters by area, place and shape are those of Luo and Strait, Section 3.3.
"""

import numpy as np
import shapely

from topotrace.candidates.candidates import Candidates
from topotrace.curves.overlap import disjoint
from topotrace.curves.region import Region, polygons_of
from topotrace.errors import TopoTraceError
from topotrace.models.shapes import ElasticShapes
from topotrace.parameters import ChoiceSettings
from topotrace.shape.registration import CIRCLE

_SPARE = 5  # beyond twice the count, so many are traced in case some prove to be holes
# A candidate is a hole's background if it covers this share of the hole, and lies so far within it.
_HOLE_COVERED = 0.3
_WITHIN_HOLE = 0.8
_SAME_OBJECT = 0.5  # a candidate that covers more of another outlines the same object
_OWN_EDGE = 0.25  # and so does one within it whose edge is less steep than this share of its edge


def choose(
    candidates: Candidates, settings: ChoiceSettings, reference: np.ndarray | None = None
) -> list[Region]:
    """Return the best candidates that pass the filters, made disjoint.

    Without a count, only those that stand out from the noise are returned. With a `reference`
    outline, the best of those are the nearest to it in shape.
    """
    table, scores = candidates.table, candidates.scores
    eligible = _pass_filters(candidates, settings)
    # Filters prune the choice. Applied first, they would pass a small object's halo instead.
    small_enough = table.properties.pixels * table.grid.factor**2 <= (settings.max_area or np.inf)
    chosen = table.best_disjoint(scores.additive, small_enough & scores.stands_out)
    if not small_enough.all():
        unlimited = table.best_disjoint(scores.additive, scores.stands_out)
        chosen = _drop_cores(candidates, chosen, unlimited[~small_enough[unlimited]])
    chosen = chosen[eligible[chosen]]
    if reference is None and len(chosen) < (settings.count or 0):
        chosen = table.best_disjoint(scores.additive, eligible)
    chosen = chosen[np.argsort(-scores.rank[chosen], kind="stable")]
    if reference is None and settings.count:
        chosen = chosen[: 2 * settings.count + _SPARE]
    kept = _drop_filled_in(candidates, _drop_background(candidates, chosen.tolist()))
    objects = candidates.regions(kept)
    if reference is not None:
        objects.sort(key=lambda region: candidates.shape_distance(region, reference))
    return [pieces[0] for pieces in disjoint(objects[: settings.count]) if pieces]


def reference_shape(
    settings: ChoiceSettings, shapes: ElasticShapes | None, selected: Region | None
) -> np.ndarray | None:
    """Return the outline that the settings ask objects to resemble, or None to go by score."""
    match settings.like:
        case "circle":
            return CIRCLE
        case "trained mean" if shapes:
            return shapes.outline.outline()
        case "selected region" if selected:
            return selected.outline
        case "score":
            return None
    raise TopoTraceError(f"There is no {settings.like} to compare the candidates with.")


def _pass_filters(candidates: Candidates, settings: ChoiceSettings) -> np.ndarray:
    found, grid = candidates.table.properties, candidates.table.grid
    rank = candidates.scores.rank
    area = found.pixels * grid.factor**2
    middle = (np.array(grid.shape) - 1) / 2
    return (
        (area >= settings.min_area)
        & (area <= (settings.max_area or np.inf))
        & (rank >= settings.min_score * rank.max(initial=0))
        & (found.roundness >= settings.min_roundness)
        & (np.hypot(*(found.centre - middle).T) <= settings.max_distance * np.hypot(*middle))
        & ~((found.on_frame > 0) & settings.drop_on_frame)
    )


def _drop_cores(candidates: Candidates, chosen: np.ndarray, too_large: np.ndarray) -> np.ndarray:
    """Leave out what is only a tighter outline of an object that is too large.

    The parts of a clump stay, and so does a nucleus in its cell.
    """
    polygons = polygons_of(candidates.regions(chosen))
    tree, is_kept = shapely.STRtree(shapely.point_on_surface(polygons)), np.ones(len(chosen), bool)
    found = candidates.table.properties
    for whole in too_large.tolist():
        inside = tree.query(candidates[whole].polygon, "contains")
        if len(inside) == 1:
            core = chosen[inside[0]]
            is_smaller = found.pixels[core] <= _SAME_OBJECT * found.pixels[whole]
            has_edge = found.edge_strength[core] >= _OWN_EDGE * found.edge_strength[whole]
            is_kept[inside] = is_smaller and has_edge
    return chosen[is_kept]


def _drop_filled_in(candidates: Candidates, chosen: list[int]) -> list[int]:
    """Leave out the candidates that lie in a gap of another, where that gap has been filled."""
    found = candidates.table.properties
    with_gaps = [index for index in chosen if found.pixels[index] < found.area[index]]
    if not with_gaps:
        return chosen
    outers = shapely.STRtree(polygons_of(candidates.regions(with_gaps)))
    covered, _ = outers.query(polygons_of(candidates.regions(chosen)), "within")
    # Each of those with gaps lies within itself.
    covers = np.bincount(covered, minlength=len(chosen)) - np.isin(chosen, with_gaps)
    return [index for index, count in zip(chosen, covers, strict=True) if count <= 0]


def _drop_background(candidates: Candidates, chosen: list[int]) -> list[int]:
    """Leave out the candidates that are only the background, seen through another's hole."""
    regions = candidates.regions(chosen)
    holes = [
        (shapely.Polygon(hole), owner)
        for owner, region in enumerate(regions)
        for hole in region.holes
    ]
    if not holes:
        return chosen
    slopes = candidates.table.properties.slope[chosen]
    outlines = shapely.polygons(shapely.get_exterior_ring(polygons_of(regions)))
    tree = shapely.STRtree(outlines)
    background = set()
    for hole, owner in sorted(holes, key=lambda pair: -pair[0].area):
        if owner in background:
            continue
        for other in tree.query(hole):
            opposite = slopes[other] @ slopes[owner] < 0
            needed = max(_HOLE_COVERED * hole.area, _WITHIN_HOLE * outlines[other].area)
            if opposite and hole.intersection(outlines[other]).area > needed:
                background.add(other)
    return [index for position, index in enumerate(chosen) if position not in background]
