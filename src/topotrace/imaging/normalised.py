"""One image, brought to the same range and layout whatever its type."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError
from topotrace.imaging.colour import grey_lightness, over_black, to_lab
from topotrace.imaging.extremes import holds_only_noise, without_extremes
from topotrace.imaging.filters import blur, noise_level, shrink
from topotrace.imaging.no_data import Box, box_round, find_gaps, without_gaps

MAX_PIXELS = 150_000_000
MAX_CHANNELS = 64
_CHEAP_TO_KEEP = 4_000_000  # values; a small image is converted once for all its parts
_RANGE_PERCENTILES = (0.1, 99.9)
_RANGE_SAMPLES = 30_000  # pixels
_RANGE_BLOCK = 3  # pixels; the smallest object that widens the range is two such blocks
_MAX_PERCENT = 500  # a few wild pixels must not swamp the sums that they fall in
_NOISE_CHANNEL_SPANS = 16  # which leaves such a channel a noise of about one percent
_LAB_STEPS = np.array(
    [100, 200, 200]
)  # roughly, for a step of red, green or blue as large as white
_TOLERATED_NOISE = 3.0  # percent
_MAX_DENOISING_BLUR = 4.0  # working pixels


class Layout(NamedTuple):
    """The number of an image's channels, and whether they are red, green and blue."""

    channels: int
    rgb: bool

    def __str__(self) -> str:
        if self.channels == 1:
            return "grey"
        return "colour" if self.rgb else f"{self.channels}-channel"


GREY = Layout(1, False)


class ValueRange(NamedTuple):
    """What 0 and 100 percent stand for, in a form that other images of one source can take."""

    low: np.ndarray  # by channel, in the stored units or, for colour, in Lab
    span: np.ndarray
    white: float  # in the stored units


class NormalisedImage:
    """An image as float32 (H, W, channels), in percent of its robust range, at any working size.

    RGB becomes Lab, scaled as lightness is; other channels are scaled each by itself. By default
    only 8-bit triples, 8-bit RGBA and triples between 0 and 1 are taken for RGB.

    `valid` is False where there is no picture: in padding, and in patches of missing values. There
    `values` mirror the picture. `cropped` is the image within `data_box`, the box round all that is
    valid, which is the frame for every method. Lone missing values take their neighbour's.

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
        self.shared_radius: float | None = None  # of the objects, if this is one piece of many
        self._whole: tuple[NormalisedImage, tuple[slice, ...]] | None = None  # of a part
        planes, self._valid = self._all_planes()
        self._use(_grey_if_possible(planes, self.rgb))

    def _use(self, planes: np.ndarray) -> None:
        """Make these the planes that are worked on, and forget what was made of any others."""
        self.channels: int = planes.shape[2]
        self._is_lab = self.rgb and planes.shape[2] == 3
        narrowed, self._offset, self._unit = _narrowed(planes, keep_black=self._is_lab)
        self._planes = without_extremes(narrowed)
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

    @property
    def has_gaps(self) -> bool:
        """Whether any pixel is not `valid`."""
        return self._valid is not None

    @property
    def valid(self) -> np.ndarray:
        """The (H, W) mask of the pixels that belong to the picture. Do not write to it."""
        return np.broadcast_to(True, self.shape) if self._valid is None else self._valid

    @property
    def data_box(self) -> Box:
        """The smallest window that holds all the valid pixels, or the whole if there are none."""
        if self._valid is None or not self._valid.any():
            return slice(0, self.shape[0]), slice(0, self.shape[1])
        return box_round(self._valid)

    @property
    def data_corner(self) -> tuple[int, int]:
        """The row and column at which `cropped` begins."""
        rows, columns = self.data_box
        return rows.start, columns.start

    def cropped(self) -> "NormalisedImage":
        """Return the part within `data_box`. Each call gives the same object."""
        if "cropped" not in self._variants:
            if (part := self.part(self.data_box)) is self:
                return self
            self._variants.setdefault("cropped", part)
        return self._variants["cropped"]

    def valid_blocks(self, factor: int) -> np.ndarray:
        """Return which pixels of `values(factor)` are wholly valid."""
        return shrink(self.valid.astype(np.uint8)[..., None], factor)[..., 0] == 1

    def picture(self) -> np.ndarray:
        """Return the stored (h, w, channels) values within `data_box`, with any gaps filled."""
        return self._all_planes()[0][self.data_box]

    @property
    def value_range(self) -> ValueRange:
        """The range in force, which `with_range` gives to another image."""
        low, span = (each.astype(float) for each in self._range)
        white = self._offset + self._unit * self._white
        if self._is_lab:
            return ValueRange(low, span, white)
        return ValueRange(self._offset + self._unit * low, self._unit * span, white)

    def with_range(self, shared: ValueRange) -> "NormalisedImage":
        """Return this tile or plane on the scale of values of the whole that it came from."""
        image = copy(self if len(shared.low) == self.channels else self.with_all_channels())
        if len(shared.low) != image.channels:
            return self
        low, span = shared.low, shared.span
        if not image._is_lab:
            low, span = (low - image._offset) / image._unit, span / image._unit
        image._range = low.astype(np.float32), span.astype(np.float32)
        image._white = (shared.white - image._offset) / image._unit or 1.0
        image._levels, image._variants = {}, {}
        image._whole = None
        return image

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
                complete._use(self._all_planes()[0])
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
        part._valid = self.valid[window] if self.has_gaps and not self.valid[window].all() else None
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
            self._levels[factor] = np.clip(values, -_MAX_PERCENT, _MAX_PERCENT, out=values)
        return self._levels[factor]

    def paper_values(self, factor: int = 1) -> np.ndarray:
        """Return unstretched L* or Lab. Eight-bit white is 255; any other type's is its maximum."""
        white = 255 if self._planes.dtype == np.uint8 else self._white
        values = shrink(self._planes, factor) / np.float32(white)
        return to_lab(values) if self._is_lab else grey_lightness(values).astype(np.float32)

    def noise(self, factor: int = 1) -> float:
        """Return the standard deviation of the white noise, in percent."""
        return noise_level(self.cropped().values(factor))

    def level(self) -> np.ndarray:
        """Return by channel the step, in percent, to which the values were rounded.

        It is 0 for real numbers, and for values from 0 up, since masks and counts are exact.
        """
        if self.raw.dtype.kind not in "iu" or self._offset + self._planes.min() == 0:
            return np.zeros(self.channels)
        step = _LAB_STEPS / self._white if self._is_lab else 1.0
        return 100 * step / (self._unit * self._range[1])

    def denoised(self, factor: int) -> np.ndarray:
        """Return the values, blurred only as much as their noise requires."""
        return blur(self.values(factor), self.denoising_blur(factor, _TOLERATED_NOISE))

    def denoising_blur(self, factor: int, tolerated: float) -> float:
        """Return the blur, in working pixels, that brings noise down to `tolerated` percent."""
        return min(self.noise(factor) / (2 * np.sqrt(np.pi) * tolerated), _MAX_DENOISING_BLUR)

    def _all_planes(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return every channel with its gaps filled, and what is valid unless all of it is."""
        planes, valid = _filled(np.atleast_3d(self.raw))
        if self.rgb and planes.shape[2] == 4:
            planes = over_black(planes)
        return without_gaps(planes, valid)

    @cached_property
    def _white(self) -> float:
        return float(self._planes.max()) or 1.0

    def _unstretched(self, planes: np.ndarray) -> np.ndarray:
        return to_lab(planes / np.float32(self._white)) if self._is_lab else planes

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's low end and span, which hold small objects but not single pixels."""
        planes = np.ascontiguousarray(self._planes[self.data_box])
        stride = max(int(np.sqrt(planes.shape[0] * planes.shape[1] / _RANGE_SAMPLES)), 1)
        sampled = self._unstretched(planes[::stride, ::stride].astype(np.float32, order="C"))
        low, high = np.percentile(
            sampled.reshape(-1, sampled.shape[2]).T, _RANGE_PERCENTILES, axis=1
        )
        block_means = self._unstretched(shrink(planes, _RANGE_BLOCK))
        for k, blocks in enumerate(np.moveaxis(block_means, 2, 0)):
            # A value counts if two neighbouring blocks reach it, which one hot pixel cannot do.
            low[k] = np.maximum(blocks[1:], blocks[:-1]).min(initial=low[k])
            high[k] = np.minimum(blocks[1:], blocks[:-1]).max(initial=high[k])
        span = high - low
        if self._is_lab:  # colour alone may carry the contrast
            span[:] = max(span[0], span[1:].max() / 2)
        elif self.channels > 1 and not (only_noise := holds_only_noise(planes)).all():
            span[only_noise] *= _NOISE_CHANNEL_SPANS  # stretched, it would drown the others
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


def _filled(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Fill missing values from the nearest whole pixel; also return what is valid, if not all."""
    if planes.dtype.kind != "f" or np.isfinite(planes).all():
        return planes, None
    missing = ~np.isfinite(planes).all(axis=2)
    if missing.all():
        raise TopoTraceError("The image holds no finite values.")
    nearest = ndi.distance_transform_edt(missing, return_distances=False, return_indices=True)
    gaps = find_gaps(missing)
    return planes[tuple(nearest)], ~gaps if gaps.any() else None


def _grey_if_possible(planes: np.ndarray, rgb: bool) -> np.ndarray:
    """Return one channel if the others repeat it or, not being colours, are constant; else all."""
    kept = list(range(planes.shape[2]))
    if not rgb and len(kept) > 1:
        kept = [k for k in kept if (planes[..., k] != planes[0, 0, k]).any()] or [0]
    first = kept[0]
    if all(np.array_equal(planes[..., first], planes[..., k]) for k in kept[1:]):
        return planes[..., first : first + 1]
    return planes


def _narrowed(planes: np.ndarray, *, keep_black: bool) -> tuple[np.ndarray, float, float]:
    """Return the planes as uint8 or float32, the two types that the kernels are compiled for.

    The stored value that became 0, and the stored difference that became 1, follow.
    """
    if planes.dtype == np.uint8:
        return np.require(planes, requirements=["C", "W"]), 0.0, 1.0
    # Rescale before narrowing to float32, which would lose a small signal on a large offset.
    low, high = float(planes.min()), float(planes.max())
    if keep_black:
        low = min(low, 0)
    scaled = np.subtract(planes, low, dtype=np.result_type(planes.dtype, np.float32))
    unit = (high - low) or 1.0
    scaled /= unit
    return np.ascontiguousarray(scaled, np.float32), low, unit
