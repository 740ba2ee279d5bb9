"""The numbers of a job that have a unit: Expand's distance, and those of class rules."""

from collections.abc import Collection
from dataclasses import replace

from topotrace.curves.calibration import PIXELS, Calibration
from topotrace.errors import TopoTraceError
from topotrace.jobs.groups import Groups
from topotrace.metrics.classes import with_units
from topotrace.metrics.columns import unit_symbol
from topotrace.metrics.units import Sampling, Units
from topotrace.parameters import ExpandSettings


def distance_in(expand: ExpandSettings, pixel: Calibration) -> float | None:
    """Return Expand's distance in an image's unit, or raise if it cannot be converted."""
    if expand.distance is None:
        return None
    old, new = Units(expand.distance_unit), Units(pixel.unit)
    try:
        return Sampling(pixel).convert(expand.distance, "perimeter", old, new)  # as any length
    except TopoTraceError as error:
        raise TopoTraceError(
            f"Cells are grown by {expand.distance:g} {unit_symbol(old.length or '')}, but {error}. "
            "Calibrate the image, or set the distance again."
        ) from None


def reach_of(
    expand: ExpandSettings, pixel: Calibration
) -> tuple[float | None, tuple[float, float]]:
    """Return the distance to grow by, and a pixel's height and width in the same unit."""
    if expand.distance and expand.distance_unit == "pixel" and pixel.unit != "pixel":
        pixel = PIXELS
    return distance_in(expand, pixel), pixel.spacing


def with_image_units(groups: Groups, names: Collection[str | None], sampling: Sampling) -> Groups:
    """Return a job in which these groups' numbers have an image's units, where they had none."""
    changed = dict(groups)
    for name in groups.keys() & names:
        recipe = groups[name].recipe
        expand, classes = recipe.expand, recipe.classes
        if expand.distance and not expand.distance_unit:
            expand = expand.replace(distance_unit=sampling.pixel.unit)
        if rule := classes.rule:
            classes = classes.replace(rule=with_units(rule, sampling.units_of(rule.columns)))
        filters = [with_units(each, sampling.units_of(each.columns)) for each in classes.filters]
        classes = classes.replace(filters=filters)
        recipe = recipe.model_copy(update={"expand": expand, "classes": classes})
        changed[name] = replace(groups[name], recipe=recipe)
    return changed
