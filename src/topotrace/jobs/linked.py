"""The objects of every group of a job, each with one id through a stack."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane
from topotrace.generators import run_to_end
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of
from topotrace.imaging.survey import has_values
from topotrace.jobs.finding import Finder, grow_cells, limits_on, view_for, whole_plane_finder
from topotrace.jobs.groups import Group, Groups, channel_names_of, in_order
from topotrace.parameters import Recipe
from topotrace.segmentation.doubt import Doubter
from topotrace.segmentation.limits import allow_solid, can_drop, neighbours_of
from topotrace.stacks.whole import iter_stack


def find_linked_groups(source: ImageSource, groups: Groups) -> list[Region]:
    """Find each group through the stack, nuclei before their cells, and number all from 1."""
    found: dict[str | None, list[Region]] = {}
    last_id = 0
    for name, group in in_order(groups).items():
        view, expand = view_for(source, groups, name), group.recipe.expand
        if expand.enabled:
            dropped = _dropped_finder(source, groups, expand.around, found[expand.around])
            regions = _cells(view, found[expand.around], group.recipe, dropped)
        else:
            named = ChannelView(source, channel_names_of(groups))
            unnamed = replace(group, recipe=group.recipe.with_options(channel_names=()))
            regions = _with_doubts(view, run_to_end(iter_stack(named, unnamed)), group)
        labels = sorted({region.label or 0 for region in regions})
        ids = {label: number for number, label in enumerate(labels, last_id + 1)}
        last_id += len(ids)
        found[name] = [
            each.with_attributes(
                label=ids[each.label or 0], mother=ids.get(each.mother or 0), group=name
            )
            for each in regions
        ]
    return [region for regions in found.values() for region in regions]


def _dropped_finder(
    source: ImageSource, groups: Groups, name: str | None, nuclei: Sequence[Region]
) -> Finder:
    """Return what finds, beside a plane's nuclei, the ones that the group's limits left out."""
    group = groups[name]
    if group.recipe.expand.enabled or not (nuclei and can_drop(group.recipe.choose)):
        return lambda plane, own: []
    find = whole_plane_finder(view_for(source, groups, name), list(by_plane(nuclei)), group)
    return lambda plane, own: neighbours_of(own, find(plane, ()))


def _cells(
    view: ImageSource, nuclei: Sequence[Region], recipe: Recipe, dropped: Finder
) -> list[Region]:
    """Grow cells plane by plane. Each has its nucleus's label, and its nucleus's mother.

    The limits judge a solid as a whole, and a track frame by frame.
    """
    mothers, depth = {nucleus.label: nucleus.mother for nucleus in nuclei}, depth_axis_of(view)
    cells, solids = [], defaultdict(list)
    for plane, own in by_plane(nuclei).items():
        pixels, seeds, labels = view.read(plane), _flat(own), {nucleus.label for nucleus in own}
        seeds += dropped(plane, seeds)
        grown = defaultdict(list)
        for cell in grow_cells(pixels, view.rgb, seeds, recipe.expand, view.calibration(plane)):
            if cell.label in labels:
                cell = cell.placed(plane).with_attributes(mother=mothers[cell.label])
                grown[cell.label].append(cell)
                cells.append(cell)
        if grown:
            limits = limits_on(pixels, view.rgb, recipe.choose)
            frame = tuple(index for axis, index in enumerate(own[0].plane) if axis != depth)
            for label, pieces in grown.items():
                solids[label, frame].append((limits, pieces))
    refused = (slices for slices in solids.values() if not allow_solid(slices))
    beyond = {piece for slices in refused for _, pieces in slices for piece in pieces}
    return [cell for cell in cells if cell not in beyond]


def _with_doubts(view: ImageSource, regions: Sequence[Region], group: Group) -> list[Region]:
    """Assess the regions that came without a doubt, each on its own plane."""
    doubts: dict[Region, float] = {}
    for plane, own in by_plane(regions).items():
        if any(each.doubt is None for each in own) and has_values(pixels := view.read(plane)):
            image = NormalisedImage(pixels, view.rgb)
            image = group.model.as_trained(image) if group.model else image
            doubter = Doubter(image, model=group.model, recipe=group.recipe)
            doubts |= zip(own, doubter.values(_flat(own)), strict=True)
    return [
        each.with_attributes(doubt=doubts.get(each)) if each.doubt is None else each
        for each in regions
    ]


def _flat(regions: Sequence[Region]) -> list[Region]:
    return [region.placed(Plane()) for region in regions]
