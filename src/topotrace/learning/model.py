"""What training learns."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from topotrace.appearance.classifier import Classifier, pixel_features
from topotrace.appearance.evidence import Evidence
from topotrace.appearance.log_ratio import by_table
from topotrace.errors import TopoTraceError
from topotrace.imaging.filters import blur
from topotrace.imaging.normalised import NormalisedImage
from topotrace.shape.statistics import ShapePrior
from topotrace.words import counted

_FILLS_FRAME = 0.1  # objects thicker than this share of the image were framed by the photographer


@dataclass(frozen=True, eq=False)
class Model:
    """Appearance and shape. Save it with `save_model`."""

    channels: int
    images: int
    objects: int
    thickness: float  # of a typical object, in pixels
    frame: float  # the typical training image's side, in pixels
    axis: np.ndarray  # as `fit_densities` gives them
    densities: np.ndarray
    classifier: Classifier | None = None
    ranking: np.ndarray | None = None  # weights on the candidates' traits, then an offset
    outline_prior: ShapePrior | None = None
    hole_prior: ShapePrior | None = None
    _evidence: WeakKeyDictionary[NormalisedImage, Evidence] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    def __str__(self) -> str:
        images = counted(self.images, f"{_kind(self.channels)} image")
        return f"{counted(self.objects, 'object')} in {images}"

    def __getstate__(self) -> dict[str, Any]:
        """Workers get the model without what it has cached."""
        return {name: value for name, value in vars(self).items() if name != "_evidence"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _evidence=WeakKeyDictionary())

    def thickness_in(self, picture: NormalisedImage) -> float:
        """An object that fills the frame scales with it; smaller ones keep their size in pixels."""
        if self.thickness < _FILLS_FRAME * self.frame:
            return self.thickness
        return self.thickness * float(np.sqrt(np.prod(picture.shape))) / self.frame

    def classifier_factor(self, picture: NormalisedImage) -> int:
        return max(round(self.thickness_in(picture) / 25.0), 1)

    def evidence(self, picture: NormalisedImage) -> Evidence:
        if picture.channels != self.channels:
            raise TopoTraceError(
                f"The model was trained on {_kind(self.channels)} images, and this one is "
                f"{_kind(picture.channels)}: the channels differ."
            )
        if picture not in self._evidence:
            self._evidence[picture] = self._weighed(picture)
        return self._evidence[picture]

    def _weighed(self, picture: NormalisedImage) -> Evidence:
        if self.classifier is None:
            factor = max(int(self.thickness / 40), 1)
            inside = cores = by_table(self.axis, self.densities)(picture.denoised(factor))
        else:
            factor = self.classifier_factor(picture)
            odds = np.clip(self.classifier(pixel_features(picture.values(factor))), -6, 6)
            inside, cores = (blur(plane, 0.8) for plane in odds)
        inside, cores = (np.asarray(plane, np.float32)[..., None] for plane in (inside, cores))
        return Evidence(inside, factor, Evidence(cores, factor))


def _kind(channels: int) -> str:
    return {1: "grey", 3: "colour"}.get(channels, f"{channels}-channel")
