"""The one interface of appearance: values in, log(p_inside / p_outside) out."""

from collections.abc import Callable

import numpy as np

from topotrace.appearance.densities import BINS, fit_densities, log_ratio_table
from topotrace.appearance.mixtures import Mixture

LogRatio = Callable[[np.ndarray], np.ndarray]  # from (N, channels) values

_MOST_SAMPLES = 3000


def thinned(samples: np.ndarray, most: int = _MOST_SAMPLES) -> np.ndarray:
    return np.ascontiguousarray(samples[:: len(samples) // most + 1])


def by_mixtures(inside: np.ndarray, outside: np.ndarray) -> LogRatio:
    near, far = Mixture.fit(thinned(inside)), Mixture.fit(thinned(outside))
    return lambda values: near.log_density(values) - far.log_density(values)


def by_densities(inside: np.ndarray, outside: np.ndarray) -> LogRatio:
    return by_table(
        *fit_densities(thinned(inside).astype(float), thinned(outside).astype(float), 0.0)
    )


def by_table(axis: np.ndarray, densities: np.ndarray) -> LogRatio:
    table = log_ratio_table(densities)
    return lambda values: np.interp(values @ axis[:-1] + axis[-1], np.arange(BINS), table)


def of_probability(probability: np.ndarray) -> np.ndarray:
    """Bounded, since other tools are surer than they should be."""
    probability = np.clip(probability, 0.02, 0.98)
    return np.log(probability / (1 - probability))
