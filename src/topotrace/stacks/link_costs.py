"""The possible moves and divisions between two frames, and how likely each is.

Both chances are logistic regressions, which `training/fit_links.py` fits on generated films.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from topotrace.stacks.detections import Detection
from topotrace.stacks.motion import Motion

# Each begins with the intercept, and goes on in the order of the features.
MOVE_WEIGHTS = (6.72, -2.69, -0.63, -3.24, -1.31, -4.2)
DIVISION_WEIGHTS = (2.24, -2.94, -1.04, -1.46, -1.88, -1.41, 3.06, -1.91, -4.26, -0.13)

_NEIGHBOURS = 10  # possible successors of each object
_MIN_STEP = 0.2  # radii; any object may move so far, however still the others are
_MIN_SISTER_DISTANCE = 0.5  # of their radii together; nearer candidates outline one object
_MAX_CONTRAST_RATIO = 2.0  # a mother that is brighter than this is no likelier for it


class Events(NamedTuple):
    """Possible moves or divisions, with a row for each."""

    sources: np.ndarray
    targets: np.ndarray  # one column for moves, and two for divisions
    features: np.ndarray

    def log_odds(self, weights: Sequence[float]) -> np.ndarray:
        return weights[0] + self.features @ weights[1:]


class _Measures(NamedTuple):
    """Detections as arrays, in a field that stands still."""

    centre: np.ndarray
    covariance: np.ndarray
    size: np.ndarray
    radius: np.ndarray
    log_contrast: np.ndarray

    @classmethod
    def of(cls, detections: Sequence[Detection], motion: Motion) -> "_Measures":
        rows = [(d.covariance, d.size, d.radius, np.log(d.contrast)) for d in detections]
        return cls(motion.registered_centres(detections), *map(np.array, zip(*rows, strict=True)))

    def take(self, rows: np.ndarray) -> "_Measures":
        return _Measures(*(column[rows] for column in self))


def possible_events(
    sources: Sequence[Detection], targets: Sequence[Detection], motion: Motion
) -> tuple[Events, Events]:
    """Return the moves, and the divisions, of each source into the targets that are nearest."""
    here, there = _Measures.of(sources, motion), _Measures.of(targets, motion)
    step = motion.step * np.sqrt(targets[0].frame - sources[0].frame)
    count = min(_NEIGHBOURS, len(targets))
    nearest = KDTree(there.centre).query(here.centre, np.arange(count) + 1)[1]
    rows = np.arange(len(sources))

    starts, ends = rows.repeat(count), nearest.ravel()
    moves = Events(starts, ends[:, None], _move_features(here.take(starts), there.take(ends), step))

    pairs = np.array(list(combinations(range(count), 2)), int).reshape(-1, 2)
    mothers, sisters = rows.repeat(len(pairs)), nearest[:, pairs].reshape(-1, 2)
    distances = np.linalg.norm(there.centre[sisters[:, 0]] - there.centre[sisters[:, 1]], axis=1)
    apart = distances > _MIN_SISTER_DISTANCE * there.radius[sisters].sum(axis=1)
    mothers, sisters = mothers[apart], sisters[apart]
    first, second = map(there.take, sisters.T)
    features = _division_features(
        here.take(mothers), first, second, step, np.median(here.log_contrast)
    )
    return moves, Events(mothers, sisters, features)


def _move_features(before: _Measures, after: _Measures, step: float) -> np.ndarray:
    shift = after.centre - before.centre
    shared = (before.covariance + after.covariance) / 2
    one, other = (each.covariance / each.radius[:, None, None] ** 2 for each in (before, after))
    # This is the part of the Bhattacharyya distance that comes from the shapes.
    shape_change = _log_det((one + other) / 2) - (_log_det(one) + _log_det(other)) / 2
    return np.column_stack(
        [
            _in_steps(shift, before.radius, step),
            _mahalanobis(shift, shared),
            abs(np.log(after.size / before.size)),
            np.sqrt(shape_change.clip(0)),
            abs(after.log_contrast - before.log_contrast),
        ]
    )


def _division_features(
    mother: _Measures, first: _Measures, second: _Measures, step: float, usual_log_contrast: float
) -> np.ndarray:
    size = first.size + second.size
    share = (first.size / size)[:, None]
    shift = share * first.centre + (1 - share) * second.centre - mother.centre
    separation = np.linalg.norm(first.centre - second.centre, axis=1)
    log_contrast = (first.log_contrast + second.log_contrast) / 2
    limit = np.log(_MAX_CONTRAST_RATIO)
    variances = np.linalg.eigvalsh(mother.covariance)
    return np.column_stack(
        [
            _in_steps(shift, mother.radius, step),
            np.linalg.norm(shift, axis=1) / separation,
            abs(np.log(first.size / second.size)),
            abs(first.log_contrast - second.log_contrast),
            abs(log_contrast - mother.log_contrast),
            (mother.log_contrast - usual_log_contrast).clip(0, limit),
            np.log(separation / (first.radius + second.radius)).clip(0),
            np.log(variances[:, -1] / variances[:, 0]).clip(max=1),
            np.log(np.maximum(first.size, second.size) / mother.size).clip(0),
        ]
    )


def _in_steps(shift: np.ndarray, radius: np.ndarray, step: float) -> np.ndarray:
    return np.log1p((shift**2).sum(axis=1) / (step + _MIN_STEP * radius) ** 2)


def _mahalanobis(shift: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ijk,ik->i", shift, np.linalg.inv(covariance), shift))


def _log_det(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(matrices)[1]
