"""The units that files name, under the names that pint and napari know."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from topotrace.curves.calibration import METRES, SECONDS, Step

_SPELLINGS = {
    "picometer": ("pm",),
    "angstrom": ("å", "ångström"),
    "nanometer": ("nm",),
    "micrometer": ("um", "μm", "micron"),
    "millimeter": ("mm",),
    "centimeter": ("cm",),
    "inch": ("in", "inches"),
    "meter": ("m",),
    "kilometer": ("km",),
    "nanosecond": ("ns",),
    "microsecond": ("us", "μs", "usec"),
    "millisecond": ("ms", "msec"),
    "second": ("s", "sec"),
    "minute": ("min",),
    "hour": ("h", "hr"),
    "day": ("d",),
}
_NAMES = {word: name for name, words in _SPELLINGS.items() for word in (name, *words)}


def step_of(size: Any, unit: Any) -> Step | None:
    """Return the step that a file states, or None if it has no size or no known unit."""
    word = str(unit).strip().casefold().replace("metre", "meter")
    name = _NAMES.get(word) or _NAMES.get(word.removesuffix("s"))
    length = abs(float(size or 0))
    return Step(length, name) if name and 0 < length < math.inf else None


def step_without_unit(size: Any) -> Step | None:
    """Return a step that only says how an axis compares with the others."""
    length = abs(float(size or 0))
    return Step(length) if 0 < length < math.inf else None


def in_seconds(time: Any, unit: Any) -> float:
    """Return a recorded time in seconds, or NaN if it is missing or its unit is unknown."""
    step = step_of(1, unit)
    if time is None or step is None:
        return math.nan
    return float(time) * SECONDS.get(step.unit, math.nan)


def step_of_times(seconds: Sequence[float] | np.ndarray) -> Step | None:
    """Return the median step with each frame's time, or None unless each follows the last."""
    times = np.asarray(seconds, float)
    if len(times) < 2 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        return None
    return Step(float(np.median(np.diff(times))), "second", tuple((times - times[0]).tolist()))


def step_of_metres(metres: Any) -> Step | None:
    """Return a microscope's step in micrometres."""
    return step_of(float(metres or 0) / METRES["micrometer"], "micrometer")
