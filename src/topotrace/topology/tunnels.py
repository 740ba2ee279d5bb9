"""Removing the tunnels of a volume, by changing only voxels that change no topology.

A piece is grown again from one voxel, which cuts its handles; or shrunk from its box, which plugs
them. Either way the result has no tunnel by construction.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.compiled import inlined, kernel
from topotrace.topology.betti import betti, label_holes
from topotrace.topology.heap import drop_first, push
from topotrace.topology.lattice import Lattice

_CELLS = np.array(list(np.ndindex(3, 3, 3))) - 1  # bit k of a neighbourhood is cell k


def _bits(chosen: np.ndarray) -> int:
    return int((1 << np.flatnonzero(chosen)).sum())


_STEPS = abs(_CELLS).sum(axis=1)
_FACES, _EDGES, _ALL = (_bits((_STEPS > 0) & (most >= _STEPS)) for most in (1, 2, 3))
_NOT_LEFT, _NOT_RIGHT, _NOT_TOP, _NOT_BOTTOM = (
    _bits(_CELLS[:, a] != s) for a in (2, 1) for s in (-1, 1)
)


def count_tunnels(mask: np.ndarray) -> int:
    return sum(betti(mask)) - measure.euler_number(np.pad(mask, 1), connectivity=1)


def without_tunnels(
    mask: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> Iterator[np.ndarray]:
    """Masks with no tunnel. They may miss a seed, which the caller has to check."""
    cavities = label_holes(mask)[0]
    solid = mask | (cavities > 0)
    barred = outside & ~solid
    plugged = _shrunk(solid, barred)
    plugs, count = ndi.label(plugged & ~solid, np.ones((3, 3, 3)))
    small = np.bincount(plugs.ravel(), minlength=count + 1) <= 12
    mended = solid | (small[plugs] & (plugs > 0) & ~barred)  # pinholes plugged, real loops cut
    options = [_regrown(mended, inside), plugged]
    if (inside & ~options[0]).any():
        options.append(_regrown(solid, inside))
    for option in options:
        yield _carved(option, cavities) if cavities.any() else option


def _regrown(solid: np.ndarray, inside: np.ndarray) -> np.ndarray:
    depth = ndi.distance_transform_edt(np.pad(solid, 1))[1:-1, 1:-1, 1:-1] + 1000 * inside
    pieces, _ = ndi.label(solid)
    start = np.zeros_like(solid)
    for label, box in enumerate(ndi.find_objects(pieces), 1):
        own = np.where(pieces[box] == label, depth[box], -1)
        start[box][np.unravel_index(own.argmax(), own.shape)] = True
    return _flipped(start, solid & ~start, -depth)


def _shrunk(solid: np.ndarray, outside: np.ndarray) -> np.ndarray:
    distance = ndi.distance_transform_edt(~solid) + 1000 * outside
    return _flipped(np.ones_like(solid), ~solid, -distance)


def _carved(solid: np.ndarray, cavities: np.ndarray) -> np.ndarray:
    """Each cavity starts again from one voxel that has only object round it."""
    solid, depth = solid.copy(), ndi.distance_transform_edt(cavities > 0)
    for label, box in enumerate(ndi.find_objects(cavities), 1):
        own = np.where(cavities[box] == label, depth[box], -1)
        voxel = np.add(np.unravel_index(own.argmax(), own.shape), [span.start for span in box])
        if solid[tuple(slice(i - 1, i + 2) for i in voxel)].sum() == 27:
            solid[tuple(voxel)] = False
    return _flipped(solid, solid & (cavities > 0), -depth)


def _flipped(mask: np.ndarray, wanted: np.ndarray, rank: np.ndarray) -> np.ndarray:
    lattice = Lattice(mask.shape)
    flat = lattice.flat(mask)
    _flip_simple(flat, lattice.flat(wanted), lattice.flat(rank), lattice.offsets(_CELLS.tolist()))
    return lattice.image(flat).copy()


@inlined
def _is_one_piece(members: int, starts: int, full: bool) -> bool:
    """Whether the neighbours in `starts` are connected within `members`, by flooding their bits."""
    reached, before = starts & -starts, 0
    while reached != before:
        before = reached
        along = before | (before & _NOT_RIGHT) << 1 | (before & _NOT_LEFT) >> 1
        base = along if full else before
        across = along | (base & _NOT_BOTTOM) << 3 | (base & _NOT_TOP) >> 3
        base = across if full else before
        reached = (across | base << 9 | base >> 9) & members
    return starts != 0 and starts & ~reached == 0


@kernel
def is_simple(code: int) -> bool:
    """Bertrand and Malandain's test, for a 6-connected object in a 26-connected background."""
    gaps = ~code & _ALL
    return _is_one_piece(code & _EDGES, code & _FACES, False) and _is_one_piece(gaps, gaps, True)


@kernel
def _flip_simple(
    mask: np.ndarray, wanted: np.ndarray, rank: np.ndarray, offsets: np.ndarray
) -> None:
    """Flip the wanted voxels by rank, if simple. One that is not waits for a neighbour's flip."""
    keys, items = np.empty(wanted.sum() + 1), np.empty(wanted.sum() + 1, np.int64)
    queued, waiting = np.zeros(len(mask), np.bool_), 0
    for voxel in range(len(wanted)):
        for offset in offsets[: 27 * wanted[voxel]]:
            if mask[voxel + offset] != mask[voxel] and not queued[voxel]:
                push(keys, items, waiting, rank[voxel], voxel)
                queued[voxel], waiting = True, waiting + 1
    while waiting:
        voxel, code = items[0], 0
        drop_first(keys, items, waiting)
        queued[voxel], waiting = False, waiting - 1
        for bit in range(27):
            code |= mask[voxel + offsets[bit]] << bit
        if is_simple(code):
            mask[voxel], wanted[voxel] = not mask[voxel], False
            for offset in offsets:
                if wanted[voxel + offset] and not queued[voxel + offset]:
                    push(keys, items, waiting, rank[voxel + offset], voxel + offset)
                    queued[voxel + offset], waiting = True, waiting + 1
