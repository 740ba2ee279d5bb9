"""Disjoint sets are kept as an array of parents, in which a root is its own parent."""

import numpy as np

from topotrace.compiled import inlined


@inlined
def find(parent: np.ndarray, item: int) -> int:
    """Return the root of an item's set, and halve the path to it."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item
