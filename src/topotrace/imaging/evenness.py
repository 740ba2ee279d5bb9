"""The shades of an object and of its surroundings, and how even they are."""

from typing import NamedTuple

import numpy as np

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.imaging.grid import Grid
from topotrace.imaging.value_range import percentile

_MIN_CELLS = 200  # in fewer, the blur of the edge hides the shade


class Shades(NamedTuple):
    """The median values inside a region and outside it in its box, and how much they vary."""

    inside: np.ndarray
    outside: np.ndarray
    # These are median absolute deviations, as shares of the contrast between the two sides.
    inside_deviation: float
    outside_deviation: float

    @classmethod
    def of(cls, region: Region, grid: Grid, values: np.ndarray) -> "Shades | None":
        """Measure (h, w, channels) values, unless the region is too small or has no contrast."""
        window, mask = rasterise(region.mapped(grid.from_image), grid.shape)
        if mask.all() or mask.sum() < _MIN_CELLS:
            return None
        sides = values[window][mask], values[window][~mask]
        inside, outside = (percentile(side, 50) for side in sides)
        if not (contrast := float(np.abs(inside - outside).sum())):
            return None
        within = percentile(np.abs(sides[0] - inside).sum(axis=1), 50)
        without = percentile(np.abs(sides[1] - outside).sum(axis=1), 50)
        return cls(inside, outside, float(within / contrast), float(without / contrast))

    def towards_outside(self, value: np.ndarray) -> float:
        """Return 0 for the inside's value, and 1 for the outside's."""
        axis = self.outside - self.inside
        return float((value - self.inside) @ axis / (axis @ axis))
