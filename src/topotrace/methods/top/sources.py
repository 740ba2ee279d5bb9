"""Persistence hierarchies as sources of candidates.

References
----------
.. [1] S. Paris and F. Durand, "A topological approach to hierarchical segmentation using mean
       shift", CVPR, 2007.
.. [2] H. Edelsbrunner, D. Letscher and A. Zomorodian, "Topological persistence and
       simplification", Discrete & Computational Geometry, 2002.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from topotrace.candidates.grid import WorkingGrid
from topotrace.candidates.masks import MaskSet, masks_of_raster
from topotrace.candidates.sources import INNER_VALLEY, LEVEL_SET, OUTER_VALLEY, MaskTable
from topotrace.imaging.background import leading_channel
from topotrace.imaging.filters import blur
from topotrace.methods.top.height_maps import UNIT_HEIGHT, basins, level_sets
from topotrace.methods.top.hierarchy import Hierarchy
from topotrace.methods.top.mean_shift import mean_shift_hierarchy

_RIDGE_WIDTHS = (2, 4)  # the least and most, in working pixels
_RADIUS_PER_RIDGE_WIDTH = 5
_RIDGE_LEVEL = 0.7  # a ridge curves by more than this share of the image's mean curvature
_RIDGE_WEIGHT, _VALUE_WEIGHT = 2, 0.5
_RIDGE_OFFSET = 300  # keeps the height map positive


@dataclass(frozen=True)
class HierarchySource:
    """The distinct nodes of a hierarchy, which is built when they are asked for."""

    name: str
    build: Callable[[], Hierarchy]
    flag: str | None = None  # a feature that is 1 for all its candidates

    def find_masks(self, grid: WorkingGrid) -> MaskTable:
        tree = self.build()
        nodes, persistence = tree.distinct(grid.min_area)
        features = {self.flag: np.ones(len(nodes), bool)} if self.flag else {}
        return MaskTable(_node_masks(tree, nodes), persistence, features)


class LeadingSource:
    """The hierarchy that is kept, because the boundary map and flat clusters come from it."""

    tree: Hierarchy  # set by `find_masks`

    def __init__(self, build: Callable[[], Hierarchy]) -> None:
        self._build = build

    def find_masks(self, grid: WorkingGrid) -> MaskTable:
        self.tree = self._build()
        return self._table(*self.tree.distinct(grid.min_area))

    def clusters_at(self, threshold: float, grid: WorkingGrid) -> MaskTable:
        """Return the segmentation at one T, as in Luo and Strait, Section 2.2."""
        nodes = self.tree.cut(threshold, grid.min_area)
        return self._table(nodes, self.tree.death[nodes])

    def _table(self, nodes: np.ndarray, persistence: np.ndarray) -> MaskTable:
        return MaskTable(_node_masks(self.tree, nodes), persistence)


class MeanShiftSource(LeadingSource):
    """TOP's own hierarchy."""

    def __init__(self, values: np.ndarray, sigma_value: float, sigma_space: float) -> None:
        super().__init__(partial(mean_shift_hierarchy, values, sigma_value, sigma_space))


class DepthSource(LeadingSource):
    """The basins of the evidence's depth, within the objects with their holes filled.

    `values` holds the chance of being in a filled object and the depth, both in percent.
    """

    def __init__(self, values: np.ndarray, sigma_value: float, smoothing: float) -> None:
        filled, depth = values[..., 0], values[..., 1]
        super().__init__(lambda: basins(blur(depth, smoothing), filled > 50, sigma_value))
        self._unit = UNIT_HEIGHT * sigma_value / 100  # the depth of a persistence of 1

    def _table(self, nodes: np.ndarray, persistence: np.ndarray) -> MaskTable:
        valleys = {
            INNER_VALLEY: self._unit * self.tree.birth[nodes],
            OUTER_VALLEY: self._unit * self.tree.persistence[nodes],
        }
        return MaskTable(_node_masks(self.tree, nodes), persistence, valleys)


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
            sources += [
                HierarchySource("level sets", partial(level_sets, height_map, sigma_value)),
                HierarchySource("ridges", ridges),
            ]
    return sources


def filled_level_sets(values: np.ndarray, sigma_value: float) -> HierarchySource:
    """Return the source that goes with a `DepthSource`: wider and narrower versions of objects."""
    build = partial(level_sets, (values[..., 0] + values[..., 1]) / 2, sigma_value, evenly=True)
    return HierarchySource("level sets", build, LEVEL_SET)


def _node_masks(tree: Hierarchy, nodes: np.ndarray) -> MaskSet:
    return masks_of_raster(
        tree.order, tree.low[nodes], tree.high[nodes], tree.first[nodes], tree.area[nodes]
    )


def _part_at_ridges(height_map: np.ndarray, sigma_value: float, radius: float) -> Hierarchy:
    """Find what lies between lines: cells between membranes, or nuclei between dim gaps."""
    width = float(np.clip(radius / _RADIUS_PER_RIDGE_WIDTH, *_RIDGE_WIDTHS))
    smooth = blur(height_map, width)
    padded = np.pad(smooth, 1, "edge")
    beside = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    curvature = (beside - 4 * smooth) * np.float32(width**2)
    off_ridges = curvature < _RIDGE_LEVEL * abs(curvature).mean()
    heights = _RIDGE_OFFSET + _VALUE_WEIGHT * smooth - _RIDGE_WEIGHT * curvature
    return basins(heights, off_ridges, sigma_value)
