"""Cutting one object out of a volume, from strokes on a few of its slices."""

from collections.abc import Generator, Sequence

import numpy as np
from scipy import ndimage as ndi

from topotrace.appearance.log_ratio import by_densities, by_mixtures
from topotrace.methods.topocut.energy import face_weights, require_memory
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT, Solution, solve
from topotrace.parameters import CutSettings, TopologySettings

_SMOOTHNESS, _MOST_EVIDENCE = 3.0, 4.0


def cut_volume(
    values: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    barred: np.ndarray,
    spacing: Sequence[float],
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
) -> Generator[np.ndarray, None, Solution]:
    """`values` are (Z, H, W, channels) in percent. With no background stroke, the sides are it."""
    require_memory(inside.size, int(inside.size - outside.sum()), 3)
    seeds = np.where(inside, OBJECT, BACKGROUND * (outside | barred))
    if not outside.any():
        outside = np.pad(
            np.zeros_like(inside)[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)), constant_values=True
        )
    if not inside.any():  # a box: its middle is the first guess
        depth = ndi.distance_transform_edt(~outside, spacing)
        inside = depth >= 0.6 * depth.max()
    near, far = (ndi.distance_transform_edt(~marks, spacing) for marks in (inside, outside))
    prior = settings.nearness * (far - near) / (far + near + 1e-9)
    weights = []
    for axis, weight in enumerate(face_weights(_SMOOTHNESS * settings.smoothness, spacing)):
        change = (np.diff(values, axis=axis) ** 2).sum(axis=-1)
        weights.append(
            weight * (0.05 + np.exp(-change / (2 * change.sum() / (change.size or 1) + 1e-6)))
        )
    fit = by_mixtures if settings.appearance == "mixtures" else by_densities
    samples = inside, outside
    for _ in range(2):  # strokes show few of the values, so learn again from what they suggest
        ratio = fit(values[samples[0]], values[samples[1]])(values.reshape(inside.size, -1))
        unary = -(_MOST_EVIDENCE * np.tanh(ratio.reshape(inside.shape) / _MOST_EVIDENCE) + prior)
        guess = ndi.uniform_filter(unary, 3)
        samples = inside | (guess < -2), outside | (guess > 2)
    pointed = topology.replace(eagerness=0.05 * topology.eagerness)
    return (yield from solve(unary, weights, pointed, seeds=seeds, flow=flow, distrust_specks=True))
