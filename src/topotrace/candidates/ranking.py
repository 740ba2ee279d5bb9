"""How much a candidate looks like an object, when there is no model to say.

The terms and their reasons are listed in `Weights`. Some depend on whether the image holds a crowd,
and on what its objects are like, so a first choice is made to find that out.
"""

from typing import NamedTuple

import numpy as np

from topotrace.candidates.candidates import Scores
from topotrace.candidates.certainties import is_backdrop, is_crisp
from topotrace.candidates.properties import RegionProperties
from topotrace.candidates.sources import PARTED_AT_NECK, PARTED_AT_RIDGE
from topotrace.candidates.table import CandidateTable
from topotrace.candidates.weights import Weights

FITTED = Weights()

_MIN_CONTRAST = 1e-3  # percent
_PERSISTENCE_RANGE = (0.01, 3)
_MANY = 4  # crowding rises from 0 for one object, to 1 for so many of equal score
_CARPET_RADII = 12  # what is so many times wider than the image's detail may be a packed crowd
_CONTENDER = 0.03  # the share of the best score from which a candidate helps to set the standard
_SIZE_DEVIATIONS = 2.5  # a crowd's sizes range over so many mean deviations of the log area,
_MIN_SIZE_RANGE = 0.8  # and at least so far
_BACKDROP_FACTOR = 0.01


class Context(NamedTuple):
    """What is known of the candidates and their image, beside their own measurements."""

    significance: np.ndarray  # from 1 up, noise cannot explain it
    persistent: np.ndarray  # only those above the automatic T set the standard
    suitability: np.ndarray  # from 0 to 1: how well it fits what the user asked for
    radius: float  # of the image's detail, in working pixels
    texture: float  # how much the image's quieter parts vary from pixel to pixel, in percent


class Crowd(NamedTuple):
    crowding: float  # from 0 for an object alone, to 1
    unlikeness: np.ndarray  # what each candidate's log score loses for differing from the others


def untrained(table: CandidateTable, context: Context, weights: Weights = FITTED) -> Scores:
    """Score candidates by the image alone."""
    found = table.properties
    own_terms = _own_terms(table, weights)
    eligible = (context.significance >= 1) & (context.suitability > 0) & ~table.is_background
    crisp = is_crisp(found, context.texture)
    backdrop = is_backdrop(table, eligible & context.persistent, crisp)
    eligible &= ~backdrop
    factors = context.suitability * np.where(backdrop, _BACKDROP_FACTOR, 1)
    sets_standard = eligible & context.persistent

    def score(crowd: Crowd) -> Scores:
        return _score_in(crowd, table, own_terms, weights).times(factors)

    def choose(scores: Scores) -> np.ndarray:
        contends = scores.rank >= _CONTENDER * scores.rank[sets_standard].max()
        return table.best_disjoint(scores.additive, sets_standard & contends)

    carpet = weights.carpet * np.log1p(found.area / (np.pi * (_CARPET_RADII * context.radius) ** 2))
    first = score(Crowd(crowding=0, unlikeness=carpet))
    if not sets_standard.any():
        return Scores(first.rank, first.additive, np.zeros(len(table)))
    crowd = _describe_crowd(found, first, choose(first), weights)
    scores = score(crowd._replace(unlikeness=crowd.unlikeness + crowd.crowding * carpet))
    leaders = scores.rank[choose(scores)]
    bar = weights.bar_alone * (weights.bar_in_crowd / weights.bar_alone) ** crowd.crowding
    salience = scores.rank / (bar * np.average(leaders, weights=leaders**2))
    return Scores(scores.rank, scores.additive, eligible * np.maximum(salience, crisp))


def _own_terms(table: CandidateTable, weights: Weights) -> np.ndarray:
    """Return the sum of the terms that are the same in a crowd as alone."""
    found = table.properties
    contrast = np.maximum(found.contrast, _MIN_CONTRAST)
    return (
        weights.contrast * np.log(contrast)
        + weights.edge * np.log(found.edge_strength)
        + weights.evenness * np.log(found.evenness)
        + weights.persistence * np.log(np.clip(table.persistence, *_PERSISTENCE_RANGE))
        - weights.surround * (1 - found.solidity) * found.on_frame / found.perimeter
    )


def _score_in(
    crowd: Crowd, table: CandidateTable, own_terms: np.ndarray, weights: Weights
) -> Scores:
    def blend(alone: float, in_crowd: float) -> float:
        return alone + crowd.crowding * (in_crowd - alone)

    found = table.properties
    parted = (table.source_feature(PARTED_AT_RIDGE) + table.source_feature(PARTED_AT_NECK)) > 0
    off_centre = np.hypot(*((found.centre + 0.5) / table.grid.shape - 0.5).T)
    quality = np.exp(
        own_terms
        - blend(weights.irregularity_alone, weights.irregularity_in_crowd) * (1 - found.compactness)
        - blend(weights.parted_alone, 0) * parted
        - blend(weights.off_centre_alone, 0) * off_centre
        - crowd.unlikeness
    )
    rank = quality * found.area ** blend(weights.size_alone, weights.size_in_crowd)
    return Scores(rank, quality * found.area**weights.wholeness, np.zeros(len(table)))


def _describe_crowd(
    found: RegionProperties, scores: Scores, chosen: np.ndarray, weights: Weights
) -> Crowd:
    """Tell how crowded the chosen are, and how each candidate differs from the strongest."""
    votes = scores.rank[chosen] ** 2
    effective_count = votes.sum() ** 2 / (votes**2).sum()
    crowding = float(np.clip((effective_count - 1) / (_MANY - 1), 0, 1))

    colours = found.slope / found.edge_strength[:, None]
    usual_colour = np.average(colours[chosen], axis=0, weights=scores.additive[chosen])
    opposition = np.maximum(-colours @ usual_colour, 0)

    size = np.log(found.area)
    usual_size = np.quantile(
        size[chosen], 0.5, weights=votes * found.compactness[chosen], method="inverted_cdf"
    )
    deviation = np.average(abs(size[chosen] - usual_size), weights=votes)
    size_range = max(_SIZE_DEVIATIONS * deviation, _MIN_SIZE_RANGE)
    odd_size = crowding * np.log1p(((size - usual_size) / size_range) ** 2)
    return Crowd(
        crowding, weights.unlike_colour * opposition + weights.unlike_size_in_crowd * odd_size
    )
