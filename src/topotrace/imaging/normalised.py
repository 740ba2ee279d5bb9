"""One image, brought to the same range and layout whatever its type."""

import logging
from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from topotrace.curves.calibration import METRES, Step
from topotrace.errors import TopoTraceError
from topotrace.imaging.channel_statistics import (
    ChannelStatistics,
    measure_channels,
    noise_channels,
)
from topotrace.imaging.colour import grey_lightness, to_lab
from topotrace.imaging.extremes import without_extremes
from topotrace.imaging.filters import blur, noise_level, shrink
from topotrace.imaging.layout import (
    GREY,
    Layout,
    checked_image,
    constant_values,
    grey_if_possible,
    is_rgb_by_default,
)
from topotrace.imaging.no_data import Box, box_round, fill_no_data
from topotrace.imaging.preprocessing import AUTOMATIC, Preprocessing, ValueRange
from topotrace.imaging.value_range import check_given_range, narrowed, offset_and_unit, robust_range
from topotrace.parameters import ImageSettings

logger = logging.getLogger(__name__)

_CHEAP_TO_KEEP = 4_000_000  # values; a small image is converted once for all its parts
_MAX_PERCENT = 500  # a few wild pixels must not swamp the sums that they fall in
_NOISE_CHANNEL_SPANS = 16  # which leaves such a channel a noise of about one percent
_LAB_STEPS = np.array([100, 200, 200])  # roughly, for a step of one colour as large as white
_MIN_LEVELS = 40  # stretching fewer would make objects of rounding and compression
_BLANK_BLOCK, _BLANK_SHARE = 3, 0.2  # means of such blocks vary by under this share of those levels
_TOLERATED_NOISE = 3.0  # percent
_MAX_DENOISING_BLUR = 4.0  # working pixels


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

    `settings` override the colour, the padding and the range. A tile or a plane takes what was
    decided about the whole through `with_preprocessing`, and holds it as `shared`.
    """

    def __init__(
        self, image: np.ndarray, rgb: bool | None = None, settings: ImageSettings = AUTOMATIC
    ) -> None:
        self.raw = checked_image(image)
        self.shape: tuple[int, int] = self.raw.shape[:2]
        stored = np.atleast_3d(self.raw).shape[2]
        if settings.colour != "auto":
            rgb = settings.colour == "RGB"
        self.settings = settings
        self.rgb: bool = stored > 1 and (is_rgb_by_default(self.raw) if rgb is None else bool(rgb))
        if self.rgb and stored not in (3, 4):
            raise TopoTraceError(f"An RGB image has three channels, or four; this has {stored}.")
        self.layout = Layout(3 if self.rgb else stored, self.rgb)
        self.shared: Preprocessing | None = None
        self._whole: tuple[NormalisedImage, tuple[slice, ...]] | None = None  # of a part
        planes, self._valid, self.is_padded = self._all_planes()
        self._constants = constant_values(planes)
        self._use(grey_if_possible(planes, self.rgb, self._constants))
        if self.channels < self.layout.channels:
            logger.info("The image is read as grey, since its other channels add nothing.")

    def _use(self, planes: np.ndarray) -> None:
        """Make these the planes that are worked on, and forget what was made of any others."""
        self.channels: int = planes.shape[2]
        self._is_lab = self.rgb and planes.shape[2] == 3
        self._stored = planes
        self._offset, self._unit = offset_and_unit(planes, keep_black=self._is_lab)
        self._levels: dict[int, np.ndarray] = {}
        self._variants: dict[str, NormalisedImage] = {}
        for cached in ("_planes", "_range", "_white", "_only_noise", "_statistics"):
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

    @property
    def white(self) -> float:
        """The highest stored value of the image, or of the whole that it came from."""
        return self._offset + self._unit * self._white

    @property
    def value_range(self) -> ValueRange:
        """The range in force, which `with_range` gives to another image."""
        low, span = (each.astype(float) for each in self._range)
        if not self._is_lab:
            low, span = self._offset + self._unit * low, self._unit * span
        return ValueRange(low, span, self.white, self._statistics)

    @property
    def pixel_size(self) -> float | None:
        """The side of a pixel in micrometres, if the settings give it as a length."""
        size, unit = self.settings.pixel_size, self.settings.pixel_unit
        return Step(size, unit).size_in("micrometer") if size and unit in METRES else None

    @property
    def shared_radius(self) -> float | None:
        """The radius of a typical object, in pixels, if it was settled for the whole."""
        return self.shared.radius if self.shared else None

    @property
    def settings_in_force(self) -> ImageSettings:
        """The settings with what was automatic filled in. Only grey has one range to show."""
        settings = self.settings.replace(padding="present" if self.is_padded else "none")
        if self.layout != GREY:
            settings = settings.replace(colour="RGB" if self.rgb else "channels")
        if self.channels > 1:
            return settings
        low, span = (self._unit * float(each[0]) for each in self._range)
        return settings.replace(range_min=self._offset + low, range_max=self._offset + low + span)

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
        image._statistics = shared.statistics
        image._levels, image._variants = {}, {}
        image._whole = None
        return image

    def with_preprocessing(self, shared: Preprocessing) -> "NormalisedImage":
        """Return this tile or plane with the range, the look and the scale of the whole."""
        image = self.with_range(shared.value_range)
        if image is self:  # it has colour where the rest has none, so it keeps its own range
            return self
        image.shared = shared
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
                settings = self.settings.replace(colour="auto")
                self._variants["other reading"] = NormalisedImage(self.raw, rgb, settings)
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
        if self._stored[window].shape == self._stored.shape:
            return self
        part = copy(self)
        part._range = self._range
        part._white = self._white
        part._whole = (self, window)
        part._levels = {}
        part._variants = {}
        part._planes = np.ascontiguousarray(self._planes[window])
        part.raw, part._stored = self.raw[window], self._stored[window]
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

    def averaged(self, groups: Sequence[Sequence[int]]) -> np.ndarray:
        """Return the mean of each group of channels in percent, as float32 (H, W, groups).

        The copy of all the channels is then released, and made again if it is needed.
        """
        low, span = self._range
        weights = np.zeros((self.channels, len(groups)), np.float32)
        for k, group in enumerate(map(list, groups)):
            weights[group, k] = 100 / span[group] / len(group)
        means = self._planes @ weights
        means -= low @ weights
        vars(self).pop("_planes", None)
        return means

    def standardised(self, factor: int = 1) -> np.ndarray:
        """Return the informative channels, shrunk by `factor`, in spreads from their medians.

        The result is float32 (h, w, channels). Colour stays red, green and blue.
        """
        statistics = self._statistics
        places = np.flatnonzero(statistics.informative)
        if self.channels < self.layout.channels and (
            len(places) > 1 or not np.isnan(self._constants[places[0]])
        ):  # this one plane is not the channel, or not the only one, that the whole shows
            image, kept = self.with_all_channels(), places
        else:
            image, kept = self, places if self.channels > 1 else np.array([0])
        values = np.take(shrink(image._planes, factor), kept, axis=2)
        values -= ((statistics.median[places] - image._offset) / image._unit).astype(np.float32)
        divisors = statistics.divisors(self.rgb)
        if self.raw.dtype.kind in "iu":  # masks and counts, which start from 0, are exact
            divisors = np.maximum(divisors, np.minimum(statistics.median[places], _MIN_LEVELS))
        values *= (image._unit / divisors).astype(np.float32)
        return values

    @property
    def is_blank(self) -> bool:
        """Whether whole numbers vary so little about their offset that it is all rounding."""
        if self.raw.dtype.kind not in "iu":
            return False
        levels = min(float(self._statistics.median.min()), _MIN_LEVELS)
        channels = np.moveaxis(shrink(self._planes, _BLANK_BLOCK), 2, 0)
        return all(self._unit * np.ptp(channel) < _BLANK_SHARE * levels for channel in channels)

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

    def _all_planes(self) -> tuple[np.ndarray, np.ndarray | None, bool]:
        return fill_no_data(np.atleast_3d(self.raw), self.rgb, self.settings.padding)

    @cached_property
    def _planes(self) -> np.ndarray:
        """The channels as the kernels take them. They cost no memory until they are used."""
        planes = narrowed(self._stored, self._offset, self._unit)
        return without_extremes(planes, in_place=planes.dtype != np.uint8)

    @cached_property
    def _white(self) -> float:
        return float(self._planes.max()) or 1.0

    def _unstretched(self, planes: np.ndarray) -> np.ndarray:
        return to_lab(planes / np.float32(self._white)) if self._is_lab else planes

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's low end and span, in the units of `_unstretched`."""
        low, high = robust_range(
            np.ascontiguousarray(self._planes[self.data_box]), self._unstretched
        )
        if self.settings.has_range:
            low, high = self._given_ends(low, high)
        span = high - low
        if self._is_lab:  # colour alone may carry the contrast
            span[:] = span[0] if self.settings.has_range else max(span[0], span[1:].max() / 2)
        elif not self.settings.has_range:
            span[self._only_noise] *= _NOISE_CHANNEL_SPANS  # stretched, it would drown the others
        span[span <= 1e-6 * np.abs(high)] = 1
        return low.astype(np.float32), span.astype(np.float32)

    def _given_ends(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Put in the ends of the range that the user gave. For colour they are levels of grey."""
        set_by_user = np.s_[:1] if self._is_lab else np.s_[:]
        for ends, given in ((low, self.settings.range_min), (high, self.settings.range_max)):
            if given is not None:
                grey = np.full(
                    (1, 1, self.channels), (given - self._offset) / self._unit, np.float32
                )
                ends[set_by_user] = self._unstretched(grey)[0, 0, set_by_user]
        check_given_range(low[set_by_user], high[set_by_user])
        return low, high

    @cached_property
    def _only_noise(self) -> np.ndarray:
        return noise_channels(self._planes[self.data_box])

    @cached_property
    def _statistics(self) -> ChannelStatistics:
        if self._whole:
            return self._whole[0]._statistics
        planes, scale = self._planes[self.data_box], (self._offset, self._unit)
        return measure_channels(planes, scale, self._constants, self._only_noise, self.settings)
