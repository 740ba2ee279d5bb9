"""The value of white in a colour image, against which optical densities are measured."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.imaging.source import ImageSource, PlaneReader
from topotrace.imaging.views import SourceView

WHITE_OF_8_BITS = 255

_FULL_SCALES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16)))  # 1 is that of fractions
_OVERSHOOT = 1.1  # resampling takes floats a little past their range
_SAMPLED_PLANES = 3
_MAX_PIXELS_READ_WHOLE = 2048**2
_SAMPLES = 512  # along the longer side of a plane that is read whole
_WINDOWS, _WINDOW_SIDE = 5, 128  # along each side of a larger plane, and their size in pixels
_BRIGHT_PERCENTILE = 99.5  # it passes over hot pixels
_GLASS_SPREAD = 0.95  # of the bright level; the palest pixels reach this
_MIN_GREYNESS = 0.85  # the weakest colour of glass over its strongest
_WELL_EXPOSED = 0.85  # of the full scale; brighter glass counts as that, as it does in 8 bits


class WithWhite(SourceView):
    """A source whose white a user gave."""

    def __init__(self, source: ImageSource, white: float) -> None:
        super().__init__(source)
        self._white = white

    @property
    def given_white(self) -> float:
        return self._white


def white_of(source: ImageSource) -> float:
    """Return one white for all the tiles and planes of a colour image."""
    if source.given_white:
        return source.given_white
    stack = source.shape[:-2]
    numbers = np.unique(np.linspace(0, math.prod(stack) - 1, _SAMPLED_PLANES).astype(int))
    planes = [Plane.at(tuple(map(int, np.unravel_index(number, stack)))) for number in numbers]
    return white_of_planes([PlaneReader(source, each) for each in planes], source.significant_bits)


def white_of_planes(planes: Sequence[Any], significant_bits: int | None = None) -> float:
    """Return the white of (H, W, colours) planes: by their bit depth, or else their blank glass.

    Where they show no glass, it is the least full scale of a camera that holds their values.
    """
    # One pixel keeps its type, where a picture that is partly transparent becomes floats.
    if planes[0][:1, :1].dtype == np.uint8:
        return WHITE_OF_8_BITS
    colours = np.concatenate([_sample(plane) for plane in planes])
    colours = colours[np.isfinite(colours).all(axis=1) & (colours > 0).any(axis=1)]
    if not len(colours):
        return WHITE_OF_8_BITS
    brightest = float(np.percentile(colours.max(axis=1), _BRIGHT_PERCENTILE))
    full_scale = next((top for top in _FULL_SCALES if brightest <= _OVERSHOOT * top), brightest)
    if significant_bits:
        stated = 2**significant_bits - 1
        # Writers state 16 bits when they do not know, and some shift 12 bits to the top of 16.
        if stated == full_scale or brightest <= stated < _FULL_SCALES[-1]:
            return stated
    glass = _glass_level(colours)
    return glass if glass and glass < _WELL_EXPOSED * full_scale else full_scale


def _glass_level(colours: np.ndarray) -> float | None:
    """Return the value of the palest pixels, unless they have a stain's colour."""
    weakest = colours.min(axis=1)
    level = np.percentile(weakest, _BRIGHT_PERCENTILE)
    if level <= 0:
        return None
    palest = np.median(colours[weakest >= _GLASS_SPREAD * level], axis=0)
    return float(palest.mean()) if palest.min() >= _MIN_GREYNESS * palest.max() else None


def _sample(plane: Any) -> np.ndarray:
    """Return (N, 3) colours from all over a plane, reading little of a large one."""
    shape = plane.shape[:2]
    if math.prod(shape) <= _MAX_PIXELS_READ_WHOLE:
        stride = math.ceil(max(shape) / _SAMPLES)
        parts = [plane[:, :][::stride, ::stride]]
    else:
        starts = (
            np.linspace(0, max(size - _WINDOW_SIDE, 0), _WINDOWS, dtype=int) for size in shape
        )
        parts = [
            plane[top : top + _WINDOW_SIDE, left : left + _WINDOW_SIDE]
            for top, left in product(*starts)
        ]
    return np.concatenate([np.asarray(part, float)[..., :3].reshape(-1, 3) for part in parts])
