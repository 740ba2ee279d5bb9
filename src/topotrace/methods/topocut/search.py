"""This module combines the ways to a valid mask: bounds, exact counts, paths and tunnels."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from topotrace.curves.raster import window_round
from topotrace.errors import ImpossibleTopology, TopologyNotFound, TopoTraceError
from topotrace.generators import run_to_end
from topotrace.methods.topocut.bounded import Iterations, Problem, enforce_bounds
from topotrace.methods.topocut.building import build_exact_mask
from topotrace.methods.topocut.energy import GraphCut
from topotrace.methods.topocut.exact import add_exact_seeds, is_exact, path_cost, refuse_if_no_room
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.paths import cheapest_path
from topotrace.parameters import TopologySettings
from topotrace.topology.tunnels import count_tunnels, remove_tunnels

logger = logging.getLogger(__name__)

Point = Sequence[int]

_NOT_FOUND = (
    "No mask with exactly that topology was found, although one may exist. Mark each hole and "
    "each piece with a stroke, or lower the smallest size."
)


@dataclass(frozen=True)
class Search:
    """A search leads from the plain cut to a valid mask. Its masks are flat."""

    problem: Problem
    settings: TopologySettings
    plain: np.ndarray
    hole_seeds: np.ndarray
    flow: Flow
    settled: np.ndarray | None
    adds_seeds: bool  # whether there are seeds that the plain cut did not have

    def find_at_most(self, graph_cut: GraphCut) -> Iterations:
        """Cut within the upper bounds."""
        return self._cut(self._add_seeds(exact=False), graph_cut)

    def find_exactly(self, graph_cut: GraphCut) -> Iterations:
        """Cut with seeds that force the counts, and build the mask where that fails."""
        lattice = self.problem.energy.lattice
        settings = self.settings
        refuse_if_no_room(self.problem, settings.min_size)
        if len(lattice.shape) == 2 or not settings.holes:  # no loop of seeds closes a cavity
            with suppress(ImpossibleTopology, TopologyNotFound):  # our seeds may be to blame
                mask = yield from self._cut(self._add_seeds(exact=True), graph_cut)
                counts = settings.components, settings.holes
                if is_exact(lattice.image(mask), *counts, settings.min_size):
                    return mask
        logger.info("No cut has the exact counts, so the mask is built by flipping simple pixels.")
        built = build_exact_mask(self.problem, self._starts(), settings.min_size)
        if built is None:
            raise TopologyNotFound(_NOT_FOUND)
        return built

    def _add_seeds(self, *, exact: bool) -> Problem:
        return add_exact_seeds(
            self.problem, self.plain, self.hole_seeds, exact, self.settings.min_size
        )

    def _starts(self) -> Iterator[np.ndarray]:
        """Yield masks within the upper bounds: the best, a very small and a very large one."""
        problem = self._add_seeds(exact=False)
        energy = problem.energy
        with suppress(TopologyNotFound):
            yield run_to_end(self._cut(problem, problem.make_graph_cut(self.flow, self.settled)))
        for cost in (1.0, -1.0):
            unary = energy.lattice.flat(np.full(energy.lattice.shape, cost))
            even = replace(energy, unary=unary, weights=np.zeros_like(energy.weights))
            extreme = replace(problem, energy=even)
            with suppress(TopologyNotFound):
                yield run_to_end(self._cut(extreme, extreme.make_graph_cut(self.flow)))

    def _cut(self, problem: Problem, graph_cut: GraphCut) -> Iterations:
        """Enforce the problem's seeds and bounds, and then the ban on tunnels."""
        lattice = problem.energy.lattice
        mask = self.plain
        if self.adds_seeds:
            graph_cut.clamp(np.flatnonzero(problem.inside | problem.outside), problem.inside)
            mask = graph_cut.cut()
        try:
            mask = yield from enforce_bounds(problem, graph_cut, mask)
        except ImpossibleTopology:
            if mask is not self.plain:  # the user's seeds have passed, so ours are to blame
                raise TopologyNotFound(_NOT_FOUND) from None
            raise
        image = lattice.image(mask)
        if self.settings.tunnels == 0 and image.ndim == 3 and count_tunnels(image):
            return _best_without_tunnels(problem, image)
        return mask


def _best_without_tunnels(problem: Problem, mask: np.ndarray) -> np.ndarray:
    """Return the valid flat mask of least energy among the ways to remove a volume's tunnels."""
    lattice = problem.energy.lattice
    box = window_round(mask, pixels=1)
    found = []
    inside, outside = (lattice.image(seeds)[box] for seeds in (problem.inside, problem.outside))
    for option in remove_tunnels(mask[box], inside, outside):
        whole = np.zeros_like(mask)
        whole[box] = option
        if problem.obeys_seeds(flat := lattice.flat(whole)) and problem.is_within_bounds(flat):
            found.append(flat)
    if not found:
        raise TopologyNotFound(
            "No mask without tunnels was found: the object's seeds may loop round the background's."
        )
    return min(found, key=problem.energy)


def connect_pairs(
    problem: Problem, mask: np.ndarray, pairs: Sequence[tuple[Point, Point]]
) -> Problem:
    """Return the problem with a cheap path of object seeds between each pair of pixels.

    The paper suggests such requests in its footnote 3.
    """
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
