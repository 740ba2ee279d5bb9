"""Running BAC on many regions at once, a few steps at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, partial

import numpy as np

from topotrace.curves.region import Region, polygons_of
from topotrace.curves.rings import oriented
from topotrace.curves.trace import from_labels
from topotrace.errors import TopoTraceError
from topotrace.evidence.evidence import Evidence
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.active_contour.descent import STEPS_PER_FIT, Descent
from topotrace.methods.active_contour.energy import ContourEnergy
from topotrace.methods.active_contour.failures import (
    close_slits,
    displaced_by,
    has_collapsed,
    has_run_away,
    prune_spurs,
)
from topotrace.methods.active_contour.mesh import Contours
from topotrace.methods.active_contour.start import starting_regions
from topotrace.models.shapes import ElasticShapes
from topotrace.parameters import RefineSettings

logger = logging.getLogger(__name__)

_BLOCK = 256  # pixels; regions are taken block by block, for cache locality

Weight = float | Sequence[float] | np.ndarray


class Outcome(StrEnum):
    """An outcome says why a region has stopped, if it has.

    A region that collapsed or ran away is back at its start in the last state.
    """

    MOVING = "moving"
    SETTLED = "settled"
    STEP_LIMIT = "reached the step limit"
    HOLE_SHRANK = "had a hole shrink to a point"
    COLLAPSED = "collapsed"
    RAN_AWAY = "ran away"
    NO_ROOM = "had no room"


@dataclass(frozen=True)
class State:
    """A state is one moment of an evolution, and every state is a valid result.

    Only in the last have the regions that collapsed or ran away gone back to their starts.

    Attributes
    ----------
    step : int
        The number of steps taken so far.
    outcomes : tuple of Outcome
        For each region, why it has stopped, if it has.
    regions : list of Region
        The regions at this moment, in the order given.
    energy : float
        The energy of these regions, less that of the starting ones.

    Examples
    --------
    >>> import numpy as np
    >>> import topotrace as tt
    >>> image = np.pad(np.ones((20, 20)), 20)
    >>> rough = tt.Region([[16, 16], [43, 16], [43, 43], [16, 43]])
    >>> state = tt.evolve(image, [rough]).finish()
    >>> print(*state.outcomes)
    settled
    >>> state.energy < 0
    True
    """

    step: int
    outcomes: tuple[Outcome, ...]
    _inputs: Sequence[Region] = field(repr=False)
    _rings: dict[int, range] = field(default_factory=dict, repr=False)  # by input region
    _contours: Contours = field(default_factory=Contours.empty, repr=False)
    _energy: ContourEnergy | None = field(default=None, repr=False)
    _results: Sequence[Region] | None = field(default=None, repr=False)  # in the last state

    @property
    def regions(self) -> list[Region]:
        """The regions come in the order given. One that had no room is unchanged."""
        if self._results is not None:
            return list(self._results)
        regions = list(self._inputs)
        for index, rings in self._rings.items():
            outline, *holes = map(self._contours.ring, rings)
            regions[index] = regions[index].replace(outline=outline, holes=holes)
        return regions

    @cached_property
    def energy(self) -> float:
        """The energy is F of Luo and Strait's equation 1, evaluated when it is first read.

        It is relative to the starting outlines, under this moment's densities and weights. It can
        rise where those change, or where the shape prior completes a hidden part.
        """
        return self._energy.of(self._contours) if self._energy else 0.0

    def sides(self) -> np.ndarray:
        """Return all sides as (N, 2, 2) starts and ends, which is cheaper than `regions`."""
        sides = self._contours.sides(ring_count=sum(map(len, self._rings.values())))
        return np.stack([sides.starts, sides.ends], axis=1)


class Evolution:
    """An evolution yields the states of BAC. Assign to `settings` meanwhile to steer it.

    Parameters
    ----------
    image : NormalisedImage
    regions : sequence of Region
        The starting outlines.
    settings : RefineSettings
    evidence : Evidence, optional
        It replaces the densities of the image. `Model.evidence` gives it.
    is_guide : bool
        Whether the image's densities stay, and the evidence only holds outlines near its edges.
    shapes : ElasticShapes, optional
        The shape prior, as in `Model.shape`.
    obstacles : sequence of Region
        Fixed regions that the others stay out of.
    weights : dict, optional
        Any of the three λ by name, with a value for each region, in place of the settings'.
    reaches : sequence of float, optional
        Without evidence, how many pixels each outline may move until it finds a very clear edge.

    Examples
    --------
    Scripts get one from `evolve`.

    >>> import numpy as np
    >>> import topotrace as tt
    >>> rough = tt.Region([[16, 16], [43, 16], [43, 43], [16, 43]])
    >>> evolution = tt.evolve(np.pad(np.ones((20, 20)), 20), [rough])
    >>> isinstance(evolution, tt.Evolution), len(evolution.finish().regions)
    (True, 1)
    """

    def __init__(
        self,
        image: NormalisedImage,
        regions: Sequence[Region],
        settings: RefineSettings,
        *,
        evidence: Evidence | None = None,
        is_guide: bool = False,
        shapes: ElasticShapes | None = None,
        obstacles: Sequence[Region] = (),
        weights: dict[str, Weight] | None = None,
        reaches: Sequence[float] | None = None,
    ) -> None:
        self.image = image
        self.settings = settings
        self._evidence, self._is_guide = evidence, is_guide
        self._shapes = shapes
        self._inputs = list(regions)
        self._obstacles = [*obstacles, *(from_labels(~image.valid) if image.has_gaps else ())]
        self._reaches = reaches
        self._weights = {
            name: _broadcast_weight(name, weight, len(self._inputs))
            for name, weight in (weights or {}).items()
        }

    def __iter__(self) -> Iterator[State]:
        return self._states(only_last=False)

    def finish(self) -> State:
        """Run until every region has stopped, and return the last state."""
        return next(self._states(only_last=True))

    def _states(self, only_last: bool) -> Iterator[State]:
        prepared = starting_regions(self._inputs, self._obstacles, self.image.shape)
        starts = {index: start for index, start in enumerate(prepared) if start is not None}
        starts = dict(sorted(starts.items(), key=lambda item: _block_of(item[1])))
        outcomes = np.array([Outcome.NO_ROOM] * len(prepared), object)  # np.full would make strings
        if not starts:
            yield State(0, tuple(outcomes), self._inputs)
            return
        live = np.array(list(starts))
        weights = {name: weight[live] for name, weight in self._weights.items()}
        reaches = None if self._reaches is None else np.array(self._reaches)[live]
        descent = Descent(
            self.image,
            list(starts.values()),
            self._obstacles,
            self._evidence,
            self._shapes,
            reaches,
            is_guide=self._is_guide,
        )
        rings = dict(zip(starts, descent.rings, strict=True))
        settings = None
        last_step = 0
        while settings != self.settings or Outcome.MOVING in outcomes:
            if settings is None or settings != self.settings:
                settings = self.settings
                last_step = descent.step + settings.max_steps
                descent.steer(settings, weights)
            descent.advance(settings, min(STEPS_PER_FIT, last_step - descent.step))
            outcomes[live] = Outcome.SETTLED
            unsettled = Outcome.MOVING if descent.step < last_step else Outcome.STEP_LIMIT
            outcomes[live[descent.forces.moving]] = unsettled
            if only_last and Outcome.MOVING in outcomes:
                continue
            contours = Contours.of(descent.mesh)
            state = State(
                descent.step, tuple(outcomes), self._inputs, rings, contours, descent.energy()
            )
            yield (
                state
                if Outcome.MOVING in outcomes
                else self._revert_failures(state, starts, descent)
            )

    def _revert_failures(self, state: State, starts: dict[int, Region], descent: Descent) -> State:
        """Return the last state with each failed region marked, and back at its start."""
        as_stopped = state.regions
        polygons_of(as_stopped)  # which gives them their areas
        regions, outcomes = list(as_stopped), list(state.outcomes)
        for position, (index, start) in enumerate(starts.items()):
            log_ratios = partial(descent.log_ratios, position)
            spacing = descent.forces.spacing[position]
            regions[index] = prune_spurs(regions[index], spacing, self.image.shape, log_ratios)
            if descent.is_occluded[position]:
                others = [*self._obstacles, *(regions[i] for i in starts if i != index)]
                regions[index] = close_slits(
                    regions[index], spacing, self.image.shape, log_ratios, others
                )
            if has_collapsed(start, regions[index], spacing):
                outcomes[index] = Outcome.COLLAPSED
            elif has_run_away(start, regions[index], self.image.shape, log_ratios):
                outcomes[index] = Outcome.RAN_AWAY
            elif descent.collapsed[position] and start.holes:
                outcomes[index] = Outcome.HOLE_SHRANK
        failed = [i for i in starts if outcomes[i] in (Outcome.COLLAPSED, Outcome.RAN_AWAY)]
        displaced = displaced_by(failed, starts, {index: regions[index] for index in starts})
        if failed:
            logger.info("%d outlines collapsed or ran away, and keep their starts.", len(failed))
        for index in failed:
            regions[index] = starts[index]
        if displaced:
            fixed = [regions[index] for index in sorted(starts.keys() - displaced)]
            again = self._run_again({index: starts[index] for index in displaced}, fixed)
            for index, region, outcome in zip(
                displaced, again.regions, again.outcomes, strict=True
            ):
                regions[index], outcomes[index] = region, outcome
        contours = state._contours
        if regions != as_stopped:
            contours = _contours_of([regions[index] for index in starts])
        return replace(state, outcomes=tuple(outcomes), _contours=contours, _results=regions)

    def _run_again(self, starts: dict[int, Region], fixed: Sequence[Region]) -> State:
        """Refine some of the regions from their starts, while the `fixed` ones stay."""
        return Evolution(
            self.image,
            list(starts.values()),
            self.settings,
            evidence=self._evidence,
            is_guide=self._is_guide,
            shapes=self._shapes,
            obstacles=[*self._obstacles, *fixed],
            weights={name: weight[list(starts)] for name, weight in self._weights.items()},
            reaches=None if self._reaches is None else [self._reaches[index] for index in starts],
        ).finish()


def on_clear_edge(image: NormalisedImage, regions: Sequence[Region]) -> list[bool]:
    """Return whether each region's edge is so clear that its outline cannot leak."""
    prepared = starting_regions(regions, (), image.shape)
    starts = {index: start for index, start in enumerate(prepared) if start is not None}
    clear = np.zeros(len(regions), bool)
    if starts:
        clear[list(starts)] = Descent(image, list(starts.values())).on_clear_edges()
    return clear.tolist()


def _contours_of(regions: Sequence[Region]) -> Contours:
    rings = [
        oriented(ring, hole=number > 0)
        for region in regions
        for number, ring in enumerate(region.rings)
    ]
    owners = [index for index, region in enumerate(regions) for _ in region.rings]
    return Contours.linking(rings, owners)


def _block_of(region: Region) -> tuple[float, ...]:
    return tuple(region.outline[0] // _BLOCK)


def _broadcast_weight(name: str, weight: Weight, count: int) -> np.ndarray:
    values = np.asarray(weight, float)
    if values.shape not in ((), (count,)) or not (np.isfinite(values) & (values >= 0)).all():
        raise TopoTraceError(f"{name} must be a number from 0 up, or {count} of them: {weight!r}.")
    return np.broadcast_to(values, count)
