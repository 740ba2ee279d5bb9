"""Favouring candidates that resemble what the user accepted, and not what they rejected."""

from collections.abc import Sequence

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.curves.region import Region

_LATEST = 100  # so many decisions of each kind count
_REJECTION_STRENGTH = 3  # beside an acceptance's 1

# Two candidates begin to look different when they are this far apart.
_LOG_AREA_SCALE = 0.7
_VALUE_SCALE = 15
_ROUNDNESS_SCALE = 0.2
_EVENNESS_SCALE = 0.15


def reranked(
    candidates: Candidates, accepted: Sequence[Region], rejected: Sequence[Region]
) -> Candidates:
    """Return the same candidates, to be chosen in the light of the user's decisions."""
    if not (accepted or rejected):
        return candidates
    return candidates.with_weights(feedback_weights(candidates, accepted, rejected))


def scores_after(
    candidates: Candidates,
    regions: Sequence[Region],
    accepted: Sequence[Region],
    rejected: Sequence[Region],
) -> list[float]:
    """Return each region's score in the light of the decisions, or 0 if it is no candidate."""
    scores = candidates.own_scores.rank * feedback_weights(candidates, accepted, rejected)
    matches = [candidates.best_match(region) for region in regions]
    return [0.0 if match is None else float(scores[match]) for match in matches]


def feedback_weights(
    candidates: Candidates, accepted: Sequence[Region], rejected: Sequence[Region]
) -> np.ndarray:
    """Return a factor on each score: above 1 near the accepted, and below 1 near the rejected."""
    found = candidates.table.properties
    features = np.column_stack(
        [
            np.log(found.area) / _LOG_AREA_SCALE,
            found.inside / _VALUE_SCALE,
            found.roundness / _ROUNDNESS_SCALE,
            found.evenness / _EVENNESS_SCALE,
        ]
    )
    votes = np.zeros(len(candidates))
    total = np.ones(len(candidates))  # a neutral vote, so that distant decisions count for little
    for vote, regions in ((1, accepted), (-1, rejected)):
        for region in regions[-_LATEST:]:
            match = candidates.best_match(region)
            if match is not None:
                similarity = np.exp(-0.5 * ((features - features[match]) ** 2).sum(axis=1))
                votes += vote * similarity
                total += similarity
    return np.exp(np.where(votes > 0, 1, _REJECTION_STRENGTH) * votes / total)
