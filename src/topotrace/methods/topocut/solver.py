"""This module runs TopoCut on a given energy."""

import logging
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.trace import as_labels
from topotrace.errors import ImpossibleTopology, TopoTraceError
from topotrace.generators import map_yields, run_to_end
from topotrace.methods.topocut.bounded import Problem, refuse_if_impossible
from topotrace.methods.topocut.energy import (
    Energy,
    Smoothness,
    face_weights,
    pair_steps,
    require_memory,
)
from topotrace.methods.topocut.flow import Flow, LocalFlow
from topotrace.methods.topocut.search import Point, Search, connect_pairs
from topotrace.parameters import Recipe, TopologySettings, refuse_options
from topotrace.topology.betti import TopologyBounds, label_holes

logger = logging.getLogger(__name__)

# These are the values of seeds. 0 is unmarked, and each value from OBJECT up is an object.
BACKGROUND = 1
OBJECT = 2
Spacing = Sequence[float] | np.ndarray


class Edit(IntEnum):
    """An edit says how a pixel differs from the plain cut for the topology's sake."""

    BRIDGED = 1
    REMOVED = 2
    FILLED = 3
    OPENED = 4


@dataclass(frozen=True)
class Solution:
    """A solution is a valid mask together with the plain cut that it came from."""

    mask: np.ndarray
    plain: np.ndarray  # the cut with no regard for topology

    def edits(self) -> np.ndarray:
        """Return an image of each changed pixel's `Edit`, with 0 elsewhere."""
        edits = np.zeros(self.mask.shape, np.uint8)
        added = self.mask & ~self.plain
        lost = self.plain & ~self.mask
        if added.any():
            edits[added] = np.where(label_holes(self.plain)[0][added], Edit.FILLED, Edit.BRIDGED)
        if lost.any():
            pieces, count = ndi.label(self.plain)
            survives = np.bincount(pieces[self.mask], minlength=count + 1) > 0
            edits[lost] = np.where(survives[pieces[lost]], Edit.OPENED, Edit.REMOVED)
        return edits


def placed(
    iterations: Generator[np.ndarray, None, Solution],
    window: tuple[slice, ...],
    shape: tuple[int, ...],
) -> Generator[np.ndarray, None, Solution]:
    """Run a cut of a window, giving its masks the whole image's shape."""

    def to_full_size(part: np.ndarray) -> np.ndarray:
        full = np.zeros(shape, bool)
        full[window] = part
        return full

    solution = yield from map_yields(iterations, to_full_size)
    return Solution(to_full_size(solution.mask), to_full_size(solution.plain))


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
    """Find a mask of low energy that has the topology asked for.

    The energy is Σ unary·y + smoothness·(pairs that the outline parts), equation 2 of [1]_. Its
    minimum cut is repaired and cut again until it is valid, as in section 3.2. A minimum cut that
    is already valid is the optimum; otherwise a valid mask of lower energy may exist.

    Parameters
    ----------
    unary : 2D or 3D array
        The cost of putting each pixel in the object (equation 1). Negative values favour it.
    smoothness : float, or one array for each direction
        The cost of parting two neighbours.
        The directions are along each axis, then with `neighbours=8` down-right and down-left.
        An array gives the weight of the pair that starts at each pixel.
    components, holes : int, optional
        The most pieces and holes that the mask may have. None leaves a count free.
    tunnels : 0 or None
        In 3D, where `holes` are cavities, 0 forbids tunnels.
    exact : bool
        If true, the counts are exact, and each piece and hole has at least `min_size` pixels.
    seeds : array, optional
        0 is unmarked, 1 background, 2 and above object. They are never overruled.
    hole_seeds : boolean array, optional
        In 2D, background that the object has to close round.
    connect : pairs of pixels
        Each pair ends up in one piece.
    neighbours : int, optional
        A pixel has 4 (the default) or 8 neighbours in 2D, and 6 in 3D.
    spacing : floats, optional
        A voxel's size, which scales a single smoothness along each axis.
    **options
        The other fields of `TopologySettings`: `strategy`, `eagerness` and `min_size`.

    Returns
    -------
    mask : boolean array
        The object, in the shape of `unary`.

    Raises
    ------
    ImpossibleTopology
        If the seeds or the image's size rule the request out.
    TopologyNotFound
        If no mask was found, although one may exist. Without seeds, this needs exact counts that
        nearly fill the image.

    References
    ----------
    .. [1] C. Chen, D. Freedman and C. H. Lampert, "Enforcing topological constraints in random
           field image segmentation", CVPR, 2011.

    Examples
    --------
    Of three pieces, the two with a cheap gap are bridged, and the third is deleted.

    >>> import numpy as np
    >>> from topotrace import topocut
    >>> unary = np.array([[-5, 1, -4, 9, -3]])
    >>> topocut(unary, 0, components=1).astype(int)
    array([[1, 1, 1, 0, 0]])
    """
    options |= {"components": components, "holes": holes, "tunnels": tunnels, "exact": exact}
    settings = Recipe().with_options_for(["topology"], options).topology
    check_topology_options(options | {"hole_seeds": hole_seeds}, settings, np.ndim(unary))
    if isinstance(smoothness, Sequence) or np.ndim(smoothness):
        refuse_options({"spacing": spacing}, ["spacing"], "on a smoothness for each direction")
    elif spacing is not None:
        sides = checked_spacing(spacing, np.ndim(unary))
        steps = np.array(pair_steps(len(sides), neighbours))
        lengths = np.linalg.norm(steps * sides, axis=1)
        smoothness = face_weights(float(smoothness), lengths.tolist())
    iterations = solve(
        unary,
        smoothness,
        settings,
        seeds=seeds,
        hole_seeds=hole_seeds,
        connect=connect,
        neighbours=neighbours,
    )
    return run_to_end(iterations).mask


def check_topology_options(given: Mapping[str, Any], settings: TopologySettings, ndim: int) -> None:
    """Raise an error if an option would be ignored.

    `given` holds what the caller asked for by name, and `settings` all that is in force.
    """
    if ndim == 2:
        refuse_options(given, ["tunnels"], "in 2D; use holes")
    if settings.components is None and settings.holes is None:
        refuse_options(given, ["exact", "strategy"], "without a count of components or holes")
    if settings.components is None:
        refuse_options(given, ["eagerness"], "without a count of components")
    if not settings.exact and settings.strategy == "robustness":
        refuse_options(given, ["eagerness"], "with the robustness strategy")
    if not settings.exact and given.get("hole_seeds") is None:
        refuse_options(given, ["min_size"], "without exact counts or hole seeds")


def checked_seeds(seeds: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Return the seeds as a label image, or raise an error if they do not fit the shape."""
    seeds = np.zeros(shape, np.uint8) if seeds is None else np.asarray(seeds)
    if seeds.shape != shape:
        raise TopoTraceError(f"The seeds have shape {seeds.shape}, but the image has {shape}.")
    if seeds.dtype == bool:
        raise TopoTraceError("Seeds are numbers: 0 unmarked, 1 background, 2 and above objects.")
    return as_labels(seeds)


def checked_spacing(spacing: Spacing | None, ndim: int) -> list[float]:
    """Return a voxel's size along each axis, or raise an error if it is not one."""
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
    discount_specks: bool = False,
) -> Generator[np.ndarray, None, Solution]:
    """Run `topocut`, yielding the mask of each iteration, and return the solution.

    Pixels where `settled` is 1 (object) or -1 (background) change only for the topology's sake.
    With `discount_specks`, small pieces and holes count for less than their energy.
    """
    unary = np.asarray(unary)
    flow = flow or LocalFlow()
    if unary.ndim not in (2, 3) or not unary.size or unary.dtype.kind not in "biuf":
        raise TopoTraceError(f"The unaries must be a 2D or 3D array of numbers: {unary.shape}.")
    seeds = checked_seeds(seeds, unary.shape)
    hole_seeds = np.zeros(unary.shape, bool) if hole_seeds is None else np.asarray(hole_seeds) != 0
    if hole_seeds.shape != unary.shape or (hole_seeds & (seeds >= OBJECT)).any():
        raise TopoTraceError("The hole seeds must fit the image and keep off the object's seeds.")
    if hole_seeds.any() and unary.ndim == 3:
        raise TopoTraceError(
            "hole_seeds work only in 2D. In a volume, mark cavities as background."
        )
    if hole_seeds.any() and settings.holes == 0:
        raise ImpossibleTopology("Impossible, because a hole is marked and no holes are allowed.")
    free = seeds == 0 if settled is None else (seeds == 0) & (settled == 0)
    require_memory(unary.size, int(free.sum()), len(pair_steps(unary.ndim, neighbours)))
    energy = Energy.of(unary, smoothness, neighbours)
    lattice = energy.lattice
    problem = Problem(
        energy,
        TopologyBounds(settings.components, settings.holes),
        inside=lattice.flat(seeds >= OBJECT),
        outside=lattice.flat((seeds == BACKGROUND) | hole_seeds),
        by_robustness=settings.strategy == "robustness",
        eagerness=settings.eagerness,
        # In 3D a bridge is so thin that nearly every speck would be worth one.
        discount_specks=discount_specks or unary.ndim == 3,
    )
    settled = None if settled is None else lattice.flat(settled)
    graph_cut = problem.make_graph_cut(flow, settled)
    plain = graph_cut.cut()
    yield lattice.image(plain)
    adds_seeds = bool(connect or settings.exact or hole_seeds.any())
    if adds_seeds:
        refuse_if_impossible(problem)
        problem = connect_pairs(problem, plain, connect)
    search = Search(problem, settings, plain, lattice.flat(hole_seeds), flow, settled, adds_seeds)
    iterations = (
        search.find_exactly(graph_cut) if settings.exact else search.find_at_most(graph_cut)
    )
    mask = yield from map_yields(iterations, lattice.image)
    if changed := np.count_nonzero(mask != plain):
        logger.info("For its topology, the mask differs from the plain cut in %d pixels.", changed)
    return Solution(lattice.image(mask).copy(), lattice.image(plain))
