"""Scoring the candidates that evidence gives, by the chance that each is one whole object.

The grid holds the chance of being in a filled object, and the depth, both in percent.
"""

import numpy as np
from scipy.special import expit, logit

from topotrace.candidates.candidates import Scores
from topotrace.candidates.outline_walk import mean_values
from topotrace.candidates.sources import INNER_VALLEY, LEVEL_SET, OUTER_VALLEY
from topotrace.candidates.table import CandidateTable
from topotrace.evidence.generalist.weights import load_weights, perceptron
from topotrace.imaging.filters import depths

# These are in log odds. They were fitted to trained networks on five kinds of image, and did as
# well on each kind when it was left out.
_INTERCEPT = -6.2
_AGREEMENT_WEIGHT, _INNER_VALLEY_WEIGHT, _OUTER_VALLEY_WEIGHT = 8.5, -6.6, 3.1
_SMALLNESS_WEIGHT = -0.6
_SURE = 1.5

_COMPARED_AT_ONCE = 100  # candidates
_USUAL_AREA = 5  # in squares of the thickness
_STANDS_OUT = 0.35  # the probability from which a candidate is chosen unasked
_LEVEL_SET_CHANCE = 0.01  # at the most; they are for growing and shrinking, or a last resort


def score(
    table: CandidateTable, chances: np.ndarray, min_log_odds: float, *, alone: bool
) -> Scores:
    """Turn chances into scores. `min_log_odds` raises the chance from which one stands out.

    Where objects come `alone`, a large candidate outweighs its parts.
    """
    found = table.properties
    is_level_set = table.source_feature(LEVEL_SET) > 0
    chances = np.where(is_level_set, _LEVEL_SET_CHANCE * found.contrast.clip(1) / 100, chances)
    salience = chances / expit(logit(_STANDS_OUT) + min_log_odds) * np.isfinite(min_log_odds)
    # Counted by number alone, a long cell would lose to its own middle, or to its two halves.
    additive = chances**2 * found.area if alone else chances * np.sqrt(found.area)
    return Scores(rank=100 * chances, additive=additive, salience=salience)


def learnt_quality(table: CandidateTable, thickness: float, quality: np.ndarray) -> np.ndarray:
    """Score the candidates of the shipped or a fine-tuned network, by a perceptron."""
    return perceptron(load_weights("candidate_scorer"), features(table, thickness, quality))


def features(table: CandidateTable, thickness: float, quality: np.ndarray) -> np.ndarray:
    """Return a row of features for each candidate. None depends on the rest of the image."""
    found = table.properties
    mean_quality, mean_square = mean_values(table.masks, quality[..., None])
    columns = [
        _depth_agreements(table),
        table.source_feature(INNER_VALLEY),
        table.source_feature(OUTER_VALLEY),
        mean_quality,
        np.sqrt(np.maximum(mean_square - mean_quality[:, 0] ** 2, 0)),
        found.inside / 100,
        found.outside / 100,
        found.spread / 100,
        found.slope * np.sqrt(found.area)[:, None] / 100,
        found.evenness,
        found.solidity,
        found.ellipticity,
        found.roundness,
        np.log(found.elongation),
        found.on_frame / found.perimeter,
        np.log(found.area / thickness**2),
        np.log(found.area),
    ]
    return np.column_stack(columns)


def depth_quality(table: CandidateTable, thickness: float) -> np.ndarray:
    """Score the candidates of a source whose own `quality` is not calibrated.

    A candidate is an object if the evidence's depth is what its own would be, with no deep valley
    within it and a deep one round it.
    """
    area = table.properties.area
    log_odds = (
        _INTERCEPT
        + _AGREEMENT_WEIGHT * _depth_agreements(table)
        + _INNER_VALLEY_WEIGHT * table.source_feature(INNER_VALLEY)
        + _OUTER_VALLEY_WEIGHT * table.source_feature(OUTER_VALLEY)
    )
    usual_area = _USUAL_AREA * thickness**2
    if table.grid.hollow and (is_sure := log_odds > _SURE).any():
        # A ring's thickness is its wall's, so the surest candidates tell its size better.
        usual_area = max(usual_area, float(np.median(area[is_sure])))
    return expit(log_odds + _SMALLNESS_WEIGHT * np.maximum(np.log(usual_area / area), 0))


def _depth_agreements(table: CandidateTable) -> np.ndarray:
    """Return the IoU of the volumes under each candidate's own depth and under the evidence's."""
    agreements = np.zeros(len(table))
    basins = np.flatnonzero(table.source_feature(LEVEL_SET) == 0)
    for first in range(0, len(basins), _COMPARED_AT_ONCE):
        rows = basins[first : first + _COMPARED_AT_ONCE]
        pairs = [_both_depths(table, index) for index in rows.tolist()]
        sizes = np.array([len(own) for own, _ in pairs])
        starts = np.cumsum(sizes) - sizes
        own, predicted = map(np.concatenate, zip(*pairs, strict=True))
        own *= np.repeat(100 / np.maximum.reduceat(own, starts), sizes)
        shared, either = (
            np.add.reduceat(bound(own, predicted), starts, dtype=float)
            for bound in (np.minimum, np.maximum)
        )
        agreements[rows] = shared / either
    return agreements


def _both_depths(table: CandidateTable, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the depths of a candidate's pixels: within it, and by the evidence."""
    top, left, bottom, right = table.properties.box[index].tolist()
    height, width = table.grid.shape
    # The margin is left off along the frame, which is no edge of the object.
    rows = slice(int(top == 0), -1 if bottom == height else None)
    columns = slice(int(left == 0), -1 if right == width else None)
    mask = table.cropped_mask(index)[rows, columns].astype(bool)
    predicted = table.grid.values[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1, 1]
    return depths(mask)[mask], predicted[mask]
