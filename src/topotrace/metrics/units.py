"""Conversion of a measurement from one unit to another, by an image's pixel size if need be."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from topotrace.curves.calibration import METRES, PIXELS, SECONDS, Calibration, is_time
from topotrace.errors import TopoTraceError
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of, time_axis_of, voxel_size
from topotrace.metrics.columns import (
    SHAPE_COLUMNS,
    STACK_COLUMNS,
    Row,
    time_power,
    unit_power,
    unit_symbol,
)
from topotrace.metrics.intensities import NUCLEUS
from topotrace.metrics.tracks import Clock

_OF_ONE_PLANE = frozenset(
    part + name for part in ("", NUCLEUS) for name in ("area", "perimeter", *SHAPE_COLUMNS)
)
_SQUARE = 1e-3  # a pixel's sides may differ by this share, as files round them


def clock_of(source: ImageSource) -> Clock:
    """Return the times of an image's frames, which are counted if it has no interval."""
    if (axis := time_axis_of(source)) is None:
        return Clock()
    interval, unit = abs(float(source.scale[axis])), source.units[axis]
    if not is_time(unit):
        return Clock()
    if (seconds := SECONDS.get(unit, 1)) < 1:
        return Clock(interval * seconds, "second", tuple(t * seconds for t in source.frame_times))
    return Clock(interval, unit, source.frame_times)


def readable_time_unit(time: float, unit: str) -> str:
    """Return minutes or hours if a time is at least two of them, or else the unit that it has."""
    longer = (name for name in ("hour", "minute") if SECONDS[name] > SECONDS.get(unit, math.inf))
    return next((name for name in longer if time * SECONDS[unit] >= 2 * SECONDS[name]), unit)


def in_time_unit(row: Row, unit: str) -> Row:
    """Return a row with its times and speeds in another unit of time."""
    if unit not in SECONDS or row.get("time_unit") not in SECONDS.keys() - {unit}:
        return row
    factor = SECONDS[row["time_unit"]] / SECONDS[unit]
    converted = {
        column: value * factor ** time_power(column)
        for column, value in row.items()
        if time_power(column) and value is not None
    }
    return row | converted | {"time_unit": unit}


class Units(NamedTuple):
    """The units of a number. None stands for whichever the image has."""

    length: str | None = None
    time: str | None = None

    @classmethod
    def in_row(cls, row: Row, column: str) -> "Units":
        """Return a cell's units. A solid may be in voxels while its planes are calibrated."""
        of_plane = row.get("plane_unit") if column in _OF_ONE_PLANE else None
        return cls(of_plane or row.get("unit"), row.get("time_unit"))


@dataclass(frozen=True)
class Sampling:
    """The size of an image's pixels and voxels, and the time between its frames."""

    pixel: Calibration = PIXELS
    has_depth: bool = False
    voxel: tuple[float, float, float] | None = None  # in the pixel's unit
    clock: Clock = field(default_factory=Clock)

    @classmethod
    def of(cls, source: ImageSource) -> "Sampling":
        depth = depth_axis_of(source)
        pixel = Calibration((abs(source.scale[-2]), abs(source.scale[-1])), source.units[-1])
        voxel = None if depth is None else voxel_size(source, depth)
        return cls(pixel, depth is not None, voxel, clock_of(source))

    def units_of(self, columns: Iterable[str]) -> Units:
        """Return the units in which the image's tables give these columns."""
        in_voxels = not self.voxel and any(map(self._spans_slices, columns))
        return Units("pixel" if in_voxels else self.pixel.unit, self.clock.unit)

    def convert(self, value: float, column: str, old: Units, new: Units) -> float:
        """Return a column's value in other units, or raise and say what the image lacks."""
        factor = 1.0
        if old.length and new.length and old.length != new.length and unit_power(column):
            factor = self._length(column, old.length) / self._length(column, new.length)
        if old.time and new.time and old.time != new.time and (power := time_power(column)):
            factor *= (self._time(old.time) / self._time(new.time)) ** power
        # Rounding keeps a value that lies exactly on a threshold there.
        return value if factor == 1 else float(f"{value * factor:.12g}")

    def _spans_slices(self, column: str) -> bool:
        return self.has_depth and column in STACK_COLUMNS

    def _length(self, column: str, unit: str) -> float:
        """Return how many of the image's own units, to the column's power, make one of these."""
        own, power = self.pixel.unit, unit_power(column)
        if unit == own:
            return 1.0
        if own == "pixel":
            raise TopoTraceError("the image has no pixel size")
        if unit != "pixel":
            if unit not in METRES or own not in METRES:
                raise TopoTraceError(f"{unit_symbol(unit)} cannot be given in {unit_symbol(own)}")
            return float((METRES[unit] / METRES[own]) ** power)
        sides = self.voxel if self._spans_slices(column) else self.pixel.spacing
        if sides is None:
            raise TopoTraceError("the image has no z step")
        if power == len(sides):
            return math.prod(sides)
        if not math.isclose(min(sides), max(sides), rel_tol=_SQUARE):
            raise TopoTraceError("the sides of the image's pixels or voxels differ in length")
        return float(sides[-1] ** power)

    def _time(self, unit: str) -> float:
        """Return how many of the clock's own units make one of these."""
        own = self.clock.unit
        if unit == own:
            return 1.0
        if own == "frame":
            raise TopoTraceError("the image has no frame interval")
        if unit == "frame":
            return self.clock.interval
        if unit not in SECONDS or own not in SECONDS:
            raise TopoTraceError(f"{unit_symbol(unit)} cannot be given in {unit_symbol(own)}")
        return SECONDS[unit] / SECONDS[own]


UNCALIBRATED = Sampling()
