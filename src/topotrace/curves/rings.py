"""Closed curves as (N, 2) arrays of (row, column), the end point not repeated."""

import numpy as np

from topotrace.compiled import kernel, read_only


def signed_area(ring: np.ndarray) -> float:
    """Return a ring's area, which is positive if its outward normal is (d_column, -d_row)."""
    return _signed_area(read_only(ring))


@kernel
def _signed_area(ring: np.ndarray) -> float:
    total = 0.0
    for i in range(len(ring)):
        total += (ring[i - 1, 0] - ring[0, 0]) * (ring[i, 1] - ring[0, 1])
        total -= (ring[i, 0] - ring[0, 0]) * (ring[i - 1, 1] - ring[0, 1])
    return total / 2


def closed(ring: np.ndarray) -> np.ndarray:
    """Return the ring with its first point repeated at the end."""
    return np.concatenate([ring, ring[:1]])


def side_lengths(ring: np.ndarray) -> np.ndarray:
    """Return the distance from each point to the next."""
    return np.hypot(*np.diff(closed(ring), axis=0).T)


def oriented(ring: np.ndarray, *, hole: bool = False) -> np.ndarray:
    """Return the ring with its region on the same hand, whichever way it was drawn."""
    ring = np.array(ring, dtype=float, order="C")
    return ring if (signed_area(ring) < 0) == hole else ring[::-1].copy()
