"""This module holds the evidence for objects of each size, since a click may mean any of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from topotrace.evidence.evidence import Evidence
from topotrace.evidence.generalist import layers, pyramid
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

FILLED, DEPTH, QUALITY = range(3)


class EvidenceLevels:
    """Maps from 0 to 1 of `FILLED`, `DEPTH` and `QUALITY`, for objects of sizes an octave apart.

    The first level is the evidence that Propose uses. A model has no other, as it knows its
    objects' size.
    """

    def __init__(self, levels: Sequence[tuple[Grid, np.ndarray]]) -> None:
        self._levels = levels

    @classmethod
    def of(cls, evidence: Evidence, image: NormalisedImage, *, trained: bool) -> "EvidenceLevels":
        """Take the evidence of `image.cropped()`, and add the shipped network's coarser levels."""
        corner, cropped = image.data_corner, image.cropped()
        grid = Grid(corner, evidence.grid.step, evidence.grid.shape)
        levels = [(grid, np.dstack([expit(evidence.filled), evidence.depth, evidence.quality]))]
        for level in range(1, 1 if trained else pyramid.coarsest_level(cropped.shape) + 1):
            maps = pyramid.predict_level(cropped, level, None)
            maps = expit(maps.take([layers.FILLED, layers.DEPTH, layers.QUALITY], axis=2))
            levels.append((Grid.of(maps, 2**level, corner), maps))
        return cls(levels)

    def level_for(self, radius: np.ndarray) -> np.ndarray:
        """Return the level, as a fraction, that best shows objects of each radius in pixels."""
        return np.clip(np.log2(radius) + pyramid.ideal_level(1), 0, len(self._levels) - 1)

    def sample(self, points: np.ndarray) -> np.ndarray:
        """Return the (levels, ..., 3) maps at (..., 2) points of the image."""
        return np.stack([grid.sample(maps, points) for grid, maps in self._levels])

    def sample_for(self, radius: float, points: np.ndarray) -> np.ndarray:
        """Return the (..., 3) maps at some points, on the level that suits a radius."""
        grid, maps = self._levels[round(float(self.level_for(np.array(radius))))]
        return grid.sample(maps, points)
