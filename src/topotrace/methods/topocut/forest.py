"""Choosing a few trees of pieces and bridges, for the most prizes less costs."""

import numpy as np

from topotrace.compiled import kernel
from topotrace.topology.union_find import find


def best_subtrees(
    prizes: np.ndarray, forced: np.ndarray, pairs: np.ndarray, costs: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which pieces stay, and the indices of the bridges that join them into at most `most` trees.

    The search is within the minimum spanning forest. It is exact for one tree; for more, a toll
    on each tree is bisected until few enough are worth it.
    """
    order, parent, bridge = _spanning_forest(len(prizes), pairs, np.argsort(costs, kind="stable"))
    # Slightly unequal, so that some toll separates any two choices.
    up_cost = np.append(costs, np.inf)[bridge] * (1 + 1e-4 * np.arange(len(prizes)) / len(prizes))
    worth = np.abs(prizes).sum() + up_cost[bridge >= 0].sum() + 1
    values = np.where(forced, prizes + 2 * worth, prizes)
    values[0] = -np.inf  # there is no piece 0

    def with_toll(toll: float) -> tuple[float, np.ndarray, int]:
        tree = _trees_worth(toll, order, parent, up_cost, values)
        joined = (tree == tree[parent]) & (bridge >= 0)
        totals = np.bincount(tree, values - np.where(joined, up_cost, 0))
        totals[0] = 0
        best = np.argsort(-totals, kind="stable")[:most]
        return totals[best].sum(), np.where(np.isin(tree, best), tree, 0), len(np.unique(tree)) - 1

    low, high = 1e-9, 2 * worth * (forced.sum() + 1)
    options = [with_toll(0.0)]
    if most == 1:
        options.append(with_toll(_best_single(order, parent, up_cost, values) * (1 - 1e-12)))
    for _ in range(0 if most == 1 else 40):
        toll = np.sqrt(low * high)
        options.append(with_toll(toll))
        if options[-1][2] == most:
            break
        low, high = (toll, high) if options[-1][2] > most else (low, toll)
    tree = max(options, key=lambda option: option[0])[1]
    return tree > 0, bridge[(tree > 0) & (tree == tree[parent]) & (bridge >= 0)]


@kernel
def _spanning_forest(
    count: int, pairs: np.ndarray, cheapest_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes with children before parents, each one's parent, and the bridge up to it."""
    sets, degree, incident = np.arange(count), np.zeros(count, np.int64), np.zeros(count, np.int64)
    for edge in cheapest_first:
        a, b = find(sets, pairs[edge, 0]), find(sets, pairs[edge, 1])
        if a != b:
            sets[a] = b
            for node in pairs[edge]:
                degree[node] += 1
                incident[node] ^= edge
    order, parent, bridge = np.empty(count, np.int64), np.arange(count), np.full(count, -1)
    placed = 0
    for first in range(count):  # peel off leaves; the xor of a leaf's edges is its one edge
        leaf = first
        while degree[leaf] == 1:
            edge = bridge[leaf] = incident[leaf]
            inner = parent[leaf] = pairs[edge, 0] + pairs[edge, 1] - leaf
            degree[leaf], degree[inner] = 0, degree[inner] - 1
            incident[inner] ^= edge
            order[placed], placed, leaf = leaf, placed + 1, inner
    for node in range(count):
        if bridge[node] < 0:
            order[placed], placed = node, placed + 1
    return order, parent, bridge


@kernel
def _best_single(
    order: np.ndarray, parent: np.ndarray, up_cost: np.ndarray, values: np.ndarray
) -> float:
    below = values.copy()
    for node in order:
        below[parent[node]] += max(below[node] - up_cost[node], 0.0)
    return below.max()


@kernel
def _trees_worth(
    toll: float, order: np.ndarray, parent: np.ndarray, up_cost: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """For each node, the top node of its tree in the best choice at this toll, or 0."""
    advantage = values.copy()  # of having a node over not having it, with all below it at best
    for node in order:
        alone = max(advantage[node] - toll, 0.0)
        advantage[parent[node]] += max(advantage[node] - up_cost[node] - alone, 0.0)
    tree = np.zeros(len(order), np.int64)
    for node in order[::-1]:
        if tree[parent[node]] and advantage[node] > up_cost[node] and up_cost[node] < toll:
            tree[node] = tree[parent[node]]
        elif advantage[node] > toll:
            tree[node] = node
    return tree
