"""How the pretrained encoder looks at an image: in colour, and in windows of whole patches."""

from typing import NamedTuple

import numpy as np
from skimage import color

from topotrace.imaging.grid import interpolate_rows_and_columns, to_cells, to_pixels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.pretrained import dino

WINDOW = 32  # patches along a side; the encoder's time grows with the square of their number
_WORKING_PIXELS_IN_PATCH = 4  # which makes a typical object four or five patches wide
_MIN_PATCH = 7  # pixels; more magnification shows nothing new, and takes long
_PATCHES_ACROSS_WHOLE = 28


class Stretch(NamedTuple):
    """A row of patches along one axis of an image."""

    start: float  # where the first patch begins, in pixels from the image's edge
    patch: float  # the length of each, in pixels
    patches: int

    def places(self, in_patch: int, factor: int) -> np.ndarray:
        """Return so many even places in each patch, in pixels of the image shrunk by `factor`."""
        pixels = to_pixels(np.arange(self.patches * in_patch), self.patch / in_patch)
        return to_cells(self.start + pixels, factor)


def whole_stretches(image: NormalisedImage, spacing: float | None) -> list[Stretch]:
    """Divide an image's height and width into nearly square patches, at the objects' scale.

    `spacing` is the network's, in pixels, or None if that sees the whole picture.
    """
    if spacing is None:
        patch = float(np.sqrt(np.prod(image.shape))) / _PATCHES_ACROSS_WHOLE
    else:
        patch = max(_WORKING_PIXELS_IN_PATCH * spacing, _MIN_PATCH)
    counts = [max(round(length / patch), 1) for length in image.shape]
    return [Stretch(0, length / n, n) for length, n in zip(image.shape, counts, strict=True)]


def window_picture(image: NormalisedImage, rows: Stretch, columns: Stretch) -> np.ndarray:
    """Return a window of an image as the encoder takes it: as RGB values from 0 to 1."""
    factor = max(int(min(rows.patch, columns.patch) / dino.PATCH), 1)
    places = (stretch.places(dino.PATCH, factor) for stretch in (rows, columns))
    shares = interpolate_rows_and_columns(image.values(factor), *places) / 100
    if image.rgb and image.channels == 3:
        low, span, *_ = image.value_range
        return color.lab2rgb(low + span * shares).astype(np.float32)
    return np.clip(shares, 0, 1) @ _false_colours(image.channels)


def _false_colours(channels: int) -> np.ndarray:
    """Return (channels, 3) weights: white for a lone channel, or else hues evenly far apart."""
    if channels == 1:
        return np.ones((1, 3), np.float32)
    hues = np.arange(channels) / channels
    colours = color.hsv2rgb(np.column_stack([hues, np.ones((channels, 2))]))
    return (colours / colours.sum(axis=0)).astype(np.float32)
