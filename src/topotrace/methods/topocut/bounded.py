"""A low-energy mask within upper bounds on its pieces and holes. Every loop has a fixed cap."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from topotrace.errors import ImpossibleTopology, TopologyNotFound
from topotrace.methods.topocut.bridges import Pieces
from topotrace.methods.topocut.energy import Cutter, Energy
from topotrace.methods.topocut.flow import Flow
from topotrace.topology.betti import Bounds
from topotrace.topology.toposimp import toposimp

_ROUNDS, _PAPER_ROUNDS, _ALTERNATIONS = 3, 12, 3

Rounds = Generator[np.ndarray, None, np.ndarray]  # yields masks so far, and returns the last word


@dataclass(frozen=True)
class Problem:
    """Masks here are flat, on the energy's lattice."""

    energy: Energy
    bounds: Bounds
    inside: np.ndarray  # seeds, which are never overruled
    outside: np.ndarray
    by_robustness: bool = False
    eagerness: float = 1.0
    # In real images errors are correlated, so a speck is less certain than its pixels' sum says.
    distrust_specks: bool = False

    def cutter(self, flow: Flow, settled: np.ndarray | None = None) -> Cutter:
        """`settled` pixels, ±1, are left out of the graph, but a repair may still change them."""
        decided = np.zeros(len(self.inside), np.int8) if settled is None else settled.copy()
        decided[self.inside], decided[self.outside] = 1, -1
        return Cutter(self.energy, decided, flow)

    def surplus(self, mask: np.ndarray, holes: bool) -> Pieces | None:
        """One side's pieces, if there are too many."""
        bound = self.bounds.holes if holes else self.bounds.components
        if bound is None:
            return None
        pieces = Pieces.of(self.energy, mask, holes=holes)
        return pieces if pieces.count > bound + holes else None

    def within_bounds(self, mask: np.ndarray) -> bool:
        return not (self.surplus(mask, False) or self.surplus(mask, True))

    def obeyed_by(self, mask: np.ndarray) -> bool:
        return not ((self.inside & ~mask).any() or (self.outside & mask).any())

    def reduce(self, pieces: Pieces, locked: np.ndarray | None) -> np.ndarray:
        """Bring one side within its bound. With nothing for `locked`, only by deleting."""
        bound = self.bounds.holes if pieces.holes else self.bounds.components
        own, other = (self.outside, self.inside) if pieces.holes else (self.inside, self.outside)
        blocked = None if locked is None else other | locked
        worth = self.credible if pieces.holes else self.worth
        return pieces.reduced((bound or 0) + pieces.holes, own, blocked, worth)

    def worth(self, prizes: np.ndarray) -> np.ndarray:
        """What the object's pieces count for against the bridges to them."""
        return self.eagerness * self.credible(prizes)

    def credible(self, prizes: np.ndarray) -> np.ndarray:
        if not self.distrust_specks:
            return prizes
        power = len(self.energy.lattice.shape) - 1.5
        return prizes * np.clip(prizes / prizes.max(initial=1e-9), 0, 1) ** power


def within_bounds(problem: Problem, cutter: Cutter, plain: np.ndarray) -> Rounds:
    """From the plain cut to a valid mask, or to an error that says whether one can exist."""
    if problem.within_bounds(plain):
        return plain
    refuse_if_impossible(problem)
    found: list[np.ndarray] = []
    mask = plain
    for _ in range(_PAPER_ROUNDS if problem.by_robustness else _ROUNDS):
        repaired = (
            _by_robustness(problem, mask) if problem.by_robustness else _repair(problem, mask)
        )
        if repaired is None:
            break
        if not problem.by_robustness:
            found.append(repaired)
        yield repaired
        # Clamping, unlike the paper's nudge to the unaries, cannot be undone by the next cut.
        cutter.clamp(np.flatnonzero(repaired != mask), repaired)
        mask = cutter.cut()
        if problem.within_bounds(mask):
            found.append(mask)
            break
    if found and (problem.by_robustness or problem.eagerness != 1 or problem.distrust_specks):
        return found[-1]
    found += _keep_largest(problem, plain)
    if not found:
        found = [mask for mask in _last_resorts(problem, plain) if mask is not None]
    if not found:
        raise TopologyNotFound(
            "No mask with that topology was found, although one may exist. Erase strokes where "
            "object and background crowd each other, or allow more pieces or holes."
        )
    return min(found, key=problem.energy)


def refuse_if_impossible(problem: Problem) -> None:
    lattice, bounds = problem.energy.lattice, problem.bounds
    if not (problem.inside.any() and problem.outside.any()):
        return
    if bounds.components is not None:
        rooms, _ = lattice.label(~(problem.outside | lattice.margin), full=False)
        if (count := len(np.unique(rooms[problem.inside]))) > bounds.components:
            raise ImpossibleTopology(
                f"Impossible, because background seeds part the object's seeds into {count} "
                f"groups, and the most pieces allowed is {bounds.components}."
            )
    if bounds.holes is not None:
        rooms, _ = lattice.label(~problem.inside, full=True)
        if (count := len(np.union1d(rooms[problem.outside], 1)) - 1) > bounds.holes:
            raise ImpossibleTopology(
                f"Impossible, because the object's seeds enclose {count} group(s) of background "
                f"seeds, and the most holes allowed is {bounds.holes}."
            )


def _repair(
    problem: Problem, mask: np.ndarray, sides: tuple[bool, ...] = (False, True) * _ALTERNATIONS
) -> np.ndarray | None:
    """Bridge or delete on each side in turn, then only delete. None if seeds are in the way."""
    locked, fine = np.zeros_like(mask), set[bool]()
    for holes in sides:
        if pieces := problem.surplus(mask, holes):
            reduced = problem.reduce(pieces, locked)
            locked |= (reduced != mask) & (reduced != holes)
            mask, fine = reduced, set()
        else:
            fine.add(holes)
        if len(fine) == 2:
            return mask
    # Deleting a piece adds no hole, and filling a hole adds no piece.
    for holes in (False, True):
        if pieces := problem.surplus(mask, holes):
            mask = problem.reduce(pieces, None)
    return mask if problem.within_bounds(mask) else None


def _last_resorts(problem: Problem, plain: np.ndarray) -> Iterator[np.ndarray | None]:
    """With seeds of only one kind, one of the first two always works."""
    for sides in ((False,), (True,), (False, True) * _ALTERNATIONS, (True, False) * _ALTERNATIONS):
        yield _repair(problem, plain, sides)
    for start in (problem.inside, ~(problem.outside | problem.energy.lattice.margin)):
        for first in (False, True):
            yield _repair(problem, start, (first, not first) * _ALTERNATIONS)


def _keep_largest(problem: Problem, plain: np.ndarray) -> list[np.ndarray]:
    """What a user would do by hand, so that we are never dearer than that."""
    pieces = Pieces.of(problem.energy, plain, holes=False)
    if not pieces.count:
        return []
    largest = pieces.labels == np.bincount(pieces.labels[plain]).argmax()
    filled = Pieces.of(problem.energy, largest, holes=True).labels != 1
    return [filled] if problem.obeyed_by(filled) else []


def _by_robustness(problem: Problem, mask: np.ndarray) -> np.ndarray | None:
    """The paper's step: TopoSimp on the unaries, shifted so that their object is the mask."""
    lattice, unary, bounds = problem.energy.lattice, problem.energy.unary, problem.bounds
    shift = np.abs(unary).max() + 1e-9
    field = np.where(mask, unary - shift, unary + shift)
    field[problem.inside], field[problem.outside] = -4 * shift, 4 * shift
    simplified = toposimp(lattice.image(field), components=bounds.components, holes=bounds.holes)
    repaired = lattice.flat(simplified <= 0)
    return repaired if problem.obeyed_by(repaired) else None
