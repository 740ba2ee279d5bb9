"""This module refuses a job that does not fit an image, before any time is spent on it."""

from topotrace.errors import TopoTraceError
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.source import ImageSource
from topotrace.metrics.columns import CYTOPLASM, SHAPE_COLUMNS, STACK_COLUMNS, count_columns
from topotrace.metrics.intensities import Intensities
from topotrace.metrics.measurements import COLUMNS
from topotrace.pipeline.analysis import nesting_of
from topotrace.pipeline.groups import MAIN_GROUP, Groups, channel_names_of, in_order

_NOT_MEASURES = ("id", "name", "class", "group", "parent", "mother", "plane", "unit", "time_unit")


def check_job(source: ImageSource, groups: Groups) -> None:
    """Raise if the image lacks a channel that the job names, or a column that a rule needs."""
    names = channel_names_of(groups)
    columns = _possible_columns(ChannelView(source, names), groups)
    with_nuclei = nesting_of(groups).nuclei
    for name, group in in_order(groups).items():
        ChannelView(source, names, group.recipe.image.channels)
        rule = group.recipe.classes.rule
        if rule and (missing := [column for column in rule.columns if column not in columns]):
            raise TopoTraceError(
                f"The classes of {name or MAIN_GROUP} need the column {missing[0]}, which this "
                f"image does not give. It gives: {', '.join(columns)}."
            )
        if rule and name not in with_nuclei and any(c.startswith(CYTOPLASM) for c in rule.columns):
            raise TopoTraceError(
                f"The classes of {name or MAIN_GROUP} need its cytoplasm, and the job does not say "
                "which group is its nuclei. Call the two groups cells and nuclei."
            )


def _possible_columns(source: ImageSource, groups: Groups) -> list[str]:
    """List the columns that some object could have. One without a hole has no g-ratio."""
    intensities = Intensities(source.channels, source.rgb)
    columns = [name for name in COLUMNS if name not in _NOT_MEASURES]
    columns += [*SHAPE_COLUMNS, *intensities.mean_columns, *intensities.columns]
    if len(source.shape) > 2:
        columns += [name for name in STACK_COLUMNS if name not in _NOT_MEASURES]
    if len(groups) > 1:
        columns += [*count_columns(groups).values(), *intensities.cytoplasm_columns]
    return list(dict.fromkeys(columns))
