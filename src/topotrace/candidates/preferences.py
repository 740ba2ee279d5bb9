"""Preferring the polarity, diameter and interior that the user gave, and estimating the others."""

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.candidates.table import CandidateTable
from topotrace.parameters import ProposeSettings

# These are in octaves from the given diameter: what costs nothing, and what is too far to choose.
_FREE_OCTAVES, _MAX_OCTAVES = 0.5, 1.3
_AT_MOST_OCTAVES = 0.2  # the suitability that is left there
_RING_FILL = 0.95  # a candidate has holes if its pixels are less than this share of its area
_WITHOUT_HOLES = 0.3  # the suitability of a solid candidate where holes were asked for
_LEADERS = 15  # so many of the best objects are traced to see whether they have holes
_SHARE_WITH_HOLES = 0.25
_CLEAR_VOTE = 0.6  # the mean polarity if four objects in five agree


def polarity(table: CandidateTable, rgb: bool) -> np.ndarray:
    """Return 1 for each candidate that is brighter than its surroundings, and -1 for a darker."""
    slope = table.properties.slope
    return np.sign(slope[:, 0] if rgb else slope.sum(axis=1))


def diameters(table: CandidateTable) -> np.ndarray:
    """Return the width, in pixels of the full image, of a disc of each candidate's area."""
    return 2 * np.sqrt(table.properties.area / np.pi) * table.grid.factor


def suitability(table: CandidateTable, settings: ProposeSettings) -> np.ndarray:
    """Return a factor on each score: 1 if the candidate is as asked, and 0 if it is far from it."""
    factors = np.ones(len(table))
    if settings.diameter:
        # A long object may be meant by its width, too.
        diameter = diameters(table)
        width = diameter / np.sqrt(table.properties.elongation)
        octaves = abs(np.log2(np.clip(settings.diameter, width, diameter) / settings.diameter))
        excess = np.maximum(octaves - _FREE_OCTAVES, 0) / (_MAX_OCTAVES - _FREE_OCTAVES)
        factors *= np.where(excess > 1, 0, _AT_MOST_OCTAVES ** (excess**2))
    if settings.interior == "with holes":
        found = table.properties
        factors *= np.where(found.pixels < _RING_FILL * found.area, 1, _WITHOUT_HOLES)
    return factors


def describe_choice(
    candidates: Candidates, settings: ProposeSettings, *, rgb: bool, trained: bool
) -> ProposeSettings:
    """Return the settings with the look, diameter and interior of the objects that stand out.

    What the user gave is kept. A model's look stays automatic, as all do if nothing stands out.
    """
    table, scores = candidates.table, candidates.scores
    chosen = table.best_disjoint(scores.additive, scores.stands_out)
    if not len(chosen):
        return settings
    chosen = chosen[np.argsort(-scores.rank[chosen])]
    if settings.look == "auto" and not trained:
        vote = np.average(polarity(table, rgb)[chosen], weights=scores.rank[chosen])
        if abs(vote) > _CLEAR_VOTE:  # or else there are objects of both kinds
            settings = settings.replace(look="brighter" if vote > 0 else "darker")
    if settings.diameter is None:
        typical = np.quantile(
            diameters(table)[chosen], 0.5, weights=scores.rank[chosen], method="inverted_cdf"
        )
        settings = settings.replace(diameter=round(float(typical)))
    if settings.interior == "auto":
        share = np.mean([bool(region.holes) for region in candidates.regions(chosen[:_LEADERS])])
        settings = settings.replace(interior="with holes" if share > _SHARE_WITH_HOLES else "solid")
    return settings
