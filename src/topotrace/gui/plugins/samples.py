"""File > Open Sample."""

from typing import Any

import numpy as np
from skimage import data

from topotrace import samples

LayerData = list[tuple[np.ndarray, dict[str, Any]]]


def blurred_donut() -> LayerData:
    return [(samples.blurred_donut(), {"name": "blurred donut"})]


def speckled_donut() -> LayerData:
    return [(samples.speckled_donut(), {"name": "speckled donut"})]


def lesion() -> LayerData:
    return [(samples.two_part_lesion(), {"name": "lesion"})]


def coins() -> LayerData:
    return [(data.coins(), {"name": "coins"})]


def cell() -> LayerData:
    return [(data.cell(), {"name": "cell", "scale": (0.107, 0.107), "units": "µm"})]
