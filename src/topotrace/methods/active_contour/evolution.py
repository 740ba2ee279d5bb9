"""Running BAC on many regions at once, a few steps at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import shapely

from topotrace.appearance.densities import BINS
from topotrace.curves.overlap import frame_of, polygons_in, valid_area
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.rings import oriented
from topotrace.errors import TopoTraceError
from topotrace.imaging.filters import blur
from topotrace.imaging.picture import Picture
from topotrace.methods.active_contour import mesh as meshes
from topotrace.methods.active_contour.forces import Forces, advance, estimate_densities
from topotrace.methods.active_contour.start import starting_regions
from topotrace.parameters import RefineSettings

_STEPS_PER_ROUND = 4  # the densities are fitted again after each round

Weight = float | Sequence[float] | np.ndarray


class Outcome(StrEnum):
    """Why a region has stopped, if it has."""

    MOVING = "moving"
    SETTLED = "settled"
    STEP_LIMIT = "reached the step limit"
    COLLAPSED = "collapsed"
    NO_ROOM = "had no room"


@dataclass(frozen=True)
class State:
    """A moment of an evolution. Every one is a valid result."""

    step: int
    energy: float  # relative to the start
    outcomes: tuple[Outcome, ...]
    _inputs: Sequence[Region]
    _rings: dict[int, range]  # by input region
    _points: np.ndarray
    _links: np.ndarray
    _table: np.ndarray

    @property
    def regions(self) -> list[Region]:
        """In the order given. One that had no room is unchanged."""
        regions = list(self._inputs)
        for index, rings in self._rings.items():
            outline, *holes = (
                self._points[meshes.ring_vertices(self._links, head, size)]
                for head, size, _ in self._table[rings]
            )
            regions[index] = regions[index].but(outline=outline, holes=holes)
        return regions

    def sides(self) -> np.ndarray:
        """All sides as (N, 2, 2) starts and ends: cheaper than `regions`, for drawing."""
        ring = self._links[:, meshes.RING]
        ours = (ring >= 0) & (ring < sum(map(len, self._rings.values())))
        return np.stack([self._points[ours], self._points[self._links[ours, meshes.NEXT]]], axis=1)


class Evolution:
    """Iterate over it for the states. Assign to `settings` meanwhile to steer it.

    `weights` may give `lambda_image` and `lambda_smooth` by region, instead of the settings'.
    """

    def __init__(
        self,
        picture: Picture,
        regions: Sequence[Region],
        settings: RefineSettings,
        *,
        obstacles: Sequence[Region] = (),
        weights: dict[str, Weight] | None = None,
    ) -> None:
        self.picture, self.settings = picture, settings
        self._inputs, self._obstacles = list(regions), list(obstacles)
        self._weights = {
            name: _per_region(name, weight, len(self._inputs))
            for name, weight in (weights or {}).items()
        }

    def __iter__(self) -> Iterator[State]:
        prepared = starting_regions(self._inputs, self._obstacles, self.picture.shape)
        starts = {index: start for index, start in enumerate(prepared) if start is not None}
        outcomes = np.full(len(prepared), Outcome.NO_ROOM, object)
        if not starts:
            nothing = np.empty((0, 4), int)
            yield State(
                0, 0.0, tuple(outcomes), self._inputs, {}, np.empty((0, 2)), nothing, nothing
            )
            return
        live = np.array(list(starts))
        forces = _forces(self.picture, list(starts.values()))
        mesh = _mesh(list(starts.values()), self._obstacles, forces.spacing, self.picture.shape)
        first_ring = np.cumsum([0] + [len(start.rings) for start in starts.values()])
        rings = dict(zip(starts, map(range, first_ring[:-1], first_ring[1:]), strict=True))
        memory, collapsed = np.zeros((0, 2)), np.zeros(len(live), bool)
        step, energy, settings, deadline = 0, 0.0, None, 0
        while True:
            if settings != self.settings:  # new weights wake every outline
                settings, forces.moving[:] = self.settings, True
                deadline = step + settings.max_steps
                for name in ("lambda_image", "lambda_smooth"):
                    given = self._weights.get(name)
                    getattr(forces, name)[:] = (
                        getattr(settings, name) if given is None else given[live]
                    )
            assert settings is not None
            steps = min(_STEPS_PER_ROUND, deadline - step)
            mesh = meshes.with_room(mesh)
            if len(memory) < len(mesh.points):
                memory = np.zeros((len(mesh.points), 2))
            estimate_densities(mesh, forces, first_ring, settings.bandwidth or 0.0, settings.pooled)
            moves, count, change, shrunk = advance(mesh, forces, memory, steps).T
            step, energy = step + steps, energy + float(change.sum())
            collapsed = np.where(forces.moving, shrunk > 0, collapsed)
            forces.moving[:] &= moves >= count * settings.tolerance**2
            outcomes[live] = Outcome.SETTLED
            outcomes[live[collapsed]] = Outcome.COLLAPSED
            outcomes[live[forces.moving]] = (
                Outcome.MOVING if step < deadline else Outcome.STEP_LIMIT
            )
            copies = (mesh.points.copy(), mesh.links.copy(), mesh.rings.copy())
            yield State(step, energy, tuple(outcomes), self._inputs, rings, *copies)
            if Outcome.MOVING not in outcomes and settings == self.settings:
                return

    def finish(self) -> State:
        for state in self:  # noqa: B007
            pass
        return state


def _per_region(name: str, weight: Weight, count: int) -> np.ndarray:
    values = np.asarray(weight, float)
    if values.shape not in ((), (count,)) or not (np.isfinite(values) & (values >= 0)).all():
        raise TopoTraceError(f"{name} must be a number from 0 up, or {count} of them: {weight!r}.")
    return np.broadcast_to(values, count)


def _forces(picture: Picture, regions: Sequence[Region]) -> Forces:
    """Spacing and bands follow each region's thickness, so large objects cost no more."""
    thickness = np.array([2 * region.area / region.perimeter for region in regions])
    spacing = np.maximum(thickness / 30, 1.5)
    factor = max(int(spacing.min() / 2), 1)
    smoothing = max(picture.denoising_blur(factor, 4.0), 0.3 * spacing.min() / factor)
    count = len(regions)
    return Forces(
        values=blur(picture.values(factor), smoothing),
        factor=factor,
        axes=np.zeros((count, picture.channels + 1)),
        tables=np.zeros((count, BINS)),
        spacing=spacing,
        band=np.maximum(0.7 * thickness, 4.0),
        lambda_image=np.zeros(count),
        lambda_smooth=np.zeros(count),
        moving=np.ones(count, bool),
    )


def _mesh(
    regions: Sequence[Region],
    obstacles: Sequence[Region],
    spacing: np.ndarray,
    shape: tuple[int, int],
) -> meshes.Mesh:
    frame, longest = frame_of(shape), meshes.LONGEST_SIDE * spacing.max()
    fixed = [
        obstacle.shaped(part)
        for obstacle in obstacles
        for part in polygons_in(valid_area(obstacle).intersection(frame))
    ]
    owner = np.zeros((shape[0] + 2, shape[1] + 2), np.int32)
    rings, owners, group, labels = [], [], [0], dict[int, int]()
    for index, region in enumerate((*regions, *fixed)):
        window, mask = rasterise(region, shape)
        owner[1:-1, 1:-1][window][mask] = index + 1
        group.append(labels.setdefault(region.label, index + 1) if region.label else index + 1)
        for number, ring in enumerate(region.rings):
            side = 1.4 * spacing[index] if index < len(regions) else 0.99 * longest
            line = shapely.segmentize(shapely.linearrings(oriented(ring, hole=number > 0)), side)
            rings.append(shapely.get_coordinates(line)[:-1])
            owners.append(index)
    return meshes.build_mesh(rings, owners, owner, np.array(group), longest)
