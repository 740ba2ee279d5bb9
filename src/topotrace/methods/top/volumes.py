"""The persistence hierarchy of a volume's basins, built a slab at a time."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from topotrace.compiled import kernel
from topotrace.methods.top.height_maps import prominences
from topotrace.topology.union_find import find


class VolumeBasins:
    """The slopes of each summit, and the passes between them. Heights of 0 are background.

    A seam between slabs makes summits of no prominence, which merge at any T.
    """

    def __init__(self) -> None:
        self._summits = [np.zeros(1)]
        self._pairs, self._passes = [np.empty((0, 2), np.int64)], [np.empty(0)]
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, heights: np.ndarray) -> np.ndarray:
        """Take the next slab, and return its basins' numbers, which follow those before."""
        heights = np.ascontiguousarray(heights, np.float32)
        tops = np.empty(heights.size, np.int64)
        _climb(heights, tops)
        summits = np.flatnonzero((tops == np.arange(tops.size)) & (heights.ravel() > 0))
        numbers = np.zeros(heights.size, np.int32)
        numbers[summits] = np.arange(len(summits)) + sum(map(len, self._summits))
        leaves = numbers[tops].reshape(heights.shape)
        self._summits.append(heights.ravel()[summits])
        for axis in range(3):
            own, level = np.moveaxis(leaves, axis, 0), np.moveaxis(heights, axis, 0)
            self._add_passes(own[:-1], level[:-1], own[1:], level[1:])
        if self._last:
            self._add_passes(*self._last, leaves[0], heights[0])
        self._last = leaves[-1].copy(), heights[-1].copy()
        return leaves

    def merged(self, min_prominence: float) -> np.ndarray:
        """Return each basin's cluster, from 1, once lesser summits have joined higher ones."""
        summits, passes = np.concatenate(self._summits), np.concatenate(self._passes)
        order = np.argsort(-passes, kind="stable")
        pairs = np.concatenate(self._pairs)[order]
        joins = pairs[prominences(pairs, passes[order], summits) <= min_prominence]
        graph = coo_array((np.ones(len(joins)), tuple(joins.T)), (len(summits),) * 2)
        return np.asarray(connected_components(graph, directed=False)[1])

    def _add_passes(
        self, these: np.ndarray, heights: np.ndarray, those: np.ndarray, others: np.ndarray
    ) -> None:
        """Keep the highest pass between each two basins that face each other."""
        meet = (these != those) & (these > 0) & (those > 0)
        passes = np.minimum(heights[meet], others[meet])
        order = np.argsort(-passes)
        keys = (these[meet].astype(np.int64) << 32 | those[meet])[order]
        keys, first = np.unique(keys, return_index=True)
        self._pairs.append(np.column_stack(np.divmod(keys, 1 << 32)))
        self._passes.append(passes[order][first])


@kernel
def _climb(heights: np.ndarray, tops: np.ndarray) -> None:
    """Give each voxel the flat index of the summit that the steepest ascent leads to."""
    depth, rows, columns = heights.shape
    for z in range(depth):
        for r in range(rows):
            for c in range(columns):
                here = (z * rows + r) * columns + c
                tops[here], highest = here, heights[z, r, c]
                if highest <= 0:
                    continue
                for w, v, u in (
                    (z - 1, r, c), (z, r - 1, c), (z, r, c - 1),
                    (z, r, c + 1), (z, r + 1, c), (z + 1, r, c),
                ):  # fmt: skip
                    is_within = 0 <= w < depth and 0 <= v < rows and 0 <= u < columns
                    if is_within and heights[w, v, u] > highest:
                        tops[here], highest = (w * rows + v) * columns + u, heights[w, v, u]
    for voxel in range(len(tops)):
        tops[voxel] = find(tops, voxel)
