"""Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness."""

from collections.abc import Mapping, Sequence

import numpy as np
from napari.utils.colormaps.standardize_color import transform_color
from skimage.color import hsv2rgb

from topotrace.curves.region import Region

Tints = Mapping[Region, np.ndarray]  # the RGBA of those regions that do not have their layer's

ORANGE = "#E69F00"
SKY_BLUE = "#56B4E9"
YELLOW = "#F0E442"
PINK = "#CC79A7"
GREEN = "#009E73"
BLUE = "#0072B2"

_GOLDEN_FRACTION = (5**0.5 - 1) / 2
_SATURATION = 0.7


def colours_of(regions: Sequence[Region | None], tints: Tints, plain: str) -> np.ndarray:
    """Return an RGBA row for each region."""
    (colour,) = transform_color(plain)
    return np.array([tints.get(region, colour) if region else colour for region in regions])


def as_hex(colour: np.ndarray) -> str:
    """Write RGB or RGBA from 0 to 1 as #rrggbb."""
    return "#" + bytes(round(255 * float(share)) for share in colour[:3]).hex()


def diverging_colours(shares: np.ndarray) -> np.ndarray:
    """Return RGBA rows that run from blue at 0 through white to red at 1."""
    stops = transform_color([SKY_BLUE, "white", "#FF3B1F"])
    return np.column_stack([np.interp(shares, (0, 0.5, 1), channel) for channel in stops.T])


def label_colours(numbers: Sequence[int]) -> np.ndarray:
    """Return RGBA rows in which near numbers have far hues."""
    hues = np.multiply(numbers, _GOLDEN_FRACTION) % 1
    full = np.ones(len(hues))
    return np.column_stack([hsv2rgb(np.column_stack([hues, _SATURATION * full, full])), full])
