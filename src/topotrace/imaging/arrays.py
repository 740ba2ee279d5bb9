"""An array as an image source, be it a caller's own or the one in a file."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from topotrace.curves.calibration import PIXELS, Calibration, Step
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError
from topotrace.imaging.colour import over_black
from topotrace.imaging.fingerprint import fingerprint
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.source import WHOLE, ImageSource
from topotrace.imaging.stacks import NAMED_STACKS


class ArraySource(ImageSource):
    """Its `data` has the `axes` and then any channels, and may be read only when it is indexed.

    With `alpha`, the last of the channels is the opacity, which `read` applies and leaves out.
    """

    def __init__(
        self,
        name: str,
        data: Any,
        axes: str,
        steps: Sequence[Step] = (),
        *,
        rgb: bool = False,
        alpha: bool = False,
        channel_names: Sequence[str] = (),
    ) -> None:
        self.data = data
        self.alpha = alpha
        self.steps = tuple(steps) or (Step(),) * len(axes)
        self._name = name
        self._axes = axes
        count = (data.shape[-1] if len(data.shape) > len(axes) else 1) - alpha
        self._rgb = rgb and count == 3
        if len(channel_names) != count:
            channel_names = ("red", "green", "blue") if self._rgb else [""] * count
        self._channels = _named_or_numbered(channel_names)

    @property
    def name(self) -> str:
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[: len(self.axes)])

    @property
    def axes(self) -> str:
        return self._axes

    @property
    def channels(self) -> tuple[str, ...]:
        return self._channels

    @property
    def rgb(self) -> bool:
        return self._rgb

    @property
    def scale(self) -> tuple[float, ...]:
        return tuple(step.size for step in self.steps)

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(step.unit for step in self.steps)

    @property
    def frame_times(self) -> tuple[float, ...]:
        axis = self.axes.find("T")
        times = self.steps[axis].times if axis >= 0 else ()
        return times if len(times) == self.shape[axis] else ()

    def described(self, axes: str, steps: Sequence[Step]) -> Self:
        """Return the same pixels with other letters and steps for their axes."""
        twin = copy(self)
        twin._axes, twin.steps = axes, tuple(steps)
        return twin

    def with_channel_names(self, names: Sequence[str]) -> Self:
        """Return the same pixels with other names for their channels, one for each."""
        if len(names) != len(self.channels):
            raise TopoTraceError(
                f"The image has {len(self.channels)} channels, but {len(names)} are named. "
                f"Its own are: {', '.join(self.channels)}."
            )
        twin = copy(self)
        twin._channels = _named_or_numbered(names)
        return twin

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        pixels = np.atleast_3d(in_memory(self.data[plane.indexer(window)]))
        return over_black(pixels) if self.alpha else pixels

    def calibration(self, plane: Plane) -> Calibration:
        """Return the size of the plane's pixels. It is known only along Y and X."""
        height, width = self.scale[-2:]
        return Calibration((height, width), self.units[-1]) if plane.spans_last_axes else PIXELS

    def fingerprint(self) -> str:
        return fingerprint(self.data)


def source_of(array: Any, axes: str, steps: Sequence[Step], rgb: bool | None) -> ArraySource:
    """Return a caller's array as a source. Its first plane tells its colour, unless `rgb` does."""
    pixels = in_memory(array[(0,) * (len(axes) - 2)])
    first = NormalisedImage(pixels, rgb)
    alpha = np.atleast_3d(pixels).shape[2] > first.layout.channels
    return ArraySource("array", array, axes, steps, rgb=first.rgb, alpha=alpha)


def stack_of(
    array: Any,
    axis: str,
    spacing: Sequence[float] | None = None,
    *,
    unit: str = "pixel",
    interval: float = 1.0,
    time_unit: str = "pixel",
    rgb: bool | None = None,
) -> ArraySource:
    """Return an array that a caller says is a Z, T or TZ stack, or raise if it cannot be one."""
    array, stack = array if hasattr(array, "shape") else np.asarray(array), str(axis).upper()
    if stack not in NAMED_STACKS:
        raise TopoTraceError(f'The axis is "Z", "T" or "TZ", not {axis!r}.')
    if len(array.shape) - len(stack) not in (2, 3) or 0 in array.shape:
        letters = ", ".join(stack)
        raise TopoTraceError(
            f"A {stack} stack has shape ({letters}, H, W) or ({letters}, H, W, channels), "
            f"not {tuple(array.shape)}."
        )
    in_space = stack.removeprefix("T") + "YX"
    sizes = np.ones(len(in_space)) if spacing is None else np.asarray(spacing, float)
    if sizes.shape != (len(in_space),) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise TopoTraceError(
            f"The spacing is a step above 0 for each of {', '.join(in_space)}, not {spacing}."
        )
    if not 0 < interval < np.inf:
        raise TopoTraceError(f"The interval is a time above 0, not {interval}.")
    in_time = [Step(float(interval), time_unit)] if "T" in stack else []
    steps = in_time + [Step(size, unit) for size in sizes.tolist()]
    return source_of(array, stack + "YX", steps, rgb)


def in_memory(data: Any) -> np.ndarray:
    """Read an array that may be lazy, in this machine's byte order."""
    # dask's threads would each hold a chunk, beside workers that already use every core.
    pixels = np.asarray(data.compute(scheduler="synchronous") if hasattr(data, "dask") else data)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _named_or_numbered(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name or f"channel {number}" for number, name in enumerate(names, 1))
