"""A binary heap in two arrays, for shortest paths. The caller keeps its size."""

import numpy as np

from topotrace.compiled import inlined


@inlined
def push(keys: np.ndarray, items: np.ndarray, size: int, key: float, item: int) -> None:
    while size > 0 and keys[(size - 1) >> 1] > key:
        keys[size], items[size] = keys[(size - 1) >> 1], items[(size - 1) >> 1]
        size = (size - 1) >> 1
    keys[size], items[size] = key, item


@inlined
def drop_first(keys: np.ndarray, items: np.ndarray, size: int) -> None:
    key, item, slot = keys[size - 1], items[size - 1], 0
    while 2 * slot + 2 < size:
        child = 2 * slot + 1
        child += keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[slot], items[slot], slot = keys[child], items[child], child
    keys[slot], items[slot] = key, item
