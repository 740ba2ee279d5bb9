"""The mean of shapes, their modes of variation, and the prior energy that these define.

The symbols are those of Luo and Strait's appendix A.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topotrace.shape.registration import register
from topotrace.shape.srvf import (
    as_curve,
    as_outline,
    closed_srvf,
    exp_map,
    inner,
    log_map,
    points_at,
    resample,
    to_points,
    to_srvf,
    transport,
)

POINTS = 96
_MAX_SHAPES = 60
_MAX_EXAMPLES = 20
_KEPT_VARIANCE = 0.8  # the share that the modes explain
_RESIDUAL_SHARE = 0.8  # δ², as a share of the least variance among the modes
_MIN_VARIANCE = 1e-4  # what one shape, or identical ones, are taken to vary by
_UNRELATED_SPREAD = 0.6  # radians; shapes that are spread so far share nothing
_AGREEMENT_RAMP = 0.2  # and those that are spread this much less agree fully
_MEAN_STEPS = 4
_MEAN_TOLERANCE = 1e-6  # the squared length of a step that is not worth taking
_SMOOTHING_POINTS = 8 * POINTS
_MAX_SMOOTHING = 0.02  # as a share of a curve's length


@dataclass(frozen=True)
class ShapePrior:
    """A shape prior is a Gaussian in the tangent space at the training shapes' Karcher mean."""

    mean: np.ndarray  # the Karcher mean, as an SRVF
    modes: np.ndarray  # U_J: (J, POINTS) orthonormal tangent vectors at the mean
    variances: np.ndarray  # the diagonal of Σ_J
    examples: np.ndarray  # (M, POINTS) training curves, evenly sampled
    spread: float  # the root mean square distance of the training shapes from the mean

    @classmethod
    def fit(cls, outlines: Sequence[np.ndarray]) -> "ShapePrior":
        """Learn the prior from (N, 2) outlines, by principal components in the tangent space."""
        chosen = np.unique(np.linspace(0, len(outlines) - 1, _MAX_SHAPES).round().astype(int))
        curves = [_smooth(as_curve(outlines[i])) for i in chosen]
        mean, tangents = karcher_mean(curves)
        _, singular, axes = np.linalg.svd(tangents.view(float), full_matrices=False)
        variances = singular**2 / max(len(curves) - 1, 1)
        explained_before = np.cumsum(variances) - variances
        kept = (explained_before < _KEPT_VARIANCE * variances.sum()) & (variances > _MIN_VARIANCE)
        stride = len(curves) // (_MAX_EXAMPLES + 1) + 1
        return cls(
            mean=mean,
            modes=np.ascontiguousarray(axes[kept]).view(complex),
            variances=variances[kept],
            examples=np.array([resample(curve, POINTS) for curve in curves[::stride]]),
            spread=float(np.sqrt(variances.sum())),
        )

    @cached_property
    def points(self) -> np.ndarray:
        """These are the points of the mean shape, which curves are registered to."""
        return to_points(self.mean)

    @property
    def agreement(self) -> float:
        """The agreement is 1 where the training shapes are alike, and 0 if they share nothing."""
        return float(np.clip((_UNRELATED_SPREAD - self.spread) / _AGREEMENT_RAMP, 0, 1))

    @property
    def residual_variance(self) -> float:
        """This is δ², the variance in each direction that the modes leave out."""
        return _RESIDUAL_SHARE * self.variances[-1] if len(self.variances) else _MIN_VARIANCE

    def outline(self, mode: int = 0, deviations: float = 0.0) -> np.ndarray:
        """Return the mean shape, or one so many standard deviations along a mode, centred."""
        tangent = np.zeros_like(self.mean)
        if deviations:
            tangent = deviations * np.sqrt(self.variances[mode]) * self.modes[mode]
        points = to_points(closed_srvf(exp_map(self.mean, tangent)))
        return as_outline(points - points.mean())

    def energy(self, points: np.ndarray, rotation: complex) -> float:
        """Return E_prior = ½·wᵀ U Σ⁻¹ Uᵀ w + |w − U Uᵀ w|² / 2δ² of a registered curve."""
        scores, residual = self._project(to_srvf(points * rotation))
        in_modes = (scores**2 / self.variances).sum()
        return float(in_modes + inner(residual, residual) / self.residual_variance) / 2

    def descend(self, points: np.ndarray, rotation: complex) -> np.ndarray:
        """Return β_new, a registered curve after one step down the gradient of E_prior.

        The step is implicit and of length δ², so it halves what the modes cannot explain however
        stiff the prior is.
        """
        q = to_srvf(points * rotation)
        scores, residual = self._project(q)
        length = self.residual_variance
        step = (scores * length / (length + self.variances)) @ self.modes + residual / 2
        moved = to_points(closed_srvf(exp_map(q, -transport(step, self.mean, q))))
        return _superimpose(moved, points)

    def _project(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split an SRVF's tangent vector w into its scores Uᵀ w and its residual w − U Uᵀ w."""
        w = log_map(self.mean, q)
        scores = (self.modes.conj() @ w).real
        return scores, w - scores @ self.modes


def karcher_mean(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean SRVF, and the tangent vector from it to each curve's shape."""
    srvfs = [to_srvf(resample(curve, POINTS)) for curve in curves]
    spectra = abs(np.fft.fft(srvfs))
    most_typical = abs(spectra - np.median(spectra, axis=0)).sum(axis=1).argmin()
    mean = srvfs[most_typical]
    tangents = _tangents_to(curves, mean)
    for _ in range(_MEAN_STEPS):
        step = tangents.mean(axis=0)
        if inner(step, step) < _MEAN_TOLERANCE:
            break
        mean = to_srvf(resample(to_points(closed_srvf(exp_map(mean, step))), POINTS))
        tangents = _tangents_to(curves, mean)
    return mean, tangents


def _tangents_to(curves: Sequence[np.ndarray], mean: np.ndarray) -> np.ndarray:
    reference = to_points(mean)
    tangents = []
    for curve in curves:
        found = register(reference, curve)
        tangents.append(log_map(mean, to_srvf(points_at(curve, found.times) * found.rotation)))
    return np.array(tangents)


def _superimpose(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Shift, rotate and scale points to lie nearest their targets, as Procrustes analysis does."""
    points = points - points.mean()
    return targets.mean() + points * np.vdot(points, targets) / inner(points, points)


def _smooth(curve: np.ndarray) -> np.ndarray:
    """Blur a curve by about a pixel, or the stairs of a pixel outline would count as shape."""
    length = abs(np.roll(curve, 1) - curve).sum()
    sigma = min(1 / length, _MAX_SMOOTHING)
    frequencies = np.fft.fftfreq(_SMOOTHING_POINTS, 1 / _SMOOTHING_POINTS)
    gaussian = np.exp(-0.5 * (2 * np.pi * frequencies * sigma) ** 2)
    return np.fft.ifft(np.fft.fft(resample(curve, _SMOOTHING_POINTS)) * gaussian)
