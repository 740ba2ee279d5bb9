"""The drift of the field in a film, and the usual step of its objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from topotrace.stacks.detections import Detection, Film

_MIN_FOR_DRIFT = 4  # objects; with fewer, a drift cannot be told from their own moves
_DRIFT_PROBES = 6  # objects from which the trial shifts are taken
_SHIFTS_PER_PROBE = 40  # one to each of a probe's nearest neighbours in the next frame
_MAX_POINTS_TO_SCORE_SHIFT = 100
_MAX_RESIDUAL_RATIO = 0.6  # a jump of the field must leave at most this share of the residual
_ICP_ITERATIONS = 3  # of iterative closest point registration


@dataclass(frozen=True)
class Motion:
    """The drift of the whole field in a film, and how far an object moves by itself."""

    offsets: dict[int, np.ndarray]  # for each frame with objects, how far the field has drifted
    step: float  # the median move from one frame to the next, without the drift

    @classmethod
    def estimate(cls, film: Film) -> "Motion":
        """Estimate the motion from the objects' centres, before any are linked."""
        filled = [frame for frame in film if frame]
        offsets = {frame[0].frame: np.zeros_like(frame[0].centre) for frame in filled[:1]}
        steps: list[float] = []
        for earlier, later in pairwise(filled):
            here, there = (np.array([each.centre for each in frame]) for frame in (earlier, later))
            drift = _drift(here, there)
            offsets[later[0].frame] = offsets[earlier[0].frame] + drift
            steps.extend(np.linalg.norm(_mutual_displacements(here + drift, there), axis=1))
        return cls(offsets, float(np.median(steps)) if steps else 0.0)

    def registered_centres(self, detections: Sequence[Detection]) -> np.ndarray:
        """Return the centres as they would be if the field stood still."""
        return np.array([each.centre - self.offsets[each.frame] for each in detections])


def _drift(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Return the shift that best lays one frame's centres on the next one's."""
    drift = np.zeros(here.shape[1])
    if min(len(here), len(there)) < _MIN_FOR_DRIFT:
        return drift
    tree = KDTree(there)
    probes = here[:: -(-len(here) // _DRIFT_PROBES)]
    nearest = tree.query(probes, min(_SHIFTS_PER_PROBE, len(there)))[1]
    shifts = np.vstack([drift, *(there[nearest] - probes[:, None])])
    points = here[:: -(-len(here) // _MAX_POINTS_TO_SCORE_SHIFT)]
    residuals = np.quantile(tree.query(points + shifts[:, None])[0], 0.5, axis=1, method="higher")
    if residuals.min() < _MAX_RESIDUAL_RATIO * residuals[0]:
        # In a regular array many shifts fit, and the shortest is the likeliest.
        fitting = shifts[_MAX_RESIDUAL_RATIO * residuals <= residuals.min()]
        drift = fitting[np.linalg.norm(fitting, axis=1).argmin()]
    for _ in range(_ICP_ITERATIONS):
        drift = drift + np.median(_mutual_displacements(here + drift, there), axis=0)
    return drift


def _mutual_displacements(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Return the moves between points that are each other's nearest."""
    ahead, back = KDTree(there).query(here)[1], KDTree(here).query(there)[1]
    return (there[ahead] - here)[back[ahead] == np.arange(len(here))]
