"""The version of an image in which the wanted objects are sought, when there is no model."""

from typing import NamedTuple

import numpy as np

from topotrace.imaging.filters import shrink
from topotrace.imaging.normalised import NormalisedImage, ValueRange
from topotrace.imaging.stains import Stain, shows_haematoxylin, stain_amount
from topotrace.parameters import Look

_MIN_STAIN_RANGE = 0.5  # of optical density; a well stained nucleus has 1 to 2
_BLOCK = 6  # pixels; the means of such blocks keep objects, and lose most of the noise
_MIN_BLOCKS = 25
_MAX_NOISE_KEPT = 0.5  # the share of noise's standard deviation that block means keep
_HIGHEST_NOISE_PEAK = 6  # in standard deviations of the block means


class Sought(NamedTuple):
    """An image to search, and how the objects differ from their surroundings in it."""

    image: NormalisedImage
    look: Look  # this stays automatic if the candidates have to decide
    sign: int  # 1 if the objects have higher values, -1 if lower, and 0 if they may have either


def sought_in(image: NormalisedImage, look: Look) -> Sought:
    """Return a stain's amount, or else the channels that show something."""
    if look == "auto" and shows_haematoxylin(image):
        look = "haematoxylin"
    if look in ("haematoxylin", "DAB"):
        return Sought(_stain_image(image, look), look, 1)
    return Sought(_without_noise_channels(image), look, {"brighter": 1, "darker": -1}.get(look, 0))


def _stain_image(image: NormalisedImage, stain: Stain) -> NormalisedImage:
    """A mere trace of the stain is not stretched to the full range."""
    amount = stain_amount(image, stain)
    stained = NormalisedImage(np.where(image.valid, amount, np.nan) if image.has_gaps else amount)
    own = stained.value_range
    return stained.with_range(own._replace(span=np.maximum(own.span, _MIN_STAIN_RANGE)))


def _without_noise_channels(image: NormalisedImage) -> NormalisedImage:
    """Each channel is stretched to its own range, so one of pure noise would drown the others."""
    if image.rgb or image.channels == 1 or np.prod(image.shape) < _MIN_BLOCKS * _BLOCK**2:
        return image
    values = image.values()
    rows, columns = (size // _BLOCK for size in image.shape)
    blocks = shrink(values, _BLOCK)[: rows or 1, : columns or 1].reshape(-1, image.channels)
    spread = blocks.std(axis=0)
    survives_averaging = spread > _MAX_NOISE_KEPT * values[::2, ::2].std(axis=(0, 1))
    has_peaks = abs(blocks - blocks.mean(axis=0)).max(axis=0) > _HIGHEST_NOISE_PEAK * spread
    shows_something = survives_averaging | has_peaks
    if shows_something.all() or not shows_something.any():
        return image
    kept = image.raw[..., shows_something]
    if image.has_gaps:
        kept = np.where(image.valid[..., None], kept, np.nan)
    low, span, white = image.value_range
    shared = ValueRange(low[shows_something], span[shows_something], white)
    return NormalisedImage(kept, rgb=False).with_range(shared)
