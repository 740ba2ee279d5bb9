"""Hierarchies of a height map, in the same form as TOP's: its level sets, and its basins.

Heights are in percent. A feature that stands 10·σ₁ high has a persistence of 1, which makes T
prune these about as fast as it prunes TOP's.
"""

import numpy as np

from topotrace.compiled import kernel
from topotrace.methods.top.hierarchy import Hierarchy, merge_tree, touching, zones
from topotrace.topology.union_find import find

UNIT_HEIGHT = 10  # in σ₁: the height of a feature whose persistence is 1
_STEPS_PER_SIGMA = 3
_STEPS_PER_EVEN_LEVEL = 8


def level_sets(height_map: np.ndarray, sigma_value: float, *, evenly: bool = False) -> Hierarchy:
    """Build the tree of the pieces of `height_map >= h`.

    Unless they are spaced `evenly`, the heights h lie closest together near the background.
    """
    step = sigma_value / _STEPS_PER_SIGMA
    steps = np.maximum(height_map, 0) / np.float32(step)
    if evenly:
        levels = (steps / _STEPS_PER_EVEN_LEVEL).astype(np.int32)
        heights = step * _STEPS_PER_EVEN_LEVEL * np.arange(levels.max() + 1)
    else:
        levels = (2 * np.sqrt(steps + 1) - 2).astype(np.int32)
        heights = step * ((np.arange(levels.max() + 1) / 2 + 1) ** 2 - 1)
    leaves = zones(levels)
    pairs, passes = touching(leaves, -levels)
    # The tree grows downwards from the top level, and nothing merges through the background.
    top = int(levels.max())
    births = np.empty(leaves.max() + 1)
    births[leaves] = top - levels
    tree = merge_tree(leaves, pairs, np.where(passes < 0, top + passes, np.inf), births)
    summit = heights[top - _lowest_below(tree.parent, tree.birth).astype(int)]
    foot = heights[np.maximum(top - tree.death, 0).astype(int)]
    return tree._replace(persistence=(summit - foot) / (UNIT_HEIGHT * sigma_value))


def basins(height_map: np.ndarray, mask: np.ndarray, sigma_value: float) -> Hierarchy:
    """Build the tree of each summit's slopes within the mask.

    The lower of two summits joins the higher at a level given by its prominence.
    """
    unit = UNIT_HEIGHT * sigma_value
    parent = np.empty(mask.size, np.int32)
    leaves = np.empty(mask.shape, np.int32)
    summits = _climb(np.ascontiguousarray(height_map, np.float32), mask, parent, leaves.ravel())
    pairs, passes = touching(leaves, -height_map)
    order = np.argsort(passes)
    pairs = pairs[order]
    tree = merge_tree(leaves, pairs, prominences(pairs, -passes[order], summits) / unit)
    own_summits = np.append(summits, np.zeros(len(tree.parent) - len(summits)))
    highest = -_lowest_below(tree.parent, -own_summits)
    return tree._replace(persistence=np.minimum(tree.death, highest / unit))


def _lowest_below(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the least value among each node and its descendants."""
    lowest = values.copy()
    _pass_minima_up(parent, lowest)
    return lowest


@kernel
def _pass_minima_up(parent: np.ndarray, lowest: np.ndarray) -> None:
    for node in range(len(parent)):
        lowest[parent[node]] = min(lowest[parent[node]], lowest[node])


@kernel
def _climb(
    height_map: np.ndarray, mask: np.ndarray, parent: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """Number the connected basins in `leaves`, and give their summits: 0 outside the mask."""
    height, width = height_map.shape
    for r in range(height):
        for c in range(width):
            here = best = parent[r * width + c] = r * width + c
            if mask[r, c]:
                highest = height_map[r, c]
                for v, u in ((r - 1, c), (r, c - 1), (r, c + 1), (r + 1, c)):
                    if 0 <= v < height and 0 <= u < width and mask[v, u]:
                        there = v * width + u
                        wins_tie = height_map[v, u] == highest and there < best
                        if height_map[v, u] > highest or wins_tie:
                            best, highest = there, height_map[v, u]
                parent[here] = best
                continue
            if c and not mask[r, c - 1]:
                parent[here] = parent[here - 1]
            if r and not mask[r - 1, c] and parent[here - width] != parent[here]:
                a, b = find(parent, here), find(parent, here - width)
                parent[max(a, b)] = min(a, b)
    summits = np.empty(height * width)
    count = 0
    for pixel in range(height * width):
        if parent[pixel] == pixel:
            r, c = pixel // width, pixel % width
            leaves[pixel] = count
            summits[count] = max(height_map[r, c], 1e-6) if mask[r, c] else 0
            count += 1
    for pixel in range(height * width):
        leaves[pixel] = leaves[find(parent, pixel)]
    return summits[:count]


def prominences(pairs: np.ndarray, passes: np.ndarray, summits: np.ndarray) -> np.ndarray:
    """For passes from high to low, return how far the lower summit that each joins stands out."""
    levels = np.full(len(pairs), np.inf)
    _join_summits(pairs, passes, summits, np.arange(len(summits)), levels)
    return levels


@kernel
def _join_summits(
    pairs: np.ndarray,
    passes: np.ndarray,
    summits: np.ndarray,
    parent: np.ndarray,
    levels: np.ndarray,
) -> None:
    for edge in range(len(pairs)):
        high, low = find(parent, pairs[edge, 0]), find(parent, pairs[edge, 1])
        if summits[low] > summits[high]:
            high, low = low, high
        if high != low and summits[low] > 0:
            parent[low] = high
            levels[edge] = max(summits[low] - passes[edge], 0.0)
