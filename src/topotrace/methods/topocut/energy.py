"""E(y) = Σ unary·y + Σ weight·[the pair's labels differ], and its minimum cut."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topotrace import machine
from topotrace.compiled import kernel
from topotrace.errors import TopoTraceError
from topotrace.methods.topocut.flow import Flow
from topotrace.topology.lattice import Lattice

Smoothness = float | Sequence[np.ndarray | float] | np.ndarray

_DIAGONALS = [(1, 1), (1, -1)]
_BYTES_PER_PIXEL, _BYTES_PER_NODE, _BYTES_PER_EDGE = 90, 80, 100
_BYTES_WORTH_A_CHECK = 2e7  # a smaller cut should not wait for the system's answer


def steps_for(ndim: int, neighbours: int | None) -> list[tuple[int, ...]]:
    """One direction of each pair: along each axis, then for 8 down-right and down-left."""
    faces = [tuple(step) for step in np.eye(ndim, dtype=int).tolist()]
    if neighbours in (None, 2 * ndim):
        return faces
    if (ndim, neighbours) != (2, 8):
        raise TopoTraceError(f"neighbours must be 4 or 8 in 2D, and 6 in 3D, not {neighbours}.")
    return [*faces, *_DIAGONALS]


def pair_slices(step: Sequence[int]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Where the pairs along a step start, and where they end."""
    along = {1: slice(None, -1), 0: slice(None), -1: slice(1, None)}
    return tuple(along[move] for move in step), tuple(along[-move] for move in step)


def face_weights(smoothness: float, spacing: Sequence[float]) -> list[float]:
    """By axis: a pair far apart shares a small face for the volume that it parts."""
    if not all(0 < step < np.inf for step in spacing):
        raise TopoTraceError(f"The spacing must be positive, not {spacing}.")
    return [smoothness * min(spacing) / step for step in spacing]


def require_memory(pixels: int, undecided: int, directions: int) -> None:
    needed = pixels * _BYTES_PER_PIXEL + undecided * (
        _BYTES_PER_NODE + directions * _BYTES_PER_EDGE
    )
    if needed > _BYTES_WORTH_A_CHECK and needed > (free := machine.free_memory()):
        raise TopoTraceError(
            f"This cut needs about {needed / 1e9:.2f} GB of memory and {free / 1e9:.2f} GB is "
            "free. Draw a box round the object, mark more as background, or crop the image."
        )


@dataclass(frozen=True)
class Energy:
    """Flat arrays on a lattice. `weights[k, p]` joins p and `p + offsets[k]`."""

    lattice: Lattice
    unary: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, unary: np.ndarray, smoothness: Smoothness, neighbours: int | None) -> "Energy":
        if not np.isfinite(unary).all():
            raise TopoTraceError("The unaries must be finite; use seeds to force a pixel.")
        lattice, steps = Lattice(unary.shape), steps_for(unary.ndim, neighbours)
        weights = np.zeros((len(steps), len(lattice.margin)))
        for row, step, given in zip(weights, steps, _by_direction(smoothness, steps), strict=True):
            starts, given = pair_slices(step)[0], np.asarray(given, float)
            if not (given.min(initial=0) >= 0 and np.isfinite(given.max(initial=0))):
                raise TopoTraceError("The smoothness must be finite and not negative.")
            pairs = lattice.image(row)[starts]
            if given.shape not in ((), pairs.shape, unary.shape):
                raise TopoTraceError(
                    f"Weights along {step} need shape {pairs.shape}, not {given.shape}."
                )
            pairs[...] = given[starts] if given.shape == unary.shape else given
        return cls(lattice, lattice.flat(np.asarray(unary, float)), lattice.offsets(steps), weights)

    def __call__(self, mask: np.ndarray) -> float:
        return _energy(mask, self.unary, self.offsets, self.weights)


def _by_direction(smoothness: Smoothness, steps: list[tuple[int, ...]]) -> list[np.ndarray | float]:
    if not isinstance(smoothness, Sequence) and np.ndim(smoothness) == 0:
        return [smoothness / np.linalg.norm(step) for step in steps]
    given = list(smoothness)  # type: ignore[arg-type]
    if len(given) != len(steps):
        raise TopoTraceError(f"Give one smoothness, or an array for each of the steps {steps}.")
    return given


class Cutter:
    """Minimum cuts of one energy as pixels are clamped. Only undecided pixels become nodes."""

    def __init__(self, energy: Energy, decided: np.ndarray, flow: Flow) -> None:
        """`decided` is +1 for object, -1 for background and 0 for undecided."""
        self._energy, self._flow, self._decided = energy, flow, decided.copy()
        self._free = (decided == 0) & ~energy.lattice.margin
        self._unary: np.ndarray | None = None

    def clamp(self, pixels: np.ndarray, mask: np.ndarray) -> None:
        self._decided[pixels] = np.where(mask[pixels], 1, -1)

    def cut(self) -> np.ndarray:
        energy, mask = self._energy, self._decided > 0
        unary = _node_unaries(
            self._free, self._decided, energy.unary, energy.offsets, energy.weights
        )
        if not len(unary):
            return mask
        if self._unary is None:
            require_memory(0, len(unary), len(energy.offsets))
            inside = self._flow.solve(unary, *_edges(self._free, energy.offsets, energy.weights))
        else:
            changed = np.flatnonzero(unary != self._unary)
            inside = self._flow.update(changed, unary[changed] - self._unary[changed])
        self._unary, mask[self._free] = unary, inside
        return mask


@kernel
def _energy(mask: np.ndarray, unary: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for p in range(len(mask)):
        if mask[p]:
            total += unary[p]
            for k, offset in enumerate(offsets):
                total += weights[k, p] * (not mask[p + offset])
                total += weights[k, p - offset] * (not mask[p - offset])
    return total


@kernel
def _node_unaries(
    free: np.ndarray,
    decided: np.ndarray,
    unary: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Pairs with a pixel that is no node fold into the unary. A clamp outweighs all its pairs."""
    nodes, count = np.empty(free.sum()), 0
    for p in range(len(free)):
        if free[p]:
            own, around = unary[p], 1.0
            for k, offset in enumerate(offsets):
                ahead, behind = weights[k, p], weights[k, p - offset]
                around += ahead + behind
                if not free[p + offset]:
                    own -= ahead * decided[p + offset]
                if not free[p - offset]:
                    own -= behind * decided[p - offset]
            nodes[count] = -2 * around * decided[p] if decided[p] else own
            count += 1
    return nodes


@kernel
def _edges(
    free: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    node, count = np.empty(len(free), np.uint32), 0
    for p in range(len(free)):
        node[p] = count
        count += free[p]
    room = count * len(offsets)
    tails, heads, strengths = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room)
    count = 0
    for p in range(len(free)):
        for k, offset in enumerate(offsets):
            if free[p] and free[p + offset] and weights[k, p] > 0:
                tails[count], heads[count] = node[p], node[p + offset]
                strengths[count] = weights[k, p]
                count += 1
    return tails[:count], heads[:count], strengths[:count]
