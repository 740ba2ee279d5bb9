"""Persistence hierarchies as sources of candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage as ndi

from topotrace.candidates.grid import Grid
from topotrace.candidates.masks import MaskSet, masks_of_raster
from topotrace.candidates.sources import PARTED_AT_NECK, PARTED_AT_RIDGE, MaskTable
from topotrace.imaging.background import leading_channel
from topotrace.imaging.filters import blur, depths
from topotrace.methods.top.height_maps import basins, level_sets
from topotrace.methods.top.hierarchy import Hierarchy
from topotrace.methods.top.mean_shift import mean_shift_hierarchy

_RADIUS_HEIGHT = 50  # in a height map, a depth of one radius stands so many percent high

_RIDGE_WIDTHS = (2, 4)  # the least and most, in working pixels
_RADIUS_PER_RIDGE_WIDTH = 5
_RIDGE_LEVEL = 0.7  # a ridge curves by more than this share of the image's mean curvature
_RIDGE_WEIGHT, _VALUE_WEIGHT = 2, 0.5
_RIDGE_OFFSET = 300  # keeps the height map positive

_OBJECT_LEVEL = 0.4  # an object's pixels reach this share of the highest value nearby
_RADIUS_PER_SUMMIT_BLUR = 4
_MOST_SUMMIT_BLUR = 3


@dataclass(frozen=True)
class HierarchySource:
    """The distinct nodes of a hierarchy, which is built when they are asked for."""

    name: str
    build: Callable[[], Hierarchy]
    flag: str | None = None  # a feature that is 1 for all its candidates

    def find_masks(self, grid: Grid) -> MaskTable:
        tree = self.build()
        nodes, persistence = tree.distinct(grid.min_area)
        features = {self.flag: np.ones(len(nodes), bool)} if self.flag else {}
        return MaskTable(_node_masks(tree, nodes), persistence, features)


class MeanShiftSource:
    """TOP's own hierarchy. It is kept, because the boundary map and flat clusters come from it."""

    tree: Hierarchy  # set by `find_masks`

    def __init__(self, values: np.ndarray, sigma_value: float, sigma_space: float) -> None:
        self._build = partial(mean_shift_hierarchy, values, sigma_value, sigma_space)

    def find_masks(self, grid: Grid) -> MaskTable:
        self.tree = self._build()
        nodes, persistence = self.tree.distinct(grid.min_area)
        return MaskTable(_node_masks(self.tree, nodes), persistence)

    def clusters_at(self, threshold: float, grid: Grid) -> MaskTable:
        """Return the segmentation at one T, as in Luo and Strait, Section 2.2."""
        nodes = self.tree.cut(threshold, grid.min_area)
        return MaskTable(_node_masks(self.tree, nodes), self.tree.death[nodes])


def image_sources(
    values: np.ndarray, sigma_value: float, radius: float, sign: int = 0
) -> list[HierarchySource]:
    """Return sources of bright objects and of dark ones, given values with no background.

    In one channel, a `sign` of 1 leaves out the dark ones, and -1 the bright.
    """
    leading = leading_channel(values)
    sources = []
    for height_map in [sign * leading] if sign and values.shape[2] == 1 else [leading, -leading]:
        if height_map.max() >= sigma_value:
            ridges = partial(_part_at_ridges, height_map, sigma_value, radius)
            necks = partial(_part_at_necks, height_map, sigma_value, radius)
            sources += [
                HierarchySource("level sets", partial(level_sets, height_map, sigma_value)),
                HierarchySource("ridges", ridges, PARTED_AT_RIDGE),
                HierarchySource("necks", necks, PARTED_AT_NECK),
            ]
    return sources


def probability_sources(
    values: np.ndarray, sigma_value: float, radius: float
) -> list[HierarchySource]:
    """Return sources on a model's chances, in percent, of being inside and of being a core."""
    inside, cores = values[..., 0], values[..., 1]
    mask = inside > 50

    def part_between_cores() -> Hierarchy:
        return basins(blur(cores, 1) + 1, mask, sigma_value)

    def part_at_necks() -> Hierarchy:
        return basins(_RADIUS_HEIGHT * _smooth_depth(mask) / radius, mask, sigma_value)

    return [
        HierarchySource("level sets", partial(level_sets, inside, sigma_value, evenly=True)),
        HierarchySource("ridges", part_between_cores, PARTED_AT_RIDGE),
        HierarchySource("necks", part_at_necks, PARTED_AT_NECK),
    ]


def _node_masks(tree: Hierarchy, nodes: np.ndarray) -> MaskSet:
    return masks_of_raster(
        tree.order, tree.low[nodes], tree.high[nodes], tree.first[nodes], tree.area[nodes]
    )


def _part_at_ridges(height_map: np.ndarray, sigma_value: float, radius: float) -> Hierarchy:
    """Find what lies between lines: cells between membranes, or nuclei between dim gaps."""
    width = float(np.clip(radius / _RADIUS_PER_RIDGE_WIDTH, *_RIDGE_WIDTHS))
    smooth = blur(height_map, width)
    curvature = ndi.laplace(smooth) * np.float32(width**2)
    off_ridges = curvature < _RIDGE_LEVEL * abs(curvature).mean()
    heights = _RIDGE_OFFSET + _VALUE_WEIGHT * smooth - _RIDGE_WEIGHT * curvature
    return basins(heights, off_ridges, sigma_value)


def _part_at_necks(height_map: np.ndarray, sigma_value: float, radius: float) -> Hierarchy:
    """Find objects that touch, and part them where they narrow."""
    highest_nearby = ndi.maximum_filter(height_map, 2 * int(radius) + 1)
    summit = blur(highest_nearby, min(radius / _RADIUS_PER_SUMMIT_BLUR, _MOST_SUMMIT_BLUR))
    mask = (height_map > _OBJECT_LEVEL * summit) & (summit > sigma_value)
    heights = _smooth_depth(mask) / radius + height_map / np.maximum(summit, 1)
    return basins(_RADIUS_HEIGHT * heights, mask, sigma_value)


def _smooth_depth(mask: np.ndarray) -> np.ndarray:
    return blur(depths(mask), 1)
