"""The objects of every group of a job, found a plane at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from topotrace.curves.calibration import Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.generators import run_to_end
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.source import ImageSource
from topotrace.imaging.survey import extent_of, has_values
from topotrace.jobs.groups import Group, Groups, channel_names_of, in_order
from topotrace.jobs.units import reach_of
from topotrace.parameters import ChoiceSettings, ExpandSettings
from topotrace.segmentation.doubt import segment_with_doubts
from topotrace.segmentation.expansion.cells import iter_expand
from topotrace.segmentation.limits import (
    Limits,
    can_drop,
    is_dropped,
    mark_dropped,
    without_dropped,
)
from topotrace.segmentation.shared_settings import SharedSettings

# It gives a group's regions on a plane. Those to grow round are empty if the group is outlined.
# Both include the objects that a limit drops, marked as such.
Finder = Callable[[Plane, Sequence[Region]], list[Region]]


def view_for(source: ImageSource, groups: Groups, name: str | None) -> ChannelView:
    """Return the channels that a group is found on, or raise if the image lacks one."""
    group = groups[name]
    chosen = group.recipe.image.channels
    return ChannelView(source, channel_names_of(groups), chosen, group.learnt_channels)


def find_groups(
    planes: Iterable[Plane], groups: Groups, finder_of: Callable[[str | None], Finder]
) -> list[Region]:
    """Find each group on each plane, nuclei before their cells, and number all from 1."""
    finders = {name: finder_of(name) for name in in_order(groups)}
    regions: list[Region] = []
    last_id = 0
    for plane in planes:
        found: dict[str | None, list[Region]] = {}
        for name, find in finders.items():
            expand = groups[name].recipe.expand
            nuclei = found[expand.around] if expand.enabled else []
            dropped = {nucleus.label for nucleus in nuclei if is_dropped(nucleus)}
            found[name] = [
                mark_dropped(each) if each.label in dropped else each
                for each in find(plane, nuclei)
            ]
            kept = list(_renumbered(without_dropped(found[name]), last_id + 1))
            last_id += len({region.label for region in kept})
            regions += [each.placed(plane).with_attributes(group=name) for each in kept]
    return regions


def whole_plane_finder(view: ImageSource, planes: Sequence[Plane], group: Group) -> Finder:
    """Return a finder that reads a plane whole. The planes of a stack share their settings."""
    recipe, model, rgb = group.recipe, group.model, view.rgb
    if recipe.expand.enabled:
        return partial(_grow_on_plane, view, group)
    if len(planes) == 1:
        return lambda plane, _: segment_with_doubts(
            NormalisedImage(view.read(plane), rgb), model, recipe
        )
    extents = {plane: extent_of(view.read(plane), rgb) for plane in planes}
    shared = SharedSettings.choose(extents, view.read, rgb, recipe, model)
    return lambda plane, _: shared.segment(view.read(plane), rgb, model) if shared else []


def grow_cells(
    pixels: np.ndarray,
    rgb: bool,
    nuclei: Sequence[Region],
    expand: ExpandSettings,
    pixel: Calibration,
) -> list[Region]:
    """Return a cell round each nucleus, with that nucleus's label."""
    if not (nuclei and has_values(pixels)):
        return []
    image, (distance, spacing) = NormalisedImage(pixels, rgb), reach_of(expand, pixel)
    return run_to_end(iter_expand(image, nuclei, distance=distance, spacing=spacing))


def limits_on(pixels: np.ndarray, rgb: bool, settings: ChoiceSettings) -> Limits:
    """Return the limits on a whole plane. Any bars are looked for only if a limit needs them."""
    if can_drop(settings):
        return Limits(settings, NormalisedImage(pixels, rgb).data_box)
    return Limits.within(settings, pixels.shape)


def _grow_on_plane(
    view: ImageSource, group: Group, plane: Plane, nuclei: Sequence[Region]
) -> list[Region]:
    pixels, recipe = view.read(plane), group.recipe
    cells = grow_cells(pixels, view.rgb, nuclei, recipe.expand, view.calibration(plane))
    return limits_on(pixels, view.rgb, recipe.choose).marked(cells) if cells else []


def _renumbered(regions: Sequence[Region], first: int) -> Iterator[Region]:
    """Give ids in the order of the labels, without gaps. Pieces go on sharing theirs."""
    labels = sorted({region.label or 0 for region in regions})
    ids = {label: number for number, label in enumerate(labels, first)}
    return (region.labelled(ids[region.label or 0]) for region in regions)
