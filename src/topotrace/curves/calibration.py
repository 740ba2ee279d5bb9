"""From pixels to the specimen's own units."""

from dataclasses import dataclass
from typing import NamedTuple

from topotrace.curves.region import Region
from topotrace.curves.rings import side_lengths

METRES = {
    "picometer": 1e-12,
    "angstrom": 1e-10,
    "nanometer": 1e-9,
    "micrometer": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "meter": 1.0,
    "kilometer": 1e3,
}
SECONDS = {
    "nanosecond": 1e-9,
    "microsecond": 1e-6,
    "millisecond": 1e-3,
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": 86400,
}


def is_time(unit: str) -> bool:
    """Tell whether a step between frames is a time. A layer may give all its axes one length."""
    return unit != "pixel" and unit not in METRES


class Step(NamedTuple):
    """The distance or time from one index of an axis to the next."""

    size: float = 1.0
    unit: str = "pixel"
    times: tuple[float, ...] = ()  # of each frame since the first, where they were recorded

    @property
    def is_length(self) -> bool:
        return self.unit in METRES

    def size_in(self, unit: str) -> float:
        """Return a length in another unit."""
        return self.size if unit == self.unit else self.size * METRES[self.unit] / METRES[unit]


@dataclass(frozen=True)
class Calibration:
    """The size of a pixel, by which `measure` gives lengths and areas in the specimen's units.

    Parameters
    ----------
    spacing : pair of float
        The distance from one row to the next, and from one column to the next.
    unit : str
        The unit of those distances.

    Examples
    --------
    >>> from topotrace import Calibration, Region
    >>> box = Region([(0, 0), (0, 10), (10, 10), (10, 0)])
    >>> Calibration((0.5, 0.25), "micrometer").area(box)
    12.5
    """

    spacing: tuple[float, float] = (1.0, 1.0)
    unit: str = "pixel"

    def area(self, region: Region) -> float:
        """Return a region's area, without its holes, in the square of the unit."""
        return region.area * self.spacing[0] * self.spacing[1]

    def perimeter(self, region: Region) -> float:
        """Return the length of a region's outline and of its holes' edges, in the unit."""
        return float(sum(side_lengths(ring * self.spacing).sum() for ring in region.rings))


PIXELS = Calibration()
