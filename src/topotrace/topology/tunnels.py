"""This module removes the tunnels of a volume, by flipping only voxels that change no topology.

A piece is grown again from one voxel, which cuts its handles; or shrunk from its box, which plugs
them. Either way the result has no tunnel by construction.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.compiled import kernel
from topotrace.topology.betti import betti, label_holes
from topotrace.topology.heap import drop_first, push
from topotrace.topology.lattice import Lattice
from topotrace.topology.simple_points import CUBE, is_simple

_MAX_PINHOLE = 12  # voxels; a tunnel that needs a larger plug is cut instead
_SEED_PRIORITY = 1000  # added to a seed's distance, so that it flips as soon as it can


def count_tunnels(mask: np.ndarray) -> int:
    """Count a volume's tunnels, as its pieces and cavities less its Euler number."""
    return sum(betti(mask)) - measure.euler_number(np.pad(mask, 1), connectivity=1)


def remove_tunnels(
    mask: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield masks that have no tunnel. They may miss a seed, which the caller has to check."""
    cavities = label_holes(mask)[0]
    solid = mask | (cavities > 0)
    barred = outside & ~solid
    plugged = _shrink_from_box(solid, barred)
    plugs, count = ndi.label(plugged & ~solid, np.ones((3, 3, 3)))
    small = np.bincount(plugs.ravel(), minlength=count + 1) <= _MAX_PINHOLE
    mended = solid | (small[plugs] & (plugs > 0) & ~barred)  # pinholes plugged, real loops cut
    options = [_regrow(mended, inside), plugged]
    if (inside & ~options[0]).any():
        options.append(_regrow(solid, inside))
    for option in options:
        yield _carve_cavities(option, cavities) if cavities.any() else option


def _regrow(solid: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Grow each piece again from its deepest voxel, which cuts its handles."""
    depth = ndi.distance_transform_edt(np.pad(solid, 1))[1:-1, 1:-1, 1:-1] + _SEED_PRIORITY * inside
    pieces, _ = ndi.label(solid)
    start = np.zeros_like(solid)
    for label, box in enumerate(ndi.find_objects(pieces), 1):
        own = np.where(pieces[box] == label, depth[box], -1)
        start[box][np.unravel_index(own.argmax(), own.shape)] = True
    return _flip(start, solid & ~start, -depth)


def _shrink_from_box(solid: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Shrink the whole box onto the object, which plugs its tunnels."""
    distance = ndi.distance_transform_edt(~solid) + _SEED_PRIORITY * outside
    return _flip(np.ones_like(solid), ~solid, -distance)


def _carve_cavities(solid: np.ndarray, cavities: np.ndarray) -> np.ndarray:
    """Open each cavity again, from one voxel that has only object round it."""
    solid = solid.copy()
    depth = ndi.distance_transform_edt(cavities > 0)
    for label, box in enumerate(ndi.find_objects(cavities), 1):
        own = np.where(cavities[box] == label, depth[box], -1)
        voxel = np.add(np.unravel_index(own.argmax(), own.shape), [span.start for span in box])
        if solid[tuple(slice(i - 1, i + 2) for i in voxel)].sum() == len(CUBE):
            solid[tuple(voxel)] = False
    return _flip(solid, solid & (cavities > 0), -depth)


def _flip(mask: np.ndarray, wanted: np.ndarray, rank: np.ndarray) -> np.ndarray:
    lattice = Lattice(mask.shape)
    flat = lattice.flat(mask)
    _flip_simple(flat, lattice.flat(wanted), lattice.flat(rank), lattice.offsets(CUBE.tolist()))
    return lattice.image(flat).copy()


@kernel
def _flip_simple(
    mask: np.ndarray, wanted: np.ndarray, rank: np.ndarray, offsets: np.ndarray
) -> None:
    """Flip the wanted voxels by rank, if simple. One that is not waits for a neighbour's flip."""
    keys = np.empty(wanted.sum() + 1)
    items = np.empty(len(keys), np.int64)
    queued = np.zeros(len(mask), np.bool_)
    waiting = 0
    for voxel in range(len(wanted)):
        if not wanted[voxel]:
            continue
        for offset in offsets:
            if mask[voxel + offset] != mask[voxel] and not queued[voxel]:
                push(keys, items, waiting, rank[voxel], voxel)
                queued[voxel] = True
                waiting += 1
    while waiting:
        voxel = items[0]
        drop_first(keys, items, waiting)
        waiting -= 1
        queued[voxel] = False
        code = 0
        for bit in range(len(CUBE)):
            code |= mask[voxel + offsets[bit]] << bit
        if is_simple(code):
            mask[voxel] = not mask[voxel]
            wanted[voxel] = False
            for offset in offsets:
                if wanted[voxel + offset] and not queued[voxel + offset]:
                    push(keys, items, waiting, rank[voxel + offset], voxel + offset)
                    queued[voxel + offset] = True
                    waiting += 1
