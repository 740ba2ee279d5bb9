"""Exact counts, built from a mask that has no more pieces and holes than were asked for.

Each missing hole or piece starts as one pixel, and all else is done by flips that keep topology.
This heeds the energy less than a cut with added seeds does, but it needs far less room.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from topotrace.methods.topocut.bounded import Problem
from topotrace.methods.topocut.deforming import Deformer
from topotrace.methods.topocut.evidence import signed_depth
from topotrace.methods.topocut.exact import is_exact
from topotrace.topology.betti import betti

_SITES_TRIED = 30  # for each new piece or hole


def built_exactly(
    problem: Problem, starts: Iterable[np.ndarray], min_size: int
) -> np.ndarray | None:
    """A flat mask with exactly the problem's counts, near the first of the `starts`, or None.

    The starts obey the seeds and the upper bounds.
    """
    lattice, bounds = problem.energy.lattice, problem.bounds
    fixed = problem.inside | problem.outside
    least = [0 if count is None else min_size for count in (bounds.components, bounds.holes)]
    unary = lattice.image(problem.energy.unary)
    likely = lattice.flat(-ndi.uniform_filter(unary, 3))
    in_rows = -np.arange(len(likely), dtype=float)
    packer, target = Deformer(lattice, fixed, in_rows, *least), None
    for start in starts:
        start = _without_specks(packer, start)
        if target is None:
            target = start
            depth = lattice.flat(signed_depth(lattice.image(target)))
            follower = Deformer(lattice, fixed, depth, *least)
        # Where the likeliest sites waste too much room, the parts are packed from one corner.
        for builder in (
            _Builder(problem, follower, likely, _cavities(problem, start)),
            _Builder(problem, packer, in_rows, np.zeros(len(start), int)),
        ):
            if (mask := builder.built(start)) is not None:
                mask = follower.towards(mask, target)
                if is_exact(lattice.image(mask), bounds.components, bounds.holes, min_size):
                    return mask
    return None


def _without_specks(deformer: Deformer, mask: np.ndarray) -> np.ndarray:
    """Delete the pieces, then fill the holes, that are too small and hold no seed."""
    for holes in (False, True):
        specks = deformer.too_small(mask) & (mask != holes)
        labels, _ = deformer.lattice.label(specks, full=holes)
        mask = mask ^ (specks & ~np.isin(labels, labels[deformer.fixed]))
    return mask


def _cavities(problem: Problem, mask: np.ndarray) -> np.ndarray:
    """Number the parts of the outside that the mask hems in on all sides, or on all but one."""
    lattice = problem.energy.lattice
    image, open_sides = lattice.image(mask), np.zeros(lattice.shape, np.uint8)
    for axis in range(image.ndim):
        open_sides += ~np.logical_or.accumulate(image, axis)
        open_sides += ~np.flip(np.logical_or.accumulate(np.flip(image, axis), axis), axis)
    outside = lattice.label(~mask, full=True)[0] == 1
    return lattice.label(outside & lattice.flat(open_sides <= 1), full=False)[0]


@dataclass(frozen=True)
class _Builder:
    problem: Problem
    deformer: Deformer
    likely: np.ndarray  # new pieces go where this is highest
    cavities: np.ndarray  # new holes go here first

    def built(self, start: np.ndarray) -> np.ndarray | None:
        mask = self._with_holes(start)
        if mask is None:
            return None
        found = self._with_pieces(mask)
        if found is None:  # the object is in the way
            shrunk = self.deformer.towards(mask, np.zeros_like(mask), holes_grow=False)
            found = self._with_pieces(shrunk)
        return found

    def _counts(self, mask: np.ndarray) -> tuple[int, int]:
        return betti(self.deformer.lattice.image(mask))

    def _with_holes(self, start: np.ndarray) -> np.ndarray | None:
        """The object swells to make room for the holes, and then shrinks back round them."""
        deformer = self.deformer
        missing = max((self.problem.bounds.holes or 0) - self._counts(start)[1], 0)
        if not missing and not (deformer.too_small(start) & ~start).any():
            return start
        mask = start if start.any() else self._with_part(start, self.likely, hole=False)
        if mask is None:
            return None
        mask = deformer.grown(deformer.towards(mask, np.ones_like(mask)))
        cavities, depth = self.cavities.copy(), deformer.depth
        for _ in range(missing):
            # The middles of cavities come first, then the middles of pieces.
            merit = np.where(cavities > 0, np.abs(depth).max() + np.abs(depth), depth)
            if (holed := self._with_part(mask, merit, hole=True)) is None:
                return None
            cavity = (cavities > 0) & np.isin(cavities, cavities[mask & ~holed])
            if cavity.any():
                holed, cavities[cavity] = deformer.towards(holed, holed & ~cavity), 0
            mask = holed
        return deformer.towards(deformer.towards(mask, start, holes_grow=False), start)

    def _with_pieces(self, mask: np.ndarray) -> np.ndarray | None:
        found: np.ndarray | None = self.deformer.grown(mask)
        for _ in range((self.problem.bounds.components or 0) - self._counts(mask)[0]):
            if found is not None:
                found = self._with_part(found, self.likely, hole=False)
        return None if found is None or self.deformer.too_small(found).any() else found

    def _with_part(self, mask: np.ndarray, merit: np.ndarray, *, hole: bool) -> np.ndarray | None:
        """Add a hole or a piece, at the site of most merit where it can grow to its size."""
        deformer, lattice = self.deformer, self.deformer.lattice
        alike = ndi.minimum_filter((mask == hole).reshape(lattice.padded_shape), 3).ravel()
        sites = alike & ~deformer.fixed & ~lattice.margin
        for _ in range(_SITES_TRIED):
            if not sites.any():
                break
            site, begun = np.where(sites, merit, -np.inf).argmax(), mask.copy()
            begun[site] = not hole
            grown = deformer.grown(begun)
            if not deformer.too_small(grown)[site]:
                return grown
            sites &= grown == mask
        return None
