"""Images with their outlines, as training takes them."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.region import Region
from topotrace.curves.trace import as_labels, from_labels
from topotrace.errors import TopoTraceError
from topotrace.imaging.fingerprint import fingerprint
from topotrace.imaging.normalised import NormalisedImage

# A speck has fewer pixels than this, or less than this share of the largest object's.
_SPECK_AREA = 12
_SPECK_SHARE = 0.02
_MIN_BAND = 1.5  # in working pixels
_IDENTITY_LENGTH = 16


@dataclass(frozen=True, eq=False)
class Example:
    """An image and its labels.

    If it is `partial`, a pixel with no label is unknown, unless it lies right beside an object
    or in `rejected`, a mask of the regions that the user said are no objects. Its `identity` is
    a digest that tells whether a network has met this picture. Its parts have the same one.
    """

    image: NormalisedImage
    labels: np.ndarray
    partial: bool = False
    name: str = "an image"
    rejected: np.ndarray | None = None
    channel_names: tuple[str, ...] = ()
    identity: str = ""

    def __post_init__(self) -> None:
        labels = as_labels(self.labels)
        if (
            labels.ndim == 3
            and labels.shape[2] in (3, 4)
            and (labels[..., :3] == labels[..., :1]).all()
        ):
            labels = labels[..., 0]  # a grey mask saved as RGB
        if labels.shape != self.image.shape:
            raise TopoTraceError(
                f"The labels of {self.name} have shape {labels.shape}, not {self.image.shape}. "
                "A mask must have the size of its image."
            )
        object.__setattr__(self, "labels", labels)
        if not self.identity:
            # The brightest channel is the same in whatever order the channels come.
            channels = np.moveaxis(np.atleast_3d(self.image.raw), 2, 0)
            digest = fingerprint(reduce(np.maximum, channels[: self.image.layout.channels]))
            object.__setattr__(self, "identity", digest[-_IDENTITY_LENGTH:])
        if self.rejected is not None and self.rejected.shape != self.image.shape:
            raise TopoTraceError(
                f"The rejected regions of {self.name} have shape {self.rejected.shape}, "
                f"not {self.image.shape}."
            )

    def cropped(self) -> "Example":
        """Return the example without any bars round its picture."""
        return self._within(self.image.data_box, self.image.cropped())

    def part(self, window: tuple[slice, ...]) -> "Example":
        """Return a window of the example, on the whole image's scale of values."""
        return self._within(window, self.image.part(window)).cropped()

    def _within(self, window: tuple[slice, ...], image: NormalisedImage) -> "Example":
        rejected = None if self.rejected is None else self.rejected[window]
        return replace(self, image=image, labels=self.labels[window], rejected=rejected)

    @cached_property
    def regions(self) -> list[Region]:
        return from_labels(self.labels, smooth=True)

    def whole_regions(self) -> list[Region]:
        """Return the regions that the frame does not cut, leaving out specks."""
        last_pixel = np.subtract(self.image.shape, 1)
        largest = max((region.area for region in self.regions), default=0)
        return [
            region
            for region in self.regions
            if min(region.bounds[:2]) > 0
            and (region.bounds[2:] < last_pixel).all()
            and region.area >= max(_SPECK_AREA, _SPECK_SHARE * largest)
        ]

    def shrunk_labels(self, factor: int) -> np.ndarray:
        """Return the labels at the middles of blocks of `factor` × `factor` pixels."""
        return self.labels[self._block_middles(factor)]

    def shrunk_rejected(self, factor: int) -> np.ndarray:
        """Return which pixels of `shrunk_labels` were rejected and belong to no object."""
        unlabelled = self.shrunk_labels(factor) == 0
        if self.rejected is None:
            return np.zeros_like(unlabelled)
        return unlabelled & (self.rejected[self._block_middles(factor)] != 0)

    def _block_middles(self, factor: int) -> tuple[np.ndarray, ...]:
        rows, columns = (
            np.minimum(np.arange(0, n, factor) + factor // 2, n - 1) for n in self.labels.shape
        )
        return np.ix_(rows, columns)

    def bands(self, factor: int, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Mark the working pixels within `width` pixels of the outlines: inside, then outside."""
        mask = self.shrunk_labels(factor) > 0
        reach = max(width / factor, _MIN_BAND)
        valid = self.image.valid_blocks(factor)
        return (
            valid & mask & (ndi.distance_transform_edt(mask) <= reach),
            valid & ~mask & (ndi.distance_transform_edt(~mask) <= reach) & mask.any(),
        )
