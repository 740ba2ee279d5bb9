"""Functions from pixel values to log(p_inside / p_outside), fitted to samples of each side."""

from collections.abc import Callable

import numpy as np

from topotrace.evidence.densities import BINS, fit_densities, log_ratio_table
from topotrace.evidence.mixtures import Mixture

LogRatio = Callable[[np.ndarray], np.ndarray]  # from (N, channels) values

_MAX_SAMPLES = 3000


def thinned(samples: np.ndarray, most: int = _MAX_SAMPLES) -> np.ndarray:
    """Return at most so many of the samples, evenly spaced."""
    return np.ascontiguousarray(samples[:: len(samples) // most + 1])


def by_mixtures(inside: np.ndarray, outside: np.ndarray) -> LogRatio:
    """Fit a Gaussian mixture to each side."""
    foreground, background = Mixture.fit(thinned(inside)), Mixture.fit(thinned(outside))
    return lambda values: foreground.log_density(values) - background.log_density(values)


def by_densities(inside: np.ndarray, outside: np.ndarray) -> LogRatio:
    """Fit a kernel density to each side."""
    return by_table(
        *fit_densities(thinned(inside).astype(float), thinned(outside).astype(float), 0.0)
    )


def by_table(axis: np.ndarray, densities: np.ndarray) -> LogRatio:
    """Look values up in the densities that `fit_densities` gave."""
    table = log_ratio_table(densities)
    return lambda values: np.interp(values @ axis[:-1] + axis[-1], np.arange(BINS), table)
