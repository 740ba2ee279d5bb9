"""Disjoint sets as an array of parents."""

import numpy as np

from topotrace.compiled import inlined


@inlined
def find(parent: np.ndarray, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item
