"""This module holds the paper's energy and finds its minimum cut (section 2).

Equation 2 is E(y) = Σ μᵢ·yᵢ + Σ ηᵢⱼ·[yᵢ ≠ yⱼ]. Here μ is `unary` and η is `weights`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topotrace import machine
from topotrace.compiled import kernel
from topotrace.errors import TopoTraceError
from topotrace.methods.topocut.flow import Flow
from topotrace.topology.lattice import Lattice

Smoothness = float | Sequence[np.ndarray | float] | np.ndarray

_DIAGONALS = [(1, 1), (1, -1)]
_BYTES_PER_PIXEL = 90
_BYTES_PER_NODE = 80
_BYTES_PER_EDGE = 100
_BYTES_WORTH_A_CHECK = 2e7  # a smaller cut should not wait for the system's answer


def pair_steps(ndim: int, neighbours: int | None) -> list[tuple[int, ...]]:
    """List the steps to a pixel's neighbours, with one direction of each pair.

    They go along each axis, and then, for 8 neighbours, down-right and down-left.
    """
    faces = [tuple(step) for step in np.eye(ndim, dtype=int).tolist()]
    if neighbours in (None, 2 * ndim):
        return faces
    if (ndim, neighbours) != (2, 8):
        raise TopoTraceError(f"neighbours must be 4 or 8 in 2D, and 6 in 3D, not {neighbours}.")
    return [*faces, *_DIAGONALS]


def pair_slices(step: Sequence[int]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Return the slices in which the pairs along a step start, and those in which they end."""
    along = {1: slice(None, -1), 0: slice(None), -1: slice(1, None)}
    return tuple(along[move] for move in step), tuple(along[-move] for move in step)


def face_weights(smoothness: float, spacing: Sequence[float]) -> list[float]:
    """Scale the smoothness for each axis of a voxel that is not a cube.

    A pair that lies far apart shares a small face for the volume that it parts.
    """
    if not all(0 < step < np.inf for step in spacing):
        raise TopoTraceError(f"The spacing must be positive, not {spacing}.")
    return [smoothness * min(spacing) / step for step in spacing]


def require_memory(pixels: int, undecided: int, directions: int) -> None:
    """Raise an error if a cut would not fit in the free memory.

    The image has so many `pixels`. The `undecided` ones become nodes, with an edge in each of
    the `directions`.
    """
    per_node = _BYTES_PER_NODE + directions * _BYTES_PER_EDGE
    needed = pixels * _BYTES_PER_PIXEL + undecided * per_node
    if needed > _BYTES_WORTH_A_CHECK and needed > (free := machine.free_memory()):
        raise TopoTraceError(
            f"This cut needs about {needed / 1e9:.2f} GB of memory and {free / 1e9:.2f} GB is "
            "free. Draw a box round the object, mark more as background, or crop the image."
        )


class Terms(NamedTuple):
    """These are the arrays of an `Energy`, in the form that a kernel takes."""

    unary: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray


class _GraphEdges(NamedTuple):
    """Edge i of the graph joins the nodes `tails[i]` and `heads[i]`."""

    tails: np.ndarray
    heads: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Energy:
    """An energy scores flat masks by equation 2.

    `unary` is μ of equation 1, and `weights[k, p]` joins the pixels p and `p + offsets[k]`.
    """

    lattice: Lattice
    unary: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, unary: np.ndarray, smoothness: Smoothness, neighbours: int | None) -> "Energy":
        """Check an image of unaries and its smoothness, and lay them out on a lattice."""
        if not np.isfinite(unary).all():
            raise TopoTraceError("The unaries must be finite; use seeds to force a pixel.")
        lattice = Lattice(unary.shape)
        steps = pair_steps(unary.ndim, neighbours)
        weights = np.zeros((len(steps), len(lattice.margin)))
        for row, step, given in zip(weights, steps, _by_direction(smoothness, steps), strict=True):
            starts, _ = pair_slices(step)
            given = np.asarray(given, float)
            if not (given.min(initial=0) >= 0 and np.isfinite(given.max(initial=0))):
                raise TopoTraceError("The smoothness must be finite and not negative.")
            pairs = lattice.image(row)[starts]
            if given.shape not in ((), pairs.shape, unary.shape):
                raise TopoTraceError(
                    f"Weights along {step} need shape {pairs.shape}, not {given.shape}."
                )
            pairs[...] = given[starts] if given.shape == unary.shape else given
        return cls(lattice, lattice.flat(np.asarray(unary, float)), lattice.offsets(steps), weights)

    @property
    def terms(self) -> Terms:
        return Terms(self.unary, self.offsets, self.weights)

    def __call__(self, mask: np.ndarray) -> float:
        return _evaluate(mask, self.terms)


def _by_direction(smoothness: Smoothness, steps: list[tuple[int, ...]]) -> list[np.ndarray | float]:
    """Give each step its weights. A single smoothness is divided by the step's length."""
    if not isinstance(smoothness, Sequence) and np.ndim(smoothness) == 0:
        return [smoothness / np.linalg.norm(step) for step in steps]
    given = list(smoothness)  # type: ignore[arg-type]
    if len(given) != len(steps):
        raise TopoTraceError(f"Give one smoothness, or an array for each of the steps {steps}.")
    return given


class GraphCut:
    """A graph cut minimises one energy (equation 3), and does so again as pixels are clamped.

    Only the undecided pixels become nodes, and each later cut reuses the flow so far.
    """

    def __init__(self, energy: Energy, decided: np.ndarray, flow: Flow) -> None:
        """Prepare a cut in which `decided` is 1 for object, -1 for background, and 0 if open."""
        self._energy = energy
        self._flow = flow
        self._decided = decided.copy()
        self._free = (decided == 0) & ~energy.lattice.margin
        self._unary: np.ndarray | None = None

    def clamp(self, pixels: np.ndarray, mask: np.ndarray) -> None:
        """Force these pixels to take the mask's values in all later cuts."""
        self._decided[pixels] = np.where(mask[pixels], 1, -1)

    def cut(self) -> np.ndarray:
        """Return the flat mask of least energy that obeys the clamps."""
        terms = self._energy.terms
        mask = self._decided > 0
        unary = _node_unaries(self._free, self._decided, terms)
        if not len(unary):
            return mask
        if self._unary is None:
            require_memory(0, len(unary), len(terms.offsets))
            inside = self._flow.solve(unary, *_edges(self._free, terms))
        else:
            changed = np.flatnonzero(unary != self._unary)
            inside = self._flow.update(changed, unary[changed] - self._unary[changed])
        self._unary = unary
        mask[self._free] = inside
        return mask


@kernel
def _evaluate(mask: np.ndarray, terms: Terms) -> float:
    unary, offsets, weights = terms
    total = 0.0
    for p in range(len(mask)):
        if mask[p]:
            total += unary[p]
            for k, offset in enumerate(offsets):
                total += weights[k, p] * (not mask[p + offset])
                total += weights[k, p - offset] * (not mask[p - offset])
    return total


@kernel
def _node_unaries(free: np.ndarray, decided: np.ndarray, terms: Terms) -> np.ndarray:
    """Compute the unary of each node.

    A pair with a pixel that is no node folds into the unary. A clamp outweighs all its pairs.
    """
    unary, offsets, weights = terms
    nodes = np.empty(free.sum())
    count = 0
    for p in range(len(free)):
        if free[p]:
            own = unary[p]
            around = 1.0  # more than the weights of all its pairs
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
def _edges(free: np.ndarray, terms: Terms) -> _GraphEdges:
    """List the pairs of free pixels that have a weight, by their node numbers."""
    _, offsets, weights = terms
    node = np.empty(len(free), np.uint32)
    node_count = 0
    for p in range(len(free)):
        node[p] = node_count
        node_count += free[p]
    capacity = node_count * len(offsets)
    tails = np.empty(capacity, np.uint32)
    heads = np.empty(capacity, np.uint32)
    edge_weights = np.empty(capacity)
    count = 0
    for p in range(len(free)):
        for k, offset in enumerate(offsets):
            if free[p] and free[p + offset] and weights[k, p] > 0:
                tails[count] = node[p]
                heads[count] = node[p + offset]
                edge_weights[count] = weights[k, p]
                count += 1
    return _GraphEdges(tails[:count], heads[:count], edge_weights[:count])
