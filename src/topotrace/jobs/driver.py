"""Run a job over an image: find each group, number the objects, and measure them.

This is the one driver for a single plane, the planes of a stack and the tiles of a large image.
Until they are numbered, a group's regions include those that a limit drops, marked as such.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_label, by_plane, by_volume
from topotrace.generators import run_to_end
from topotrace.imaging.layout import MAX_PIXELS
from topotrace.imaging.looks import MAX_SEARCHED
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import calibrated_recipe
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of, voxel_size
from topotrace.imaging.survey import has_values
from topotrace.imaging.views import BufferedSource
from topotrace.jobs.analysis import Analysis, analyse
from topotrace.jobs.checks import check_job
from topotrace.jobs.groups import Groups, in_order, link_of, view_for
from topotrace.jobs.masks import regions_of_mask
from topotrace.jobs.regions import RegionsByGroup, outside_area
from topotrace.jobs.thresholding import threshold_regions
from topotrace.jobs.tiles import OVERLAPS, TILE, Map, Tiling, in_turn
from topotrace.jobs.units import reach_of
from topotrace.segmentation.doubt import Doubter
from topotrace.segmentation.expansion.solid_cells import iter_solid_cells
from topotrace.segmentation.limits import (
    allow_solid,
    can_drop,
    is_dropped,
    mark_dropped,
    neighbours_of,
    without_dropped,
)
from topotrace.stacks.whole import can_link, iter_stack

_MAX_TILES_WHOLE = 4  # a plane with more pixels than this many tiles is tiled
# These lie a little above the measured peaks. A channel that is not outlined on is still read.
_BYTES_AT_START = 350_000_000
_BYTES_PER_PIXEL, _BYTES_PER_USED_CHANNEL, _BYTES_PER_OTHER_CHANNEL = 80, 26, 4

logger = logging.getLogger(__name__)


def is_tiled(image: ImageSource, groups: Groups, side: int) -> bool:
    """Tell whether an image is too large to be worked on a whole plane at a time."""
    size = image.shape[-2] * image.shape[-1]
    # An object that fills the picture is in no one tile.
    is_framed = any(group.model and group.model.size.is_framed for group in groups.values())
    return size > _MAX_TILES_WHOLE * side**2 and not (is_framed and size <= MAX_PIXELS)


def memory_needed(image: ImageSource, groups: Groups, side: int) -> int:
    """Estimate the bytes that a worker needs for one plane or, if the image is tiled, one tile."""
    height, width = image.shape[-2:]
    if is_tiled(image, groups, side):
        height, width = (min(size, side + 2 * OVERLAPS[0]) for size in (height, width))
    used = max(_channels_in_use(image, groups, name) for name in groups)
    per_pixel = _BYTES_PER_PIXEL + _BYTES_PER_USED_CHANNEL * used
    per_pixel += _BYTES_PER_OTHER_CHANNEL * (len(image.channels) - used)
    return _BYTES_AT_START + height * width * per_pixel


def _channels_in_use(image: ImageSource, groups: Groups, name: str | None) -> int:
    """Count the channels that are held at once to find a group."""
    group, count = groups[name], len(view_for(image, groups, name).channels)
    if group.recipe.expand.enabled:
        return count if group.recipe.expand.distance is None else 1
    return count if group.model or will_link(image, groups) else min(count, MAX_SEARCHED)


def will_link(image: ImageSource, groups: Groups) -> bool:
    """Tell whether a job gives an object one id through this image, if it is not tiled."""
    return link_of(groups) != "apart" and can_link(image, link_of(groups))


def find_and_measure(
    open_image: Callable[[], ImageSource],
    groups: Groups,
    side: int = TILE,
    share: Map = in_turn,
    drawn: RegionsByGroup | None = None,
    mask: np.ndarray | None = None,
) -> Analysis:
    """Run a whole job. `share` hands tiles to workers, each of which opens the image itself."""
    image = open_image()
    check_job(image, groups)
    regions = find_groups(open_image, groups, side, share, drawn=drawn, mask=mask)
    if is_tiled(image, groups, side):
        image = BufferedSource(image, side)
    return analyse(regions, image, groups)


def find_groups(
    open_image: Callable[[], ImageSource],
    groups: Groups,
    side: int = TILE,
    share: Map = in_turn,
    given: RegionsByGroup | None = None,
    drawn: RegionsByGroup | None = None,
    mask: np.ndarray | None = None,
) -> list[Region]:
    """Find each group but those `given`, nuclei before their cells, and number all from 1.

    `drawn` has the outlines of the groups of drawn regions. `mask` is the label image of a group
    that comes from one. Its objects keep their ids, and the others are numbered after them.
    """
    image, given = open_image(), given or {}
    tiled = is_tiled(image, groups, side)
    linked = will_link(image, groups) and not tiled
    how = f"in tiles of {side} pixels" if tiled else "with linked planes" if linked else "whole"
    logger.info("%s is outlined %s.", image.name, how)

    found = dict(given)
    new = [name for name in in_order(groups) if name not in given]
    for name in new:
        settings = groups[name].recipe.region
        if settings.region_source == "threshold":
            found[name] = threshold_regions(view_for(image, groups, name), settings, image.planes())
        elif settings.region_source == "drawn":
            found[name] = (drawn or {})[name]
    regions = dict(found)
    for name in (name for name in new if name not in regions):
        own_side = side if tiled else max(image.shape[-2:])
        tiling = Tiling(open_image, groups, name, own_side, regions)
        expand = groups[name].recipe.expand
        if groups[name].recipe.masks.from_masks:
            traced = regions_of_mask(mask, image, groups[name].recipe, linked)
            outside = outside_area(traced, groups[name], regions, linked)
            found[name] = [mark_dropped(x) if x in outside else x for x in traced]
        elif expand.enabled:
            depth_axis = depth_axis_of(image) if linked else None
            found[name] = _grow(tiling, found[expand.around], depth_axis, share)
        elif linked:
            found[name] = _outline_linked(tiling, share)
        else:
            found[name] = tiling.outline(image.planes(), share)
    kept = {name: without_dropped(found[name]) for name in new}
    masked = [name for name in new if groups[name].recipe.masks.from_masks]
    traced = [x.with_attributes(group=name) for name in masked for x in kept.pop(name)]
    return traced + _numbered(kept, linked, max((x.label or 0 for x in traced), default=0))


def _outline_linked(tiling: Tiling, share: Map) -> list[Region]:
    """Find the solids or tracks of a stack, and what a limit drops if cells must avoid it."""
    groups, group = tiling.groups, tiling.group
    regions = _with_doubts(tiling, run_to_end(iter_stack(tiling.view(), group.recipe, group.model)))
    outside = outside_area(regions, group, tiling.regions, linked=True)
    regions = [mark_dropped(each) if each in outside else each for each in regions]
    expands = [each.recipe.expand for each in groups.values()]
    has_cells = any(expand.enabled and expand.around == tiling.name for expand in expands)
    if has_cells and can_drop(group.recipe.choose):
        planes = by_plane(regions)
        for plane, others in by_plane(tiling.outline(list(planes), share)).items():
            dropped = neighbours_of(_flat(planes[plane]), _flat(others))
            # Their labels must not be those of objects on other planes.
            last = max(each.label or 0 for each in regions)
            regions += [each.labelled(last + (each.label or 0)).placed(plane) for each in dropped]
    return regions


def _with_doubts(tiling: Tiling, regions: Sequence[Region]) -> list[Region]:
    """Assess the regions that came without a doubt, each on its own plane."""
    view, group = tiling.view(), tiling.group
    doubts: dict[Region, float] = {}
    for plane, own in by_plane(regions).items():
        if any(each.doubt is None for each in own) and has_values(pixels := view.read(plane)):
            image = NormalisedImage(pixels, view.rgb, calibrated_recipe(group.recipe, view).image)
            image = group.model.as_trained(image) if group.model else image
            doubter = Doubter(image, model=group.model, recipe=group.recipe)
            doubts |= zip(own, doubter.values(_flat(own)), strict=True)
    return [
        each.with_attributes(doubt=doubts.get(each)) if each.doubt is None else each
        for each in regions
    ]


def _grow(
    tiling: Tiling, nuclei: Sequence[Region], depth_axis: int | None, share: Map
) -> list[Region]:
    """Grow a cell round each nucleus, with its label and mother.

    With a `depth_axis`, cells grow in 3D, and the limits judge each as a whole.
    """
    cells, solids, dropped = [], defaultdict(list), set()
    for volume, own in by_volume(nuclei, depth_axis).items():
        nucleus_of = {nucleus.label: nucleus for nucleus in own}
        for plane, grown in by_plane(_cells_of(tiling, own, depth_axis, share)).items():
            limits = tiling.limits(plane, share)
            for label, pieces in by_label(grown).items():
                nucleus = nucleus_of[label]
                pieces = [piece.with_attributes(mother=nucleus.mother) for piece in pieces]
                cells += pieces
                if is_dropped(nucleus):
                    dropped.update(pieces)
                else:
                    solids[label, volume].append((limits, pieces))
    refused = (slices for slices in solids.values() if not allow_solid(slices))
    dropped |= {piece for slices in refused for _, pieces in slices for piece in pieces}
    dropped |= outside_area(cells, tiling.group, tiling.regions, linked=depth_axis is not None)
    return [mark_dropped(cell) if cell in dropped else cell for cell in cells]


def _cells_of(
    tiling: Tiling, nuclei: Sequence[Region], depth_axis: int | None, share: Map
) -> list[Region]:
    """Grow the cells of one volume, or of one plane if there is no depth."""
    view, plane = tiling.view(), nuclei[0].lies_in
    if depth_axis is None:
        return [cell.placed(plane) for cell in tiling.grow(plane, _flat(nuclei), share)]
    distance, pixel = reach_of(tiling.group.recipe.expand, view.calibration(plane))
    depth, _, width = voxel_size(view, depth_axis) or (1, 1, 1)
    shape = view.shape[depth_axis], view.shape[-2], view.shape[-1]
    spacing, grow = (depth / width * pixel[1], *pixel), partial(tiling.grow, share=share)
    slices = iter_solid_cells(nuclei, depth_axis, shape, spacing, distance, view.read, grow)
    return list(chain.from_iterable(slices))


def _numbered(found: RegionsByGroup, linked: bool, last_id: int = 0) -> list[Region]:
    """Give the next ids, group by group, and plane by plane unless they are linked."""
    batches = defaultdict(list)
    for rank, (name, regions) in enumerate(found.items()):
        for region in regions:
            batches[() if linked else region.plane, rank, name].append(region)
    numbered = []
    for (_, _, name), regions in sorted(batches.items()):
        labels = sorted({region.label or 0 for region in regions})
        ids = {label: number for number, label in enumerate(labels, last_id + 1)}
        last_id += len(ids)
        numbered += [
            x.with_attributes(label=ids[x.label or 0], mother=ids.get(x.mother or 0), group=name)
            for x in regions
        ]
    return numbered


def _flat(regions: Sequence[Region]) -> list[Region]:
    return [region.placed(Plane()) for region in regions]
