"""The log(p_inside / p_outside) of every pixel, and what any source of it must provide."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy import ndimage as ndi

from topotrace.compiled import kernel
from topotrace.imaging.filters import sample, shrink
from topotrace.imaging.normalised import NormalisedImage

_FILLS_FRAME = 0.1  # objects thicker than this share of the image were framed by the photographer
_NO_DATA_LOG_RATIO = -6.0
_NO_DATA_MARGIN = 2  # working pixels, so that an outline along the data's edge is not pushed in


@dataclass(frozen=True)
class Evidence:
    """A map of log(p_inside / p_outside) over one image."""

    values: np.ndarray  # float32 (h, w, 1)
    factor: int  # how much smaller than the image it is
    cores: "Evidence | None" = None  # of being well inside one object, clear of its neighbours
    filled: "Evidence | None" = None  # of being in an object or in one of its holes

    @classmethod
    def of(
        cls,
        inside: np.ndarray,
        factor: int,
        cores: np.ndarray | None = None,
        filled: np.ndarray | None = None,
    ) -> "Evidence":
        """Wrap (h, w) log ratios of being inside an object, and the other maps that are known."""
        others = (None if each is None else cls.of(each, factor) for each in (cores, filled))
        return cls(np.ascontiguousarray(inside, np.float32)[..., None], factor, *others)

    def on_grid(
        self, factor: int, shape: tuple[int, int], corner: tuple[int, int] = (0, 0)
    ) -> np.ndarray:
        """Resample to another shrink factor and shape, from a corner in pixels of the image."""
        values, own = self.values, self.factor
        if factor >= 2 * own:
            values, own = shrink(values, factor // own), own * (factor // own)
        top, left = ((start + factor / 2) / own - 0.5 for start in corner)
        return _resampled(values, top, left, factor / own, *shape)

    def placed_in(self, image: NormalisedImage) -> "Evidence":
        """Extend the evidence of `image.cropped()` to all of it. No object is where no data is."""
        top, left = image.data_corner
        valid = image.valid_blocks(self.factor)
        values = self.on_grid(self.factor, valid.shape, (-top, -left))
        values[~ndi.maximum_filter(valid, 2 * _NO_DATA_MARGIN + 1)] = _NO_DATA_LOG_RATIO
        others = (each and each.placed_in(image) for each in (self.cores, self.filled))
        return Evidence(values[..., None], self.factor, *others)


@dataclass(frozen=True)
class ObjectSize:
    """How large the objects in the training images were, in pixels."""

    thickness: float  # of a typical object
    frame: float  # the side of a typical image

    @property
    def is_framed(self) -> bool:
        """Whether the objects were so large that each image must have been taken to show one."""
        return self.thickness >= _FILLS_FRAME * self.frame

    def thickness_in(self, image: NormalisedImage) -> float:
        """An object that fills the frame scales with it; smaller ones keep their size in pixels."""
        if not self.is_framed:
            return self.thickness
        return self.thickness * float(np.sqrt(np.prod(image.cropped().shape))) / self.frame


class EvidenceSource(Protocol):
    """A learnt appearance. It holds only what it learnt; `Model.evidence` does the caching."""

    kind: ClassVar[str]  # its tag in a model file

    def evidence(self, image: NormalisedImage, size: ObjectSize) -> Evidence:
        """Weigh every pixel of an image whose channels are those of the training images."""


@kernel
def _resampled(
    values: np.ndarray, top: float, left: float, step: float, height: int, width: int
) -> np.ndarray:
    result = np.empty((height, width), np.float32)
    for r in range(height):
        for c in range(width):
            result[r, c] = sample(values, top + r * step, left + c * step, 0)
    return result
