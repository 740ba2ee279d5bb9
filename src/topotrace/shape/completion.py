"""Estimating the hidden part of an outline, from the training shapes that fit its visible part."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from topotrace.compiled import inlined, kernel

_MAX_POINTS = 48  # of the visible part
_ROTATIONS = 18  # each example is fitted roughly from so many,
_ROUGH_STEPS = 6
_FINE_FITS = 3  # and the best of those fits are finished
_FINE_STEPS = 30
_OVERSHOOT = 1.6  # it speeds up the slide along the curve
_CONTRADICTION_COST = 0.3  # beside the misfit as a share of the curve's size
_MAX_COMPLETIONS = 8
_MAX_COST_RATIO = 2  # times the best example's
_BEND_LENGTH = 0.35  # as a share of the curve's size
_BEND_NOISE = 0.005


class Fit(NamedTuple):
    """An example as it is posed on the visible points."""

    misfit: float  # their root mean square distance from it
    curve: np.ndarray
    nearest: np.ndarray  # the point of the curve that is nearest to each of them


class Completions(NamedTuple):
    """The best few examples, each posed and then bent to pass through the visible points."""

    curves: list[np.ndarray]
    cost: float  # of the best one


def complete(
    examples: np.ndarray,
    points: np.ndarray,
    visible: np.ndarray,
    contradiction: Callable[[np.ndarray], float],
    scales: Sequence[float] = (1,),
) -> Completions:
    """Fit the examples to the visible points of an outline.

    `contradiction` gives the share of a posed curve that the image speaks against. The search
    begins at each of the `scales` of the outline's size, grown towards the hidden points.
    """
    seen = points[visible]
    seen = np.ascontiguousarray(seen[:: len(seen) // _MAX_POINTS + 1])
    sparse = seen[::2].copy()
    centre, size = points.mean(), np.std(points)
    to_hidden = 0 if visible.all() else points[~visible].mean() - centre
    poses = size * np.exp(2j * np.pi * np.arange(_ROTATIONS) / _ROTATIONS)
    best_curves = []
    best_costs = []
    for example in examples:
        unit = (example - example.mean()) / np.std(example)
        fits = []
        for scale in scales:
            middle = centre + (scale - 1) * to_hidden
            rough = [_fit(middle + scale * pose * unit, sparse, _ROUGH_STEPS) for pose in poses]
            rough.sort(key=attrgetter("misfit"))
            fits += [_fit(fit.curve, seen, _FINE_STEPS) for fit in rough[:_FINE_FITS]]
        curves = [_bend(fit, seen, _BEND_LENGTH * size) for fit in fits]
        costs = [
            fit.misfit / size + _CONTRADICTION_COST * contradiction(curve)
            for fit, curve in zip(fits, curves, strict=True)
        ]
        best_curves.append(curves[np.argmin(costs)])
        best_costs.append(min(costs))
    best = np.argsort(best_costs, kind="stable")[:_MAX_COMPLETIONS]
    cost = min(best_costs)
    return Completions(
        [best_curves[i] for i in best if best_costs[i] <= _MAX_COST_RATIO * cost], cost
    )


def _bend(fit: Fit, seen: np.ndarray, length_scale: float) -> np.ndarray:
    """Bend a posed curve through the visible points, by a Gaussian process (Matérn 3/2)."""

    def covariance(points: np.ndarray) -> np.ndarray:
        apart = abs(points[:, None] - fit.nearest) / length_scale
        return (1 + apart) * np.exp(-apart)

    noisy = covariance(fit.nearest) + _BEND_NOISE * np.eye(len(seen))
    return fit.curve + covariance(fit.curve) @ np.linalg.solve(noisy, seen - fit.nearest)


@inlined
def _squared(vector: complex) -> float:
    return vector.real**2 + vector.imag**2


@kernel
def _nearest_on(curve: np.ndarray, point: complex) -> complex:
    """Return the nearest point on the two sides that meet at the curve's nearest vertex."""
    vertex = 0
    least = np.inf
    for i in range(len(curve)):
        squared = _squared(curve[i] - point)
        if squared < least:
            vertex, least = i, squared
    nearest = curve[vertex]
    for neighbour in (vertex - 1, (vertex + 1) % len(curve)):
        side = curve[neighbour] - curve[vertex]
        along = ((point - curve[vertex]) * np.conj(side)).real / (_squared(side) + 1e-12)
        candidate = curve[vertex] + min(max(along, 0.0), 1.0) * side
        squared = _squared(candidate - point)
        if squared < least:
            nearest, least = candidate, squared
    return nearest


@kernel
def _fit(curve: np.ndarray, seen: np.ndarray, steps: int) -> Fit:
    """Rotate, scale and shift a curve onto points, by iterative closest points."""
    curve = curve.copy()
    seen_centre = seen.mean()
    nearest = np.empty_like(seen)
    for step in range(steps + 1):
        for i in range(len(seen)):
            nearest[i] = _nearest_on(curve, seen[i])
        if step == steps:
            break
        centre = nearest.mean()
        product = 0j
        norm = 1e-12
        for i in range(len(seen)):
            product += (seen[i] - seen_centre) * np.conj(nearest[i] - centre)
            norm += _squared(nearest[i] - centre)
        for i in range(len(curve)):
            moved = seen_centre + (curve[i] - centre) * product / norm
            curve[i] += _OVERSHOOT * (moved - curve[i])
    mean_square = 0.0
    for i in range(len(seen)):
        mean_square += _squared(nearest[i] - seen[i]) / len(seen)
    return Fit(np.sqrt(mean_square), curve, nearest)


@kernel
def signed_distance(curve: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return each point's distance from a closed curve, which is negative outside it."""
    distances = np.empty(len(points))
    for k, point in enumerate(points):
        inside = False
        for i in range(len(curve)):
            a, b = curve[i - 1] - point, curve[i] - point
            if (a.real <= 0) != (b.real <= 0):
                inside ^= (a.real * b.imag > a.imag * b.real) == (b.real > a.real)
        distances[k] = abs(_nearest_on(curve, point) - point) * (1 if inside else -1)
    return distances
