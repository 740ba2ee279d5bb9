"""This module builds exact counts from a mask with no more pieces and holes than were asked for.

Each missing hole or piece starts as one pixel, and all else is done by flips that keep topology.
This heeds the energy less than a cut with added seeds does, but it needs far less room.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from topotrace.methods.topocut.bounded import Problem
from topotrace.methods.topocut.bridges import OUTSIDE, Side
from topotrace.methods.topocut.deforming import Deformer
from topotrace.methods.topocut.exact import is_exact
from topotrace.topology.betti import betti
from topotrace.topology.distance import signed_distance

_SITES_TRIED = 30  # for each new piece or hole
_SMOOTHING_WIDTH = 3  # pixels; a site is judged by the mean unary round it


def build_exact_mask(
    problem: Problem, starts: Iterable[np.ndarray], min_size: int
) -> np.ndarray | None:
    """Build a flat mask with exactly the problem's counts near the first start, or return None.

    The starts obey the seeds and the upper bounds.
    """
    lattice = problem.energy.lattice
    bounds = problem.bounds
    fixed = problem.inside | problem.outside
    min_piece_size = 0 if bounds.components is None else min_size
    min_hole_size = 0 if bounds.holes is None else min_size
    unary = lattice.image(problem.energy.unary)
    likely = lattice.flat(-ndi.uniform_filter(unary, _SMOOTHING_WIDTH))
    in_rows = -np.arange(len(likely), dtype=float)
    packer = Deformer(lattice, fixed, in_rows, min_piece_size, min_hole_size)
    target = None
    for start in starts:
        start = _remove_specks(packer, start)
        if target is None:
            target = start
            depth = lattice.flat(signed_distance(lattice.image(target)))
            follower = Deformer(lattice, fixed, depth, min_piece_size, min_hole_size)
        # Where the likeliest sites waste too much room, the parts are packed from one corner.
        for builder in (
            _Builder(problem, follower, likely, _cavities(problem, start)),
            _Builder(problem, packer, in_rows, np.zeros(len(start), int)),
        ):
            if (mask := builder.build(start)) is not None:
                mask = follower.move_towards(mask, target)
                if is_exact(lattice.image(mask), bounds.components, bounds.holes, min_size):
                    return mask
    return None


def _remove_specks(deformer: Deformer, mask: np.ndarray) -> np.ndarray:
    """Delete the pieces, then fill the holes, that are too small and hold no seed."""
    for side in (Side.OBJECT, Side.BACKGROUND):
        specks = deformer.too_small(mask) & side.pixels(mask)
        labels, _ = deformer.lattice.label(specks, full=side.fully_connected)
        mask = mask ^ (specks & ~np.isin(labels, labels[deformer.fixed]))
    return mask


def _cavities(problem: Problem, mask: np.ndarray) -> np.ndarray:
    """Number the parts of the outside that the mask hems in on all sides, or on all but one."""
    lattice = problem.energy.lattice
    image = lattice.image(mask)
    open_sides = np.zeros(lattice.shape, np.uint8)
    for axis in range(image.ndim):
        open_sides += ~np.logical_or.accumulate(image, axis)
        open_sides += ~np.flip(np.logical_or.accumulate(np.flip(image, axis), axis), axis)
    outside = lattice.label(~mask, full=True)[0] == OUTSIDE
    return lattice.label(outside & lattice.flat(open_sides <= 1), full=False)[0]


@dataclass(frozen=True)
class _Builder:
    """A builder adds the missing holes and pieces. Its methods return None if there is no room."""

    problem: Problem
    deformer: Deformer
    likely: np.ndarray  # new pieces go where this is highest
    cavities: np.ndarray  # new holes go here first

    def build(self, start: np.ndarray) -> np.ndarray | None:
        mask = self._add_holes(start)
        if mask is None:
            return None
        found = self._add_pieces(mask)
        if found is None:  # the object is in the way
            shrunk = self.deformer.move_towards(mask, np.zeros_like(mask), holes_grow=False)
            found = self._add_pieces(shrunk)
        return found

    def _counts(self, mask: np.ndarray) -> tuple[int, int]:
        return betti(self.deformer.lattice.image(mask))

    def _add_holes(self, start: np.ndarray) -> np.ndarray | None:
        """Swell the object to make room for the holes, and then shrink it back round them."""
        deformer = self.deformer
        missing = max((self.problem.bounds.holes or 0) - self._counts(start)[1], 0)
        if not missing and not (deformer.too_small(start) & ~start).any():
            return start
        mask = start if start.any() else self._add_part(start, self.likely, Side.OBJECT)
        if mask is None:
            return None
        mask = deformer.grow_small_parts(deformer.move_towards(mask, np.ones_like(mask)))
        cavities = self.cavities.copy()
        depth = deformer.depth
        for _ in range(missing):
            # The middles of cavities come first, then the middles of pieces.
            merit = np.where(cavities > 0, np.abs(depth).max() + np.abs(depth), depth)
            if (holed := self._add_part(mask, merit, Side.BACKGROUND)) is None:
                return None
            cavity = (cavities > 0) & np.isin(cavities, cavities[mask & ~holed])
            if cavity.any():
                holed = deformer.move_towards(holed, holed & ~cavity)
                cavities[cavity] = 0
            mask = holed
        mask = deformer.move_towards(mask, start, holes_grow=False)
        return deformer.move_towards(mask, start)

    def _add_pieces(self, mask: np.ndarray) -> np.ndarray | None:
        found: np.ndarray | None = self.deformer.grow_small_parts(mask)
        for _ in range((self.problem.bounds.components or 0) - self._counts(mask)[0]):
            if found is not None:
                found = self._add_part(found, self.likely, Side.OBJECT)
        return None if found is None or self.deformer.too_small(found).any() else found

    def _add_part(self, mask: np.ndarray, merit: np.ndarray, side: Side) -> np.ndarray | None:
        """Add a hole or a piece, at the site of most merit where it can grow to its size."""
        deformer = self.deformer
        lattice = deformer.lattice
        surrounded = ndi.minimum_filter(
            (~side.pixels(mask)).reshape(lattice.padded_shape), 3
        ).ravel()
        sites = surrounded & ~deformer.fixed & ~lattice.margin
        for _ in range(_SITES_TRIED):
            if not sites.any():
                break
            site = np.where(sites, merit, -np.inf).argmax()
            begun = mask.copy()
            begun[site] = side is Side.OBJECT
            grown = deformer.grow_small_parts(begun)
            if not deformer.too_small(grown)[site]:
                return grown
            sites &= grown == mask
        return None
