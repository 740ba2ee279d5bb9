"""This module finds where the holes of a 2D object should be, when its walls may have gaps."""

import numpy as np
from scipy import ndimage as ndi

from topotrace.compiled import kernel
from topotrace.errors import TopologyNotFound

_SURROUNDED = 6  # of eight directions
_EIGHT_CONNECTED = np.ones((3, 3))
_SPECK_SHARE = 0.05  # of the largest piece's area
_WALL_ROOM = 2  # pixels left for a wall between a core and other background
_KEEP_CLEAR = 2 * _WALL_ROOM + 1  # the width of a filter that leaves that room


def find_hole_cores(
    mask: np.ndarray,
    unary: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    hole_seeds: np.ndarray,
    fewest: int,
    max_holes: int | None,
    min_size: int,
) -> list[np.ndarray]:
    """Find a core, which is a patch of sure background, for each hole.

    Cores go where the user marked holes, then under background strokes that the object nearly
    surrounds, then in its deepest cavities, and failing all that where the object is weakest.
    """
    walls = _remove_specks(mask, inside)
    depth = ndi.distance_transform_edt(~(walls | inside)) if walls.any() else np.zeros(mask.shape)
    surround = _directions_blocked(np.ascontiguousarray(walls))
    cavities, _ = ndi.label((surround >= _SURROUNDED) & ~walls, _EIGHT_CONNECTED)
    cores = _group_seeds(hole_seeds, cavities, depth)
    if max_holes is not None and len(cores) > max(max_holes, 1):
        last = max(max_holes, 1) - 1  # the surplus cores share the last hole
        cores = [*cores[:last], np.logical_or.reduce(cores[last:])]
    strokes, count = ndi.label(outside & ~hole_seeds, _EIGHT_CONNECTED)
    within = np.append(0, ndi.mean(surround, strokes, np.arange(1, count + 1))) >= _SURROUNDED
    within[np.concatenate([strokes[0], strokes[-1], strokes[:, 0], strokes[:, -1]])] = False
    for core in _group_seeds(within[strokes], cavities, depth):
        shared = [i for i, old in enumerate(cores) if _same_cavity(cavities, old, core)]
        if shared:
            cores[shared[0]] = cores[shared[0]] | core
        elif len(cores) < fewest:
            cores.append(core)
    beyond = outside & ~within[strokes] & ~hole_seeds
    room = ~(inside | ndi.maximum_filter(beyond, _KEEP_CLEAR, mode="constant", cval=True))
    while len(cores) < fewest:
        taken = np.logical_or.reduce([np.zeros_like(mask), *cores])
        free = room & ~ndi.maximum_filter(taken, 2 * int(np.sqrt(min_size)) + _KEEP_CLEAR)
        open_cavities = free & (cavities > 0) & ~np.isin(cavities, cavities[taken])
        cores.append(_place_core(mask, unary, depth, open_cavities, free, min_size))
    return [_grow_core(core, depth, room, min_size) for core in cores]


def _remove_specks(mask: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Remove the mask's unseeded specks, which would seem to surround everything."""
    pieces, _ = ndi.label(mask)
    sizes = np.bincount(pieces.ravel())
    stays = sizes >= _SPECK_SHARE * sizes[1:].max(initial=0)
    stays[pieces[inside]] = True
    return stays[pieces] & mask


def _same_cavity(cavities: np.ndarray, a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.intersect1d(cavities[a], cavities[b]).any())


def _group_seeds(
    hole_seeds: np.ndarray, cavities: np.ndarray, depth: np.ndarray
) -> list[np.ndarray]:
    """Make a core of the strokes in each cavity, and of each other stroke, deepest first."""
    labels, count = ndi.label(hole_seeds, _EIGHT_CONNECTED)
    cavity = np.append(0, ndi.maximum(cavities, labels, np.arange(1, count + 1))).astype(int)
    groups = np.where(cavity > 0, cavity + count, np.arange(count + 1))[labels]
    cores = [groups == group for group in np.unique(groups[hole_seeds])]
    return sorted(cores, key=lambda core: -depth[core].max())


def _place_core(
    mask: np.ndarray,
    unary: np.ndarray,
    depth: np.ndarray,
    cavities: np.ndarray,
    free: np.ndarray,
    min_size: int,
) -> np.ndarray:
    """Choose one pixel: the deepest of the cavities or, without any, the object's weakest."""
    if not free.any():
        raise TopologyNotFound("No room was found for another hole; erase some strokes.")
    if cavities.any():
        merit = np.where(cavities, depth, -np.inf)
    else:
        host = mask & free if mask.any() else free
        inland = ndi.distance_transform_edt(np.pad(host, 1))[1:-1, 1:-1]
        deep = free & (inland >= min(inland[free].max(), np.sqrt(min_size) + _WALL_ROOM))
        merit = np.where(deep, ndi.gaussian_filter(unary, np.sqrt(min_size) / 2), -np.inf)
    core = np.zeros_like(mask)
    core.flat[merit.argmax()] = True
    return core


def _grow_core(core: np.ndarray, depth: np.ndarray, room: np.ndarray, min_size: int) -> np.ndarray:
    """Grow a core halfway to the walls, because the cheapest loop would hug a small one."""
    pixels = np.argwhere(core)
    centre = pixels[depth[core].argmax()]
    rows, columns = np.ogrid[: core.shape[0], : core.shape[1]]
    distance = np.where(room, np.hypot(rows - centre[0], columns - centre[1]), np.inf)
    enough = np.partition(distance.ravel(), min(min_size, distance.size) - 1)[:min_size].max()
    return core | (room & (distance <= max(depth[tuple(centre)] / 2, enough)))


@kernel
def _directions_blocked(walls: np.ndarray) -> np.ndarray:
    """Count in how many of eight directions each pixel's view ends at a wall."""
    height, width = walls.shape
    total = np.zeros((height, width), np.uint8)
    for dr in range(-1, 2):
        for dc in range(-1, 2):
            if dr == 0 and dc == 0:
                continue
            behind = np.zeros((height + 2, width + 2), np.bool_)
            for i in range(height):
                r = i if dr >= 0 else height - 1 - i
                for j in range(width):
                    c = j if dc >= 0 else width - 1 - j
                    behind[r + 1, c + 1] = walls[r, c] or behind[r + 1 - dr, c + 1 - dc]
                    total[r, c] += behind[r + 1, c + 1]
    return total
