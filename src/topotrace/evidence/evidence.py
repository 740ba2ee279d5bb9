"""The maps that every source of evidence fills, and what a source may know of its objects."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit

from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

TRUSTED_QUALITY = 0.5  # from here up, a source has judged the whole object and not only its pixels

_FILLS_FRAME = 0.1  # objects thicker than this share of the image were framed by the photographer
_NO_DATA_LOG_ODDS = -6.0
_NO_DATA_MARGIN = 2  # cells, so that an outline along the data's edge is not pushed in


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a source makes of an image, as (h, w) float32 maps on one grid.

    A source that only classifies pixels gets the other maps from `adapter.complete_evidence`.
    """

    grid: Grid
    inside: np.ndarray  # the log odds of being object
    filled: np.ndarray  # the log odds of being object, or a hole in one
    depth: np.ndarray  # from 0 at a filled object's edge to 1; its basins are the objects
    quality: np.ndarray  # from 0 to 1: the source's own estimate of how right its object is
    _: KW_ONLY
    is_calibrated: bool = False  # whether `quality` was trained to be the object's IoU

    @classmethod
    def from_log_odds(
        cls, grid: Grid, inside: np.ndarray, filled: np.ndarray, depth: np.ndarray
    ) -> "Evidence":
        """Wrap a network's three outputs. Its certainty of the filled map stands for quality."""
        maps = inside, filled, expit(depth), expit(abs(filled))
        return cls(grid, *(np.ascontiguousarray(each, np.float32) for each in maps))

    def inside_on(self, grid: Grid) -> np.ndarray:
        """Return the log odds of being object, on another grid."""
        return self.grid.resample(self.inside, grid)

    def filled_on(self, grid: Grid) -> np.ndarray:
        """Return the log odds of being object or hole, on another grid."""
        return self.grid.resample(self.filled, grid)

    def depth_on(self, grid: Grid) -> np.ndarray:
        """Return the depth, on another grid."""
        return self.grid.resample(self.depth, grid)

    def placed_in(self, image: NormalisedImage) -> "Evidence":
        """Extend the evidence of `image.cropped()` to all of it. No object is where no data is."""
        step = round(self.grid.spacing)
        valid = image.valid_blocks(step)
        no_data = ~ndi.maximum_filter(valid, 2 * _NO_DATA_MARGIN + 1)
        own, whole = Grid.of(self.inside, step, image.data_corner), Grid.of(valid, step)

        def placed(values: np.ndarray, without_data: float) -> np.ndarray:
            return np.where(no_data, np.float32(without_data), own.resample(values, whole))

        return Evidence(
            whole,
            inside=placed(self.inside, _NO_DATA_LOG_ODDS),
            filled=placed(self.filled, _NO_DATA_LOG_ODDS),
            depth=placed(self.depth, 0),
            quality=own.resample(self.quality, whole),
            is_calibrated=self.is_calibrated,
        )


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


@dataclass(frozen=True)
class ObjectPrior:
    """What is expected of the objects in one image."""

    thickness: float  # of a typical one, in pixels
    area: float = 0.0  # of a typical one, in pixels, or 0 if that is unknown
    alone: bool = False  # whether the image was taken to show one object
    convex: bool = True  # then a neck lies between two objects
    holes: int | None = None  # in each, or None if that varies
    radius: float | None = None  # of a typical one with its holes filled, if that is known
    zoom: float | None = None  # how many times larger they are than the examples, if that is known

    @property
    def rings(self) -> bool:
        """Whether each object has a hole."""
        return bool(self.holes)


class EvidenceSource(Protocol):
    """A learnt appearance. It holds only what it learnt; `Model.evidence` does the caching."""

    kind: ClassVar[str]  # its tag in a model file

    def evidence(self, image: NormalisedImage, prior: ObjectPrior) -> Evidence:
        """Weigh every pixel of an image whose channels are those of the training images."""
