"""One image, brought to the same range and layout whatever its type."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError
from topotrace.imaging.colour import grey_lightness, over_black, to_lab
from topotrace.imaging.filters import blur, noise_level, shrink

MAX_PIXELS = 150_000_000
MAX_CHANNELS = 64
_CHEAP_TO_KEEP = 4_000_000  # values; a small image is converted once for all its parts
_RANGE_PERCENTILES = (0.1, 99.9)
_RANGE_SAMPLES = 30_000  # pixels
_RANGE_BLOCK = 3  # pixels; the smallest object that widens the range is two such blocks
_MOST_PERCENT = 500  # a few wild pixels must not swamp the sums that they fall in
_TOLERATED_NOISE = 3.0  # percent
_MOST_DENOISING_BLUR = 4.0  # working pixels


class Layout(NamedTuple):
    """The number of an image's channels, and whether they are red, green and blue."""

    channels: int
    rgb: bool

    def __str__(self) -> str:
        if self.channels == 1:
            return "grey"
        return "colour" if self.rgb else f"{self.channels}-channel"


GREY = Layout(1, False)


class NormalisedImage:
    """An image as float32 (H, W, channels), in percent of its robust range, at any working size.

    RGB becomes Lab, scaled as lightness is; other channels are scaled each by itself. Missing
    values take their nearest neighbour's. By default only 8-bit triples, 8-bit RGBA and triples
    between 0 and 1 are taken for RGB.

    `layout` follows from the shape and `rgb` alone. `channels` is the number in `values`: that of
    the layout, or one if the others add nothing, so that grey stored as RGB is worked on as grey.
    Whatever needs the same channels in every image, as a model does, calls `with_layout` first.
    """

    def __init__(self, image: np.ndarray, rgb: bool | None = None) -> None:
        self.raw = _checked(image)
        self.shape: tuple[int, int] = self.raw.shape[:2]
        stored = np.atleast_3d(self.raw).shape[2]
        self.rgb: bool = stored > 1 and (_is_rgb_by_default(self.raw) if rgb is None else bool(rgb))
        if self.rgb and stored not in (3, 4):
            raise TopoTraceError(f"An RGB image has three channels, or four; this has {stored}.")
        self.layout = Layout(3 if self.rgb else stored, self.rgb)
        self._whole: tuple[NormalisedImage, tuple[slice, ...]] | None = None  # of a part
        self._use(_grey_if_possible(self._all_planes(), self.rgb))

    def _use(self, planes: np.ndarray) -> None:
        """Make these the planes that are worked on, and forget what was made of any others."""
        self.channels: int = planes.shape[2]
        self._is_lab = self.rgb and planes.shape[2] == 3
        self._planes = _narrowed(planes, keep_black=self._is_lab)
        self._levels: dict[int, np.ndarray] = {}
        self._variants: dict[str, NormalisedImage] = {}
        for cached in ("_range", "_white"):
            vars(self).pop(cached, None)

    @classmethod
    def of(
        cls, image: "np.ndarray | NormalisedImage", rgb: bool | None = None
    ) -> "NormalisedImage":
        """Normalise an array, or pass on an image that is normalised already."""
        if not isinstance(image, NormalisedImage):
            return cls(image, rgb)
        return image if rgb is None else image.as_rgb(rgb)

    def as_rgb(self, rgb: bool) -> "NormalisedImage":
        """Return the same pixels read as colour, or as independent channels."""
        if rgb == self.rgb or self.layout == GREY:
            return self
        if "other reading" not in self._variants:
            if self._whole:
                whole, window = self._whole
                self._variants["other reading"] = whole.as_rgb(rgb).part(window)
            else:
                self._variants["other reading"] = NormalisedImage(self.raw, rgb)
        return self._variants["other reading"]

    def with_layout(self, channels: int, rgb: bool) -> "NormalisedImage":
        """Return the image with just these channels in its `values`, or raise if it has others.

        A blank or grey image in RGB counts as colour, and grey in any storage counts as grey.
        Each call gives the same object, so it can be the key of a cache.
        """
        if channels == self.channels == 1:
            return self
        stored = np.atleast_3d(self.raw).shape[2]
        if stored not in ((3, 4) if rgb and channels == 3 else (channels,)):
            raise TopoTraceError(
                f"The model was trained on {Layout(channels, rgb)} images, and this one is "
                f"{self.layout}: the channels differ."
            )
        return self.as_rgb(rgb).with_all_channels()

    def with_all_channels(self) -> "NormalisedImage":
        """Return the image with every channel of its layout in its `values`, even empty ones."""
        if self.channels == self.layout.channels:
            return self
        if "all channels" not in self._variants:
            if self._whole:
                whole, window = self._whole
                complete = whole.with_all_channels().part(window)
            else:
                complete = copy(self)
                complete._use(self._all_planes())
            self._variants["all channels"] = complete
        return self._variants["all channels"]

    def part(self, window: tuple[slice, ...]) -> "NormalisedImage":
        """Return a window of the image, on the whole image's scale of values."""
        if self._planes[window].shape == self._planes.shape:
            return self
        part = copy(self)
        part._range = self._range
        part._white = self._white
        part._whole = (self, window)
        part._levels = {}
        part._variants = {}
        part._planes = np.ascontiguousarray(self._planes[window])
        part.raw = self.raw[window]
        part.shape = part.raw.shape[:2]
        if 1 in self._levels or self._planes.size < _CHEAP_TO_KEEP:
            part._levels[1] = np.ascontiguousarray(self.values()[window])
        return part

    def values(self, factor: int = 1) -> np.ndarray:
        """Return the image shrunk by `factor`. The array is shared: do not write to it."""
        if factor not in self._levels:
            low, span = self._range
            values = self._unstretched(shrink(self._planes, factor))
            values -= low
            values *= 100 / span
            self._levels[factor] = np.clip(values, -_MOST_PERCENT, _MOST_PERCENT, out=values)
        return self._levels[factor]

    def paper_values(self, factor: int = 1) -> np.ndarray:
        """Return unstretched L* or Lab. Eight-bit white is 255; any other type's is its maximum."""
        white = 255 if self._planes.dtype == np.uint8 else self._white
        values = shrink(self._planes, factor) / np.float32(white)
        return to_lab(values) if self._is_lab else grey_lightness(values).astype(np.float32)

    def noise(self, factor: int = 1) -> float:
        """Return the standard deviation of the white noise, in percent."""
        return noise_level(self.values(factor))

    def denoised(self, factor: int) -> np.ndarray:
        """Return the values, blurred only as much as their noise requires."""
        return blur(self.values(factor), self.denoising_blur(factor, _TOLERATED_NOISE))

    def denoising_blur(self, factor: int, tolerated: float) -> float:
        """Return the blur, in working pixels, that brings noise down to `tolerated` percent."""
        return min(self.noise(factor) / (2 * np.sqrt(np.pi) * tolerated), _MOST_DENOISING_BLUR)

    def _all_planes(self) -> np.ndarray:
        planes = _filled(np.atleast_3d(self.raw))
        return over_black(planes) if self.rgb and planes.shape[2] == 4 else planes

    @cached_property
    def _white(self) -> float:
        return float(self._planes.max()) or 1.0

    def _unstretched(self, planes: np.ndarray) -> np.ndarray:
        return to_lab(planes / np.float32(self._white)) if self._is_lab else planes

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's low end and span, which hold small objects but not single pixels."""
        stride = max(int(np.sqrt(self.shape[0] * self.shape[1] / _RANGE_SAMPLES)), 1)
        sampled = self._unstretched(self._planes[::stride, ::stride].astype(np.float32, order="C"))
        low, high = np.percentile(
            sampled.reshape(-1, sampled.shape[2]).T, _RANGE_PERCENTILES, axis=1
        )
        block_means = self._unstretched(shrink(self._planes, _RANGE_BLOCK))
        for k, blocks in enumerate(np.moveaxis(block_means, 2, 0)):
            # A value counts if two neighbouring blocks reach it, which one hot pixel cannot do.
            low[k] = np.maximum(blocks[1:], blocks[:-1]).min(initial=low[k])
            high[k] = np.minimum(blocks[1:], blocks[:-1]).max(initial=high[k])
        span = high - low
        if self._is_lab:  # colour alone may carry the contrast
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


def _is_rgb_by_default(image: np.ndarray) -> bool:
    if image.dtype == np.uint8:
        return image.shape[2] in (3, 4)
    is_triple = image.shape[2] == 3 and image.dtype.kind == "f"
    return is_triple and not ((image < 0).any() or (image > 1).any())


def _filled(planes: np.ndarray) -> np.ndarray:
    """Give each pixel that has a missing value the values of its nearest whole neighbour."""
    if planes.dtype.kind != "f" or np.isfinite(planes).all():
        return planes
    missing = ~np.isfinite(planes).all(axis=2)
    if missing.all():
        raise TopoTraceError("The image holds no finite values.")
    nearest = ndi.distance_transform_edt(missing, return_distances=False, return_indices=True)
    return planes[tuple(nearest)]


def _grey_if_possible(planes: np.ndarray, rgb: bool) -> np.ndarray:
    """Return one channel if the others repeat it or, not being colours, are constant; else all."""
    kept = list(range(planes.shape[2]))
    if not rgb and len(kept) > 1:
        kept = [k for k in kept if (planes[..., k] != planes[0, 0, k]).any()] or [0]
    first = kept[0]
    if all(np.array_equal(planes[..., first], planes[..., k]) for k in kept[1:]):
        return planes[..., first : first + 1]
    return planes


def _narrowed(planes: np.ndarray, *, keep_black: bool) -> np.ndarray:
    """Return the planes as uint8 or float32, the two types that the kernels are compiled for."""
    if planes.dtype == np.uint8:
        return np.require(planes, requirements=["C", "W"])
    # Rescale before narrowing to float32, which would lose a small signal on a large offset.
    low, high = float(planes.min()), float(planes.max())
    if keep_black:
        low = min(low, 0)
    scaled = np.subtract(planes, low, dtype=np.result_type(planes.dtype, np.float32))
    scaled /= (high - low) or 1
    return np.ascontiguousarray(scaled, np.float32)
