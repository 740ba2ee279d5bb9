"""How a film moves: the drift of the whole field, and how far an object steps by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from topotrace.stacks.sightings import Film, Sighting

_MIN_FOR_DRIFT = 4  # objects; with fewer, a drift cannot be told from their own moves
_PROBES = 6  # so many objects each suggest drifts,
_SUGGESTIONS = 40  # one to each of their nearest in the next frame,
_JUDGES = 100  # and at most so many objects judge those
_CLEARLY_BETTER = 0.6  # a jump of the field must leave at most this share of the misfit
_CENTRING_ROUNDS = 3
_REACH_IN_STEPS, _REACH_IN_RADII = 4.0, 2.0


@dataclass(frozen=True)
class Motion:
    """What was learnt of the movement in one film."""

    offsets: np.ndarray  # for each frame, how far the field has drifted since the first
    step: float  # the median move from one frame to the next, without the drift

    @classmethod
    def learn(cls, film: Film) -> "Motion":
        """Estimate the motion from the objects' centres, before any are linked."""
        filled = [frame for frame in film if frame]
        drifts = np.zeros((len(film), len(filled[0][0].centre) if filled else 2))
        steps: list[float] = []
        for earlier, later in pairwise(filled):
            here, there = (np.array([each.centre for each in frame]) for frame in (earlier, later))
            drift = drifts[later[0].frame] = _drift(here, there)
            steps.extend(np.linalg.norm(_mutual_moves(here + drift, there), axis=1))
        return cls(drifts.cumsum(axis=0), float(np.median(steps)) if steps else 0.0)

    def places(self, sightings: Sequence[Sighting]) -> np.ndarray:
        """Return the centres as they would be if the field stood still."""
        return np.array([each.centre - self.offsets[each.frame] for each in sightings])

    def reach(self, sighting: Sighting) -> float:
        """Return how far an object may plausibly go in one frame."""
        return float(np.hypot(_REACH_IN_STEPS * self.step, _REACH_IN_RADII * sighting.radius))


def _drift(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Return the shift that best lays one frame's centres on the next one's."""
    drift = np.zeros(here.shape[1])
    if min(len(here), len(there)) < _MIN_FOR_DRIFT:
        return drift
    tree = KDTree(there)
    probes = here[:: -(-len(here) // _PROBES)]
    nearest = tree.query(probes, min(_SUGGESTIONS, len(there)))[1]
    shifts = np.vstack([drift, *(there[nearest] - probes[:, None])])
    judges = here[:: -(-len(here) // _JUDGES)]
    misfits = np.quantile(tree.query(judges + shifts[:, None])[0], 0.5, axis=1, method="higher")
    if misfits.min() < _CLEARLY_BETTER * misfits[0]:
        # In a regular array many shifts fit, and the shortest is the likeliest.
        fitting = shifts[_CLEARLY_BETTER * misfits <= misfits.min()]
        drift = fitting[np.linalg.norm(fitting, axis=1).argmin()]
    for _ in range(_CENTRING_ROUNDS):
        drift = drift + np.median(_mutual_moves(here + drift, there), axis=0)
    return drift


def _mutual_moves(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Return the moves between points that are each other's nearest."""
    ahead, back = KDTree(there).query(here)[1], KDTree(here).query(there)[1]
    return (there[ahead] - here)[back[ahead] == np.arange(len(here))]
