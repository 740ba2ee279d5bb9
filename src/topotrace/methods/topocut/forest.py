"""This module chooses a few trees of pieces and bridges, for the most prizes less costs.

That is a prize-collecting Steiner forest. For one tree, this is the strong pruning of [1]_.

References
----------
.. [1] D. S. Johnson, M. Minkoff and S. Phillips, "The prize collecting Steiner tree problem:
       theory and practice", SODA, 2000.
"""

from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel
from topotrace.topology.union_find import find

_TIE_BREAK = (
    1e-4  # bridges' costs are made this unequal, so that some penalty parts any two choices
)
_MIN_PENALTY = 1e-9
_JUST_BELOW = 1 - 1e-12
_MAX_BISECTIONS = 40


class _Forest(NamedTuple):
    """A forest has the pieces as its nodes. A root is its own parent."""

    order: np.ndarray  # the nodes, with children before their parents
    parent: np.ndarray
    bridge: np.ndarray  # the index of the bridge up to the parent, or -1


class _Choice(NamedTuple):
    """A choice holds the best of the trees that are worth some penalty."""

    gain: float  # their prizes less their bridges' costs
    tree: np.ndarray  # for each node, the top node of its tree, or 0 if it goes
    tree_count: int  # how many trees were worth the penalty


def choose_subtrees(
    prizes: np.ndarray, forced: np.ndarray, pairs: np.ndarray, costs: np.ndarray, max_trees: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return which pieces stay, and the indices of bridges that join them into `max_trees` trees.

    There may be fewer trees. The search is within the minimum spanning forest. It is exact for one
    tree; for more, a penalty on each tree is bisected until few enough are worth it.
    """
    count = len(prizes)
    forest = _spanning_forest(count, pairs, np.argsort(costs, kind="stable"))
    has_parent = forest.bridge >= 0
    up_cost = np.append(costs, np.inf)[forest.bridge] * (1 + _TIE_BREAK * np.arange(count) / count)
    above_any_gain = np.abs(prizes).sum() + up_cost[has_parent].sum() + 1
    values = np.where(forced, prizes + 2 * above_any_gain, prizes)
    values[0] = -np.inf  # there is no piece 0

    def choose(penalty: float) -> _Choice:
        tree = _trees_at_penalty(penalty, forest, up_cost, values)
        joined = (tree == tree[forest.parent]) & has_parent
        gains = np.bincount(tree, values - np.where(joined, up_cost, 0))
        gains[0] = 0
        best = np.argsort(-gains, kind="stable")[:max_trees]
        kept = np.where(np.isin(tree, best), tree, 0)
        return _Choice(gains[best].sum(), kept, len(np.unique(tree)) - 1)

    choices = [choose(0.0)]
    if max_trees == 1:
        choices.append(choose(_best_single_gain(forest, up_cost, values) * _JUST_BELOW))
    else:
        low, high = _MIN_PENALTY, 2 * above_any_gain * (forced.sum() + 1)
        for _ in range(_MAX_BISECTIONS):
            penalty = np.sqrt(low * high)
            choices.append(choose(penalty))
            if choices[-1].tree_count == max_trees:
                break
            if choices[-1].tree_count > max_trees:
                low = penalty
            else:
                high = penalty
    tree = max(choices, key=lambda choice: choice.gain).tree
    stays = tree > 0
    return stays, forest.bridge[stays & (tree == tree[forest.parent]) & has_parent]


@kernel
def _spanning_forest(count: int, pairs: np.ndarray, cheapest_first: np.ndarray) -> _Forest:
    """Build the minimum spanning forest by Kruskal's method, and give each tree a root."""
    sets = np.arange(count)
    degree = np.zeros(count, np.int64)
    incident = np.zeros(count, np.int64)
    for edge in cheapest_first:
        a, b = find(sets, pairs[edge, 0]), find(sets, pairs[edge, 1])
        if a != b:
            sets[a] = b
            for node in pairs[edge]:
                degree[node] += 1
                incident[node] ^= edge
    order = np.empty(count, np.int64)
    parent = np.arange(count)
    bridge = np.full(count, -1)
    placed = 0
    for first in range(count):  # peel off leaves; the xor of a leaf's edges is its one edge
        leaf = first
        while degree[leaf] == 1:
            edge = bridge[leaf] = incident[leaf]
            inner = parent[leaf] = pairs[edge, 0] + pairs[edge, 1] - leaf
            degree[leaf] = 0
            degree[inner] -= 1
            incident[inner] ^= edge
            order[placed] = leaf
            placed += 1
            leaf = inner
    for node in range(count):
        if bridge[node] < 0:
            order[placed] = node
            placed += 1
    return _Forest(order, parent, bridge)


@kernel
def _best_single_gain(forest: _Forest, up_cost: np.ndarray, values: np.ndarray) -> float:
    """Return the highest gain that any one subtree has."""
    order, parent, _ = forest
    below = values.copy()
    for node in order:
        below[parent[node]] += max(below[node] - up_cost[node], 0.0)
    return below.max()


@kernel
def _trees_at_penalty(
    penalty: float, forest: _Forest, up_cost: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return for each node the top node of its tree in the best choice at this penalty, or 0."""
    order, parent, _ = forest
    advantage = values.copy()  # of having a node over not having it, with all below it at best
    for node in order:
        alone = max(advantage[node] - penalty, 0.0)
        advantage[parent[node]] += max(advantage[node] - up_cost[node] - alone, 0.0)
    tree = np.zeros(len(order), np.int64)
    for node in order[::-1]:
        if tree[parent[node]] and advantage[node] > up_cost[node] and up_cost[node] < penalty:
            tree[node] = tree[parent[node]]
        elif advantage[node] > penalty:
            tree[node] = node
    return tree
