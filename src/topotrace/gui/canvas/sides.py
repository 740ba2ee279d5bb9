"""Lines as arrays of shape (N, 2, 2): the start and the end of each side."""

from collections.abc import Iterable, Sequence

import numpy as np

from topotrace.curves.region import Region
from topotrace.curves.rings import closed

_CIRCLE_SIDES = 32


def sides_of(regions: Iterable[Region]) -> np.ndarray:
    return ring_sides([ring for region in regions for ring in region.rings])


def ring_sides(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Return the start and the end of each side of the rings, as (N, 2, 2)."""
    if not rings:
        return np.empty((0, 2, 2))
    starts = np.concatenate(rings)
    lasts = np.cumsum([len(ring) for ring in rings]) - 1
    following = np.arange(1, len(starts) + 1)
    following[lasts] = np.append(0, lasts[:-1] + 1)
    return np.stack([starts, starts[following]], axis=1)


def sides_round(mask: np.ndarray, window: tuple[slice, ...]) -> np.ndarray:
    """Return the pixel edges round a mask that fills a window."""
    padded = np.pad(mask, 1)
    across = np.argwhere(padded[1:] != padded[:-1])
    down = np.argwhere(padded[:, 1:] != padded[:, :-1])
    sides = [across[:, None] + [(0, -1), (0, 0)], down[:, None] + [(-1, 0), (0, 0)]]
    return np.concatenate(sides) + [span.start for span in window] - 0.5


def sides_between(labels: np.ndarray) -> np.ndarray:
    """Return the pixel edges between unequal labels."""
    across = np.argwhere(labels[1:] != labels[:-1])
    down = np.argwhere(labels[:, 1:] != labels[:, :-1])
    sides = [across[:, None] + [(1, 0), (1, 1)], down[:, None] + [(0, 1), (1, 1)]]
    return np.concatenate(sides) - 0.5


def path_sides(path: np.ndarray) -> np.ndarray:
    return np.stack([path[:-1], path[1:]], axis=1)


def circle_sides(centre: np.ndarray, radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_SIDES + 1)
    return path_sides(centre + radius * np.column_stack([np.sin(angles), np.cos(angles)]))


def box_sides(corner: np.ndarray, opposite: np.ndarray) -> np.ndarray:
    (top, left), (bottom, right) = corner, opposite
    return path_sides(
        closed(np.array([(top, left), (top, right), (bottom, right), (bottom, left)]))
    )
