"""This module keeps the pixels of the regions that are already accepted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region

_MIN_EXAMPLES = 3  # fewer objects tell nothing of the next one's size
_ROUNDING_AREA = 1e-9  # square pixels


@dataclass(frozen=True, eq=False)
class Taken:
    """The regions that an answer must keep out of, and how many of them cover each pixel."""

    regions: tuple[Region, ...]
    cover: np.ndarray

    @classmethod
    def nothing(cls, shape: tuple[int, int]) -> "Taken":
        return cls((), np.zeros(shape, np.uint16))

    @cached_property
    def typical_area(self) -> float | None:
        """The median area of the regions, if there are enough of them."""
        if len(self.regions) < _MIN_EXAMPLES:
            return None
        return float(np.median([region.area for region in self.regions]))

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.array([region.bounds for region in self.regions]).reshape(-1, 4)

    def overlapping(self, region: Region) -> list[shapely.Geometry]:
        """Return the polygons that share some area with a valid region, however little."""
        low, high = np.reshape(region.bounds, (2, 2))
        meets = (self._bounds[:, :2] < high).all(axis=1) & (self._bounds[:, 2:] > low).all(axis=1)
        near = shapely.make_valid([self.regions[i].polygon for i in np.flatnonzero(meets)])
        return [each for each in near if (each & region.polygon).area > _ROUNDING_AREA]

    def changed_to(self, regions: Sequence[Region]) -> "Taken":
        """Return the same for other regions. Only those that came or went are painted."""
        if regions is self.regions or tuple(regions) == self.regions:
            return self
        old, new = set(self.regions), set(regions)
        cover = self.cover.copy()
        for changed, paint in ((new - old, np.add), (old - new, np.subtract)):
            for region in changed:
                window, mask = rasterise(region, cover.shape)
                paint(cover[window], mask, out=cover[window])
        return Taken(tuple(regions), cover)
