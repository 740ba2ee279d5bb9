"""Linking detections by linear assignment: from frame to frame, and then over gaps.

References
----------
Jaqaman et al., "Robust single-particle tracking in live-cell time-lapse sequences", Nature Methods
5, 2008.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from topotrace.stacks.detections import BACKWARD, FORWARD, Detection, Film, unlinked

_MIN_FOR_DRIFT = 4  # objects; with fewer, a drift cannot be told from their own moves
_DRIFT_PROBES = 6  # objects from which the trial shifts are taken
_SHIFTS_PER_PROBE = 40  # one to each of a probe's nearest neighbours in the next frame
_MAX_POINTS_TO_SCORE_SHIFT = 100
_MAX_RESIDUAL_RATIO = 0.6  # a jump of the field must leave at most this share of the residual
_ICP_ITERATIONS = 3  # of iterative closest point registration
_REACH_IN_STEPS, _REACH_IN_RADII = 4.0, 2.0

MAX_GAP = 3  # frames in which an object may go unseen
_MAX_NEIGHBOURS = 8  # possible partners for each object
# A change by one of these factors is as unlikely as a move by the whole reach.
_SIZE_FACTOR, _CONTRAST_FACTOR = 3.0, 4.0
_GAP_CLOSING_MAX_COST = 3.0  # the limit from frame to frame is 1
_COST_PER_GAP = 0.3  # for each frame that is skipped


@dataclass(frozen=True)
class Motion:
    """The drift of the whole field in a film, and how far an object moves by itself."""

    offsets: np.ndarray  # for each frame, how far the field has drifted since the first
    step: float  # the median move from one frame to the next, without the drift

    @classmethod
    def estimate(cls, film: Film) -> "Motion":
        """Estimate the motion from the objects' centres, before any are linked."""
        filled = [frame for frame in film if frame]
        drifts = np.zeros((len(film), len(filled[0][0].centre) if filled else 2))
        steps: list[float] = []
        for earlier, later in pairwise(filled):
            here, there = (np.array([each.centre for each in frame]) for frame in (earlier, later))
            drift = drifts[later[0].frame] = _drift(here, there)
            steps.extend(np.linalg.norm(_mutual_displacements(here + drift, there), axis=1))
        return cls(drifts.cumsum(axis=0), float(np.median(steps)) if steps else 0.0)

    def registered_centres(self, detections: Sequence[Detection]) -> np.ndarray:
        """Return the centres as they would be if the field stood still."""
        return np.array([each.centre - self.offsets[each.frame] for each in detections])

    def reach(self, detection: Detection) -> float:
        """Return how far an object may plausibly go in one frame."""
        return float(np.hypot(_REACH_IN_STEPS * self.step, _REACH_IN_RADII * detection.radius))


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


def link_neighbours(film: Film, motion: Motion) -> None:
    """Link the ends of tracks in each frame to the next frame that has any objects."""
    for earlier, later in pairwise(frame for frame in film if frame):
        if later[0].frame - earlier[0].frame <= MAX_GAP + 1:
            link(unlinked(earlier, FORWARD), unlinked(later, BACKWARD), motion)


def close_gaps(film: Film, motion: Motion) -> None:
    """Link the ends of tracks to starts that follow soon, over the shortest gaps first."""
    for skipped in range(MAX_GAP + 1):
        max_cost = _GAP_CLOSING_MAX_COST / (1 + _COST_PER_GAP * skipped)
        for earlier, later in zip(film, film[skipped + 1 :], strict=False):
            link(unlinked(earlier, FORWARD), unlinked(later, BACKWARD), motion, max_cost)


def link(
    sources: Sequence[Detection],
    targets: Sequence[Detection],
    motion: Motion,
    max_cost: float = 1.0,
) -> None:
    """Link two frames' detections at the least total cost. No link costs more than `max_cost`."""
    if not sources or not targets:
        return
    ranks = np.arange(min(_MAX_NEIGHBOURS, len(targets))) + 1
    distances, nearest = KDTree(motion.registered_centres(targets)).query(
        motion.registered_centres(sources), ranks
    )
    reaches = np.array([motion.reach(each) for each in sources])
    changes = _features(targets)[nearest] - _features(sources)[:, None]
    costs = (distances / reaches[:, None]) ** 2 + (changes**2).sum(axis=2)
    rows, choices = np.nonzero(costs < max_cost)

    # Each source also has a column of its own, which stands for staying unlinked.
    own = np.arange(len(sources))
    weights = np.append(costs[rows, choices], np.full(len(own), max_cost)) + 1  # 0 would be no edge
    edges = np.append(rows, own), np.append(nearest[rows, choices], len(targets) + own)
    matches = min_weight_full_bipartite_matching(sparse.csr_matrix((weights, edges)))
    for source, target in zip(*matches, strict=True):
        if target < len(targets):
            sources[source].link(targets[target])


def _features(detections: Sequence[Detection]) -> np.ndarray:
    features = [(each.size, each.contrast) for each in detections]
    return np.log(features) / np.log([_SIZE_FACTOR, _CONTRAST_FACTOR])
