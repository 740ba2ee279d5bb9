"""The objects of every group of a job, each with one id through a stack."""

from collections.abc import Sequence
from dataclasses import replace

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane
from topotrace.generators import run_to_end
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.source import ImageSource
from topotrace.imaging.survey import has_values
from topotrace.pipeline.doubting import Doubter
from topotrace.pipeline.finding import grow_cells, view_for
from topotrace.pipeline.groups import Group, Groups, channel_names_of, in_order
from topotrace.pipeline.stacks.whole import iter_stack


def find_linked_groups(source: ImageSource, groups: Groups) -> list[Region]:
    """Find each group through the stack, nuclei before their cells, and number all from 1."""
    found: dict[str | None, list[Region]] = {}
    last_id = 0
    for name, group in in_order(groups).items():
        view, expand = view_for(source, groups, name), group.recipe.expand
        if expand.enabled:
            regions = _cells(view, found[expand.around], expand.distance)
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


def _cells(view: ImageSource, nuclei: Sequence[Region], distance: float | None) -> list[Region]:
    """Grow cells plane by plane. Each has its nucleus's label, and its nucleus's mother."""
    mothers = {nucleus.label: nucleus.mother for nucleus in nuclei}
    cells = []
    for plane, own in by_plane(nuclei).items():
        spacing = view.calibration(plane).spacing
        for cell in grow_cells(view.read(plane), view.rgb, _flat(own), distance, spacing):
            cells.append(cell.placed(plane).with_attributes(mother=mothers[cell.label]))
    return cells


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
