"""The paper's appearance model: how common each value is inside objects and outside."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from topotrace.evidence.evidence import Evidence, ObjectSize
from topotrace.evidence.log_ratio import by_table
from topotrace.imaging.normalised import NormalisedImage

_WORKING_THICKNESS = 40  # an image is shrunk while its objects stay so many pixels thick


@dataclass(frozen=True, eq=False)
class ValueDensities:
    """The p_int and p_ext of E_image in Luo and Strait's Equation 1, from `fit_densities`."""

    kind: ClassVar[str] = "densities"
    axis: np.ndarray
    densities: np.ndarray

    @staticmethod
    def shrink_factor(size: ObjectSize) -> int:
        """Return the factor by which images are shrunk, both to learn and to apply densities."""
        return max(int(size.thickness / _WORKING_THICKNESS), 1)

    def evidence(self, image: NormalisedImage, size: ObjectSize) -> Evidence:
        factor = self.shrink_factor(size)
        log_ratio = by_table(self.axis, self.densities)(image.denoised(factor))
        return Evidence.of(log_ratio, factor)
