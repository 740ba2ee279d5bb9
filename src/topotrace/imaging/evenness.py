"""Whether an object is of one shade, as in a drawing, so that the image alone shows its edges."""

import numpy as np

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.imaging.grid import Grid

_MIN_CELLS = 200  # in fewer, the blur of the edge hides the shade


def unevenness(region: Region, grid: Grid, values: np.ndarray) -> tuple[float, float]:
    """Return how much (h, w, channels) values vary inside a region, and outside it in its box.

    Each is the median absolute deviation, as a share of the contrast between the two sides.
    """
    window, mask = rasterise(region.mapped(grid.from_image), grid.shape)
    if mask.all() or mask.sum() < _MIN_CELLS:
        return np.inf, np.inf
    sides = values[window][mask], values[window][~mask]
    inside, outside = (np.median(side, axis=0) for side in sides)
    if not (contrast := float(np.abs(inside - outside).sum())):
        return np.inf, np.inf
    within = np.median(np.abs(sides[0] - inside).sum(axis=1))
    without = np.median(np.abs(sides[1] - outside).sum(axis=1))
    return float(within / contrast), float(without / contrast)
