"""Propose, choose and refine, with no clicks."""

import warnings
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
import shapely

from topotrace.candidates.choice import reference_shape
from topotrace.curves.overlap import disjoint
from topotrace.curves.region import Region, by_label, numbered
from topotrace.curves.search_area import SearchArea, centroids
from topotrace.imaging.channels import on_chosen_channels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.active_contour.evolution import Evolution, Outcome
from topotrace.models.familiarity import UnfamiliarImageWarning
from topotrace.models.model import Model
from topotrace.parameters import Recipe, refuse_options
from topotrace.parameters.job import CALIBRATION, PIXEL_SIZE, PREPROCESSING
from topotrace.segmentation.choosing import choose_objects
from topotrace.segmentation.counts import wanted_count
from topotrace.segmentation.limits import Limits, can_drop, lifted, mark_dropped, marked_outside
from topotrace.segmentation.options import (
    check_choice_options,
    check_pixel_size,
    check_propose_options,
    check_refine_options,
)
from topotrace.segmentation.proposing import CandidatePool

__all__ = ["choose_objects", "find_objects", "find_with_dropped", "refine_chosen", "segment"]

_STEPS = ("image", "propose", "choose", "refine")


def segment(
    image: np.ndarray | NormalisedImage,
    *,
    model: Model | None = None,
    like: Region | str | None = None,
    count: int | None = None,
    within: Iterable[Region] | None = None,
    without: Iterable[Region] | None = None,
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
    within, without : sequence of Region, optional
        Only the objects whose middle lies in one of the regions `within`, and in none of those
        `without`.
    recipe : Recipe, optional
        The settings of all steps.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are if they are 8-bit or
        lie between 0 and 1. A model treats the image as it treated its examples.
    **options
        Any setting of the image, propose, choose or refine step, overriding the recipe.
        `channels` are those to outline on, by number from 1 or by their `channel_names`.
        A model that knows its examples' `pixel_size` follows this image's.
        `holes` and `components` are the most that an object may have, or with `exact=True` just
        so many. They overrule the model, and TopoCut enforces them. An object that the frame cuts
        may have fewer, and one that has no room for them is left out. Limits such as
        `max_area` hold on the refined objects, and `skip_refine=True` leaves them as proposed.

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
    area = SearchArea.of(within, without)
    given = {"count": count, "like": "selected region" if pattern else like}
    options |= {name: value for name, value in given.items() if value is not None}
    recipe = (recipe or Recipe()).with_options_for(_STEPS, options)
    refuse_options(options, ["white"], "on outlines")
    unused = [name for name in CALIBRATION if name not in PIXEL_SIZE]
    refuse_options(options, unused, "on outlines, which are in pixels")
    check_pixel_size(options, model)
    if isinstance(image, NormalisedImage):
        refuse_options(
            options,
            ["channels", *PREPROCESSING, *PIXEL_SIZE],
            "on an image that is normalised already",
        )
    check_propose_options(options, model)
    check_choice_options(options, recipe.choose)
    check_refine_options(options, model)
    normalised = on_chosen_channels(image, recipe.image, rgb, model.channel_names if model else ())
    if model:
        normalised = model.as_trained(normalised)
        # Whoever normalised an image has a whole of which it may be an untypical tile.
        if not isinstance(image, NormalisedImage) and (difference := model.unfamiliar(normalised)):
            warnings.warn(difference, UnfamiliarImageWarning, stacklevel=2)
    return find_objects(CandidatePool(normalised, recipe.propose, model), recipe, pattern, area)


def find_objects(
    pool: CandidatePool,
    recipe: Recipe,
    pattern: Region | None = None,
    area: SearchArea | None = None,
) -> list[Region]:
    """Choose among a pool's candidates, refine them, and label those within the limits from 1."""
    limits = Limits(recipe.choose, pool.searched.data_box)
    objects = list(filter(limits.allow, _refined_objects(pool, recipe, pattern, area)))
    return _labelled(compress(objects, area.holds(centroids(objects))) if area else objects)


def find_with_dropped(
    pool: CandidatePool, recipe: Recipe, area: SearchArea | None = None
) -> list[Region]:
    """Return what `find_objects` does and then, marked, the objects that a limit drops.

    Those outside the area are marked too.
    """
    if area and not wanted_count(pool.decoder.topology, recipe.choose):
        return marked_outside(find_with_dropped(pool, recipe), area)
    kept = find_objects(pool, recipe, area=area)
    if not can_drop(recipe.choose):
        return kept
    limits = Limits(recipe.choose, pool.searched.data_box)
    unlimited = recipe.model_copy(update={"choose": lifted(recipe.choose)})
    tree = shapely.STRtree(shapely.point_on_surface([region.polygon for region in kept]))
    dropped = [
        pieces
        for pieces in _refined_objects(pool, unlimited, None)
        # A clump whose parts were kept is accounted for.
        if not tree.query([piece.polygon for piece in pieces], "contains").size
        # Without a count, nothing but a limit can have left it out.
        and (limits.drop(pieces) or not recipe.choose.count)
        and not limits.is_too_small(pieces)
    ]
    regions = _labelled(dropped, first=len({region.label for region in kept}) + 1)
    return kept + [mark_dropped(parts[0]) for parts in disjoint(regions, kept) if parts]


def _refined_objects(
    pool: CandidatePool, recipe: Recipe, pattern: Region | None, area: SearchArea | None = None
) -> list[list[Region]]:
    """Return the pieces of each chosen object, refined unless the recipe says otherwise."""
    candidates = pool.at(recipe.propose.threshold)
    reference = reference_shape(recipe.choose, pool.decoder.shapes, pattern)
    return refine_chosen(pool, choose_objects(pool, candidates, recipe, reference, area), recipe)


def refine_chosen(pool: CandidatePool, regions: list[Region], recipe: Recipe) -> list[list[Region]]:
    """Refine regions on a pool's evidence, unless the recipe says not to, and group the pieces."""
    if not recipe.refine.skip_refine:
        # Bars are left out, so that the picture's edge is the frame, just as it is without them.
        corner = np.array(pool.searched.data_corner)
        starts = [region.shifted(-corner) for region in regions]
        image, evidence, shapes = (
            pool.searched.cropped(),
            pool.decoder.evidence,
            pool.decoder.shapes,
        )
        state = Evolution(
            image,
            starts,
            recipe.refine,
            evidence=evidence,
            is_guide=pool.decoder.is_guide,
            shapes=shapes,
        ).finish()
        regions = [
            region.shifted(corner)
            for region, outcome in zip(state.regions, state.outcomes, strict=True)
            if outcome is not Outcome.NO_ROOM
        ]
    return list(by_label(numbered(regions)).values())


def _labelled(objects: Iterable[list[Region]], first: int = 1) -> list[Region]:
    numbers = enumerate(objects, first)
    return [piece.labelled(label) for label, pieces in numbers for piece in pieces]
