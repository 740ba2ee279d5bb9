"""Propose, choose and refine, with no clicks."""

import warnings
from typing import Any

import numpy as np

from topotrace.candidates.choice import reference_shape
from topotrace.curves.region import Region, numbered
from topotrace.imaging.channels import on_chosen_channels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.familiarity import UnfamiliarImageWarning
from topotrace.learning.model import Model
from topotrace.methods.active_contour.evolution import Evolution, Outcome
from topotrace.parameters import Recipe, refuse_options
from topotrace.parameters.job import CALIBRATION
from topotrace.pipeline.choosing import choose_objects
from topotrace.pipeline.options import (
    check_choice_options,
    check_propose_options,
    check_refine_options,
)
from topotrace.pipeline.proposing import CandidatePool

__all__ = ["choose_objects", "find_objects", "segment"]

_STEPS = ("image", "propose", "choose", "refine")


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
        What `train` learnt of the objects' appearance, shape and topology. A warning says so if
        the image is unlike its examples.
    like : Region, "circle" or "trained mean", optional
        The best objects are those nearest to this in shape.
    count : int, optional
        Keep this many of the best. By default, all that stand out, or as many as each of the
        model's examples had.
    recipe : Recipe, optional
        The settings of all steps.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are if they are 8-bit or
        lie between 0 and 1. A model treats the image as it treated its examples.
    **options
        Any setting of the image, propose, choose or refine step, overriding the recipe.
        `channels` are those to outline on, by number from 1 or by their `channel_names`.
        `holes` and `components` are the most that an object may have, or with `exact=True` just
        so many. They overrule the model, and TopoCut enforces them. An object that the frame cuts
        may have fewer, and one that has no room for them is left out.

    Returns
    -------
    regions : list of Region
        One region for each piece; the pieces of an object share its label. The list is empty if
        nothing stands out.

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
    recipe = (recipe or Recipe()).with_options_for(_STEPS, options)
    refuse_options(options, CALIBRATION, "on outlines, which are in pixels")
    if isinstance(image, NormalisedImage):
        refuse_options(options, ["channels"], "on an image that is normalised already")
    check_propose_options(options, model)
    check_choice_options(options, recipe.choose)
    check_refine_options(options, model)
    normalised = on_chosen_channels(image, recipe.image, rgb)
    if model:
        normalised = model.as_trained(normalised)
        # Whoever normalised an image has a whole of which it may be an untypical piece.
        if not isinstance(image, NormalisedImage) and (objection := model.unfamiliar(normalised)):
            warnings.warn(objection, UnfamiliarImageWarning, stacklevel=2)
    return find_objects(CandidatePool(normalised, recipe.propose, model), recipe, pattern)


def find_objects(
    pool: CandidatePool, recipe: Recipe, pattern: Region | None = None
) -> list[Region]:
    """Choose among a pool's candidates, refine them, and label them from 1."""
    model = pool.model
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
