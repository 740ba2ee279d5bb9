"""From pixels to the specimen's own units."""

from dataclasses import dataclass

from topotrace.curves.region import Region
from topotrace.curves.rings import side_lengths


@dataclass(frozen=True)
class Calibration:
    """The size of a pixel along rows and columns."""

    spacing: tuple[float, float] = (1.0, 1.0)
    unit: str = "pixel"

    def area(self, region: Region) -> float:
        return region.area * self.spacing[0] * self.spacing[1]

    def perimeter(self, region: Region) -> float:
        return float(sum(side_lengths(ring * self.spacing).sum() for ring in region.rings))


PIXELS = Calibration()
