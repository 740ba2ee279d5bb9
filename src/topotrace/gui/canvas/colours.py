"""The colours of the docks, of marks, and of outlines that show a number."""

from collections.abc import Mapping, Sequence

import numpy as np
from napari.utils.colormaps.standardize_color import transform_color
from skimage.color import hsv2rgb

from topotrace.curves.region import Region

Tints = Mapping[Region, str]  # the colours of those regions that do not have their layer's

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
ORANGE = "#E69F00"
SKY_BLUE = "#56B4E9"
YELLOW = "#F0E442"
PINK = "#CC79A7"
GREEN = "#009E73"
BLUE = "#0072B2"

_GOLDEN_FRACTION = (5**0.5 - 1) / 2
_SATURATION = 0.7


def as_hex(colour: np.ndarray) -> str:
    """Write RGB or RGBA from 0 to 1 as #rrggbb."""
    return _as_hexes(np.array([colour]))[0]


def _as_hexes(colours: np.ndarray) -> list[str]:
    codes = np.round(255 * colours[:, :3].astype(float)).astype(int) @ (1 << 16, 1 << 8, 1)
    return [f"#{code:06x}" for code in codes.tolist()]


def diverging_colours(shares: np.ndarray) -> list[str]:
    """Return colours that run from blue at 0 through white to red at 1."""
    stops = transform_color([SKY_BLUE, "white", "#FF3B1F"])
    return _as_hexes(np.column_stack([np.interp(shares, (0, 0.5, 1), each) for each in stops.T]))


def label_colours(numbers: Sequence[int]) -> list[str]:
    """Return colours in which near numbers have far hues."""
    hues = np.multiply(numbers, _GOLDEN_FRACTION) % 1
    full = np.ones(len(hues))
    return _as_hexes(hsv2rgb(np.column_stack([hues, _SATURATION * full, full])))
