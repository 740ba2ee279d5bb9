"""Choosing the objects among nested candidates."""

from collections.abc import Sequence

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.methods.top.candidates import Candidates
from topotrace.methods.top.masks import share_taken
from topotrace.methods.top.ranking import frame_share

_MOST_OVERLAP = 0.1


def choose(
    candidates: Candidates, *, count: int | None = None, taken: Sequence[Region] = ()
) -> list[int]:
    """The best candidates that do not overlap each other or what is `taken`.

    Without a `count`, only those that stand out from the noise.
    """
    survey, grid = candidates.survey, candidates.grid
    eligible = frame_share(survey, grid.shape) < 0.3
    if count is None:
        eligible &= _stand_out(candidates)
    claimed = np.zeros(grid.shape, bool)
    for region in taken:
        window, mask = grid.rasterise(region)
        claimed[window] |= mask
    chosen = []
    for index in np.flatnonzero(eligible).tolist():
        box, order = survey.box[index], candidates.orders[survey.tree[index]]
        if share_taken(order, survey.low[index], survey.high[index], box, claimed) > _MOST_OVERLAP:
            continue
        mask = candidates.piece(index)[1:-1, 1:-1] > 0
        there = claimed[box[0] : box[2], box[1] : box[3]]
        if there[mask].mean() <= _MOST_OVERLAP:
            there |= mask
            chosen.append(index)
    return _without_holes(candidates, chosen, taken)[:count]


def _stand_out(candidates: Candidates) -> np.ndarray:
    """Specks fail by their contrast, and halos because their edge has no one direction."""
    survey = candidates.survey
    noise = max(candidates.grid.noise, 0.2)
    needed = noise * (1 + 20 / np.sqrt(survey.pixels))
    return (survey.contrast > needed) & (survey.edge > 0.8 * survey.unevenness)


def _without_holes(candidates: Candidates, chosen: list[int], taken: Sequence[Region]) -> list[int]:
    """Leave out those that are only the background, seen through another's hole."""
    steps = candidates.survey.step
    owners = [(candidates[i], steps[i]) for i in chosen] + [(region, None) for region in taken]
    holes = [(shapely.Polygon(hole), step) for region, step in owners for hole in region.holes]
    if not holes or not chosen:
        return chosen
    outlines = [shapely.Polygon(candidates[index].outline) for index in chosen]
    tree, background = shapely.STRtree(outlines), set()
    for hole, step in holes:
        for i in tree.query(hole):
            opposite = step is None or steps[chosen[i]] @ step < 0
            shared = hole.intersection(outlines[i]).area
            if opposite and shared > max(0.3 * hole.area, 0.8 * outlines[i].area):
                background.add(i)
    return [index for i, index in enumerate(chosen) if i not in background]
