"""The gradients of the losses with which networks learn from examples."""

import numpy as np
from scipy.special import expit

from topotrace.evidence.generalist.fine_tuned import smoothed_depth
from topotrace.evidence.generalist.layers import (
    DEPTH,
    FILLED,
    INSIDE,
    LOG_RADIUS,
    QUALITY,
    USUAL_LOG_RADIUS,
)
from topotrace.learning.flooding import flood, quality_targets
from topotrace.learning.network_targets import INSTANCE, RADIUS, UNKNOWN, WEIGHT

_OUTLINE_MAPS = DEPTH + 1
_DEPTH_WEIGHT = 3.0
_HOLE_WEIGHT = 3.0  # more within a ring, since its measurements rest on its inner edge
_UNKNOWN_WEIGHT = 0.05
_RADIUS_WEIGHT = 0.2
_RADIUS_KNEE = 0.3  # octaves; a larger error counts in proportion, and not by its square
_QUALITY_WEIGHT = 0.6


def outline_gradient(log_odds: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the gradient of the weighted cross-entropy of the inside, filled and depth maps.

    A pixel that nobody outlined counts as background, but weakly, and the less the more it looks
    like an object. So the objects among such pixels are not unlearnt.
    """
    probabilities = expit(log_odds)
    gradient = (probabilities - targets[..., :_OUTLINE_MAPS]) * targets[..., WEIGHT, None]
    if targets[..., UNKNOWN].any():
        background = 1 - probabilities[..., FILLED]
        gradient += (
            probabilities * (_UNKNOWN_WEIGHT * background * targets[..., UNKNOWN])[..., None]
        )
    gradient[..., DEPTH] *= _DEPTH_WEIGHT
    gradient[..., INSIDE] *= 1 + _HOLE_WEIGHT * _has_holes(targets) * targets[..., FILLED]
    gradient /= gradient[..., 0].size
    return gradient


def _has_holes(targets: np.ndarray) -> bool:
    return bool((targets[..., FILLED] - targets[..., INSIDE]).max() > 0.5)


def maps_gradient(maps: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the gradient for a batch of all the generalist's maps."""
    gradient = np.zeros_like(maps)
    is_object = targets[..., INSTANCE] > 0
    log_radius = np.log2(np.maximum(targets[..., RADIUS], 0.5)) - USUAL_LOG_RADIUS
    error = np.clip((maps[..., LOG_RADIUS] - log_radius) / _RADIUS_KNEE, -1, 1)
    gradient[..., LOG_RADIUS] = _RADIUS_WEIGHT * is_object * error
    for index, picture in enumerate(maps):
        gradient[index, ..., QUALITY] = _QUALITY_WEIGHT * _quality_gradient(picture, targets[index])
    gradient /= is_object.size
    gradient[..., :_OUTLINE_MAPS] = outline_gradient(maps[..., :_OUTLINE_MAPS], targets)
    return gradient


def _quality_gradient(maps: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The quality map learns the IoU of the objects that the other maps give just now."""
    found = flood(smoothed_depth(maps), maps[..., FILLED] > 0)
    instances = targets[..., INSTANCE].astype(int)
    overlaps, weights = quality_targets(found, instances)
    # An object that reaches far into unknown pixels may be right or wrong.
    known = np.bincount(found.ravel(), (targets[..., WEIGHT] > 0).ravel())
    is_known = 2 * known > np.bincount(found.ravel())
    return (expit(maps[..., QUALITY]) - overlaps) * weights * is_known[found]
