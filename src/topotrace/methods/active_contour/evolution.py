"""Running BAC on many regions at once, a few steps at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.model import Model
from topotrace.methods.active_contour import mesh as meshes
from topotrace.methods.active_contour.descent import Descent
from topotrace.methods.active_contour.start import starting_regions
from topotrace.parameters import RefineSettings

_STEPS_PER_ROUND = 4  # the densities are fitted again after each round
_BLOCK = 256  # pixels; regions are taken block by block, which is kinder to the cache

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
            regions[index] = regions[index].replace(outline=outline, holes=holes)
        return regions

    def sides(self) -> np.ndarray:
        """All sides as (N, 2, 2) starts and ends: cheaper than `regions`, for drawing."""
        ring = self._links[:, meshes.RING]
        ours = (ring >= 0) & (ring < sum(map(len, self._rings.values())))
        return np.stack([self._points[ours], self._points[self._links[ours, meshes.NEXT]]], axis=1)


class Evolution:
    """Iterate over it for the states. Assign to `settings` meanwhile to steer it.

    `weights` may give any of the three λ by region, instead of the settings'. With `tethers`,
    each outline moves only so many pixels unless their edge proves to be very clear.
    """

    def __init__(
        self,
        picture: NormalisedImage,
        regions: Sequence[Region],
        settings: RefineSettings,
        *,
        model: Model | None = None,
        obstacles: Sequence[Region] = (),
        weights: dict[str, Weight] | None = None,
        tethers: Sequence[float] | None = None,
    ) -> None:
        self._tethers = tethers
        self.picture, self.settings, self.model = picture, settings, model
        self._inputs, self._obstacles = list(regions), list(obstacles)
        self._weights = {
            name: _per_region(name, weight, len(self._inputs))
            for name, weight in (weights or {}).items()
        }

    def __iter__(self) -> Iterator[State]:
        return self._states(only_last=False)

    def finish(self) -> State:
        return next(self._states(only_last=True))

    def _states(self, only_last: bool) -> Iterator[State]:
        evidence = self.model.evidence(self.picture) if self.model else None
        prepared = starting_regions(self._inputs, self._obstacles, self.picture.shape)
        starts = {index: start for index, start in enumerate(prepared) if start is not None}
        starts = dict(sorted(starts.items(), key=lambda item: _block_of(item[1])))
        outcomes = np.array([Outcome.NO_ROOM] * len(prepared), object)  # np.full would make strings
        if not starts:
            nothing = np.empty((0, 4), int)
            yield State(
                0, 0.0, tuple(outcomes), self._inputs, {}, np.empty((0, 2)), nothing, nothing
            )
            return
        live = np.array(list(starts))
        tethers = None if self._tethers is None else np.array(self._tethers)[live]
        descent = Descent(
            self.picture, list(starts.values()), self._obstacles, self.model, evidence, tethers
        )
        rings = dict(zip(starts, descent.rings, strict=True))
        settings, deadline = None, 0
        while settings != self.settings or Outcome.MOVING in outcomes:
            if settings is None or settings != self.settings:
                settings = self.settings
                deadline = descent.step + settings.max_steps
                descent.steer(
                    settings, {name: given[live] for name, given in self._weights.items()}
                )
            descent.advance(settings, min(_STEPS_PER_ROUND, deadline - descent.step))
            outcomes[live] = Outcome.SETTLED
            outcomes[live[descent.collapsed]] = Outcome.COLLAPSED
            unsettled = Outcome.MOVING if descent.step < deadline else Outcome.STEP_LIMIT
            outcomes[live[descent.forces.moving]] = unsettled
            if only_last and Outcome.MOVING in outcomes:
                continue
            mesh = descent.mesh
            copies = (mesh.points.copy(), mesh.links.copy(), mesh.rings.copy())
            yield State(descent.step, descent.energy, tuple(outcomes), self._inputs, rings, *copies)


def on_clear_edge(picture: NormalisedImage, regions: Sequence[Region]) -> list[bool]:
    """For each region, whether its edge is so clear that it cannot leak."""
    prepared = starting_regions(regions, (), picture.shape)
    starts = [start for start in prepared if start is not None]
    clear = iter(Descent(picture, starts, (), None, None).on_clear_edges() if starts else ())
    return [start is not None and bool(next(clear)) for start in prepared]


def _block_of(region: Region) -> tuple[float, ...]:
    return tuple(region.outline[0] // _BLOCK)


def _per_region(name: str, weight: Weight, count: int) -> np.ndarray:
    values = np.asarray(weight, float)
    if values.shape not in ((), (count,)) or not (np.isfinite(values) & (values >= 0)).all():
        raise TopoTraceError(f"{name} must be a number from 0 up, or {count} of them: {weight!r}.")
    return np.broadcast_to(values, count)
