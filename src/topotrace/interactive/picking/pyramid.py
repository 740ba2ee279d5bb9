"""This module holds an image at every size, so that a click costs the same on any object."""

from typing import NamedTuple

import numpy as np

from topotrace.imaging.filters import blur, shrink
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.picking.evidence_levels import EvidenceLevels
from topotrace.methods.topocut.interactive.colours import (
    PALETTE_SIZE,
    find_palette,
    nearest_colours,
)

_BLUR = 0.7  # pixels of each level
_TEXTURE_BLUR = 1.5  # pixels
_TEXTURE_UNIT = 12.0  # percent, for each factor of e in the roughness
_SMALLEST_SIDE = 16  # pixels


class Level(NamedTuple):
    """A level is the image shrunk by one factor."""

    factor: int
    channels: np.ndarray  # (h, w, channels + 1): the values, and then their roughness


class Pyramid:
    """An image at sizes that halve, with a palette of its colours and textures."""

    def __init__(self, image: NormalisedImage, evidence: EvidenceLevels | None = None) -> None:
        self.image, self.shape = image, image.shape
        self.evidence = evidence
        values = image.values()
        roughness = np.linalg.norm(values - blur(values, _TEXTURE_BLUR), axis=2, keepdims=True)
        roughness = _TEXTURE_UNIT * np.log1p(blur(roughness, _TEXTURE_BLUR))
        channels = np.dstack([values, roughness])
        self.levels = [Level(1, blur(channels, _BLUR))]
        while max(channels.shape[:2]) > _SMALLEST_SIDE:
            channels = shrink(channels, 2)
            self.levels.append(Level(2 * self.levels[-1].factor, blur(channels, _BLUR)))
        channels = self.levels[0].channels
        self.palette = find_palette(channels)
        edges = np.vstack([channels[0], channels[-1], channels[:, 0], channels[:, -1]])
        frame = nearest_colours(edges, self.palette)
        self.frame_colours = np.bincount(frame, minlength=PALETTE_SIZE) / len(frame)

    def level_for(self, step: float) -> Level:
        """Return the finest level whose pixels are at least `step` wide, or else the coarsest."""
        return next((level for level in self.levels if level.factor >= step), self.levels[-1])
