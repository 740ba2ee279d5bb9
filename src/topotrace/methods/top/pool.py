"""The hierarchies that candidates are drawn from, beside TOP's own."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial

import numpy as np
from scipy import ndimage as ndi

from topotrace.imaging.background import leading_channel
from topotrace.imaging.filters import blur, depths
from topotrace.methods.top.hierarchy import Hierarchy
from topotrace.methods.top.reliefs import basins, level_sets


class Origin(IntEnum):
    MEAN_SHIFT = 0
    LEVEL_SETS = 1
    RIDGES = 2  # what lies between lines: cells between membranes, nuclei between dim gaps
    NECKS = 3  # objects that touch, parted where they narrow


Pool = list[tuple[Origin, Callable[[], Hierarchy]]]  # unbuilt, to be built side by side


def from_values(values: np.ndarray, sigma_value: float, radius: float) -> Pool:
    """For bright objects and for dark ones, given flattened values and a typical radius."""
    lead, pool = leading_channel(values), Pool()
    for relief in (lead, -lead):
        if relief.max() >= sigma_value:
            pool += [
                (Origin.LEVEL_SETS, partial(level_sets, relief, sigma_value)),
                (Origin.RIDGES, partial(_between_ridges, relief, sigma_value, radius)),
                (Origin.NECKS, partial(_between_necks, relief, sigma_value, radius)),
            ]
    return pool


def from_probabilities(values: np.ndarray, sigma_value: float, radius: float) -> Pool:
    """`values` are a model's chances, in percent, of being inside and of being a core."""
    inside, cores = values[..., 0], values[..., 1]
    mask = inside > 50
    return [
        (Origin.LEVEL_SETS, lambda: level_sets(inside, sigma_value, evenly=True)),
        (Origin.RIDGES, lambda: basins(blur(cores, 1) + 1, mask, sigma_value)),
        (Origin.NECKS, lambda: basins(50 * _depth(mask) / radius, mask, sigma_value)),
    ]


def _between_ridges(relief: np.ndarray, sigma_value: float, radius: float) -> Hierarchy:
    width = float(np.clip(radius / 5, 2, 4))
    soft = blur(relief, width)
    ridge = ndi.laplace(soft) * np.float32(width**2)
    return basins(300 + 0.5 * soft - 2 * ridge, ridge < 0.7 * abs(ridge).mean(), sigma_value)


def _between_necks(relief: np.ndarray, sigma_value: float, radius: float) -> Hierarchy:
    summit = blur(ndi.maximum_filter(relief, 2 * int(radius) + 1), min(radius / 4, 3))
    mask = (relief > 0.4 * summit) & (summit > sigma_value)
    return basins(50 * (_depth(mask) / radius + relief / np.maximum(summit, 1)), mask, sigma_value)


def _depth(mask: np.ndarray) -> np.ndarray:
    return blur(depths(mask), 1)
