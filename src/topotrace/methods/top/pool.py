"""The hierarchies that candidates are drawn from, beside TOP's own."""

from enum import IntEnum

import numpy as np
from scipy import ndimage as ndi

from topotrace.imaging.background import leading_channel
from topotrace.imaging.filters import blur
from topotrace.methods.top.hierarchy import Hierarchy
from topotrace.methods.top.reliefs import basins, level_sets


class Origin(IntEnum):
    MEAN_SHIFT = 0
    LEVEL_SETS = 1
    RIDGES = 2  # what lies between lines: cells between membranes, nuclei between dim gaps
    NECKS = 3  # objects that touch, parted where they narrow


Pool = list[tuple[Origin, Hierarchy]]


def from_values(values: np.ndarray, sigma_value: float, radius: float) -> Pool:
    """For bright objects and for dark ones, given flattened values and a typical radius."""
    lead, pool = leading_channel(values), []
    width = float(np.clip(radius / 5, 2, 4))
    soft = blur(lead, width)
    ridges = ndi.laplace(soft) * np.float32(width**2)
    for sign in (1, -1):
        relief, ridge = sign * lead, sign * ridges
        if relief.max() < sigma_value:
            continue
        between = ridge < 0.7 * abs(ridge).mean()
        pool.append((Origin.LEVEL_SETS, level_sets(relief, sigma_value)))
        pool.append(
            (Origin.RIDGES, basins(300 + 0.5 * sign * soft - 2 * ridge, between, sigma_value))
        )
        summit = blur(ndi.maximum_filter(relief, 2 * int(radius) + 1), min(radius / 4, 3))
        mask = (relief > 0.4 * summit) & (summit > sigma_value)
        depth = blur(ndi.distance_transform_edt(mask), 1) / radius + relief / np.maximum(summit, 1)
        pool.append((Origin.NECKS, basins(50 * depth, mask, sigma_value)))
    return pool


def from_probabilities(values: np.ndarray, sigma_value: float, radius: float) -> Pool:
    """`values` are a model's chances, in percent, of being inside and of being a core."""
    inside, cores = values[..., 0], values[..., 1]
    mask = inside > 50
    depth = blur(ndi.distance_transform_edt(mask), 1) / max(radius, 1)
    return [
        (Origin.LEVEL_SETS, level_sets(inside, sigma_value, evenly=True)),
        (Origin.RIDGES, basins(blur(cores, 1) + 1, mask, sigma_value)),
        (Origin.NECKS, basins(50 * depth, mask, sigma_value)),
    ]
