"""The pull of a shape prior on one ring."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage as ndi

from topotrace.shape.completion import completions, depth_within
from topotrace.shape.registration import improve, register
from topotrace.shape.srvf import as_outline, at
from topotrace.shape.statistics import ShapePrior

LogRatioAt = Callable[[np.ndarray], np.ndarray]  # at (N, 2) points

_CLEAR = 0.8  # the log ratio, either side of an outline, at which its edge counts as seen
_WHERE_SEEN, _WHERE_HIDDEN = 0.1, 1.0  # the pull for each point spacing off the target
_COMPLETE_AT = (0, 2, 5)  # the updates at which the pose is searched for


class RingPrior:
    """Where the edge is seen, the ring follows the gradient of E_prior, gently. Where it is not,
    that gradient is too short-sighted to regrow a whole part, so the ring is drawn to training
    shapes that have been posed on what is seen."""

    def __init__(self, prior: ShapePrior, hole: bool, probe: float) -> None:
        self.prior, self.probe, self.sign = prior, probe, -1 if hole else 1
        self.energy = 0.0
        self._updates = 0
        self._last: tuple[complex, complex] | None = None  # where the mean starts, and its turn
        self._completions: list[np.ndarray] = []

    def pull(self, ring: np.ndarray, log_ratio: LogRatioAt) -> tuple[np.ndarray, np.ndarray]:
        """For each vertex, the point that it is drawn to and how strongly."""
        curve = (ring @ np.array([1, 1j]))[:: self.sign].copy()
        normals = _normals(curve)
        inner, outer = self._either_side(curve, normals, log_ratio)
        seen = np.clip(2 * np.minimum(inner, -outer) / _CLEAR - 1, 0, 1)
        seen = ndi.gaussian_filter1d(seen, 2, mode="wrap")
        offsets = (self._descent(curve) * normals.conj()).real
        if self._updates in _COMPLETE_AT:
            self._complete(curve, seen > 0.7, log_ratio)
        if self._completions:
            depth = np.mean([depth_within(each, curve) for each in self._completions], axis=0)
            offsets = seen * offsets + (1 - seen) * depth
        self._updates += 1
        strength = seen * _WHERE_SEEN + (1 - seen) * _WHERE_HIDDEN
        return as_outline(curve + offsets * normals)[:: self.sign], strength[:: self.sign]

    def _either_side(
        self, curve: np.ndarray, normals: np.ndarray, log_ratio: LogRatioAt
    ) -> np.ndarray:
        probes = np.concatenate([curve - self.probe * normals, curve + self.probe * normals])
        return self.sign * log_ratio(as_outline(probes)).reshape(2, -1)

    def _descent(self, curve: np.ndarray) -> np.ndarray:
        along = np.cumsum(abs(curve - np.roll(curve, 1)))
        times = (along - along[0]) / along[-1]
        if self._last is None or (self._updates in _COMPLETE_AT and self._completions):
            found = register(self.prior.points, curve)
        else:
            start = times[abs(curve - self._last[0]).argmin()]
            found = improve(self.prior.points, curve, start, self._last[1], 1)
        points = at(curve, found.times)
        self._last = (points[0], found.turn)
        self.energy, moved = self.prior.step(points, found.turn)
        return np.interp(times, found.times, moved - points, period=1)

    def _complete(self, curve: np.ndarray, seen: np.ndarray, log_ratio: LogRatioAt) -> None:
        def contradiction(posed: np.ndarray) -> float:
            inner, outer = self._either_side(posed, _normals(posed), log_ratio)
            return float(np.mean((inner < -_CLEAR) | (outer > _CLEAR)))

        if seen.mean() > 0.93:
            self._completions = []
        elif seen.sum() >= max(0.25 * len(seen), 6):
            self._completions = completions(self.prior.examples, curve, seen, contradiction)


def _normals(curve: np.ndarray) -> np.ndarray:
    tangents = np.roll(curve, -1) - np.roll(curve, 1)
    return -1j * tangents / (abs(tangents) + 1e-12)
