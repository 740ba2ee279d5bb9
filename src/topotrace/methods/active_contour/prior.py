"""The pull of a shape prior on one ring."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.methods.active_contour.occluders import Occluder
from topotrace.shape.completion import complete, signed_distance
from topotrace.shape.registration import Registration, improve, register
from topotrace.shape.srvf import as_complex, as_outline, points_at
from topotrace.shape.statistics import ShapePrior

LogRatioAt = Callable[[np.ndarray], np.ndarray]  # at (N, 2) points

_SEEN_LOG_RATIO = 0.8  # with this much on either side of an outline, its edge is fully seen
_VISIBILITY_BLUR = 2  # vertices
_PULL_WHERE_SEEN = 0.1  # for each point spacing off the target
_PULL_WHERE_HIDDEN = 1.0
_COMPLETE_AT = (0, 2, 5)  # the updates at which training shapes are posed on the ring
_TRUSTED_VISIBILITY = 0.7  # they are posed on the vertices that are seen better than this
_WHOLE_SHARE = 0.93  # a ring with more such vertices needs no completion
_MIN_SHARE = 0.25  # and one with fewer gives too little to go on
_MIN_SEEN = 6

# These apply under an occluder.
_MIN_UNCOVERED_SHARE = 0.4  # of a ring
_SHADE_PROBE = 2.5  # cells either side of an edge
_EDGE_SAMPLES = 20  # within that reach
_SHADE_WEIGHT = 3  # a contradiction by even shades counts for more than one by evidence
_HIDDEN_WEIGHT = 0.2  # of two shapes that fit alike, the one that invents less is better
_SCALES = (1, 1.3)  # the whole may be larger than what is seen of it
_MAX_COST_WITH_PIECES = 4  # times the cost without the pieces that lie beyond it


class Alignment(NamedTuple):
    """How a ring was last registered to the mean shape. The next registration starts from it."""

    start: complex  # the point of the ring that matches the mean's first
    rotation: complex


class RingPrior:
    """A shape prior as it acts on one ring, which begins as `start`.

    Where the edge is seen, the ring follows the gradient of E_prior, gently. Where it is not,
    that gradient is too short-sighted to regrow a whole part, so the ring is drawn to training
    shapes that have been posed on what is seen. The edge is looked for `probe` pixels either side.
    """

    def __init__(self, prior: ShapePrior, start: np.ndarray, hole: bool, probe: float) -> None:
        self.prior = prior
        self.alignment: Alignment | None = None
        self._start = start
        self._probe = probe
        self._direction = -1 if hole else 1  # a hole runs the other way round from its shape
        self._updates = 0
        self._completions: list[np.ndarray] = []
        self._is_occluded = False

    def complete_under(self, occluder: Occluder, *, thorough: bool) -> bool:
        """Pose the training shapes on what an occluder leaves of the ring, once and for all.

        Return whether the ring runs on under it. If not, the occluder only lies beside a whole
        object, and nothing changes. A `thorough` search also tries mirror images and a larger size.
        """
        curve = self._curve(self._start)
        depth = occluder.depth_at(as_outline(curve))
        probe = _SHADE_PROBE * occluder.grid.spacing
        inner, outer = self._either_side(curve, probe * _normals(curve), occluder.log_odds_at)
        visible = (depth == 0) & (inner > _SEEN_LOG_RATIO) & (outer < -_SEEN_LOG_RATIO)
        if visible.all() or visible.mean() < _MIN_UNCOVERED_SHARE:
            return False
        # A start that was drawn roughly would pass its error on to the hidden part.
        steps = probe * np.linspace(-1, 1, _EDGE_SAMPLES)[:, None] * _normals(curve)
        shades = self._direction * occluder.log_odds_at(as_outline((curve + steps).ravel()))
        share_inside = (shades.reshape(steps.shape) > 0).mean(axis=0)
        curve = curve + visible * (2 * share_inside - 1) * steps[-1]
        examples, scales = self.prior.examples, _SCALES if thorough else _SCALES[:1]
        if thorough:
            examples = np.concatenate([examples, examples.conj()[:, ::-1]])

        def contradiction(posed: np.ndarray) -> float:
            hidden_share = float(np.mean(occluder.depth_at(as_outline(posed)) > 0))
            against = self._contradiction(occluder.log_odds_at, posed)
            return _SHADE_WEIGHT * against + _HIDDEN_WEIGHT * hidden_share

        found = complete(examples, curve, visible, contradiction, scales)
        if self._direction > 0 and len(occluder.beyond) >= _MIN_SEEN:
            points = np.append(curve, as_complex(occluder.beyond))
            visible = np.pad(visible, (0, len(occluder.beyond)), constant_values=True)
            joined = complete(examples, points, visible, contradiction, scales)
            found = joined if joined.cost < _MAX_COST_WITH_PIECES * found.cost else found
        reach = np.median([occluder.depth_at(as_outline(each)).max() for each in found.curves])
        if max(reach, depth.max()) > self._probe or occluder.is_taken_for_object:
            self._completions, self._is_occluded = found.curves, True
        return self._is_occluded

    def pull(self, ring: np.ndarray, log_ratio: LogRatioAt) -> tuple[np.ndarray, np.ndarray]:
        """Return the point that each vertex is drawn to, and how strongly."""
        curve = self._curve(ring)
        normals = _normals(curve)
        inner, outer = self._either_side(curve, self._probe * normals, log_ratio)
        seen = np.clip(2 * np.minimum(inner, -outer) / _SEEN_LOG_RATIO - 1, 0, 1)
        seen = ndi.gaussian_filter1d(seen, _VISIBILITY_BLUR, mode="wrap")
        offsets = (self._descent(curve) * normals.conj()).real
        if self._updates in _COMPLETE_AT and not self._is_occluded:
            self._complete(curve, seen > _TRUSTED_VISIBILITY, log_ratio)
        if self._completions:
            depth = np.mean([signed_distance(each, curve) for each in self._completions], axis=0)
            offsets = seen * offsets + (1 - seen) * depth
        self._updates += 1
        targets = as_outline(curve + offsets * normals)
        strengths = seen * _PULL_WHERE_SEEN + (1 - seen) * _PULL_WHERE_HIDDEN
        return targets[:: self._direction], strengths[:: self._direction]

    def energy(self, ring: np.ndarray, alignment: Alignment | None = None) -> float:
        """Return E_prior of a position of the ring. An earlier `alignment` saves a search."""
        curve = self._curve(ring)
        found = self._register(curve, alignment)
        return self.prior.energy(points_at(curve, found.times), found.rotation)

    @cached_property
    def starting_energy(self) -> float:
        """This is E_prior of the ring as it began."""
        return self.energy(self._start)

    def _curve(self, ring: np.ndarray) -> np.ndarray:
        return as_complex(ring)[:: self._direction].copy()

    def _either_side(
        self, curve: np.ndarray, offsets: np.ndarray, log_ratio: LogRatioAt
    ) -> np.ndarray:
        probes = np.concatenate([curve - offsets, curve + offsets])
        return self._direction * log_ratio(as_outline(probes)).reshape(2, -1)

    def _register(self, curve: np.ndarray, alignment: Alignment | None) -> Registration:
        if alignment is None:
            return register(self.prior.points, curve)
        start = _vertex_times(curve)[abs(curve - alignment.start).argmin()]
        return improve(self.prior.points, curve, start, alignment.rotation, steps=1)

    def _descent(self, curve: np.ndarray) -> np.ndarray:
        """Return each vertex's move down E_prior: β_new − u in Luo and Strait's appendix A."""
        may_have_regrown = self._updates in _COMPLETE_AT and self._completions
        found = self._register(curve, None if may_have_regrown else self.alignment)
        points = points_at(curve, found.times)
        self.alignment = Alignment(points[0], found.rotation)
        moves = self.prior.descend(points, found.rotation) - points
        return np.interp(_vertex_times(curve), found.times, moves, period=1)

    def _contradiction(self, log_ratio: LogRatioAt, posed: np.ndarray) -> float:
        inner, outer = self._either_side(posed, self._probe * _normals(posed), log_ratio)
        return float(np.mean((inner < -_SEEN_LOG_RATIO) | (outer > _SEEN_LOG_RATIO)))

    def _complete(self, curve: np.ndarray, seen: np.ndarray, log_ratio: LogRatioAt) -> None:
        if seen.mean() > _WHOLE_SHARE:
            self._completions = []
        elif seen.sum() >= max(_MIN_SHARE * len(seen), _MIN_SEEN):
            contradiction = partial(self._contradiction, log_ratio)
            self._completions = complete(self.prior.examples, curve, seen, contradiction).curves


def _vertex_times(curve: np.ndarray) -> np.ndarray:
    """Return how far round the curve each vertex is, as a share of its length."""
    along = np.cumsum(abs(curve - np.roll(curve, 1)))
    return (along - along[0]) / along[-1]


def _normals(curve: np.ndarray) -> np.ndarray:
    tangents = np.roll(curve, -1) - np.roll(curve, 1)
    return -1j * tangents / (abs(tangents) + 1e-12)
