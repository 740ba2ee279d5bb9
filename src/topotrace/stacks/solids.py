"""The solids of a z-stack: decided in 3D where it can be seen from the side, or else linked."""

import logging
from collections.abc import Generator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from topotrace.curves.region import Region, by_plane
from topotrace.generators import map_yields
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.decoders import searched_in
from topotrace.segmentation.limits import Limits, allow_solid
from topotrace.segmentation.shared_settings import SharedSettings
from topotrace.stacks.cut_solids import iter_cut_solids
from topotrace.stacks.linked_solids import iter_linked_solids
from topotrace.stacks.lost_slices import with_lost_slices_filled
from topotrace.stacks.planes import OUTLINED, SURVEYED, Planes, StackProgress, survey
from topotrace.stacks.views import three_views, typical_radius

logger = logging.getLogger(__name__)

_MIN_SIDE = 8  # voxels along each axis, for side views
_MAX_STEP = 0.6  # between slices, in radii
_MIN_DEPTH = 2  # of the stack, in radii

Solids = list[list[Region]]


def iter_solids(
    planes: Planes, spacing: Sequence[float] | None, recipe: Recipe, model: Model | None
) -> Generator[StackProgress, None, list[Region]]:
    """Find the solids of a stack, as regions with `plane=(z,)` and one label for each solid.

    `spacing` is the size of a voxel along z, the rows and the columns.
    """
    voxel = np.divide(spacing, np.sqrt(spacing[1] * spacing[2])) if spacing else np.ones(3)
    shared, blank = yield from survey(planes, recipe, model)
    if shared is None:
        return []
    # Where a gap is as deep as an object's radius, it may be the space between two.
    planes, lost = yield from with_lost_slices_filled(
        planes, int(shared.preprocessing.radius / voxel[0])
    )
    blank -= lost
    sample = planes.read(min(set(range(planes.count)) - blank))
    solids = None
    if _suits_side_views(recipe, model):
        empty = np.full_like(sample, np.nanmedian(sample, axis=(0, 1)))
        whole = planes._replace(read=lambda z: empty if z in blank else planes.read(z))
        solids = yield from _iter_in_three_views(whole, voxel.tolist(), shared, recipe, model)
    if solids is None:
        solids = yield from iter_linked_solids(planes, blank, float(voxel[0]), shared, model)
    limits = Limits(recipe.choose, shared.image(sample, model).data_box)
    kept = [
        solid
        for solid in solids
        if allow_solid([(limits, pieces) for pieces in by_plane(solid).values()])
    ]
    return [
        region.labelled(label)
        for label, solid in enumerate(sorted(kept, key=lambda solid: solid[0].plane), 1)
        for region in solid
    ]


def _suits_side_views(recipe: Recipe, model: Model | None) -> bool:
    """Tell whether the evidence can come from the side, and no setting is about single planes."""
    choose, default = recipe.choose, Recipe()
    if model:
        network, topology = model.network, model.expected_topology
        if network is None or network is not model.appearance or network.side or network.upright:
            return False
        if topology.holes or topology.pieces > 1:
            return False
    return (
        (model is not None or recipe.propose.uses_network)
        and not (recipe.propose.flat or choose.exact or choose.count)
        and choose.like == "score"
        and (choose.components or 1) == 1
        and recipe.refine.replace(skip_refine=False) == default.refine
    )


def _iter_in_three_views(
    planes: Planes, voxel: list[float], shared: SharedSettings, recipe: Recipe, model: Model | None
) -> Generator[StackProgress, None, Solids | None]:
    """Return the solids, or None if the side views cannot show them."""

    def read(z: int) -> NormalisedImage:
        return searched_in(shared.image(planes.read(z), model), shared.recipe.propose, model).image

    def progress(start: float, end: float, share: float | None) -> StackProgress:
        return StackProgress(start + (end - start) * (share or 0), [])

    shape, radius = read(0).shape, shared.preprocessing.radius
    if min(planes.count, *shape) < _MIN_SIDE:
        return None
    if not (model or recipe.propose.diameter):
        steps = typical_radius(read, planes.count, voxel)
        radius = yield from map_yields(steps, partial(progress, SURVEYED, SURVEYED))
    if voxel[0] > _MAX_STEP * radius or planes.count * voxel[0] < _MIN_DEPTH * radius:
        return None
    viewing = three_views(read, planes.count, voxel, radius, model)
    views = yield from map_yields(viewing, partial(progress, SURVEYED, OUTLINED))
    if not views.agree:
        logger.info("The side views do not show the objects, so the slices are linked.")
        return None
    if model and model.expected_topology.holes == 0 and recipe.propose.interior == "auto":
        recipe = recipe.with_options(interior="solid")
    elif not model:
        recipe = recipe.with_options(interior=shared.recipe.propose.interior)
    sign = {"brighter": 1, "darker": -1}.get(recipe.propose.look, 0)
    cutting = iter_cut_solids(views, shape, recipe, sign)
    solids = yield from map_yields(cutting, partial(progress, OUTLINED, 1))
    if slices := by_plane(chain.from_iterable(solids)):
        fullest = max(slices.values(), key=lambda own: sum(region.area for region in own))
        image = read(fullest[0].plane[0])
        if model.is_too_faint(image) if model else image.cropped().is_blank:
            return []
    logger.info("Three views show %d solids, of radius %.3g px.", len(solids), radius)
    best = max((solid[0].score or 0 for solid in solids), default=0)
    return [solid for solid in solids if (solid[0].score or 0) >= recipe.choose.min_score * best]
