"""These functions keep a binary heap in two arrays. The caller keeps its size."""

import numpy as np

from topotrace.compiled import inlined


@inlined
def push(keys: np.ndarray, items: np.ndarray, size: int, key: float, item: int) -> None:
    """Add an item to a heap that holds `size` items so far."""
    slot = size
    while slot > 0 and keys[(slot - 1) // 2] > key:
        parent = (slot - 1) // 2
        keys[slot], items[slot] = keys[parent], items[parent]
        slot = parent
    keys[slot], items[slot] = key, item


@inlined
def drop_first(keys: np.ndarray, items: np.ndarray, size: int) -> None:
    """Remove `items[0]`, which has the lowest key, from a heap of `size` items."""
    key, item = keys[size - 1], items[size - 1]
    slot = 0
    while 2 * slot + 2 < size:
        child = 2 * slot + 1
        child += keys[child + 1] < keys[child]  # picks the lower child without a branch
        if keys[child] >= key:
            break
        keys[slot], items[slot] = keys[child], items[child]
        slot = child
    keys[slot], items[slot] = key, item
