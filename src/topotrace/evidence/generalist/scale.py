"""Finding the size of an image's objects: a perceptron scores what each level shows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit

from topotrace.evidence.generalist.layers import (
    DEPTH,
    FILLED,
    LOG_RADIUS,
    QUALITY,
    USUAL_LOG_RADIUS,
)
from topotrace.evidence.generalist.pyramid import ideal_level
from topotrace.evidence.generalist.weights import load_weights, perceptron
from topotrace.imaging.filters import shrink

_PROBE_SIDE = 640  # cells; of a larger level, only a window of this side is scored
_PROBE_BLOCK = 16
_MIN_PEAK, _PEAK_WINDOW = 0.45, 7
_SMOOTHING = (0.4, 1, 0.4)
_MIN_COVER, _COVER_POWER = 0.01, 0.1
_TRUSTED, _CROWD, _CROWD_POWER = 0.6, 20, 0.1
_QUALITY_STEPS = (0.4, 0.6, 0.75, 0.87)


class LevelSummary(NamedTuple):
    """What the network sees at one level."""

    radius: float  # of a typical object, in cells
    cover: float  # the share of the cells that lie in objects
    trusted: int  # the number of objects of good quality
    features: np.ndarray


def probe(values: np.ndarray, side: int = _PROBE_SIDE) -> np.ndarray:
    """Return a level's values or, if it is large, its window with the most detail."""
    if values.shape[0] * values.shape[1] <= side**2:
        return values
    coarse = shrink(values, _PROBE_BLOCK // 4)
    detail = (shrink(coarse**2, 4) - shrink(coarse, 4) ** 2).sum(axis=2)
    blocks = side // _PROBE_BLOCK
    nearby = ndi.uniform_filter(np.sqrt(np.abs(detail)), blocks, mode="constant")
    middle = np.unravel_index(nearby.argmax(), nearby.shape)
    top, left = (max(int(each) - blocks // 2, 0) * _PROBE_BLOCK for each in middle)
    return values[top : top + side, left : left + side]


def summarise(maps: np.ndarray) -> LevelSummary:
    """Count and describe the objects in a level's maps, by the peaks of their depth."""
    filled, depth = expit(maps[..., FILLED]), expit(maps[..., DEPTH])
    is_peak = (depth > _MIN_PEAK) & (depth == ndi.maximum_filter(depth, _PEAK_WINDOW))
    is_object = filled > 0.5
    if not (is_peak.any() and is_object.any()):
        return LevelSummary(2**USUAL_LOG_RADIUS, 0.0, 0, np.zeros(len(_QUALITY_STEPS) + 10))
    quality, log_radius = expit(maps[is_peak, QUALITY]), maps[is_peak, LOG_RADIUS]
    weights = quality**4 * 2.0**log_radius
    typical = np.average(log_radius, weights=weights)
    features = [
        *(np.log1p(np.count_nonzero(quality > step)) / 3 for step in _QUALITY_STEPS),
        quality.mean(),
        quality.max(),
        np.average(expit(maps[is_object, QUALITY]), weights=depth[is_object]),
        np.average(depth[is_peak], weights=weights),
        np.average(filled, weights=filled),
        np.sqrt(is_object.mean()),
        is_object[[0, -1]].mean() / 2 + is_object[:, [0, -1]].mean() / 2,
        typical,
        np.sqrt(np.average((log_radius - typical) ** 2, weights=weights)),
        1,
    ]
    return LevelSummary(
        float(2 ** (USUAL_LOG_RADIUS + typical)),
        float(is_object.mean()),
        int(np.count_nonzero(quality > _TRUSTED)),
        np.array(features),
    )


def level_features(summaries: Mapping[int, LevelSummary]) -> np.ndarray:
    """Return a row for each level: its features, its neighbours', and the best on either side."""
    own = np.array([summaries[level].features for level in sorted(summaries)])
    padded = np.pad(own, ((1, 1), (0, 0)))
    finer = np.maximum.accumulate(padded)[:-2]
    coarser = np.maximum.accumulate(padded[::-1])[::-1][2:]
    is_finest = np.arange(len(own))[:, None] == 0
    return np.hstack([own, padded[:-2], padded[2:], finer, coarser, is_finest])


def best_radius(summaries: Mapping[int, LevelSummary]) -> float:
    """Return the radius, in pixels, of the objects at the level that is likeliest to be right."""
    scores = perceptron(load_weights("level_scorer"), level_features(summaries))
    # A right level has good neighbours. Of two good answers, the one that covers more is likelier,
    # unless it nearly fills the frame, as a dish does.
    scores = ndi.convolve1d(scores, _SMOOTHING, mode="nearest")
    cover = np.array([summaries[level].cover for level in sorted(summaries)])
    scores *= (cover * (1 - cover) ** 2 + _MIN_COVER) ** _COVER_POWER
    # A large crowd is likelier to be meant than the few colonies that it forms. Unlike the
    # grain of one large object, it shows at a neighbouring level too.
    counts = np.array([summaries[level].trusted for level in sorted(summaries)])
    counts = np.minimum(counts, ndi.maximum_filter(counts, footprint=(1, 0, 1), mode="constant"))
    scores *= np.maximum(counts / _CROWD, 1) ** _CROWD_POWER
    return radius_at(summaries, sorted(summaries)[int(scores.argmax())])


def radius_at(summaries: Mapping[int, LevelSummary], level: int) -> float:
    """Return the radius, in pixels, of the objects that a level shows."""
    radius = summaries[level].radius * 2.0**level
    # The level must stay among those that are used, however wrong its estimate of the size.
    excess = ideal_level(radius) - level
    return radius * 2 ** float(np.clip(excess, -1 if level else -3, 1) - excess)
