"""One image, brought to the same range and layout whatever its type."""

from copy import copy
from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError
from topotrace.imaging.colour import grey_lightness, to_lab
from topotrace.imaging.filters import blur, noise_level, shrink

MAX_PIXELS = 150_000_000
MAX_CHANNELS = 64
_CHEAP_TO_KEEP = 4_000_000  # values; a small image is converted once for all its parts


class NormalisedImage:
    """An image as float32 (H, W, channels), in percent of its robust range, at any working size.

    Three channels are taken for RGB and become Lab, scaled as lightness is. Channels that repeat
    the first, and a constant alpha, are dropped. Missing values take their nearest neighbour's.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.raw = _checked(image)
        self.shape: tuple[int, int] = self.raw.shape[:2]
        self._planes = _informative_planes(self.raw)
        self.channels: int = self._planes.shape[2]
        self._levels: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, image: "np.ndarray | NormalisedImage") -> "NormalisedImage":
        return image if isinstance(image, NormalisedImage) else cls(image)

    def part(self, window: tuple[slice, ...]) -> "NormalisedImage":
        """A window of the image, on the whole image's scale of values."""
        if self._planes[window].shape == self._planes.shape:
            return self
        part = copy(self)
        part._range, part._white, part._levels = self._range, self._white, {}
        part.raw, part._planes = self.raw[window], np.ascontiguousarray(self._planes[window])
        part.shape = part.raw.shape[:2]
        if 1 in self._levels or self._planes.size < _CHEAP_TO_KEEP:
            part._levels[1] = np.ascontiguousarray(self.values()[window])
        return part

    def values(self, factor: int = 1) -> np.ndarray:
        """The image shrunk by `factor`. It is shared: do not write to it."""
        if factor not in self._levels:
            low, span = self._range
            values = self._unstretched(shrink(self._planes, factor))
            values -= low
            values *= 100 / span
            # A few wild pixels must not swamp the sums that they fall in.
            self._levels[factor] = np.clip(values, -500, 500, out=values)
        return self._levels[factor]

    def paper_values(self, factor: int = 1) -> np.ndarray:
        """Unstretched L* or Lab. Eight-bit white is 255; any other type's is its maximum."""
        white = 255 if self.raw.dtype == np.uint8 else self._white
        values = shrink(self._planes, factor) / np.float32(white)
        return to_lab(values) if self.channels == 3 else grey_lightness(values).astype(np.float32)

    def noise(self, factor: int = 1) -> float:
        return noise_level(self.values(factor))

    def denoised(self, factor: int) -> np.ndarray:
        return blur(self.values(factor), self.denoising_blur(factor, 3.0))

    def denoising_blur(self, factor: int, tolerated: float) -> float:
        """The blur, in working pixels, that brings white noise down to `tolerated` percent."""
        return min(self.noise(factor) / (2 * np.sqrt(np.pi) * tolerated), 4.0)

    @cached_property
    def _white(self) -> float:
        return float(self._planes.max()) or 1.0

    def _unstretched(self, planes: np.ndarray) -> np.ndarray:
        return to_lab(planes / np.float32(self._white)) if self.channels == 3 else planes

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        """Percentiles 0.1 to 99.9, widened to hold small objects but not single pixels."""
        stride = max(int(np.sqrt(self.shape[0] * self.shape[1] / 30_000)), 1)
        sampled = self._unstretched(self._planes[::stride, ::stride].astype(np.float32, order="C"))
        low, high = np.percentile(sampled.reshape(-1, self.channels).T, [0.1, 99.9], axis=1)
        for k, blocks in enumerate(np.moveaxis(self._unstretched(shrink(self._planes, 3)), 2, 0)):
            # A value counts if two neighbouring blocks reach it, which one hot pixel cannot do.
            low[k] = np.maximum(blocks[1:], blocks[:-1]).min(initial=low[k])
            high[k] = np.minimum(blocks[1:], blocks[:-1]).max(initial=high[k])
        span = high - low
        if self.channels == 3:  # colour alone may carry the contrast
            span[:] = max(span[0], span[1:].max() / 2)
        span[span <= 1e-6 * np.abs(high)] = 1
        return low.astype(np.float32), span.astype(np.float32)


def _checked(image: np.ndarray) -> np.ndarray:
    shape = np.shape(image)
    if len(shape) not in (2, 3) or 0 in shape or (len(shape) == 3 and shape[2] > MAX_CHANNELS):
        raise TopoTraceError(
            f"An image is (height, width) or (height, width, up to {MAX_CHANNELS} channels), "
            f"not {shape}. Give one plane, with its channels last."
        )
    if shape[0] * shape[1] > MAX_PIXELS:
        raise TopoTraceError(
            f"The image has {shape[0]} × {shape[1]} pixels; the limit is {MAX_PIXELS:,}. Crop it."
        )
    image = np.asarray(image)
    if image.dtype.kind not in "biuf":
        raise TopoTraceError(f"An image must hold real numbers, not {image.dtype}.")
    return image


def _informative_planes(image: np.ndarray) -> np.ndarray:
    planes = np.atleast_3d(image)
    if planes.dtype.kind == "f" and not np.isfinite(planes).all():
        missing = ~np.isfinite(planes).all(axis=2)
        if missing.all():
            raise TopoTraceError("The image holds no finite values.")
        nearest = ndi.distance_transform_edt(missing, return_distances=False, return_indices=True)
        planes = planes[tuple(nearest)]
    if planes.shape[2] in (2, 4) and planes[..., -1].min() == planes[..., -1].max():
        planes = planes[..., :-1]
    if all(np.array_equal(planes[..., 0], planes[..., k]) for k in range(1, planes.shape[2])):
        planes = planes[..., :1]
    if planes.dtype == np.uint8:
        return np.require(planes, requirements=["C", "W"])
    # Rescale before narrowing to float32, which would lose a small signal on a large offset.
    low, high = float(planes.min()), float(planes.max())
    if planes.shape[2] == 3:
        low = min(low, 0)
    scaled = np.subtract(planes, low, dtype=np.result_type(planes.dtype, np.float32))
    scaled /= (high - low) or 1
    return np.ascontiguousarray(scaled, np.float32)
