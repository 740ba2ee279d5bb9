"""The mean of shapes, their modes of variation, and the prior energy that these define."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topotrace.shape.registration import Registration, register
from topotrace.shape.srvf import (
    as_curve,
    as_outline,
    at,
    closed_srvf,
    exp_map,
    inner,
    log_map,
    to_points,
    to_srvf,
    transport,
)

POINTS = 96
_MOST_SHAPES, _MOST_EXAMPLES = 60, 20
_KEPT_VARIANCE = 0.8
_LEAST_VARIANCE = 1e-4  # what one shape, or identical ones, are taken to vary by


@dataclass(frozen=True)
class ShapePrior:
    mean: np.ndarray  # the Karcher mean, as an SRVF
    modes: np.ndarray  # (J, POINTS) orthonormal tangent vectors at the mean
    variances: np.ndarray
    examples: np.ndarray  # (M, POINTS) training curves, evenly sampled
    spread: float  # the root mean square distance of the training shapes from the mean

    @classmethod
    def fit(cls, outlines: Sequence[np.ndarray]) -> "ShapePrior":
        grid = np.arange(POINTS) / POINTS
        chosen = np.unique(np.linspace(0, len(outlines) - 1, _MOST_SHAPES).round().astype(int))
        curves = [_smoothed(as_curve(outlines[i])) for i in chosen]
        mean, tangents = karcher_mean(curves)
        _, singular, axes = np.linalg.svd(tangents.view(float), full_matrices=False)
        variances = singular**2 / max(len(curves) - 1, 1)
        kept = np.cumsum(variances) - variances < _KEPT_VARIANCE * variances.sum()
        kept &= variances > _LEAST_VARIANCE
        examples = [at(curve, grid) for curve in curves[:: len(curves) // (_MOST_EXAMPLES + 1) + 1]]
        modes = np.ascontiguousarray(axes[kept]).view(complex)
        return cls(
            mean, modes, variances[kept], np.array(examples), float(np.sqrt(variances.sum()))
        )

    @cached_property
    def points(self) -> np.ndarray:
        return to_points(self.mean)

    @property
    def agreement(self) -> float:
        """1 where the training shapes are much alike, falling to 0 where they share nothing."""
        return float(np.clip((0.6 - self.spread) / 0.2, 0, 1))

    def outline(self, mode: int = 0, deviations: float = 0.0) -> np.ndarray:
        """The mean shape, or one so many standard deviations along a mode, about the origin."""
        tangent = deviations * np.sqrt(self.variances[mode]) * self.modes[mode] if deviations else 0
        points = to_points(closed_srvf(exp_map(self.mean, tangent + 0 * self.mean)))
        return as_outline(points - points.mean())

    def step(self, points: np.ndarray, turn: complex) -> tuple[float, np.ndarray]:
        """E_prior of a registered curve, and the curve after one step down its gradient.

        The step is implicit and as long as the residual variance δ², so it halves what the modes
        cannot explain however stiff the prior is.
        """
        q = to_srvf(points * turn)
        w = log_map(self.mean, q)
        along = (self.modes.conj() @ w).real
        rest = w - along @ self.modes
        delta = 0.8 * self.variances[-1] if len(self.variances) else _LEAST_VARIANCE
        energy = (along**2 / self.variances).sum() / 2 + inner(rest, rest) / (2 * delta)
        descent = (along * delta / (delta + self.variances)) @ self.modes + rest / 2
        moved = to_points(closed_srvf(exp_map(q, -transport(descent, self.mean, q))))
        return float(energy), laid_on(moved, points)


def laid_on(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Points moved, turned and scaled to lie nearest their targets."""
    points = points - points.mean()
    return targets.mean() + points * np.vdot(points, targets) / inner(points, points)


def registered(curve: np.ndarray, registration: Registration) -> np.ndarray:
    return to_srvf(at(curve, registration.times) * registration.turn)


def karcher_mean(curves: Sequence[np.ndarray], rounds: int = 4) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the tangent vectors from it to each shape. It starts at a typical one."""
    grid = np.arange(POINTS) / POINTS
    spectra = np.array([abs(np.fft.fft(to_srvf(at(curve, grid)))) for curve in curves])
    typical = np.abs(spectra - np.median(spectra, axis=0)).sum(axis=1).argmin()
    mean = to_srvf(at(curves[typical], grid))
    for remaining in range(rounds, -1, -1):
        points = to_points(mean)
        tangents = np.array([log_map(mean, registered(c, register(points, c))) for c in curves])
        shift = tangents.mean(axis=0)
        if not remaining or inner(shift, shift) < 1e-6:
            break
        mean = to_srvf(at(to_points(closed_srvf(exp_map(mean, shift))), grid))
    return mean, tangents


def _smoothed(curve: np.ndarray) -> np.ndarray:
    """Without the steps of a pixel outline, which would count as shape."""
    length = abs(np.roll(curve, 1) - curve).sum()
    count = 8 * POINTS
    blur = np.exp(
        -0.5 * (2 * np.pi * np.fft.fftfreq(count, 1 / count) * min(1 / length, 0.02)) ** 2
    )
    return np.fft.ifft(np.fft.fft(at(curve, np.arange(count) / count)) * blur)
