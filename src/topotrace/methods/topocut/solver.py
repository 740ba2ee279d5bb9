"""TopoCut on a given energy."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import window_round
from topotrace.curves.trace import as_labels
from topotrace.errors import ImpossibleTopology, TopologyNotFound, TopoTraceError
from topotrace.generators import map_yields, run_to_end
from topotrace.methods.topocut.bounded import Problem, Rounds, refuse_if_impossible, within_bounds
from topotrace.methods.topocut.building import built_exactly
from topotrace.methods.topocut.energy import (
    Cutter,
    Energy,
    Smoothness,
    face_weights,
    require_memory,
    steps_for,
)
from topotrace.methods.topocut.exact import is_exact, path_cost, refuse_if_no_room, with_exact_seeds
from topotrace.methods.topocut.flow import Flow, LocalFlow
from topotrace.methods.topocut.options import check_topology_options
from topotrace.methods.topocut.paths import cheapest_path
from topotrace.parameters import Recipe, TopologySettings, refuse_options
from topotrace.topology.betti import Bounds, label_holes
from topotrace.topology.tunnels import count_tunnels, without_tunnels

BACKGROUND, OBJECT = 1, 2  # in seeds; 0 is unmarked
Point = Sequence[int]
Spacing = Sequence[float] | np.ndarray


class Edit(IntEnum):
    """What the topology cost a pixel."""

    BRIDGED = 1
    REMOVED = 2
    FILLED = 3
    OPENED = 4


@dataclass(frozen=True)
class Solution:
    mask: np.ndarray
    plain: np.ndarray  # the cut with no regard for topology

    def edits(self) -> np.ndarray:
        edits = np.zeros(self.mask.shape, np.uint8)
        added, lost = self.mask & ~self.plain, self.plain & ~self.mask
        if added.any():
            edits[added] = np.where(label_holes(self.plain)[0][added], Edit.FILLED, Edit.BRIDGED)
        if lost.any():
            pieces, count = ndi.label(self.plain)
            survives = np.bincount(pieces[self.mask], minlength=count + 1) > 0
            edits[lost] = np.where(survives[pieces[lost]], Edit.OPENED, Edit.REMOVED)
        return edits


def topocut(
    unary: np.ndarray,
    smoothness: Smoothness,
    *,
    components: int | None = None,
    holes: int | None = None,
    tunnels: int | None = None,
    exact: bool = False,
    seeds: np.ndarray | None = None,
    hole_seeds: np.ndarray | None = None,
    connect: Sequence[tuple[Point, Point]] = (),
    neighbours: int | None = None,
    spacing: Spacing | None = None,
    **options: Any,
) -> np.ndarray:
    """A boolean mask of low Σ unary·y + smoothness·(cut pairs) with the topology asked for.

    Parameters
    ----------
    unary : 2D or 3D array
        Negative favours the object.
    smoothness : float, or one array for each direction
        The directions are along each axis, then with `neighbours=8` down-right and down-left.
        An array gives the weight of the pair that starts at each pixel.
    components, holes : int, optional
        Upper bounds, or with `exact` the counts, each of at least `min_size` pixels.
    tunnels : 0 or None
        In 3D, where `holes` are cavities, 0 forbids tunnels.
    spacing : floats, optional
        A voxel's size, which scales a single smoothness along each axis.
    seeds : array, optional
        0 is unmarked, 1 background, 2 and above object. They are never overruled.
    hole_seeds : boolean array, optional
        In 2D, background that the object has to close round.
    connect : pairs of pixels
        Each pair ends up in one piece.
    **options
        The other fields of `TopologySettings`: `strategy`, `eagerness` and `min_size`.

    Raises
    ------
    ImpossibleTopology
        If the seeds or the image's size rule the request out.
    TopologyNotFound
        If no mask was found, although one may exist. Without seeds, this needs exact counts that
        nearly fill the image.
    """
    options |= {"components": components, "holes": holes, "tunnels": tunnels, "exact": exact}
    settings = Recipe().with_options_for(["topology"], options).topology
    check_topology_options(options | {"hole_seeds": hole_seeds}, settings, np.ndim(unary))
    if isinstance(smoothness, Sequence) or np.ndim(smoothness):
        refuse_options({"spacing": spacing}, ["spacing"], "on a smoothness for each direction")
    elif spacing is not None:
        sides = checked_spacing(spacing, np.ndim(unary))
        steps = np.array(steps_for(len(sides), neighbours))
        smoothness = face_weights(float(smoothness), np.linalg.norm(steps * sides, axis=1).tolist())
    rounds = solve(
        unary,
        smoothness,
        settings,
        seeds=seeds,
        hole_seeds=hole_seeds,
        connect=connect,
        neighbours=neighbours,
    )
    return run_to_end(rounds).mask


def checked_seeds(seeds: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    seeds = np.zeros(shape, np.uint8) if seeds is None else np.asarray(seeds)
    if seeds.shape != shape:
        raise TopoTraceError(f"The seeds have shape {seeds.shape}, but the image has {shape}.")
    if seeds.dtype == bool:
        raise TopoTraceError("Seeds are numbers: 0 unmarked, 1 background, 2 and above objects.")
    return as_labels(seeds)


def checked_spacing(spacing: Spacing | None, ndim: int) -> list[float]:
    sides = np.ones(ndim) if spacing is None else np.asarray(spacing, float)
    if sides.shape != (ndim,) or not (np.isfinite(sides) & (sides > 0)).all():
        raise TopoTraceError(f"The spacing must be {ndim} positive numbers, not {spacing}.")
    return [float(side) for side in sides]


def solve(
    unary: np.ndarray,
    smoothness: Smoothness,
    settings: TopologySettings,
    *,
    seeds: np.ndarray | None = None,
    hole_seeds: np.ndarray | None = None,
    settled: np.ndarray | None = None,
    connect: Sequence[tuple[Point, Point]] = (),
    neighbours: int | None = None,
    flow: Flow | None = None,
    distrust_specks: bool = False,
) -> Generator[np.ndarray, None, Solution]:
    """Yield the mask of each round. `settled` pixels, ±1, change only for the topology's sake."""
    unary, flow = np.asarray(unary), flow or LocalFlow()
    if unary.ndim not in (2, 3) or not unary.size or unary.dtype.kind not in "biuf":
        raise TopoTraceError(f"The unaries must be a 2D or 3D array of numbers: {unary.shape}.")
    seeds = checked_seeds(seeds, unary.shape)
    marks = np.zeros(unary.shape, bool) if hole_seeds is None else np.asarray(hole_seeds) != 0
    if marks.shape != unary.shape or (marks & (seeds >= OBJECT)).any():
        raise TopoTraceError("The hole seeds must fit the image and keep off the object's seeds.")
    if marks.any() and unary.ndim == 3:
        raise TopoTraceError(
            "hole_seeds work only in 2D. In a volume, mark cavities as background."
        )
    if marks.any() and settings.holes == 0:
        raise ImpossibleTopology("Impossible, because a hole is marked and no holes are allowed.")
    free = seeds == 0 if settled is None else (seeds == 0) & (settled == 0)
    require_memory(unary.size, int(free.sum()), len(steps_for(unary.ndim, neighbours)))
    energy = Energy.of(unary, smoothness, neighbours)
    lattice = energy.lattice
    problem = Problem(
        energy,
        Bounds(settings.components, settings.holes),
        inside=lattice.flat(seeds >= OBJECT),
        outside=lattice.flat((seeds == BACKGROUND) | marks),
        by_robustness=settings.strategy == "robustness",
        eagerness=settings.eagerness,
        # In 3D a bridge is so thin that nearly every speck would be worth one.
        distrust_specks=distrust_specks or unary.ndim == 3,
    )
    settled = None if settled is None else lattice.flat(settled)
    cutter = problem.cutter(flow, settled)
    plain = cutter.cut()
    yield lattice.image(plain)
    adds_seeds = bool(connect or settings.exact or marks.any())
    if adds_seeds:
        refuse_if_impossible(problem)
        problem = _connected(problem, plain, connect)
    search = _Search(problem, settings, plain, lattice.flat(marks), flow, settled, adds_seeds)
    rounds = search.exactly(cutter) if settings.exact else search.at_most(cutter)
    mask = yield from map_yields(rounds, lattice.image)
    return Solution(lattice.image(mask).copy(), lattice.image(plain))


@dataclass(frozen=True)
class _Search:
    """The ways from the plain cut to a valid mask. Masks here are flat."""

    problem: Problem
    settings: TopologySettings
    plain: np.ndarray
    marks: np.ndarray  # the hole seeds
    flow: Flow
    settled: np.ndarray | None
    adds_seeds: bool  # to those that the plain cut had

    def at_most(self, cutter: Cutter) -> Rounds:
        return self._cut(self._seeded(exact=False), cutter)

    def exactly(self, cutter: Cutter) -> Rounds:
        """Cut with seeds that force the counts, and build the mask where that fails."""
        lattice, settings = self.problem.energy.lattice, self.settings
        refuse_if_no_room(self.problem, settings.min_size)
        if len(lattice.shape) == 2 or not settings.holes:  # no loop of seeds closes a cavity
            with suppress(ImpossibleTopology, TopologyNotFound):  # our seeds may be to blame
                mask = yield from self._cut(self._seeded(exact=True), cutter)
                counts = settings.components, settings.holes
                if is_exact(lattice.image(mask), *counts, settings.min_size):
                    return mask
        built = built_exactly(self.problem, self._starts(), settings.min_size)
        if built is None:
            raise TopologyNotFound(_NOT_FOUND)
        return built

    def _seeded(self, *, exact: bool) -> Problem:
        return with_exact_seeds(self.problem, self.plain, self.marks, exact, self.settings.min_size)

    def _starts(self) -> Iterator[np.ndarray]:
        """Yield masks within the upper bounds: the best, a very small and a very large one."""
        problem, energy = self._seeded(exact=False), self.problem.energy
        with suppress(TopologyNotFound):
            yield run_to_end(self._cut(problem, problem.cutter(self.flow, self.settled)))
        for cost in (1.0, -1.0):
            unary = energy.lattice.flat(np.full(energy.lattice.shape, cost))
            even = replace(energy, unary=unary, weights=np.zeros_like(energy.weights))
            extreme = replace(problem, energy=even)
            with suppress(TopologyNotFound):
                yield run_to_end(self._cut(extreme, extreme.cutter(self.flow)))

    def _cut(self, problem: Problem, cutter: Cutter) -> Rounds:
        lattice, mask = problem.energy.lattice, self.plain
        if self.adds_seeds:
            cutter.clamp(np.flatnonzero(problem.inside | problem.outside), problem.inside)
            mask = cutter.cut()
        try:
            mask = yield from within_bounds(problem, cutter, mask)
        except ImpossibleTopology:
            if mask is not self.plain:  # the user's seeds have passed, so ours are to blame
                raise TopologyNotFound(_NOT_FOUND) from None
            raise
        image = lattice.image(mask)
        if self.settings.tunnels == 0 and image.ndim == 3 and count_tunnels(image):
            return _without_tunnels(problem, image)
        return mask


_NOT_FOUND = (
    "No mask with exactly that topology was found, although one may exist. Mark each hole and "
    "each piece with a stroke, or lower the smallest size."
)


def _without_tunnels(problem: Problem, mask: np.ndarray) -> np.ndarray:
    lattice, box, found = problem.energy.lattice, window_round(mask, pixels=1), []
    inside, outside = (lattice.image(seeds)[box] for seeds in (problem.inside, problem.outside))
    for option in without_tunnels(mask[box], inside, outside):
        whole = np.zeros_like(mask)
        whole[box] = option
        if problem.obeyed_by(flat := lattice.flat(whole)) and problem.within_bounds(flat):
            found.append(flat)
    if not found:
        raise TopologyNotFound(
            "No mask without tunnels was found: the object's seeds may loop round the background's."
        )
    return min(found, key=problem.energy)


def _connected(problem: Problem, mask: np.ndarray, pairs: Sequence[tuple[Point, Point]]) -> Problem:
    lattice = problem.energy.lattice
    for pair in pairs:
        ends = np.round(pair).astype(int)
        if ends.shape != (2, len(lattice.shape)) or ((ends < 0) | (ends >= lattice.shape)).any():
            raise TopoTraceError(f"Connect takes pairs of pixels within the image, not {pair}.")
        start, end = np.ravel_multi_index(tuple(ends.T + 1), lattice.padded_shape).tolist()
        path = cheapest_path(lattice, path_cost(problem, mask | problem.inside), start, end)
        if path is None or problem.outside[start]:
            raise ImpossibleTopology(
                f"Impossible, because background seeds part the pixels {pair}."
            )
        inside = problem.inside.copy()
        inside[path] = True
        problem = replace(problem, inside=inside)
    return problem
