"""Moving a mask's outline without changing its topology."""

import heapq
from dataclasses import dataclass
from itertools import product

import numpy as np

from topotrace.compiled import kernel
from topotrace.topology.lattice import Lattice
from topotrace.topology.tunnels import is_simple

_CUBE = 27  # voxels; a 2D neighbourhood is the cube's middle slice


@dataclass(frozen=True)
class Deformer:
    """Flips simple pixels of flat masks. No piece or hole shrinks below its least size."""

    lattice: Lattice
    fixed: np.ndarray
    depth: np.ndarray  # the deepest pixels are the first to join the object and the last to leave
    least_piece: int
    least_hole: int

    def towards(
        self, mask: np.ndarray, target: np.ndarray, *, holes_grow: bool = True
    ) -> np.ndarray:
        """Bring the mask as near to the target as its topology allows."""
        owner, sizes, least, is_hole = self._parts(mask)
        most = np.where(is_hole & (not holes_grow), least, mask.size)
        return self._flipped(mask, target, self.depth, owner, sizes, least, most)

    def grown(self, mask: np.ndarray) -> np.ndarray:
        """Let each piece and hole that is too small grow evenly, as far as there is room."""
        owner, sizes, least, _ = self._parts(mask)
        return self._flipped(mask, ~mask, np.zeros(mask.size), owner, sizes, least, least)

    def too_small(self, mask: np.ndarray) -> np.ndarray:
        """Mark the pixels of the pieces and holes that are below their least size."""
        owner, sizes, least, _ = self._parts(mask)
        return (sizes < least)[owner]

    def _parts(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Number the outside 0, then the holes, then the pieces, and describe each."""
        gaps, gap_count = self.lattice.label(~mask, full=True)
        pieces, piece_count = self.lattice.label(mask, full=False)
        owner = np.where(mask, pieces + gap_count, gaps) - 1
        counts = [1, gap_count - 1, piece_count]
        least = np.repeat([0, self.least_hole, self.least_piece], counts)
        return owner, np.bincount(owner), least, np.repeat([False, True, False], counts)

    def _flipped(
        self,
        mask: np.ndarray,
        target: np.ndarray,
        depth: np.ndarray,
        owner: np.ndarray,
        sizes: np.ndarray,
        least: np.ndarray,
        most: np.ndarray,
    ) -> np.ndarray:
        lattice, mask = self.lattice, mask.copy()
        around = lattice.offsets(list(product((-1, 0, 1), repeat=len(lattice.shape))))
        pending = (mask != target) & ~self.fixed & ~lattice.margin
        faces = lattice.neighbours(full=False)
        _flip(mask, pending, depth, owner, sizes, least, most, around, faces)
        return mask


@kernel
def _flip(
    mask: np.ndarray,
    pending: np.ndarray,
    depth: np.ndarray,
    owner: np.ndarray,
    sizes: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    around: np.ndarray,
    faces: np.ndarray,
) -> None:
    """A pixel that cannot flip yet is tried again when a neighbour has flipped."""
    queue = [(0.0, 0, 0) for _ in range(0)]  # by depth, then first come, first served
    queued, turn = np.zeros(len(mask), np.bool_), 0
    for p in range(len(mask)):
        for offset in around:
            if pending[p] and not queued[p] and mask[p + offset] != mask[p]:
                queued[p] = True
                heapq.heappush(queue, (depth[p] if mask[p] else -depth[p], turn, p))
    while queue:
        p = heapq.heappop(queue)[2]
        queued[p], code, gainer = False, 0, -1
        for bit, offset in enumerate(around):
            if offset and mask[p + offset]:
                code |= 1 << (bit + (_CUBE - len(around)) // 2)
        for offset in around if mask[p] else faces:
            if mask[p + offset] != mask[p]:
                gainer = owner[p + offset]
        if gainer < 0 or sizes[gainer] >= most[gainer] or sizes[owner[p]] <= least[owner[p]]:
            continue
        if not is_simple(code):
            continue
        sizes[owner[p]] -= 1
        sizes[gainer] += 1
        mask[p], owner[p], pending[p] = not mask[p], gainer, False
        for q in p + around:
            if pending[q] and not queued[q]:
                queued[q], turn = True, turn + 1
                heapq.heappush(queue, (depth[q] if mask[q] else -depth[q], turn, q))
