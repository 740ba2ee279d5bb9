"""BAC as one call."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from topotrace.curves.region import Region
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.model import Model
from topotrace.methods.active_contour.evolution import Evolution, Outcome, Weight
from topotrace.parameters import Recipe
from topotrace.pipeline.options import check_refine_options


def evolve(
    image: np.ndarray,
    regions: Iterable[Region],
    *,
    model: Model | None = None,
    obstacles: Iterable[Region] = (),
    lambda_image: Weight | None = None,
    lambda_smooth: Weight | None = None,
    lambda_prior: Weight | None = None,
    **options: Any,
) -> Evolution:
    """Like `refine`, but to iterate over: each state has `regions`, `energy` and `outcomes`."""
    weights = {
        "lambda_image": lambda_image,
        "lambda_smooth": lambda_smooth,
        "lambda_prior": lambda_prior,
    }
    settings = Recipe().with_options_for(["refine"], options).refine
    check_refine_options(options | weights, model)
    return Evolution(
        NormalisedImage.of(image),
        list(regions),
        settings,
        model=model,
        obstacles=list(obstacles),
        weights={name: weight for name, weight in weights.items() if weight is not None},
    )


def refine(
    image: np.ndarray,
    regions: Iterable[Region],
    *,
    model: Model | None = None,
    obstacles: Iterable[Region] = (),
    lambda_image: Weight | None = None,
    lambda_smooth: Weight | None = None,
    lambda_prior: Weight | None = None,
    **options: Any,
) -> list[Region]:
    """Settle outlines on the image by Bayesian active contours.

    At any weights the results are valid and disjoint, and each keeps its holes, as a polygon and
    in `to_labels`. A region that collapses or has no room is named in a warning.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
    regions : iterable of Region
        A self-crossing one is repaired; contested area goes to the earlier one.
    model : Model, optional
        Its appearance replaces the densities of the image, and its shapes act as a prior.
    obstacles : iterable of Region
        Fixed regions that the others stay out of.
    lambda_image, lambda_smooth, lambda_prior : float, or one for each region
        λ₁ pulls towards the image's edges; λ₂ straightens; λ₃ pulls towards the trained shape.
    **options
        The other fields of `RefineSettings`.

    Returns
    -------
    The refined regions, in order.
    """
    state = evolve(
        image,
        regions,
        model=model,
        obstacles=obstacles,
        lambda_image=lambda_image,
        lambda_smooth=lambda_smooth,
        lambda_prior=lambda_prior,
        **options,
    ).finish()
    for outcome in (Outcome.COLLAPSED, Outcome.NO_ROOM):
        if indices := [i for i, found in enumerate(state.outcomes) if found is outcome]:
            warnings.warn(f"The regions at positions {indices} {outcome}.", stacklevel=2)
    return state.regions
