"""What training learns."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from topotrace.appearance.densities import BINS, log_ratio_table
from topotrace.appearance.evidence import Evidence
from topotrace.errors import TopoTraceError
from topotrace.imaging.picture import Picture
from topotrace.shape.statistics import ShapePrior


@dataclass(frozen=True, eq=False)
class Model:
    """Appearance and shape. Save it with `save_model`."""

    channels: int
    thickness: float  # of a typical object, in pixels
    axis: np.ndarray  # as `fit_densities` gives them
    densities: np.ndarray
    outline_prior: ShapePrior | None
    hole_prior: ShapePrior | None
    images: int
    objects: int
    _evidence: WeakKeyDictionary[Picture, Evidence] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    def __str__(self) -> str:
        return f"{self.objects} objects in {self.images} {_kind(self.channels)} image(s)"

    def evidence(self, picture: Picture) -> Evidence:
        if picture.channels != self.channels:
            raise TopoTraceError(
                f"The model was trained on {_kind(self.channels)} images, and this one is "
                f"{_kind(picture.channels)}: the channels differ."
            )
        if picture not in self._evidence:
            factor = working_factor(self.thickness)
            bins = picture.denoised(factor) @ self.axis[:-1] + self.axis[-1]
            ratios = np.interp(bins, np.arange(BINS), log_ratio_table(self.densities))
            self._evidence[picture] = Evidence(ratios.astype(np.float32)[..., None], factor)
        return self._evidence[picture]


def working_factor(thickness: float) -> int:
    return max(int(thickness / 40), 1)


def _kind(channels: int) -> str:
    return {1: "grey", 3: "colour"}.get(channels, f"{channels}-channel")
