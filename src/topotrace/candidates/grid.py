"""The shrunken image on which candidates are found and measured."""

from dataclasses import dataclass

import numpy as np

from topotrace.curves.raster import Window, rasterise
from topotrace.curves.region import Region


@dataclass(frozen=True)
class Grid:
    """A working image, each of whose pixels covers `factor` × `factor` pixels of the full one."""

    values: np.ndarray  # float32 (h, w, channels) in percent: the image, or a model's probabilities
    factor: int
    full_shape: tuple[int, int]
    min_area: float  # no candidate has fewer working pixels
    min_hole: float  # smaller holes are filled

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[:2]

    def to_full(self, ring: np.ndarray) -> np.ndarray:
        """Convert points of the working image to points of the full one."""
        if self.factor == 1:
            return ring
        full = (ring + 0.5) * self.factor - 0.5
        for axis, size in enumerate(self.shape):  # the last block may be narrower
            overhang = size * self.factor - self.full_shape[axis]
            full[:, axis] -= overhang * np.maximum(ring[:, axis] - (size - 1.5), 0)
        return full

    def rasterise(self, region: Region) -> tuple[Window, np.ndarray]:
        """Return the working pixels of a region of the full image, as a window and its mask."""
        return rasterise(region.mapped(lambda ring: (ring + 0.5) / self.factor - 0.5), self.shape)
