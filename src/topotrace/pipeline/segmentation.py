"""Propose, choose and refine, with no clicks."""

from typing import Any

import numpy as np

from topotrace.curves.region import Region, numbered
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.model import Model
from topotrace.methods.active_contour.evolution import Evolution, Outcome
from topotrace.methods.top.choice import choose, reference_shape
from topotrace.methods.top.proposals import Proposal
from topotrace.parameters import Recipe
from topotrace.pipeline.options import check_refine_options


def segment(
    image: np.ndarray,
    *,
    model: Model | None = None,
    like: Region | str | None = None,
    count: int | None = None,
    recipe: Recipe | None = None,
    **options: Any,
) -> list[Region]:
    """Find the objects of an image as disjoint regions, labelled from 1, best first.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
    model : Model, optional
    like : Region, "circle" or "trained mean", optional
        The best objects are those nearest to this in shape.
    count : int, optional
        Keep this many of the best. By default, all that stand out.
    recipe : Recipe, optional
    **options
        Any setting of the propose, choose or refine step, overriding the recipe.
    """
    pattern = like if isinstance(like, Region) else None
    given = {"count": count, "like": "selected region" if pattern else like}
    options |= {name: value for name, value in given.items() if value is not None}
    recipe = (recipe or Recipe()).with_options_for(["propose", "choose", "refine"], options)
    check_refine_options(options, model)
    picture = NormalisedImage.of(image)
    candidates = Proposal(picture, recipe.propose, model).at(recipe.propose.threshold)
    chosen = choose(candidates, recipe.choose, reference_shape(recipe.choose, model, pattern))
    state = Evolution(picture, chosen, recipe.refine, model=model).finish()
    lost = (Outcome.COLLAPSED, Outcome.NO_ROOM)
    return numbered(
        region
        for region, outcome in zip(state.regions, state.outcomes, strict=True)
        if outcome not in lost or (outcome is Outcome.COLLAPSED and region.holes)
    )
