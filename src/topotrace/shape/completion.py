"""Guessing the hidden part of an outline, from the training shapes that fit its visible part."""

from collections.abc import Callable

import numpy as np

from topotrace.compiled import kernel

_TURNS, _KEPT, _POINTS = 18, 4, 48


def completions(
    examples: np.ndarray,
    curve: np.ndarray,
    visible: np.ndarray,
    contradiction: Callable[[np.ndarray], float],
) -> list[np.ndarray]:
    """The best few examples, each posed and then bent to pass through the visible points.

    `contradiction` gives the share of a posed curve that the image speaks against.
    """
    seen = curve[visible]
    seen = np.ascontiguousarray(seen[:: len(seen) // _POINTS + 1])
    size, fits = np.std(curve), []
    for example in examples:
        unit = (example - example.mean()) / np.std(example)
        poses = size * np.exp(2j * np.pi * np.arange(_TURNS) / _TURNS)
        rough = [_fit(curve.mean() + pose * unit, seen[::2].copy(), 6) for pose in poses]
        tried = []
        for _, posed, _ in sorted(rough, key=lambda fit: fit[0])[:3]:
            misfit, posed, feet = _fit(posed, seen, 30)
            tried.append((misfit / size + 0.3 * contradiction(posed), posed, feet))
        fits.append(min(tried, key=lambda fit: fit[0]))
    fits.sort(key=lambda fit: fit[0])
    good = [fit for fit in fits[:_KEPT] if fit[0] <= 2 * fits[0][0]]
    return [_bent(posed, feet, seen - feet, 0.5 * size) for _, posed, feet in good]


def _bent(curve: np.ndarray, feet: np.ndarray, shifts: np.ndarray, reach: float) -> np.ndarray:
    """Spread the shifts known at some points smoothly over the curve, as a Gaussian process."""

    def similarity(points: np.ndarray) -> np.ndarray:
        apart = abs(points[:, None] - feet) / reach
        return (1 + apart) * np.exp(-apart)

    return curve + similarity(curve) @ np.linalg.solve(
        similarity(feet) + 0.02 * np.eye(len(feet)), shifts
    )


@kernel
def _nearest_on(curve: np.ndarray, point: complex) -> complex:
    nearest, least = 0, np.inf
    for i in range(len(curve)):
        squared = (curve[i].real - point.real) ** 2 + (curve[i].imag - point.imag) ** 2
        if squared < least:
            nearest, least = i, squared
    foot = curve[nearest]
    for other in (nearest - 1, (nearest + 1) % len(curve)):
        side = curve[other] - curve[nearest]
        along = ((point - curve[nearest]) * np.conj(side)).real / (
            side.real**2 + side.imag**2 + 1e-12
        )
        candidate = curve[nearest] + min(max(along, 0.0), 1.0) * side
        squared = (candidate.real - point.real) ** 2 + (candidate.imag - point.imag) ** 2
        if squared < least:
            foot, least = candidate, squared
    return foot


@kernel
def _fit(curve: np.ndarray, seen: np.ndarray, rounds: int) -> tuple[float, np.ndarray, np.ndarray]:
    """Iterative closest points over turn, size and shift: the misfit, the curve, and the feet."""
    curve, feet, misfit = curve.copy(), np.empty_like(seen), 0.0
    middle = seen.mean()
    for done in range(rounds + 1):
        for i in range(len(seen)):
            feet[i] = _nearest_on(curve, seen[i])
        centre, product, norm, misfit = feet.mean(), 0j, 1e-12, 0.0
        for i in range(len(seen)):
            product += (seen[i] - middle) * np.conj(feet[i] - centre)
            norm += ((feet[i] - centre) * np.conj(feet[i] - centre)).real
            misfit += ((feet[i] - seen[i]) * np.conj(feet[i] - seen[i])).real / len(seen)
        for i in range(len(curve) if done < rounds else 0):
            moved = middle + (curve[i] - centre) * product / norm
            curve[i] += 1.6 * (moved - curve[i])  # overshooting speeds up the slide along the curve
    return np.sqrt(misfit), curve, feet


@kernel
def depth_within(curve: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's distance from a closed curve, negative outside it."""
    depths = np.empty(len(points))
    for k, point in enumerate(points):
        inside = False
        for i in range(len(curve)):
            a, b = curve[i - 1] - point, curve[i] - point
            if (a.real <= 0) != (b.real <= 0):
                inside ^= (a.real * b.imag > a.imag * b.real) == (b.real > a.real)
        depths[k] = abs(_nearest_on(curve, point) - point) * (1 if inside else -1)
    return depths
