"""The version of an image in which the wanted objects are sought, when there is no model."""

import logging
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from topotrace.imaging.channel_statistics import ChannelStatistics
from topotrace.imaging.filters import shrink
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import AUTOMATIC, ChannelGroups, Preprocessing, ValueRange
from topotrace.imaging.stains import Stain, shows_haematoxylin, stain_amount
from topotrace.parameters import Look

logger = logging.getLogger(__name__)

_MIN_STAIN_RANGE = 0.5  # of optical density; a well stained nucleus has 1 to 2
_SIGNS = {"brighter": 1, "darker": -1}
_BLOCK = 6  # pixels; the means of such blocks keep objects, and lose most of the noise
_MIN_BLOCKS = 25
MAX_SEARCHED = 6  # channels; each costs about 25 bytes a pixel
_MAX_NOISE_KEPT = 0.5  # the share of noise's standard deviation that block means keep
_HIGHEST_NOISE_PEAK = 6  # in standard deviations of the block means


class Sought(NamedTuple):
    """An image to search, and how the objects differ from their surroundings in it."""

    image: NormalisedImage
    look: Look  # this stays automatic if the candidates have to decide
    sign: int  # 1 if the objects have higher values, -1 if lower, and 0 if they may have either


_sought: WeakKeyDictionary[NormalisedImage, dict[Look, Sought]] = WeakKeyDictionary()


def sought_in(image: NormalisedImage, look: Look) -> Sought:
    """Return a stain's amount, or else the channels that show something."""
    shared = image.shared
    if look == "auto" and shared:
        look = shared.look
    elif look == "auto" and shows_haematoxylin(image):
        logger.info("The colours are those of haematoxylin, so nuclei are sought in that stain.")
        look = "haematoxylin"
    if look in ("haematoxylin", "DAB"):
        return Sought(_stain_image(image, look), look, 1)
    channels = shared.searched_channels if shared else _searched_channels(image)
    return Sought(_on_channels(image, channels), look, _SIGNS.get(look, 0))


def seen_by_network(image: NormalisedImage, look: Look) -> Sought:
    """Return a stain's amount, or else the image with few enough channels for the network.

    Each call gives the same image, so that the network need not run on it again.
    """
    if look == "auto" and image.shared:
        look = image.shared.look
    elif look == "auto" and shows_haematoxylin(image):
        look = "haematoxylin"
    if look not in ("haematoxylin", "DAB") and image.channels <= MAX_SEARCHED:
        return Sought(image, look, _SIGNS.get(look, 0))
    known = _sought.setdefault(image, {})
    return known.get(look) or known.setdefault(look, sought_in(image, look))


def preprocessing_of(image: NormalisedImage, sought: Sought, radius: float) -> Preprocessing:
    """Gather what is decided about an image, given the version of it that is searched."""
    is_whole = sought.image is image
    channels = _singly(range(image.channels)) if is_whole else _searched_channels(image)
    return Preprocessing(
        rgb=image.rgb,
        padding="present" if image.is_padded else "none",
        value_range=image.value_range,
        look=sought.look,
        radius=radius,
        searched_channels=channels,
        searched_range=sought.image.value_range,
        pixel_size=image.pixel_size,
    )


def _stain_image(image: NormalisedImage, stain: Stain) -> NormalisedImage:
    stained = _with_gaps_of(image, stain_amount(image, stain)[..., None])
    if image.shared:
        return stained.with_range(image.shared.searched_range)
    own = stained.value_range  # a mere trace of the stain is not stretched to the full range
    return stained.with_range(own._replace(span=np.maximum(own.span, _MIN_STAIN_RANGE)))


def _with_gaps_of(image: NormalisedImage, values: np.ndarray) -> NormalisedImage:
    if image.has_gaps:
        values = np.where(image.valid[..., None], values, np.nan)
    return NormalisedImage(values, False, AUTOMATIC.replace(padding="none"))


def _on_channels(image: NormalisedImage, groups: ChannelGroups) -> NormalisedImage:
    if image.channels > MAX_SEARCHED:
        averaged = _with_gaps_of(image, image.averaged(groups))
        return averaged.with_range(image.shared.searched_range) if image.shared else averaged
    if len(groups) == image.channels:
        return image
    kept, (low, span, white, statistics) = np.concatenate(groups), image.value_range
    statistics = ChannelStatistics(*(each[kept] for each in statistics))
    return _with_gaps_of(image, image.raw[..., kept]).with_range(
        ValueRange(low[kept], span[kept], white, statistics)
    )


def _searched_channels(image: NormalisedImage) -> ChannelGroups:
    """Of many channels, those that vary alike are averaged, which bounds time and memory."""
    if image.channels <= MAX_SEARCHED:
        return _singly(_channels_with_signal(image))
    kept = np.flatnonzero(image.value_range.statistics.informative)
    if len(kept) <= MAX_SEARCHED:
        return _singly(kept.tolist())
    blocks = image.values(_BLOCK).reshape(-1, image.channels).T[kept]
    blocks -= blocks.mean(axis=1, keepdims=True)
    blocks /= np.maximum(blocks.std(axis=1, keepdims=True), 1e-6)
    clusters = fclusterdata(blocks, MAX_SEARCHED, "maxclust", method="ward")
    groups = sorted(tuple(kept[clusters == each].tolist()) for each in np.unique(clusters))
    logger.info("These channels are averaged: %s.", [[k + 1 for k in group] for group in groups])
    return tuple(groups)


def _singly(channels: Iterable[int]) -> ChannelGroups:
    return tuple((channel,) for channel in channels)


def _channels_with_signal(image: NormalisedImage) -> tuple[int, ...]:
    """Each channel is stretched to its own range, so one of mostly noise would drown the others."""
    every = tuple(range(image.channels))
    if image.rgb or image.channels == 1 or np.prod(image.shape) < _MIN_BLOCKS * _BLOCK**2:
        return every
    values = image.values()
    rows, columns = (size // _BLOCK for size in image.shape)
    blocks = shrink(values, _BLOCK)[: rows or 1, : columns or 1].reshape(-1, image.channels)
    spread = blocks.std(axis=0)
    survives_averaging = spread > _MAX_NOISE_KEPT * values[::2, ::2].std(axis=(0, 1))
    has_peaks = abs(blocks - blocks.mean(axis=0)).max(axis=0) > _HIGHEST_NOISE_PEAK * spread
    kept = np.flatnonzero(survives_averaging | has_peaks)
    if 0 < len(kept) < len(every):
        logger.info("Only these channels show something, and are searched: %s.", kept + 1)
    return tuple(kept.tolist()) or every
