"""A pixel is simple if flipping it changes neither the pieces nor the holes."""

import numpy as np

# The eight neighbours in order round the pixel; the even ones share a side with it.
AROUND_ROWS = np.array([0, -1, -1, -1, 0, 1, 1, 1])
AROUND_COLUMNS = np.array([1, 1, 0, -1, -1, -1, 0, 1])


def _is_simple(code: int) -> bool:
    """Tell whether Yokoi's connectivity number, for a 4-connected object, is one."""
    on = [code >> (k % 8) & 1 for k in range(10)]
    return sum(on[k] - on[k] * on[k + 1] * on[k + 2] for k in range(0, 8, 2)) == 1


# Indexed by a byte whose bit k says whether neighbour k is in the object.
SIMPLE = np.array([_is_simple(code) for code in range(256)])
