"""Exact counts, reached by adding seeds that make fewer pieces or holes impossible.

Upper bounds alone give no ring: an open arc meets them, and a one-pixel hole is cheaper than
closing it. So each hole gets a core and a loop round it, and each piece an anchor and a moat.
"""

import heapq
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi
from skimage import measure, morphology, segmentation

from topotrace.errors import ImpossibleTopology, TopologyNotFound
from topotrace.methods.topocut.bounded import Problem
from topotrace.methods.topocut.bridges import Pieces
from topotrace.methods.topocut.cavities import hole_cores
from topotrace.methods.topocut.paths import cheapest_loop
from topotrace.parameters import TopologySettings
from topotrace.topology.betti import label_holes


def path_cost(problem: Problem, mask: np.ndarray) -> np.ndarray:
    """What a thin line of object costs at each pixel: next to nothing within the mask."""
    energy = problem.energy
    sides = 2 * energy.weights.sum(axis=0) / len(energy.lattice.shape)
    cost = np.where(mask, 0, np.maximum(energy.unary + sides, 0))
    cost += 1e-3 * (np.abs(energy.unary).mean() + 1e-9)
    cost[problem.outside | energy.lattice.margin] = np.inf
    return cost


def room_needed(settings: TopologySettings, ndim: int) -> int:
    """How many pixels round an object hold a row of all the pieces and holes that it must have."""
    parts = (settings.components or 1) - 1 + (settings.holes or 0)
    side = int(np.ceil(settings.min_size ** (1 / ndim))) + 2  # with a wall or moat on each side
    return (parts + 1) * side if settings.exact else 0


def refuse_if_no_room(problem: Problem, min_size: int) -> None:
    lattice, bounds = problem.energy.lattice, problem.bounds
    pieces, holes = bounds.components or 0, bounds.holes or 0
    room = int(np.count_nonzero(~(problem.outside | lattice.margin)))
    off_frame = np.prod([max(side - 2, 0) for side in lattice.shape])
    if (
        room < pieces * min_size
        or off_frame < holes * min_size
        or np.prod(lattice.shape) < (pieces + holes) * min_size
    ):
        raise ImpossibleTopology(
            f"Impossible, because there is no room for {pieces} piece(s) and {holes} hole(s) of "
            f"at least {min_size} pixels each."
        )


def with_exact_seeds(
    problem: Problem, plain: np.ndarray, marks: np.ndarray, exact: bool, min_size: int
) -> Problem:
    """The problem with seeds added. Holes with `marks` get their loops even if not `exact`."""
    lattice, bounds = problem.energy.lattice, problem.bounds
    pieces, holes = (bounds.components or 0, bounds.holes or 0) if exact else (0, 0)
    if (
        marks.any()
        and (lattice.label(problem.outside | lattice.margin, full=True)[0][marks] == 1).any()
    ):
        raise ImpossibleTopology(
            "Impossible, because the hole is marked as background all the way to the image's "
            "edge, so nothing can close round it."
        )
    cores = []
    if holes or marks.any():
        flat = (plain, problem.energy.unary, problem.inside, problem.outside, marks)
        mask, unary, inside, outside, marked = map(lattice.image, flat)
        found = hole_cores(mask, unary, inside, outside, marked, holes, bounds.holes, min_size)
        cores = [_tied(problem, plain, lattice.flat(core), problem.inside) for core in found]
        problem = replace(problem, outside=np.logical_or.reduce([problem.outside, *cores]))
    for core in cores:
        problem = replace(problem, inside=problem.inside | _loop_round(problem, plain, core))
    if pieces:
        problem = _anchored(problem, (plain | problem.inside) & ~problem.outside, pieces, min_size)
    return problem


def is_exact(mask: np.ndarray, components: int | None, holes: int | None, min_size: int) -> bool:
    for (labels, count), wanted in ((ndi.label(mask), components), (label_holes(mask), holes)):
        sizes = np.bincount(labels.ravel())[1:]
        if wanted is not None and (count != wanted or (sizes < min_size).any()):
            return False
    return True


def _tied(
    problem: Problem, plain: np.ndarray, pinned: np.ndarray, blocked: np.ndarray
) -> np.ndarray:
    """The pinned pixels and cheap background paths that join them."""
    energy = problem.energy
    cost = replace(energy, unary=-np.where(plain, 1.0, 0.01), weights=np.zeros_like(energy.weights))
    parts = Pieces(cost, True, *energy.lattice.label(pinned, full=True))
    return ~parts.reduced(1, pinned, blocked)


def _loop_round(problem: Problem, plain: np.ndarray, core: np.ndarray) -> np.ndarray:
    """All other background seeds are first tied to the frame, so that the loop leaves them out."""
    lattice = problem.energy.lattice
    seeds, _ = lattice.label(problem.outside, full=True)
    own = np.isin(seeds, np.unique(seeds[core]))
    near = ndi.maximum_filter(own.reshape(lattice.padded_shape), 5).ravel()
    cost = path_cost(problem, plain)
    cost[
        _tied(problem, plain, (problem.outside & ~own) | lattice.margin, near | problem.inside)
    ] = np.inf
    path = cheapest_loop(lattice, cost, int(np.flatnonzero(core)[0]))
    if path is None:
        raise TopologyNotFound(
            "No ring was found round the hole: seeds or the frame are too close."
        )
    loop = np.zeros_like(core)
    loop[path] = True
    return loop


def _anchored(problem: Problem, mask: np.ndarray, count: int, min_size: int) -> Problem:
    lattice = problem.energy.lattice
    pieces = Pieces.of(problem.energy, mask, holes=False)
    mask = pieces.reduced(count, problem.inside, problem.outside, problem.worth)
    unary, inside, outside = map(
        lattice.image, (problem.energy.unary, problem.inside, problem.outside)
    )
    labels = ndi.label(lattice.image(mask))[0]
    if labels.max() > count:
        return problem  # the seeds cannot be joined, as the bounded search will explain
    while labels.max() < count:
        more = _split(labels, inside, min_size)
        more = _sprouted(labels, unary, outside) if more is None else more
        if more is None:
            raise TopologyNotFound(f"No way was found to make {count} separate pieces.")
        labels = more
    land = segmentation.expand_labels(labels, np.inf) if count > 1 else np.ones_like(labels)
    # One side of each border is enough, unless a seed lies on that side.
    lower = ndi.maximum_filter(land, 3) != land
    upper = (ndi.minimum_filter(land, 3) != land) & ndi.maximum_filter(lower & inside, 3)
    moat = (lower | upper) & ~inside
    anchors = np.zeros_like(inside)
    for label in range(1, count + 1):
        allowed = (land == label) & ~moat & ~outside
        rank = np.where(
            inside, -np.inf, np.where(labels == label, unary - np.ptp(unary) - 1, unary)
        )
        anchors |= _grown(np.where(allowed, rank, np.inf), min_size)
    return replace(
        problem, inside=lattice.flat(inside | anchors), outside=lattice.flat(outside | moat)
    )


def _split(labels: np.ndarray, seeds: np.ndarray, min_size: int) -> np.ndarray | None:
    """Part the piece that has two strokes, or else the clearest neck. Loops stay whole."""
    depth, strokes = ndi.distance_transform_edt(labels > 0), measure.label(seeds, connectivity=1)
    best: tuple[float, np.ndarray] | None = None
    for label in range(1, labels.max() + 1):
        piece = labels == label
        markers, count = ndi.label(piece & (strokes > 0))
        if count < 2:
            peaks = morphology.h_maxima(depth * piece, 1) > 0
            markers, count = ndi.label((peaks | seeds) & piece, np.ones((3,) * piece.ndim))
        if count < 2:
            continue
        parts = segmentation.watershed(-depth, markers, mask=piece)
        sizes = np.bincount(parts.ravel())[1:]
        second = np.argsort(-sizes)[1]
        if sizes[second] >= 2 * min_size and (best is None or sizes[second] > best[0]):
            best = (sizes[second], parts == second + 1)
    return None if best is None else np.where(best[1], labels.max() + 1, labels)


def _sprouted(labels: np.ndarray, unary: np.ndarray, outside: np.ndarray) -> np.ndarray | None:
    """A new piece where the object is likeliest, clear of the others."""
    distance = ndi.distance_transform_edt(labels == 0) if labels.any() else np.full(labels.shape, 9)
    free = ~outside & (distance >= min(distance[~outside].max(), 6)) & (distance > 1)
    result = labels.copy()
    if not free.any():  # the object fills the image: take the far end of the largest piece
        largest = np.argwhere(labels == np.bincount(labels[labels > 0]).argmax())
        along = largest[:, np.ptp(largest, axis=0).argmax()]
        result[tuple(largest[along > np.median(along)].T)] = labels.max() + 1
        return result if result.max() > labels.max() else None
    result.flat[np.where(free, ndi.uniform_filter(unary, 3), np.inf).argmin()] = labels.max() + 1
    return result


def _grown(rank: np.ndarray, size: int) -> np.ndarray:
    """A connected patch of `size` pixels of low rank, round the lowest."""
    patch, first = np.zeros(rank.shape, bool), np.unravel_index(rank.argmin(), rank.shape)
    front = [(rank[first], tuple(first))]
    while front and size and front[0][0] < np.inf:
        pixel = heapq.heappop(front)[1]
        if not patch[pixel]:
            patch[pixel], size = True, size - 1
            for step in np.vstack([np.eye(rank.ndim, dtype=int), -np.eye(rank.ndim, dtype=int)]):
                beside = tuple(np.clip(pixel + step, 0, np.array(rank.shape) - 1))
                heapq.heappush(front, (rank[beside], beside))
    return patch
