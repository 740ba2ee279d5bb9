"""This module cuts one object out of a volume, from strokes on a few of its slices."""

from collections.abc import Generator, Sequence

import numpy as np
from scipy import ndimage as ndi

from topotrace.evidence.log_ratio import by_densities, by_mixtures
from topotrace.methods.topocut.energy import face_weights, require_memory
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import Solution, solve
from topotrace.parameters import CutSettings, TopologySettings

_SMOOTHNESS = 3.0  # nats, for parting a pair of like voxels
_MAX_LOG_RATIO = 4.0  # nats, for any colour
_EDGE_FLOOR = 0.05  # the share of the smoothness that even the sharpest edge costs
_MIDDLE_DEPTH = 0.6  # of a box's greatest depth
_LEARNING_PASSES = 2  # strokes show few of the values, so we learn again from what they suggest
_SMOOTHING_WIDTH = 3  # voxels
_SURE = 2  # nats; a voxel whose smoothed unary is stronger becomes a sample
_EAGERNESS = 0.05  # strokes point at one object among look-alikes


def cut_volume(
    values: np.ndarray,
    seeds: Seeds,
    spacing: Sequence[float],
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
) -> Generator[np.ndarray, None, Solution]:
    """Cut the object, yielding the mask of each iteration.

    The `values` are (Z, H, W, channels). If no seed is `outside`, the frame of each slice
    stands in for them. Taken voxels stay background, but teach nothing about its colours.
    """
    inside, outside = seeds.inside, seeds.outside
    require_memory(inside.size, int(inside.size - outside.sum()), directions=3)
    if not outside.any():
        outside = np.ones_like(inside)
        outside[:, 1:-1, 1:-1] = False
    if not inside.any():  # a box: its middle is the first guess
        depth = ndi.distance_transform_edt(~outside, spacing)
        inside = depth >= _MIDDLE_DEPTH * depth.max()
    near = ndi.distance_transform_edt(~inside, spacing)
    far = ndi.distance_transform_edt(~outside, spacing)
    prior = settings.nearness * (far - near) / (far + near + 1e-9)
    fit = by_mixtures if settings.appearance == "mixtures" else by_densities
    object_samples, background_samples = inside, outside
    for _ in range(_LEARNING_PASSES):
        log_ratio = fit(values[object_samples], values[background_samples])
        from_colour = log_ratio(values.reshape(inside.size, -1)).reshape(inside.shape)
        unary = -(_MAX_LOG_RATIO * np.tanh(from_colour / _MAX_LOG_RATIO) + prior)
        smoothed = ndi.uniform_filter(unary, _SMOOTHING_WIDTH)
        object_samples = inside | (smoothed < -_SURE)
        background_samples = outside | (smoothed > _SURE)
    weights = voxel_weights(values, settings.smoothness, spacing)
    topology = topology.replace(eagerness=_EAGERNESS * topology.eagerness)
    return (
        yield from solve(
            unary, weights, topology, seeds=seeds.labels, flow=flow, discount_specks=True
        )
    )


def voxel_weights(
    values: np.ndarray, smoothness: float, spacing: Sequence[float]
) -> list[np.ndarray]:
    """Weigh the pairs along each axis: much in even colour, and little at an edge."""
    weights = []
    for axis, weight in enumerate(face_weights(_SMOOTHNESS * smoothness, spacing)):
        change = (np.diff(values, axis=axis) ** 2).sum(axis=-1)
        typical_change = 2 * change.sum() / (change.size or 1) + 1e-6
        weights.append(weight * (_EDGE_FLOOR + np.exp(-change / typical_change)))
    return weights
