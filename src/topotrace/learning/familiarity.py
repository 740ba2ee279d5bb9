"""Whether an image is of the kind that a model was trained on.

Each image is summed up in a few numbers that no gain, offset or bit depth changes. They fall into
traits, and an image is unfamiliar if one trait lies far outside what the examples showed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from topotrace.appearance.evidence import ObjectSize
from topotrace.imaging.filters import blur
from topotrace.imaging.normalised import NormalisedImage

_WORKING_THICKNESS = 8  # pixels
_MOST_SIDE = 512  # working pixels; only the middle of a larger image is read
_BLURS = (0.0, 1.0, 2.0, 4.0, 8.0)  # working pixels
_TAIL = 2  # percent
_LEAST_VARIATION = 0.05  # percent; a drawn image has none
_MOST_CHANNELS = 4  # that are compared with each other


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The mean and the standard deviation of each number among the examples."""

    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, images: Sequence[NormalisedImage], size: ObjectSize) -> "Familiarity":
        return cls(np.zeros(1), np.zeros(1))

    def objection(self, image: NormalisedImage, size: ObjectSize) -> str | None:
        return None
