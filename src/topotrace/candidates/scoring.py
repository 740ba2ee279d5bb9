"""Scoring the candidates that evidence gives: one table of features, and a logistic regression.

The grid holds the chance of being in a filled object, and the depth, both in percent. Nothing is
fitted to a model's examples, because its source knows those by heart. The weights were fitted to
networks on five kinds of image, and did as well on each kind when it was left out.
"""

import numpy as np

from topotrace.candidates.candidates import Scores
from topotrace.candidates.sources import INNER_VALLEY, LEVEL_SET, OUTER_VALLEY, Features
from topotrace.candidates.table import CandidateTable
from topotrace.imaging.filters import depths

# These are in log odds.
_INTERCEPT = -6.2
_WEIGHTS = {"depth_agreement": 8.5, INNER_VALLEY: -6.6, OUTER_VALLEY: 3.1}
_SMALLNESS_WEIGHT = -0.6
_SURE = 1.5

_USUAL_AREA = 5  # in squares of the examples' thickness
_STANDS_OUT = 0.35  # the probability from which a candidate is chosen unasked
_LEVEL_SET_CHANCE = 0.01  # at the most; they are for growing and shrinking, or a last resort


def feature_table(table: CandidateTable) -> Features:
    """Return the features of each basin, from 0 to 1. They are 0 for a level set."""
    agreement = np.zeros(len(table))
    for index in np.flatnonzero(table.source_feature(LEVEL_SET) == 0).tolist():
        agreement[index] = _depth_agreement(table, index)
    valleys = {name: table.source_feature(name) for name in (INNER_VALLEY, OUTER_VALLEY)}
    return {"depth_agreement": agreement, **valleys}


def score(table: CandidateTable, thickness: float, *, alone: bool, too_faint: bool) -> Scores:
    """Score each candidate by the chance, in percent, that it is one whole object.

    It is one if the evidence's depth is what the candidate's own would be, with no deep valley
    within it and a deep one round it. `thickness` is a typical object's, in working pixels.
    Where objects come `alone`, a large candidate outweighs its parts.
    """
    found = table.properties
    is_level_set = table.source_feature(LEVEL_SET) > 0
    features = feature_table(table)
    log_odds = _INTERCEPT + np.dot(list(_WEIGHTS.values()), [features[name] for name in _WEIGHTS])
    usual_area = _USUAL_AREA * thickness**2
    if table.grid.hollow and (is_sure := log_odds > _SURE).any():
        # A ring's thickness is its wall's, so the surest candidates tell its size better.
        usual_area = max(usual_area, float(np.median(found.area[is_sure])))
    log_odds += _SMALLNESS_WEIGHT * np.maximum(np.log(usual_area / found.area), 0)
    chance = np.where(
        is_level_set, _LEVEL_SET_CHANCE * found.contrast.clip(1) / 100, 1 / (1 + np.exp(-log_odds))
    )
    salience = np.zeros(len(table)) if too_faint else chance / _STANDS_OUT
    # Counted by number alone, a long cell would lose to its own middle, or to its two halves.
    additive = chance**2 * found.area if alone else chance * np.sqrt(found.area)
    return Scores(rank=100 * chance, additive=additive, salience=salience)


def _depth_agreement(table: CandidateTable, index: int) -> float:
    """Return the IoU of the volumes under a candidate's own depth and under the evidence's."""
    top, left, bottom, right = table.properties.box[index]
    height, width = table.grid.shape
    # The margin is left off along the frame, which is no edge of the object.
    rows = slice(int(top == 0), -1 if bottom == height else None)
    columns = slice(int(left == 0), -1 if right == width else None)
    mask = np.ascontiguousarray(table.cropped_mask(index)[rows, columns] > 0)
    own = depths(mask)[mask]
    own /= own.max()
    window = np.s_[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]
    predicted = table.grid.values[window][mask, 1] / 100
    return float(np.minimum(own, predicted).sum() / np.maximum(own, predicted).sum())
