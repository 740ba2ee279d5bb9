"""From the candidates to objects that have the topology that was learnt or asked for."""

import logging
from collections.abc import Sequence

import numpy as np
import shapely

from topotrace.candidates.candidates import Candidates
from topotrace.candidates.choice import choose
from topotrace.candidates.pieces import Pieces, join_arcs, join_nearest
from topotrace.curves.overlap import disjoint, neighbours
from topotrace.curves.region import Region
from topotrace.curves.search_area import SearchArea
from topotrace.parameters import ChoiceSettings, Recipe
from topotrace.segmentation.counts import Counts, wanted_count, wanted_counts
from topotrace.segmentation.proposing import CandidatePool

logger = logging.getLogger(__name__)

_REACH_PER_GAP = 2  # pieces may lie so many times further apart than any in the examples did
_ARCS_PER_RING = 3  # so many candidates are tried for each ring, if too few stand out
_NEIGHBOURHOOD = 20  # pixels; a cut keeps clear of the objects that are this near


def choose_objects(
    pool: CandidatePool,
    candidates: Candidates,
    recipe: Recipe,
    reference: np.ndarray | None = None,
    area: SearchArea | None = None,
) -> list[Region]:
    """Return the best of a pool's candidates as disjoint regions, best first.

    Each object has the pieces and holes that the recipe asks for, or else the model's examples
    had; one that the frame cuts may have fewer. The regions are labelled only if some object has
    several pieces, which then share a label. A count is made up within the `area`.
    """
    settings, decoder = recipe.choose, pool.decoder
    counts = wanted_counts(decoder.topology, pool.settings.interior, settings)
    if not decoder.is_too_faint:
        settings = settings.replace(count=wanted_count(decoder.topology, settings))
    # Without a count, all compete, or a part of an object outside could pass for an object.
    if area and settings.count:
        candidates = candidates.within(area)

    if _needs_groups(pool, counts):
        groups = _choose_groups(pool, candidates, settings, counts, reference)
    else:
        groups = [[region] for region in choose(candidates, settings, reference)]
    return with_wanted_counts(pool, groups, recipe)


def chooses_singly(pool: CandidatePool, recipe: Recipe) -> bool:
    """Tell whether each object is one candidate, chosen by its score and not to make up a count."""
    settings, topology = recipe.choose, pool.decoder.topology
    counts = wanted_counts(topology, pool.settings.interior, settings)
    is_counted = wanted_count(topology, settings) is not None
    return settings.like == "score" and not is_counted and not _needs_groups(pool, counts)


def _needs_groups(pool: CandidatePool, counts: Counts) -> bool:
    return bool(counts.pieces.most > 1 or (counts.holes.least and not pool.decoder.topology.holes))


def with_wanted_counts(pool: CandidatePool, groups: list[Pieces], recipe: Recipe) -> list[Region]:
    """Give chosen objects their pieces and holes, and label them as `choose_objects` does."""
    settings, decoder = recipe.choose, pool.decoder
    counts = wanted_counts(decoder.topology, pool.settings.interior, settings)
    if counts != Counts():
        # The candidates have the learnt holes, which a user's own bound sets aside.
        anew = bool(settings.holes and decoder.fills_holes)
        groups = _with_counts(pool, groups, counts, anew=anew)
    if all(len(group) == 1 for group in groups):
        return [region for (region,) in groups]
    return [region.labelled(label) for label, group in enumerate(groups, 1) for region in group]


def _choose_groups(
    pool: CandidatePool,
    candidates: Candidates,
    settings: ChoiceSettings,
    counts: Counts,
    reference: np.ndarray | None,
) -> list[Pieces]:
    """Choose where an object may be several candidates: its pieces, or a broken ring's arcs."""
    most = int(counts.pieces.most)
    learnt = pool.decoder.topology
    reach = _REACH_PER_GAP * learnt.gap if learnt.pieces > 1 else None
    if settings.count == 1:
        reach = float(np.hypot(*pool.image.shape))
    wanted = settings.count and settings.count * (most if most > 1 else _ARCS_PER_RING)

    def grouped(count: int | None) -> list[Pieces]:
        regions = choose(candidates, settings.replace(count=count), reference)
        return join_nearest(regions[:wanted], most, reach) if most > 1 else join_arcs(regions)

    groups = grouped(None)
    if len(groups) < (settings.count or 0):
        groups = grouped(wanted)
    return groups[: settings.count]


def _with_counts(
    pool: CandidatePool, groups: Sequence[Pieces], counts: Counts, *, anew: bool
) -> list[Pieces]:
    """Cut the objects that lack the counts, or all `anew`. Drop those that have no room."""

    def has_counts(group: Pieces) -> bool:
        found = len(group), sum(len(region.holes) for region in group)
        if counts.met_by(*found):
            return True
        return pool.decoder.cutter.is_on_frame(group) and counts.as_upper_bounds().met_by(*found)

    results = _filled(groups) if counts.holes.most == 0 else list(groups)
    if not anew and all(map(has_counts, results)):
        return results
    areas = [shapely.MultiPolygon([region.polygon for region in group]) for group in results]
    for index, near in enumerate(neighbours(areas, areas, _NEIGHBOURHOOD)):
        if anew or not has_counts(results[index]):
            others = [region for other in near if other != index for region in results[other]]
            pieces = pool.decoder.cutter.cut(results[index], counts, others)
            clipped = [parts[0] for parts in disjoint(pieces, others) if parts]
            results[index] = clipped if clipped and has_counts(clipped) else []
    if dropped := sum(not group for group in results):
        logger.info("Left out %d objects that had no room for their pieces and holes.", dropped)
    return [group for group in results if group]


def _filled(groups: Sequence[Pieces]) -> list[Pieces]:
    """Fill every hole, and drop what lay in one."""
    holes = [shapely.Polygon(hole) for group in groups for each in group for hole in each.holes]
    if not holes:
        return list(groups)
    tree = shapely.STRtree(holes)
    filled = [
        [each.replace(holes=()) for each in group if not len(tree.query(each.polygon, "within"))]
        for group in groups
    ]
    return [group for group in filled if group]
