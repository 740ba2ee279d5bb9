"""A merge tree of connected regions, in a form where asking about a pixel costs nothing."""

from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel
from topotrace.topology.union_find import find

_SIZE_STEP = 1.12  # nested nodes closer in area than this are one candidate


class Hierarchy(NamedTuple):
    """Node n holds the pixels with `low[n] <= order < high[n]`, from its birth to its death.

    Children come before their parents; a root is its own parent.
    """

    order: np.ndarray  # int32 image with a margin of -1: each pixel's leaf, in depth-first order
    low: np.ndarray
    high: np.ndarray
    parent: np.ndarray
    birth: np.ndarray
    death: np.ndarray
    area: np.ndarray
    first: np.ndarray  # the flat index in `order` of each node's first pixel
    persistence: np.ndarray  # the T above which a node is no longer offered

    def cut(self, threshold: float, min_area: float) -> np.ndarray:
        """Return the nodes of the flat clustering at one level."""
        alive = (self.birth <= threshold) & (threshold < self.death)
        return np.flatnonzero(alive & (self.area >= min_area))

    def distinct(self, min_area: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the longest-lived of each chain of nearly equal nodes, and its persistence."""
        size_class = (np.log(self.area) / np.log(_SIZE_STEP)).astype(np.int64)
        life = np.where(
            (self.area >= min_area) & (self.persistence > 0), self.death - self.birth, 0
        )
        nodes, tops = _longest_lived(self.parent, size_class, life)
        downwards = np.argsort(self.first[nodes])  # neighbours in turn are kinder to the cache
        nodes, tops = nodes[downwards], tops[downwards]
        return nodes, np.maximum(self.persistence[tops], self.persistence[nodes])


def touching(leaves: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of leaves that share a side, and the lowest pass between each pair."""
    count, width = int(leaves.max()) + 1, leaves.shape[1]
    # Adjacency is planar, so there are under three pairs a leaf. Each is listed under its later
    # leaf, which keeps the lists short even beside a background that touches everything.
    earlier, later, following = np.empty((3, 3 * count), np.int64)
    head, passes = np.full(count, -1), np.full(3 * count, np.inf, np.float32)
    leaves, height = leaves.ravel(), np.ascontiguousarray(height, np.float32).ravel()
    across, down = leaves[:-1] != leaves[1:], leaves[:-width] != leaves[width:]
    across[width - 1 :: width] = False
    total = 0
    for step, differs in ((1, across), (width, down)):
        sides = np.flatnonzero(differs)
        total = _list_pairs(
            leaves, height, sides, step, total, head, following, earlier, later, passes
        )
    return np.column_stack([earlier[:total], later[:total]]), passes[:total].astype(float)


@kernel
def _list_pairs(
    leaves: np.ndarray,
    height: np.ndarray,
    sides: np.ndarray,
    step: int,
    total: int,
    head: np.ndarray,
    following: np.ndarray,
    earlier: np.ndarray,
    later: np.ndarray,
    passes: np.ndarray,
) -> int:
    """Add the pairs that meet between these pixels and those a step on. Return the new total."""
    for pixel in sides:
        a, b = leaves[pixel], leaves[pixel + step]
        if a > b:
            a, b = b, a
        pair = head[b]
        while pair >= 0 and earlier[pair] != a:
            pair = following[pair]
        if pair < 0:
            pair = total
            total += 1
            earlier[pair], later[pair], following[pair] = a, b, head[b]
            head[b] = pair
        passes[pair] = min(passes[pair], max(height[pixel], height[pixel + step]))
    return total


def zones(image: np.ndarray) -> np.ndarray:
    """Number the 4-connected pieces of equal value, from 0."""
    return components(image[:, :-1] == image[:, 1:], image[:-1] == image[1:])


def components(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Number the sets of linked pixels from 0, in the order of their first pixels.

    `across` says which pixels are linked to their right, and has a column less than the image.
    `down` says which are linked downwards, and has a row less.
    """
    height, width = across.shape[0], down.shape[1]
    to_left, to_above = np.zeros((2, height, width), bool)
    to_left[:, 1:], to_above[1:] = across, down
    # Two runs of linked pixels need joining only once, where the links between them begin.
    to_above[1:, 1:] &= ~(down[:, :-1] & across[:-1] & across[1:])
    numbers, parent = np.empty(height * width, np.int32), np.empty(height * width, np.int64)
    _number_components(to_left.ravel(), np.flatnonzero(to_above), width, parent, numbers)
    return numbers.reshape(height, width)


@kernel
def _number_components(
    to_left: np.ndarray, linked_up: np.ndarray, width: int, parent: np.ndarray, numbers: np.ndarray
) -> None:
    run = -1
    for pixel in range(len(numbers)):
        run += not to_left[pixel]
        numbers[pixel] = parent[np.uint64(run)] = run
    for pixel in linked_up:
        a = find(parent, np.int64(numbers[pixel]))  # type: ignore[arg-type]
        b = find(parent, np.int64(numbers[pixel - width]))  # type: ignore[arg-type]
        parent[max(a, b)] = min(a, b)
    total = 0
    for item in range(run + 1):  # parents come first, so they hold their final numbers already
        is_root = parent[item] == item
        parent[item] = total if is_root else parent[parent[item]]
        total += is_root
    for pixel in range(len(numbers)):
        numbers[pixel] = parent[np.uint32(numbers[pixel])]


def merge_tree(
    leaves: np.ndarray, pairs: np.ndarray, levels: np.ndarray, births: np.ndarray | None = None
) -> Hierarchy:
    """Join the leaves, numbered from 0, across each pair at its level."""
    count = int(leaves.max()) + 1
    ranked = np.argsort(levels, kind="stable")[: np.count_nonzero(levels < np.inf)]
    parent, joins, low, high = kruskal(count, pairs[ranked])
    birth = np.concatenate([np.zeros(count) if births is None else births, levels[ranked[joins]]])
    death = np.where(parent == np.arange(len(parent)), np.inf, birth[parent])

    # There are far fewer runs of one leaf than pixels.
    height, width = leaves.shape
    flat = leaves.ravel()
    starts = np.append(0, np.flatnonzero(flat[:-1] != flat[1:]) + 1)
    owners, lengths = flat[starts], np.diff(starts, append=flat.size)
    places = low[owners]
    order = np.full((height + 2, width + 2), -1, np.int32)
    order[1:-1, 1:-1] = places.astype(np.int32).repeat(lengths).reshape(height, width)
    pixels_before = np.append(0, np.bincount(places, lengths).astype(np.int64).cumsum())
    first = np.full(len(parent), flat.size)
    np.minimum.at(first, owners, starts)
    rows, columns = np.divmod(lowest_below(parent, first).astype(np.int64), width)
    return Hierarchy(
        order=order,
        low=low,
        high=high,
        parent=parent,
        birth=birth,
        death=death,
        area=pixels_before[high] - pixels_before[low],
        first=(rows + 1) * (width + 2) + columns + 1,
        persistence=death,
    )


def kruskal(count: int, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Join leaves across the pairs, in turn.

    Return each node's parent, the pair that made each node after the leaves, and the start and
    end of each node's leaves in depth-first order.
    """
    parent, span = np.arange(2 * count), np.ones(2 * count, np.int64)
    joins, low, free = np.zeros((3, 2 * count), np.int64)
    pairs = np.ascontiguousarray(pairs, np.int64)
    total = _join(pairs, parent.copy(), parent, joins, span, low, free)
    return parent[:total], joins[count:total], low[:total], low[:total] + span[:total]


@kernel
def _join(
    pairs: np.ndarray,
    root: np.ndarray,
    parent: np.ndarray,
    joins: np.ndarray,
    span: np.ndarray,
    low: np.ndarray,
    free: np.ndarray,
) -> int:
    """Fill the nodes' arrays, whose first half is for the leaves. Return the number of nodes.

    `span` counts a node's leaves, and `free` holds the first of them that no child has taken.
    """
    total = len(parent) // 2
    for pair in range(len(pairs)):
        a, b = find(root, pairs[pair, 0]), find(root, pairs[pair, 1])
        if a != b:
            parent[a] = parent[b] = root[a] = root[b] = total
            joins[total], span[total] = pair, span[a] + span[b]
            total += 1
    for node in range(total - 1, -1, -1):
        above = total if parent[node] == node else parent[node]  # a spare node holds the roots
        low[node] = free[node] = free[above]
        free[above] += span[node]
    return total


def lowest_below(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the least value among each node and its descendants, as a float."""
    lowest = values.astype(float)
    _pass_minima_up(parent, lowest)
    return lowest


@kernel
def _pass_minima_up(parent: np.ndarray, lowest: np.ndarray) -> None:
    for node in range(len(parent)):
        if lowest[node] < lowest[parent[node]]:
            lowest[parent[node]] = lowest[node]


def _longest_lived(
    parent: np.ndarray, size_class: np.ndarray, life: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the longest-lived node of each chain within one size class, and the chain's top."""
    best = np.full(len(parent), -1)
    _find_best_of_chains(parent, size_class, life, np.arange(len(parent)), best)
    tops = np.flatnonzero(best >= 0)
    return best[tops], tops


@kernel
def _find_best_of_chains(
    parent: np.ndarray, size_class: np.ndarray, life: np.ndarray, top: np.ndarray, best: np.ndarray
) -> None:
    for node in range(len(parent) - 1, -1, -1):
        if size_class[node] == size_class[parent[node]]:
            top[node] = top[parent[node]]
        if life[node] > 0 and (best[top[node]] < 0 or life[node] > life[best[top[node]]]):
            best[top[node]] = node
