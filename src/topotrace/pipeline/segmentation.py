"""Propose, choose and refine, with no clicks."""

from typing import Any

import numpy as np

from topotrace.curves.region import Region, numbered
from topotrace.imaging.picture import Picture
from topotrace.methods.active_contour.evolution import Evolution, Outcome
from topotrace.methods.top.choice import choose
from topotrace.methods.top.proposals import Proposal
from topotrace.parameters import Recipe


def segment(
    image: np.ndarray,
    *,
    model: None = None,
    count: int | None = None,
    recipe: Recipe | None = None,
    **options: Any,
) -> list[Region]:
    """Find the objects of an image as disjoint regions, labelled from 1, best first.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
    count : int, optional
        Keep this many of the best. By default, all that stand out.
    recipe : Recipe, optional
    **options
        Any setting of `propose` or `refine`, overriding the recipe.
    """
    if count is not None:
        options["count"] = count
    recipe = (recipe or Recipe()).with_options(**options)
    picture = Picture.of(image)
    candidates = Proposal(picture, recipe.propose).at(recipe.propose.threshold)
    state = Evolution(picture, choose(candidates, recipe.choose), recipe.refine).finish()
    lost = (Outcome.COLLAPSED, Outcome.NO_ROOM)
    return numbered(
        region
        for region, outcome in zip(state.regions, state.outcomes, strict=True)
        if outcome not in lost or (outcome is Outcome.COLLAPSED and region.holes)
    )
