"""The shrunken image on which candidates are found and measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from topotrace.candidates.properties import BACKGROUND_SHARE
from topotrace.curves.raster import Window, rasterise
from topotrace.curves.region import Region
from topotrace.imaging.grid import Grid, to_pixels


@dataclass(frozen=True, kw_only=True)
class WorkingGrid(Grid):
    """A grid whose cells are blocks of whole pixels, with the values and limits of a search on it.

    It covers `full_shape` pixels from its origin on, which leaves out any bars round the picture.
    """

    values: np.ndarray  # float32 (h, w, channels) in percent: the image, or filled and depth
    full_shape: tuple[int, int]
    min_area: float  # no candidate has fewer working pixels
    min_hole: float = np.inf  # smaller holes are filled
    background_share: float = BACKGROUND_SHARE  # no object runs along more of the frame
    valid: np.ndarray | None = None  # the working pixels that hold data, unless all do
    holes_expected: bool = False  # then faint holes are kept too
    # If the masks are objects with their holes filled, this gives a traced one its holes.
    hollow: Callable[[Region], Region] | None = None

    @property
    def factor(self) -> int:
        """The side of a cell, in pixels."""
        return int(self.step[0])

    @property
    def corner(self) -> tuple[int, int]:
        """The origin, in whole pixels."""
        return int(self.origin[0]), int(self.origin[1])

    def ring_to_image(self, ring: np.ndarray) -> np.ndarray:
        """Convert an outline to the image, allowing for the last cells being narrower."""
        full = ring.astype(float) if self.factor == 1 else to_pixels(ring, self.factor)
        for axis, size in enumerate(self.shape):
            if overhang := size * self.factor - self.full_shape[axis]:
                full[:, axis] -= overhang * np.maximum(ring[:, axis] - (size - 1.5), 0)
        return full + self.origin if any(self.origin) else full

    def rasterise(self, region: Region) -> tuple[Window, np.ndarray]:
        """Return the working pixels of a region of the full image, as a window and its mask."""
        if self.hollow:
            region = region.replace(holes=())
        return rasterise(region.mapped(self.from_image), self.shape)
