"""This module moves a mask's outline without changing its topology."""

import heapq
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel
from topotrace.topology.lattice import Lattice
from topotrace.topology.simple_points import CUBE, is_simple


class _Parts(NamedTuple):
    """The parts of a mask are numbered: the outside is 0, and the holes and the pieces follow."""

    owner: np.ndarray  # for each pixel, its part; the other arrays are indexed by part
    sizes: np.ndarray
    min_size: np.ndarray  # a part does not shrink below this size
    max_size: np.ndarray  # nor grow above this
    is_hole: np.ndarray


@dataclass(frozen=True)
class Deformer:
    """A deformer flips simple pixels of flat masks. No part shrinks below its minimum size."""

    lattice: Lattice
    fixed: np.ndarray
    depth: np.ndarray  # the deepest pixels are the first to join the object and the last to leave
    min_piece_size: int
    min_hole_size: int

    def move_towards(
        self, mask: np.ndarray, target: np.ndarray, *, holes_grow: bool = True
    ) -> np.ndarray:
        """Bring the mask as near to the target as its topology allows."""
        parts = self._parts(mask)
        if not holes_grow:
            parts = parts._replace(max_size=np.where(parts.is_hole, parts.min_size, parts.max_size))
        return self._flip(mask, target, self.depth, parts)

    def grow_small_parts(self, mask: np.ndarray) -> np.ndarray:
        """Let each piece and hole that is too small grow evenly, as far as there is room."""
        parts = self._parts(mask)
        return self._flip(mask, ~mask, np.zeros(mask.size), parts._replace(max_size=parts.min_size))

    def too_small(self, mask: np.ndarray) -> np.ndarray:
        """Mark the pixels of the pieces and holes that are below their minimum size."""
        parts = self._parts(mask)
        return (parts.sizes < parts.min_size)[parts.owner]

    def _parts(self, mask: np.ndarray) -> _Parts:
        gaps, gap_count = self.lattice.label(~mask, full=True)
        pieces, piece_count = self.lattice.label(mask, full=False)
        owner = np.where(mask, pieces + gap_count, gaps) - 1
        counts = [1, gap_count - 1, piece_count]
        return _Parts(
            owner=owner,
            sizes=np.bincount(owner),
            min_size=np.repeat([0, self.min_hole_size, self.min_piece_size], counts),
            max_size=np.full(sum(counts), mask.size),
            is_hole=np.repeat([False, True, False], counts),
        )

    def _flip(
        self, mask: np.ndarray, target: np.ndarray, depth: np.ndarray, parts: _Parts
    ) -> np.ndarray:
        lattice = self.lattice
        around = lattice.offsets(list(product((-1, 0, 1), repeat=len(lattice.shape))))
        pending = (mask != target) & ~self.fixed & ~lattice.margin
        flipped = mask.copy()
        _flip_pending(flipped, pending, depth, parts, around, lattice.neighbours(full=False))
        return flipped


@kernel
def _flip_pending(
    mask: np.ndarray,
    pending: np.ndarray,
    depth: np.ndarray,
    parts: _Parts,
    around: np.ndarray,
    faces: np.ndarray,
) -> None:
    """Flip the pending pixels that are simple, and try the others again when a neighbour flips."""
    owner, sizes, min_size, max_size, _ = parts
    first_bit = (len(CUBE) - len(around)) // 2  # a 2D neighbourhood is the cube's middle slice
    # The order is by depth, and then by turn. The empty comprehension tells numba the type.
    queue = [(0.0, 0, 0) for _ in range(0)]
    queued = np.zeros(len(mask), np.bool_)
    turn = 0
    for p in range(len(mask)):
        for offset in around:
            if pending[p] and not queued[p] and mask[p + offset] != mask[p]:
                queued[p] = True
                heapq.heappush(queue, (depth[p] if mask[p] else -depth[p], turn, p))
    while queue:
        p = heapq.heappop(queue)[2]
        queued[p] = False
        code = 0
        for bit, offset in enumerate(around):
            if offset and mask[p + offset]:
                code |= 1 << (first_bit + bit)
        gainer = -1  # the part that the pixel would join
        for offset in around if mask[p] else faces:
            if mask[p + offset] != mask[p]:
                gainer = owner[p + offset]
        if gainer < 0 or sizes[gainer] >= max_size[gainer] or sizes[owner[p]] <= min_size[owner[p]]:
            continue
        if not is_simple(code):
            continue
        sizes[owner[p]] -= 1
        sizes[gainer] += 1
        mask[p] = not mask[p]
        owner[p] = gainer
        pending[p] = False
        for q in p + around:
            if pending[q] and not queued[q]:
                queued[q] = True
                turn += 1
                heapq.heappush(queue, (depth[q] if mask[q] else -depth[q], turn, q))
