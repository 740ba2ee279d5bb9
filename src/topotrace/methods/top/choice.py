"""Choosing the objects among nested candidates."""

import numpy as np
import shapely

from topotrace.curves.overlap import disjoint
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.learning.model import Model
from topotrace.methods.top.candidates import Candidates
from topotrace.parameters import ChoiceSettings
from topotrace.shape.registration import CIRCLE


def choose(
    candidates: Candidates, settings: ChoiceSettings, reference: np.ndarray | None = None
) -> list[Region]:
    """The best candidates that pass the filters, made disjoint.

    Without a count, only those that stand out from the noise. With a `reference` outline, the best
    of those are the nearest to it in shape.
    """
    verdict, eligible = candidates.verdict, _pass_filters(candidates, settings)
    # Filters prune the choice. Applied first, they would pass a small object's halo instead.
    parts = candidates.survey.pixels * candidates.grid.factor**2 <= (settings.max_area or np.inf)
    chosen = candidates.disjoint_rows(verdict.worth, parts & (verdict.standing >= 1))
    chosen = chosen[eligible[chosen]]
    if reference is None and len(chosen) < (settings.count or 0):
        chosen = candidates.disjoint_rows(verdict.worth, eligible)
    chosen = chosen[np.argsort(-verdict.score[chosen], kind="stable")]
    if reference is None and settings.count:  # some may yet prove to be holes
        chosen = chosen[: 2 * settings.count + 5]
    objects = [candidates[i] for i in _without_holes(candidates, chosen.tolist())]
    if reference is not None:
        objects.sort(key=lambda region: candidates.distance(region, reference))
    return [pieces[0] for pieces in disjoint(objects[: settings.count]) if pieces]


def reference_shape(
    settings: ChoiceSettings, model: Model | None, selected: Region | None
) -> np.ndarray | None:
    match settings.like:
        case "circle":
            return CIRCLE
        case "trained mean" if model and model.outline_prior:
            return model.outline_prior.outline()
        case "selected region" if selected:
            return selected.outline
        case "score":
            return None
    raise TopoTraceError(f"There is no {settings.like} to compare the candidates with.")


def _pass_filters(candidates: Candidates, settings: ChoiceSettings) -> np.ndarray:
    survey, grid = candidates.survey, candidates.grid
    area, middle = survey.pixels * grid.factor**2, (np.array(grid.shape) - 1) / 2
    return (
        (area >= settings.min_area)
        & (area <= (settings.max_area or np.inf))
        & (candidates.verdict.score >= settings.min_score * candidates.verdict.score.max(initial=0))
        & (survey.roundness >= settings.min_roundness)
        & (np.hypot(*(survey.centre - middle).T) <= settings.max_distance * np.hypot(*middle))
        & ~((survey.on_frame > 0) & settings.drop_on_frame)
    )


def _without_holes(candidates: Candidates, chosen: list[int]) -> list[int]:
    """Leave out those that are only the background, seen through another's hole."""
    steps = candidates.survey.step
    holes = [
        (shapely.Polygon(hole), k) for k, i in enumerate(chosen) for hole in candidates[i].holes
    ]
    if not holes:
        return chosen
    outlines = [shapely.Polygon(candidates[index].outline) for index in chosen]
    tree, background = shapely.STRtree(outlines), set()
    for hole, owner in sorted(holes, key=lambda pair: -pair[0].area):
        for i in () if owner in background else tree.query(hole):
            opposite = steps[chosen[i]] @ steps[chosen[owner]] < 0
            shared = hole.intersection(outlines[i]).area
            if opposite and shared > max(0.3 * hole.area, 0.8 * outlines[i].area):
                background.add(i)
    return [index for i, index in enumerate(chosen) if i not in background]
