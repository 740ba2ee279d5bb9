"""What a stack's axes are and how long their steps."""

from topotrace.curves.calibration import METRES
from topotrace.imaging.source import ImageSource

NAMED_STACKS = ("Z", "T", "TZ")


def long_axes(source: ImageSource) -> list[int]:
    """List the axes before the last two that have more than one plane."""
    return [axis for axis, size in enumerate(source.shape[:-2]) if size > 1]


def time_axis_of(source: ImageSource) -> int | None:
    """Find time among the axes. Of two without names, it is the first, as in outline files."""
    axes = long_axes(source)
    named = [axis for axis in axes if source.axes[axis] == "T"]
    others = [axis for axis in axes if source.axes[axis] != "Z"] if len(axes) > 1 else []
    return next(iter(named or others), None)


def depth_axis_of(source: ImageSource) -> int | None:
    """Find depth among the axes. A single one without a name is taken for it."""
    others = [axis for axis in long_axes(source) if axis != time_axis_of(source)]
    if others:
        return others[-1]
    return source.axes.find("Z") if "Z" in source.axes and not long_axes(source) else None


def voxel_size(source: ImageSource, depth_axis: int) -> tuple[float, float, float] | None:
    """Return the steps in depth, down and across in the unit of the last, if they can be had."""
    steps, wanted = [], source.units[-1]
    for axis in (depth_axis, -2, -1):
        step, unit = abs(float(source.scale[axis])), source.units[axis]
        if unit != wanted:
            if unit not in METRES or wanted not in METRES:
                return None
            step *= METRES[unit] / METRES[wanted]
        steps.append(step)
    depth, height, width = steps
    return depth, height, width
