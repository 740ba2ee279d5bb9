"""This module finds a mask of low energy within upper bounds on its pieces and holes.

That is the paper's Problem 1 (equation 4). It is NP-hard, so the mask is valid but may not be
the best. Every loop has a fixed cap.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from topotrace.errors import ImpossibleTopology, TopologyNotFound
from topotrace.methods.topocut.bridges import OUTSIDE, Pieces, Side
from topotrace.methods.topocut.energy import Energy, GraphCut
from topotrace.methods.topocut.flow import Flow
from topotrace.topology.betti import TopologyBounds
from topotrace.topology.toposimp import toposimp

_MAX_RECUTS = 3
_MAX_RECUTS_BY_ROBUSTNESS = 12
_ALTERNATIONS = 3  # how often a repair turns to each side
_OBJECT_FIRST = (Side.OBJECT, Side.BACKGROUND) * _ALTERNATIONS
_BACKGROUND_FIRST = (Side.BACKGROUND, Side.OBJECT) * _ALTERNATIONS
_SPECK_POWER = {2: 0.5, 3: 1.5}  # by dimension; the higher, the less a small piece counts
_SEED_DEPTH = 4  # in shifts; no other pixel of the shifted field is deeper than 2

Iterations = Generator[np.ndarray, None, np.ndarray]  # yields masks so far, and returns the last


@dataclass(frozen=True)
class Problem:
    """A problem is an energy with the bounds and seeds that its mask must obey. Masks are flat."""

    energy: Energy
    bounds: TopologyBounds
    inside: np.ndarray  # seeds, which are never overruled
    outside: np.ndarray
    by_robustness: bool = False
    eagerness: float = 1.0
    # In real images errors are correlated, so a speck is less certain than its pixels' sum says.
    discount_specks: bool = False

    def make_graph_cut(self, flow: Flow, settled: np.ndarray | None = None) -> GraphCut:
        """Make the graph cut of this problem.

        Pixels where `settled` is ±1 are left out of the graph, but a repair may still change
        them.
        """
        decided = np.zeros(len(self.inside), np.int8) if settled is None else settled.copy()
        decided[self.inside] = 1
        decided[self.outside] = -1
        return GraphCut(self.energy, decided, flow)

    def max_pieces(self, side: Side) -> int | None:
        """Return the bound on one side's pieces. The outside counts as one of the background's."""
        if side is Side.OBJECT:
            return self.bounds.components
        return None if self.bounds.holes is None else self.bounds.holes + 1

    def surplus(self, mask: np.ndarray, side: Side) -> Pieces | None:
        """Return one side's pieces if there are too many of them."""
        bound = self.max_pieces(side)
        if bound is None:
            return None
        pieces = Pieces.of(self.energy, mask, side)
        return pieces if pieces.count > bound else None

    def is_within_bounds(self, mask: np.ndarray) -> bool:
        """Tell whether the mask has the paper's topology property TP (section 2.1)."""
        return not any(self.surplus(mask, side) for side in Side)

    def obeys_seeds(self, mask: np.ndarray) -> bool:
        return not ((self.inside & ~mask).any() or (self.outside & mask).any())

    def reduce(self, pieces: Pieces, locked: np.ndarray | None) -> np.ndarray:
        """Bring one side within its bound, by deleting and by bridges that avoid `locked` pixels.

        If `locked` is None, pieces are only deleted.
        """
        if pieces.side is Side.OBJECT:
            own, other = self.inside, self.outside
            adjust_prizes = self.adjust_object_prizes
        else:
            own, other = self.outside, self.inside
            adjust_prizes = self.discount_small_prizes
        blocked = None if locked is None else other | locked
        return pieces.reduce(self.max_pieces(pieces.side) or 0, own, blocked, adjust_prizes)

    def adjust_object_prizes(self, prizes: np.ndarray) -> np.ndarray:
        """Return what the object's pieces count for against the bridges to them."""
        return self.eagerness * self.discount_small_prizes(prizes)

    def discount_small_prizes(self, prizes: np.ndarray) -> np.ndarray:
        """Lower each prize by its share of the largest, if specks are to be discounted."""
        if not self.discount_specks:
            return prizes
        power = _SPECK_POWER[len(self.energy.lattice.shape)]
        return prizes * np.clip(prizes / prizes.max(initial=1e-9), 0, 1) ** power


def enforce_bounds(problem: Problem, graph_cut: GraphCut, plain: np.ndarray) -> Iterations:
    """Turn the plain cut into a valid mask, or raise an error that says whether one can exist.

    This is the loop of the paper's section 3.2: repair the mask, change the unaries of the
    repaired pixels, and cut again.
    """
    if problem.is_within_bounds(plain):
        return plain
    refuse_if_impossible(problem)
    found: list[np.ndarray] = []
    mask = plain
    repair = _repair_by_robustness if problem.by_robustness else _repair
    for _ in range(_MAX_RECUTS_BY_ROBUSTNESS if problem.by_robustness else _MAX_RECUTS):
        repaired = repair(problem, mask)
        if repaired is None:
            break
        if not problem.by_robustness:
            found.append(repaired)
        yield repaired
        # Clamping, unlike the paper's nudge to the unaries, cannot be undone by the next cut.
        graph_cut.clamp(np.flatnonzero(repaired != mask), repaired)
        mask = graph_cut.cut()
        if problem.is_within_bounds(mask):
            found.append(mask)
            break
    # These settings prefer a mask for another reason than its energy.
    if found and (problem.by_robustness or problem.eagerness != 1 or problem.discount_specks):
        return found[-1]
    found += _keep_largest(problem, plain)
    if not found:
        found = [mask for mask in _fallbacks(problem, plain) if mask is not None]
    if not found:
        raise TopologyNotFound(
            "No mask with that topology was found, although one may exist. Erase strokes where "
            "object and background crowd each other, or allow more pieces or holes."
        )
    return min(found, key=problem.energy)


def refuse_if_impossible(problem: Problem) -> None:
    """Raise `ImpossibleTopology` if the seeds alone force too many pieces or holes."""
    lattice = problem.energy.lattice
    bounds = problem.bounds
    if not (problem.inside.any() and problem.outside.any()):
        return
    if bounds.components is not None:
        areas, _ = lattice.label(~(problem.outside | lattice.margin), full=False)
        if (count := len(np.unique(areas[problem.inside]))) > bounds.components:
            raise ImpossibleTopology(
                f"Impossible, because background seeds part the object's seeds into {count} "
                f"groups, and the most pieces allowed is {bounds.components}."
            )
    if bounds.holes is not None:
        areas, _ = lattice.label(~problem.inside, full=True)
        if (count := len(np.union1d(areas[problem.outside], OUTSIDE)) - 1) > bounds.holes:
            raise ImpossibleTopology(
                f"Impossible, because the object's seeds enclose {count} group(s) of background "
                f"seeds, and the most holes allowed is {bounds.holes}."
            )


def _repair(
    problem: Problem, mask: np.ndarray, sides: tuple[Side, ...] = _OBJECT_FIRST
) -> np.ndarray | None:
    """Bridge or delete on each side in turn, then only delete. Return None if seeds prevent it."""
    locked = np.zeros_like(mask)  # earlier bridges, which later ones may not cross
    valid_sides: set[Side] = set()
    for side in sides:
        if pieces := problem.surplus(mask, side):
            reduced = problem.reduce(pieces, locked)
            locked |= (reduced != mask) & side.pixels(reduced)
            mask = reduced
            valid_sides.clear()
        else:
            valid_sides.add(side)
        if len(valid_sides) == len(Side):
            return mask
    # Deleting a piece adds no hole, and filling a hole adds no piece.
    for side in (Side.OBJECT, Side.BACKGROUND):
        if pieces := problem.surplus(mask, side):
            mask = problem.reduce(pieces, None)
    return mask if problem.is_within_bounds(mask) else None


def _fallbacks(problem: Problem, plain: np.ndarray) -> Iterator[np.ndarray | None]:
    """Yield repairs in other orders and from other masks.

    With seeds of only one kind, one of the first two always works.
    """
    for sides in ((Side.OBJECT,), (Side.BACKGROUND,), _OBJECT_FIRST, _BACKGROUND_FIRST):
        yield _repair(problem, plain, sides)
    smallest = problem.inside
    largest = ~(problem.outside | problem.energy.lattice.margin)
    for start in (smallest, largest):
        for sides in (_OBJECT_FIRST, _BACKGROUND_FIRST):
            yield _repair(problem, start, sides)


def _keep_largest(problem: Problem, plain: np.ndarray) -> list[np.ndarray]:
    """List the largest piece with its holes filled, if the seeds allow that mask.

    A user would do this by hand, so our answer should never have a higher energy.
    """
    pieces = Pieces.of(problem.energy, plain, Side.OBJECT)
    if not pieces.count:
        return []
    largest = pieces.labels == np.bincount(pieces.labels[plain]).argmax()
    filled = Pieces.of(problem.energy, largest, Side.BACKGROUND).labels != OUTSIDE
    return [filled] if problem.obeys_seeds(filled) else []


def _repair_by_robustness(problem: Problem, mask: np.ndarray) -> np.ndarray | None:
    """Take the step of the paper's section 3.2, or return None if it overrules a seed.

    TopoSimp runs on the field φ = μ ∓ C, whose object is the mask. The shift C is max |μ|.
    """
    lattice = problem.energy.lattice
    unary = problem.energy.unary
    bounds = problem.bounds
    shift = np.abs(unary).max() + 1e-9
    field = np.where(mask, unary - shift, unary + shift)
    field[problem.inside] = -_SEED_DEPTH * shift
    field[problem.outside] = _SEED_DEPTH * shift
    simplified = toposimp(lattice.image(field), components=bounds.components, holes=bounds.holes)
    repaired = lattice.flat(simplified <= 0)
    return repaired if problem.obeys_seeds(repaired) else None
