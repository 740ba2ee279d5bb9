"""This module reaches exact counts by adding seeds that make fewer pieces or holes impossible.

Upper bounds alone give no ring: an open arc meets them, and a one-pixel hole is cheaper than
closing it. So each hole gets a core and a loop round it, and each piece an anchor of object
seeds and a moat of background seeds. The paper has only the upper bounds (section 2.1).
"""

import heapq
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi
from skimage import measure, morphology, segmentation

from topotrace.errors import ImpossibleTopology, TopologyNotFound
from topotrace.methods.topocut.bounded import Problem
from topotrace.methods.topocut.bridges import OUTSIDE, Pieces, Side
from topotrace.methods.topocut.cavities import find_hole_cores
from topotrace.methods.topocut.paths import cheapest_loop
from topotrace.parameters import TopologySettings
from topotrace.topology.betti import label_holes

_LENGTH_COST = 1e-3  # of the mean unary, for each pixel, so that a path does not wander
_BACKGROUND_STEP_COST = 0.01  # for a path of background, where crossing the object costs 1
_LOOP_ROOM = 2  # pixels kept clear round a core
_NEW_PIECE_GAP = 6  # pixels between a new piece and the others, if there is room
_SMOOTHING_WIDTH = 3  # pixels; a site is judged by the mean unary round it


def path_cost(problem: Problem, mask: np.ndarray) -> np.ndarray:
    """Return what a thin line of object costs at each pixel. Within the mask it is nearly free."""
    energy = problem.energy
    sides = 2 * energy.weights.sum(axis=0) / len(energy.lattice.shape)
    cost = np.where(mask, 0, np.maximum(energy.unary + sides, 0))
    cost += _LENGTH_COST * (np.abs(energy.unary).mean() + 1e-9)
    cost[problem.outside | energy.lattice.margin] = np.inf
    return cost


def room_needed(settings: TopologySettings, ndim: int) -> int:
    """Return the margin, in pixels, that holds a row of all the pieces and holes asked for."""
    parts = (settings.components or 1) - 1 + (settings.holes or 0)
    side = int(np.ceil(settings.min_size ** (1 / ndim))) + 2  # with a wall or moat on each side
    return (parts + 1) * side if settings.exact else 0


def refuse_if_no_room(problem: Problem, min_size: int) -> None:
    """Raise `ImpossibleTopology` if the image is too small for the exact counts."""
    lattice = problem.energy.lattice
    bounds = problem.bounds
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


def add_exact_seeds(
    problem: Problem, plain: np.ndarray, hole_seeds: np.ndarray, exact: bool, min_size: int
) -> Problem:
    """Return the problem with seeds added that force its counts.

    Holes that have `hole_seeds` get their loops even if the counts are not `exact`.
    """
    lattice = problem.energy.lattice
    bounds = problem.bounds
    pieces, holes = (bounds.components or 0, bounds.holes or 0) if exact else (0, 0)
    if hole_seeds.any() and _reaches_frame(problem, hole_seeds):
        raise ImpossibleTopology(
            "Impossible, because the hole is marked as background all the way to the image's "
            "edge, so nothing can close round it."
        )
    cores = []
    if holes or hole_seeds.any():
        found = find_hole_cores(
            mask=lattice.image(plain),
            unary=lattice.image(problem.energy.unary),
            inside=lattice.image(problem.inside),
            outside=lattice.image(problem.outside),
            hole_seeds=lattice.image(hole_seeds),
            fewest=holes,
            max_holes=bounds.holes,
            min_size=min_size,
        )
        cores = [
            _join_background(problem, plain, lattice.flat(core), problem.inside) for core in found
        ]
        problem = replace(problem, outside=np.logical_or.reduce([problem.outside, *cores]))
    for core in cores:
        problem = replace(problem, inside=problem.inside | _find_loop(problem, plain, core))
    if pieces:
        problem = _anchor_pieces(
            problem, (plain | problem.inside) & ~problem.outside, pieces, min_size
        )
    return problem


def _reaches_frame(problem: Problem, pixels: np.ndarray) -> bool:
    """Tell whether background seeds join any of these pixels to the image's edge."""
    lattice = problem.energy.lattice
    labels, _ = lattice.label(problem.outside | lattice.margin, full=True)
    return bool((labels[pixels] == OUTSIDE).any())


def is_exact(mask: np.ndarray, components: int | None, holes: int | None, min_size: int) -> bool:
    """Tell whether the mask has just these counts, with no piece or hole below `min_size`."""
    for (labels, count), wanted in ((ndi.label(mask), components), (label_holes(mask), holes)):
        sizes = np.bincount(labels.ravel())[1:]
        if wanted is not None and (count != wanted or (sizes < min_size).any()):
            return False
    return True


def _join_background(
    problem: Problem, plain: np.ndarray, pinned: np.ndarray, blocked: np.ndarray
) -> np.ndarray:
    """Return the pinned pixels together with cheap paths of background that join them."""
    energy = problem.energy
    unary = -np.where(plain, 1.0, _BACKGROUND_STEP_COST)
    cost = replace(energy, unary=unary, weights=np.zeros_like(energy.weights))
    parts = Pieces(cost, Side.BACKGROUND, *energy.lattice.label(pinned, full=True))
    return ~parts.reduce(1, pinned, blocked)


def _find_loop(problem: Problem, plain: np.ndarray, core: np.ndarray) -> np.ndarray:
    """Find a cheap loop of object round a hole's core.

    All other background seeds are first joined to the frame, so that the loop leaves them out.
    """
    lattice = problem.energy.lattice
    seeds, _ = lattice.label(problem.outside, full=True)
    own = np.isin(seeds, np.unique(seeds[core]))
    near = ndi.maximum_filter(own.reshape(lattice.padded_shape), 2 * _LOOP_ROOM + 1).ravel()
    cost = path_cost(problem, plain)
    others = (problem.outside & ~own) | lattice.margin
    cost[_join_background(problem, plain, others, near | problem.inside)] = np.inf
    path = cheapest_loop(lattice, cost, int(np.flatnonzero(core)[0]))
    if path is None:
        raise TopologyNotFound(
            "No ring was found round the hole: seeds or the frame are too close."
        )
    loop = np.zeros_like(core)
    loop[path] = True
    return loop


def _anchor_pieces(problem: Problem, mask: np.ndarray, count: int, min_size: int) -> Problem:
    """Give each of `count` pieces an anchor of object seeds, and part them by moats."""
    lattice = problem.energy.lattice
    pieces = Pieces.of(problem.energy, mask, Side.OBJECT)
    mask = pieces.reduce(count, problem.inside, problem.outside, problem.adjust_object_prizes)
    unary = lattice.image(problem.energy.unary)
    inside = lattice.image(problem.inside)
    outside = lattice.image(problem.outside)
    labels = ndi.label(lattice.image(mask))[0]
    if labels.max() > count:
        return problem  # the seeds cannot be joined, as the bounded search will explain
    while labels.max() < count:
        more = _split_piece(labels, inside, min_size)
        if more is None:
            more = _add_piece(labels, unary, outside)
        if more is None:
            raise TopologyNotFound(f"No way was found to make {count} separate pieces.")
        labels = more
    territory = segmentation.expand_labels(labels, np.inf) if count > 1 else np.ones_like(labels)
    # One side of each border is enough, unless a seed lies on that side.
    lower = ndi.maximum_filter(territory, 3) != territory
    upper = (ndi.minimum_filter(territory, 3) != territory) & ndi.maximum_filter(lower & inside, 3)
    moat = (lower | upper) & ~inside
    anchors = np.zeros_like(inside)
    for label in range(1, count + 1):
        allowed = (territory == label) & ~moat & ~outside
        # An anchor takes seeds first, then the piece's own pixels, and then any others.
        rank = np.where(labels == label, unary - np.ptp(unary) - 1, unary)
        rank[inside] = -np.inf
        anchors |= _grow_patch(np.where(allowed, rank, np.inf), min_size)
    return replace(
        problem, inside=lattice.flat(inside | anchors), outside=lattice.flat(outside | moat)
    )


def _split_piece(labels: np.ndarray, seeds: np.ndarray, min_size: int) -> np.ndarray | None:
    """Split the piece that has two strokes, or else the clearest neck. Loops stay whole."""
    depth = ndi.distance_transform_edt(labels > 0)
    strokes = measure.label(seeds, connectivity=1)
    best: np.ndarray | None = None
    best_size = 0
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
        if sizes[second] >= 2 * min_size and sizes[second] > best_size:
            best = parts == second + 1
            best_size = sizes[second]
    return None if best is None else np.where(best, labels.max() + 1, labels)


def _add_piece(labels: np.ndarray, unary: np.ndarray, outside: np.ndarray) -> np.ndarray | None:
    """Label a new piece where the object is likeliest, clear of the others."""
    distance = (
        ndi.distance_transform_edt(labels == 0) if labels.any() else np.full(labels.shape, np.inf)
    )
    free = ~outside & (distance >= min(distance[~outside].max(), _NEW_PIECE_GAP)) & (distance > 1)
    result = labels.copy()
    if not free.any():  # the object fills the image: take the far end of the largest piece
        largest = np.argwhere(labels == np.bincount(labels[labels > 0]).argmax())
        along = largest[:, np.ptp(largest, axis=0).argmax()]
        result[tuple(largest[along > np.median(along)].T)] = labels.max() + 1
        return result if result.max() > labels.max() else None
    result.flat[np.where(free, ndi.uniform_filter(unary, _SMOOTHING_WIDTH), np.inf).argmin()] = (
        labels.max() + 1
    )
    return result


def _grow_patch(rank: np.ndarray, size: int) -> np.ndarray:
    """Grow a connected patch of `size` pixels of low rank, starting from the lowest."""
    patch = np.zeros(rank.shape, bool)
    unit_steps = np.eye(rank.ndim, dtype=int)
    first = np.unravel_index(rank.argmin(), rank.shape)
    front = [(rank[first], tuple(first))]
    while front and size and front[0][0] < np.inf:
        pixel = heapq.heappop(front)[1]
        if not patch[pixel]:
            patch[pixel] = True
            size -= 1
            for step in (*unit_steps, *-unit_steps):
                beside = tuple(np.clip(pixel + step, 0, np.array(rank.shape) - 1))
                heapq.heappush(front, (rank[beside], beside))
    return patch
