"""Hierarchies of a relief, in the same form as TOP's: its level sets, and its basins.

Reliefs are in percent. A feature that stands 10·σ₁ high has a persistence of 1, which makes T
prune these about as fast as it prunes TOP's.
"""

from dataclasses import replace

import numpy as np

from topotrace.compiled import kernel
from topotrace.methods.top.hierarchy import Hierarchy, merge_tree, touching, zones
from topotrace.topology.union_find import find


def level_sets(relief: np.ndarray, sigma_value: float, *, evenly: bool = False) -> Hierarchy:
    """The pieces of `relief >= h`. Unless `evenly`, the heights crowd near the background."""
    step, steps = sigma_value / 3, np.maximum(relief, 0) / np.float32(sigma_value / 3)
    levels = (steps / 8 if evenly else 2 * np.sqrt(steps + 1) - 2).astype(np.int32)
    leaves = zones(levels)
    pairs, passes = touching(leaves, -levels)
    top = int(levels.max())
    births = np.empty(leaves.max() + 1)
    births[leaves] = top - levels
    tree = merge_tree(leaves, pairs, np.where(passes < 0, top + passes, np.inf), births)
    heights = step * (8 * np.arange(top + 1) if evenly else (np.arange(top + 1) / 2 + 1) ** 2 - 1)
    summit = heights[top - _lowest_below(tree.parent, tree.birth).astype(int)]
    foot = heights[np.maximum(top - tree.death, 0).astype(int)]
    return replace(tree, persistence=(summit - foot) / (10 * sigma_value))


def basins(relief: np.ndarray, mask: np.ndarray, sigma_value: float) -> Hierarchy:
    """Each summit's slopes within the mask. The lower of two joins the higher at its prominence."""
    parent, leaves = np.empty(mask.size, np.int32), np.empty(mask.shape, np.int32)
    summits = _climb(np.ascontiguousarray(relief, np.float32), mask, parent, leaves.ravel())
    pairs, passes = touching(leaves, -relief)
    order = np.argsort(passes)
    pairs = pairs[order]
    levels = _prominences(pairs, -passes[order], summits) / (10 * sigma_value)
    tree = merge_tree(leaves, pairs, levels)
    highest = -_lowest_below(
        tree.parent, np.append(-summits, np.zeros(len(tree.parent) - len(summits)))
    )
    return replace(tree, persistence=np.minimum(tree.death, highest / (10 * sigma_value)))


@kernel
def _lowest_below(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    lowest = values.copy()
    for node in range(len(parent)):
        lowest[parent[node]] = min(lowest[parent[node]], lowest[node])
    return lowest


@kernel
def _climb(
    relief: np.ndarray, mask: np.ndarray, parent: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """Number the connected basins in `leaves`, and give their summits: 0 outside the mask."""
    height, width = relief.shape
    for r in range(height):
        for c in range(width):
            here = best = parent[r * width + c] = r * width + c
            if mask[r, c]:
                highest = relief[r, c]
                for v, u in ((r - 1, c), (r, c - 1), (r, c + 1), (r + 1, c)):
                    if 0 <= v < height and 0 <= u < width and mask[v, u]:
                        there = v * width + u
                        if relief[v, u] > highest or (relief[v, u] == highest and there < best):
                            best, highest = there, relief[v, u]
                parent[here] = best
                continue
            if c and not mask[r, c - 1]:
                parent[here] = parent[here - 1]
            if r and not mask[r - 1, c] and parent[here - width] != parent[here]:
                a, b = find(parent, here), find(parent, here - width)
                parent[max(a, b)] = min(a, b)
    summits, count = np.empty(height * width), 0
    for pixel in range(height * width):
        if parent[pixel] == pixel:
            r, c = pixel // width, pixel % width
            leaves[pixel], summits[count] = count, max(relief[r, c], 1e-6) if mask[r, c] else 0
            count += 1
    for pixel in range(height * width):
        leaves[pixel] = leaves[find(parent, pixel)]
    return summits[:count]


@kernel
def _prominences(pairs: np.ndarray, passes: np.ndarray, summits: np.ndarray) -> np.ndarray:
    parent, levels = np.arange(len(summits)), np.full(len(pairs), np.inf)
    for edge in range(len(pairs)):
        high, low = find(parent, pairs[edge, 0]), find(parent, pairs[edge, 1])
        if summits[low] > summits[high]:
            high, low = low, high
        if high != low and summits[low] > 0:
            parent[low], levels[edge] = high, max(summits[low] - passes[edge], 0.0)
    return levels
