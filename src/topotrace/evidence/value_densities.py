"""The paper's appearance model: how common each value is inside objects and outside."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from topotrace.evidence.adapter import complete_evidence
from topotrace.evidence.evidence import Evidence, ObjectPrior
from topotrace.evidence.log_ratio import by_table
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

_WORKING_THICKNESS = 40  # an image is shrunk while its objects stay so many pixels thick


@dataclass(frozen=True, eq=False)
class ValueDensities:
    """The p_int and p_ext of E_image in Luo and Strait's Equation 1, from `fit_densities`."""

    kind: ClassVar[str] = "densities"
    axis: np.ndarray
    densities: np.ndarray

    @staticmethod
    def shrink_factor(thickness: float) -> int:
        """Return the factor by which images are shrunk, both to learn and to apply densities."""
        return max(int(thickness / _WORKING_THICKNESS), 1)

    def evidence(self, image: NormalisedImage, prior: ObjectPrior) -> Evidence:
        factor = self.shrink_factor(prior.thickness)
        log_ratio = by_table(self.axis, self.densities)(image.denoised(factor))
        return complete_evidence(Grid.of(log_ratio, factor), log_ratio, prior)
