"""BAC as one call."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.active_contour.evolution import Evolution, Outcome, Weight
from topotrace.models.model import Model
from topotrace.parameters import Recipe, refuse_options
from topotrace.segmentation.decoders import network_evidence, searched_in
from topotrace.segmentation.options import check_refine_options

_MIN_RADIUS = 2.0  # pixels


def evolve(
    image: np.ndarray,
    regions: Iterable[Region],
    *,
    model: Model | None = None,
    obstacles: Iterable[Region] = (),
    lambda_image: Weight | None = None,
    lambda_smooth: Weight | None = None,
    lambda_prior: Weight | None = None,
    rgb: bool | None = None,
    evidence: Literal["network", "image"] = "network",
    **options: Any,
) -> Evolution:
    """Refine outlines a few steps at a time, to watch or steer them.

    Parameters
    ----------
    image, regions, model, obstacles, lambda_image, lambda_smooth, lambda_prior, rgb, evidence
        These are as in `refine`.
    **options
        The other fields of `RefineSettings`.

    Returns
    -------
    evolution : Evolution
        Iterating over it yields states, each with `regions`, `step`, `energy` and `outcomes`.
        Its `finish()` returns the last state. Assign to its `settings` meanwhile to steer it.

    Examples
    --------
    >>> import numpy as np
    >>> import topotrace as tt
    >>> image = np.pad(np.ones((20, 20)), 20)
    >>> rough = tt.Region([[16, 16], [43, 16], [43, 43], [16, 43]])
    >>> [state.step for state in tt.evolve(image, [rough], max_steps=8)]
    [4, 8]
    """
    weights = {
        "lambda_image": lambda_image,
        "lambda_smooth": lambda_smooth,
        "lambda_prior": lambda_prior,
    }
    recipe = Recipe().with_options_for(["refine"], options)
    recipe = recipe.with_options_for(["propose"], {"evidence": evidence})
    refuse_options(options, ["skip_refine"], "on outlines that are given")
    check_refine_options(options | weights, model)
    given = {name: weight for name, weight in weights.items() if weight is not None}
    normalised, regions = NormalisedImage.of(image, rgb), list(regions)
    radius = _typical_radius(regions)
    return evolution_of(normalised, regions, recipe, model, list(obstacles), given, radius)


def _typical_radius(regions: Sequence[Region]) -> float | None:
    """Return the median radius of the filled outlines, by their areas over their perimeters."""
    outlines = [shapely.Polygon(region.outline) for region in regions]
    radii = [2 * outline.area / outline.length for outline in outlines if outline.area > 0]
    return max(float(np.median(radii)), _MIN_RADIUS) if radii else None


def evolution_of(
    image: NormalisedImage,
    regions: Sequence[Region],
    recipe: Recipe,
    model: Model | None,
    obstacles: Sequence[Region] = (),
    weights: dict[str, Weight] | None = None,
    radius: float | None = None,
) -> Evolution:
    """Prepare BAC on the image, and with the evidence, that the recipe would propose from.

    The objects' `radius` spares the shipped network its search for their size.
    """
    searched = searched_in(image, recipe.propose, model).image
    evidence = model.evidence(searched) if model else None
    if not model and recipe.propose.uses_network:
        radius = image.shared_radius or radius
        _, evidence = network_evidence(searched.cropped(), recipe.propose, radius)
        evidence = evidence.placed_in(searched) if searched.has_gaps else evidence
    return Evolution(
        searched,
        regions,
        recipe.refine,
        evidence=evidence,
        is_guide=not model,
        shapes=model.shape if model else None,
        obstacles=obstacles,
        weights=weights,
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
    rgb: bool | None = None,
    evidence: Literal["network", "image"] = "network",
    **options: Any,
) -> list[Region]:
    """Settle outlines on the image by Bayesian active contours.

    The outlines descend λ₁·E_image + λ₂·E_smooth + λ₃·E_prior (Luo and Strait, equation 1).
    At any weights the results are valid and disjoint, and each keeps its holes, as a polygon and
    in `to_labels`. A region that collapses or runs away goes back to its start. A warning names
    those, and any that has no room or whose hole shrinks to a point.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        The image whose edges the outlines settle on.
    regions : iterable of Region
        The starting outlines. A self-crossing one is repaired, and contested area goes to the
        earlier one.
    model : Model, optional
        Its appearance replaces the densities of the image, and its shapes act as a prior.
    obstacles : iterable of Region
        Fixed regions that the others stay out of.
    lambda_image, lambda_smooth, lambda_prior : float, or one for each region
        λ₁ pulls towards the image's edges; λ₂ straightens; λ₃ pulls towards the trained shape.
    rgb : bool, optional
        Whether three channels are colour. By default, only 8-bit or 0-to-1 triples are.
    evidence : "network" or "image"
        Without a model, the image's densities drive the outlines. With "network", one that lies
        on the edge of an object that the shipped network sees moves only a little.
    **options
        The other fields of `RefineSettings`.

    Returns
    -------
    regions : list of Region
        The refined regions, in the order given.

    Examples
    --------
    >>> import numpy as np
    >>> import topotrace as tt
    >>> image = np.pad(np.ones((20, 20)), 20)
    >>> rough = tt.Region([[16, 16], [43, 16], [43, 43], [16, 43]])
    >>> (square,) = tt.refine(image, [rough])
    >>> round(rough.area), round(square.area / 400, 1)
    (729, 1.0)
    """
    state = evolve(
        image,
        regions,
        model=model,
        obstacles=obstacles,
        lambda_image=lambda_image,
        lambda_smooth=lambda_smooth,
        lambda_prior=lambda_prior,
        rgb=rgb,
        evidence=evidence,
        **options,
    ).finish()
    for outcome in (Outcome.COLLAPSED, Outcome.RAN_AWAY, Outcome.HOLE_SHRANK, Outcome.NO_ROOM):
        if indices := [i for i, found in enumerate(state.outcomes) if found is outcome]:
            undone = outcome in (Outcome.COLLAPSED, Outcome.RAN_AWAY)
            ending = ", and went back to their starts." if undone else "."
            warnings.warn(f"The regions at positions {indices} {outcome}{ending}", stacklevel=2)
    return state.regions
