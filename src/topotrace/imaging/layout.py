"""Whether an array is an image, and if so whether grey, colour or independent channels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topotrace.errors import TopoTraceError

MAX_PIXELS = 150_000_000
MAX_CHANNELS = 64


class Layout(NamedTuple):
    """The number of an image's channels, and whether they are red, green and blue."""

    channels: int
    rgb: bool

    def __str__(self) -> str:
        if self.channels == 1:
            return "grey"
        return "colour" if self.rgb else f"{self.channels}-channel"


GREY = Layout(1, False)


def checked_image(image: np.ndarray) -> np.ndarray:
    """Return one plane as an array, or say why it cannot be worked on."""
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


def is_rgb_by_default(image: np.ndarray) -> bool:
    """Tell whether (H, W, channels) values are 8-bit RGB or RGBA, or triples from 0 to 1."""
    if image.dtype == np.uint8:
        return image.shape[2] in (3, 4)
    is_triple = image.shape[2] == 3 and image.dtype.kind == "f"
    return is_triple and not ((image < 0).any() or (image > 1).any())


def constant_values(planes: np.ndarray) -> np.ndarray:
    """Return the value of each channel that is constant, and NaN for the others."""
    first, values = planes[0, 0], np.full(planes.shape[2], np.nan)
    for k in np.flatnonzero((planes[len(planes) // 2] == first).all(axis=0)):  # a quick test first
        if (planes[..., k] == first[k]).all():
            values[k] = first[k]
    return values


def are_alike(planes: np.ndarray, first: int, others: Sequence[int]) -> bool:
    """Tell whether the other channels are exact copies of the first."""
    return all(np.array_equal(planes[..., first], planes[..., k]) for k in others)


def grey_if_possible(planes: np.ndarray, rgb: bool, constants: np.ndarray) -> np.ndarray:
    """Return one channel if the others repeat it or, not being colours, are constant; else all."""
    first, *others = np.flatnonzero(rgb | np.isnan(constants)).tolist() or [0]
    return planes[..., first : first + 1] if are_alike(planes, first, others) else planes
