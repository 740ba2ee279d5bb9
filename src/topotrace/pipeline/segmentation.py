"""Propose, choose and refine, with no clicks."""

from typing import Any

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.candidates.choice import choose, reference_shape
from topotrace.curves.region import Region, numbered
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.model import Model
from topotrace.methods.active_contour.evolution import Evolution, Outcome
from topotrace.parameters import Recipe
from topotrace.pipeline.options import check_propose_options, check_refine_options
from topotrace.pipeline.proposing import CandidatePool


def segment(
    image: np.ndarray | NormalisedImage,
    *,
    model: Model | None = None,
    like: Region | str | None = None,
    count: int | None = None,
    recipe: Recipe | None = None,
    rgb: bool | None = None,
    **options: Any,
) -> list[Region]:
    """Find the objects of an image as disjoint regions, labelled from 1, best first.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        The image to segment.
    model : Model, optional
        What `train` learnt of the objects' appearance and shape.
    like : Region, "circle" or "trained mean", optional
        The best objects are those nearest to this in shape.
    count : int, optional
        Keep this many of the best. By default, all that stand out.
    recipe : Recipe, optional
        The settings of all steps.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are if they are 8-bit or
        lie between 0 and 1. A model treats the image as it treated its examples.
    **options
        Any setting of the propose, choose or refine step, overriding the recipe.

    Returns
    -------
    regions : list of Region
        One region for each object. The list is empty if nothing stands out.

    References
    ----------
    .. [1] H. Luo and J. D. Strait, "Combining Geometric and Topological Information for Boundary
           Estimation", Section 2.3.

    Examples
    --------
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> (ring,) = tt.segment(samples.blurred_donut())
    >>> ring.label, len(ring.holes)
    (1, 1)
    """
    pattern = like if isinstance(like, Region) else None
    given = {"count": count, "like": "selected region" if pattern else like}
    options |= {name: value for name, value in given.items() if value is not None}
    recipe = (recipe or Recipe()).with_options_for(["propose", "choose", "refine"], options)
    check_propose_options(options, model)
    check_refine_options(options, model)
    normalised = NormalisedImage.of(image, rgb=rgb)
    if model:
        normalised = model.as_trained(normalised)
    pool = CandidatePool(normalised, recipe.propose, model)
    candidates = pool.at(recipe.propose.threshold)
    reference = reference_shape(recipe.choose, model, pattern)
    chosen = choose_objects(pool, candidates, recipe, reference)
    # Bars are left out, so that the picture's edge is the frame, just as it is without them.
    corner = np.array(pool.searched.data_corner)
    starts = [region.shifted(-corner) for region in chosen] if corner.any() else chosen
    state = Evolution(pool.searched.cropped(), starts, recipe.refine, model=model).finish()
    return numbered(
        region.shifted(corner) if corner.any() else region
        for region, outcome in zip(state.regions, state.outcomes, strict=True)
        if outcome is not Outcome.NO_ROOM
    )


def choose_objects(
    pool: CandidatePool, candidates: Candidates, recipe: Recipe, reference: np.ndarray | None = None
) -> list[Region]:
    """Return the best of a pool's candidates as disjoint regions, best first."""
    return choose(candidates, recipe.choose, reference)
