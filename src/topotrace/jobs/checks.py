"""This module refuses a job that does not fit an image, before any time is spent on it."""

from topotrace.errors import TopoTraceError
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.source import ImageSource
from topotrace.jobs.analysis import needs_cytoplasm, nesting_of
from topotrace.jobs.groups import Groups, channel_names_of, in_order
from topotrace.jobs.units import reach_of
from topotrace.metrics.classes import in_units_of
from topotrace.metrics.columns import NEIGHBOUR_COLUMNS, SHAPE_COLUMNS, STACK_COLUMNS, count_columns
from topotrace.metrics.formulas import check_formulas, require_column
from topotrace.metrics.intensities import Intensities, nucleus_columns
from topotrace.metrics.measurements import COLUMNS
from topotrace.metrics.units import Sampling
from topotrace.parameters import Recipe
from topotrace.words import group_title

_NOT_MEASURES = ("id", "name", "class", "group", "parent", "mother", "plane", "unit", "time_unit")


def check_job(source: ImageSource, groups: Groups) -> None:
    """Raise if the image lacks a channel that the job names, or a column or unit that it needs."""
    names = channel_names_of(groups)
    measured = possible_columns(ChannelView(source, names), groups)
    with_nuclei = nesting_of(groups).nuclei
    for name, group in in_order(groups).items():
        ChannelView(source, names, group.recipe.image.channels)
        rule = group.recipe.classes.rule
        columns = measured + check_formulas(group.recipe.classes.formulas, measured)
        for condition in group.recipe.classes.filters:
            require_column(condition.column, columns, f"A filter of {group_title(name)}")
        if rule and (missing := [column for column in rule.columns if column not in columns]):
            raise TopoTraceError(
                f"The classes of {group_title(name)} need the column {missing[0]}, which this "
                f"image does not give. It gives: {', '.join(columns)}."
            )
        _check_regions(name, groups)
        _check_units(group.recipe, Sampling.of(source))
        others = [group_title(other) for other in groups if other != name]
        if (nuclei := group.recipe.classes.nuclei) is not None and nuclei not in others:
            raise TopoTraceError(
                f"The setting classes.nuclei of {group_title(name)} is {nuclei!r}, which is not "
                f"another group of the job. It has: {', '.join(others) or 'no other'}."
            )
        if needs_cytoplasm(group) and name not in with_nuclei:
            raise TopoTraceError(
                f"The classes of {group_title(name)} need its cytoplasm, and the job does not say "
                "which group is its nuclei. Choose it under Nuclei on the Measure tab, or set "
                f"classes.nuclei in that group's recipe to one of: {', '.join(others)}."
            )


def _check_regions(name: str | None, groups: Groups) -> None:
    """Raise unless a group is confined by groups of regions, and those have names."""
    if name is None and groups[name].holds_regions:
        raise TopoTraceError("A group of regions needs a name.")
    regions = [other for other, group in groups.items() if other and group.holds_regions]
    for other in groups[name].recipe.region.confined_by:
        if other not in regions:
            raise TopoTraceError(
                f"The group {group_title(name)} is confined by {other}, which is no group of "
                f"regions in this job. It has: {', '.join(regions) or 'none'}."
            )


def _check_units(recipe: Recipe, sampling: Sampling) -> None:
    """Raise if a number cannot be converted. The units of solids and tracks are known later."""
    if recipe.expand.enabled:
        reach_of(recipe.expand, sampling.pixel)
    for rule in filter(None, [recipe.classes.rule, *recipe.classes.filters]):
        for column in rule.columns:
            if column not in STACK_COLUMNS:
                in_units_of(rule, 1, column, sampling.units_of([column]), sampling)


def possible_columns(source: ImageSource, groups: Groups) -> list[str]:
    """List the columns that some object could have. One without a hole has no g-ratio."""
    intensities = Intensities(source.channels, source.rgb)
    columns = [name for name in COLUMNS if name not in _NOT_MEASURES]
    columns += [*SHAPE_COLUMNS, *intensities.mean_columns, *intensities.columns]
    columns += [*intensities.background_columns, *intensities.correlation_columns]
    columns += NEIGHBOUR_COLUMNS
    if len(source.shape) > 2:
        columns += [name for name in STACK_COLUMNS if name not in _NOT_MEASURES]
    if len(groups) > 1:
        columns += [*count_columns(groups).values(), *intensities.cytoplasm_columns]
        columns += [x for x, own in nucleus_columns(intensities).items() if own in columns]
    return list(dict.fromkeys(columns))
