"""Hierarchies of a height map, in the same form as TOP's: its level sets, and its basins.

Heights are in percent. A feature that stands 10·σ₁ high has a persistence of 1, which makes T
prune these about as fast as it prunes TOP's.
"""

import numpy as np

from topotrace.methods.top.hierarchy import (
    Hierarchy,
    components,
    kruskal,
    lowest_below,
    merge_tree,
    touching,
    zones,
)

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
    summit = heights[top - lowest_below(tree.parent, tree.birth).astype(int)]
    foot = heights[np.maximum(top - tree.death, 0).astype(int)]
    return tree._replace(persistence=(summit - foot) / (UNIT_HEIGHT * sigma_value))


def basins(height_map: np.ndarray, mask: np.ndarray, sigma_value: float) -> Hierarchy:
    """Build the tree of each summit's slopes within the mask.

    The lower of two summits joins the higher at a level given by its prominence.
    """
    unit = UNIT_HEIGHT * sigma_value
    leaves, summits = _climb(height_map, mask)
    pairs, passes = touching(leaves, -height_map)
    order = np.argsort(passes)
    pairs = pairs[order]
    tree = merge_tree(leaves, pairs, prominences(pairs, -passes[order], summits) / unit)
    highest = _highest_below(tree.parent, summits)
    return tree._replace(persistence=np.minimum(tree.death, highest / unit))


def _climb(height_map: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the connected basins, and give their summits: 0 for the pieces outside the mask."""
    padded = np.full(np.add(mask.shape, 2), -np.inf, np.float32)
    here = padded[1:-1, 1:-1]
    np.copyto(here, height_map, where=mask)
    above, below = padded[:-2, 1:-1], padded[2:, 1:-1]
    left, right = padded[1:-1, :-2], padded[1:-1, 2:]
    highest = here.copy()
    for neighbour in (above, left, right, below):
        np.maximum(highest, neighbour, out=highest)
    # Each pixel goes to the highest of these. Of equals it takes the first, so no path is a loop.
    undecided, choices = mask.copy(), []
    for neighbour in (above, left, here, right, below):
        choices.append(undecided & (neighbour == highest))
        undecided ^= choices[-1]
    goes_up, goes_left, is_summit, goes_right, goes_down = choices
    leaves = components(
        across=goes_right[:, :-1] | goes_left[:, 1:] | ~(mask[:, :-1] | mask[:, 1:]),
        down=goes_down[:-1] | goes_up[1:] | ~(mask[:-1] | mask[1:]),
    )
    summits = np.zeros(leaves.max() + 1)
    summits[leaves[is_summit]] = np.maximum(here[is_summit], 1e-6)
    return leaves, summits


def prominences(pairs: np.ndarray, passes: np.ndarray, summits: np.ndarray) -> np.ndarray:
    """For passes from high to low, return how far the lower summit that each joins stands out.

    That is infinite for a pass that joins nothing new. Summits of 0 are never joined.
    """
    inside = np.flatnonzero((summits[pairs[:, 0]] > 0) & (summits[pairs[:, 1]] > 0))
    parent, joins, _, _ = kruskal(len(summits), pairs[inside])
    lower_summit = _highest_below(parent, summits)
    np.minimum.at(lower_summit, parent, lower_summit.copy())
    levels = np.full(len(pairs), np.inf)
    levels[inside[joins]] = np.maximum(lower_summit[len(summits) :] - passes[inside[joins]], 0)
    return levels


def _highest_below(parent: np.ndarray, summits: np.ndarray) -> np.ndarray:
    """Return the highest summit among each node's leaves."""
    return -lowest_below(parent, -np.append(summits, np.zeros(len(parent) - len(summits))))
