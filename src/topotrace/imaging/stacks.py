"""What a stack's axes are and how long their steps, and an array as such a stack."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topotrace.curves.calibration import METRES, PIXELS, Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError
from topotrace.imaging.colour import over_black
from topotrace.imaging.fingerprint import fingerprint
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.source import WHOLE, ImageSource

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


class ArrayStack(ImageSource):
    """An array that a caller says is a Z, T or TZ stack. A lazy one is read plane by plane."""

    def __init__(
        self,
        array: Any,
        axis: str,
        spacing: Sequence[float] | None = None,
        *,
        unit: str = "pixel",
        interval: float = 1.0,
        time_unit: str = "pixel",
        channels: Sequence[str] | None = None,
        rgb: bool | None = None,
    ) -> None:
        self._array = array if hasattr(array, "shape") else np.asarray(array)
        self._stack = str(axis).upper()
        if self._stack not in NAMED_STACKS:
            raise TopoTraceError(f'The axis is "Z", "T" or "TZ", not {axis!r}.')
        shape = tuple(self._array.shape)
        if len(shape) - len(self._stack) not in (2, 3) or 0 in shape:
            letters = ", ".join(self._stack)
            raise TopoTraceError(
                f"A {self._stack} stack has shape ({letters}, H, W) or ({letters}, H, W, "
                f"channels), not {shape}."
            )
        lengths = len(self.axes.removeprefix("T"))
        steps = np.ones(lengths) if spacing is None else np.asarray(spacing, float)
        if steps.shape != (lengths,) or not (np.isfinite(steps) & (steps > 0)).all():
            raise TopoTraceError(
                f"The spacing is a step above 0 for each of {', '.join(self.axes[-lengths:])}, "
                f"not {spacing}."
            )
        if not 0 < interval < np.inf:
            raise TopoTraceError(f"The interval is a time above 0, not {interval}.")
        self._scale = (float(interval), *steps.tolist())[-len(self.axes) :]
        self._units = (time_unit, *[unit] * lengths)[-len(self.axes) :]

        pixels = np.asarray(self._array[(0,) * len(self._stack)])
        first, count = NormalisedImage(pixels, rgb), np.atleast_3d(pixels).shape[2]
        self._has_alpha = count > first.layout.channels
        count -= self._has_alpha
        self._rgb = first.rgb and count == 3
        if channels is not None and len(channels) != count:
            raise TopoTraceError(f"The stack has {count} channels, but {len(channels)} are named.")
        numbers = [f"channel {number}" for number in range(1, count + 1)]
        self._channels = tuple(channels or (("red", "green", "blue") if self._rgb else numbers))

    @property
    def name(self) -> str:
        return "array"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape[: len(self.axes)])

    @property
    def axes(self) -> str:
        return self._stack + "YX"

    @property
    def channels(self) -> tuple[str, ...]:
        return self._channels

    @property
    def rgb(self) -> bool:
        return self._rgb

    @property
    def scale(self) -> tuple[float, ...]:
        return self._scale

    @property
    def units(self) -> tuple[str, ...]:
        return self._units

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        pixels = np.atleast_3d(np.asarray(self._array[plane.indexer(window)]))
        return over_black(pixels) if self._has_alpha else pixels

    def calibration(self, plane: Plane) -> Calibration:
        height, width = self.scale[-2:]
        return Calibration((height, width), self.units[-1]) if plane.spans_last_axes else PIXELS

    def fingerprint(self) -> str:
        return fingerprint(self._array)
