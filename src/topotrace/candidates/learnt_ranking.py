"""Scoring candidates with a model. The grid then holds its probabilities, in percent."""

from collections.abc import Sequence

import numpy as np

from topotrace.candidates.properties import BACKGROUND_SHARE
from topotrace.candidates.scores import Scores
from topotrace.candidates.sources import Features
from topotrace.candidates.table import CandidateTable
from topotrace.curves.region import Region
from topotrace.models.ranker import Ranker

_STANDS_OUT = 0.35  # the probability from which a candidate is chosen unasked
_FULL_CONTRAST = 80  # in percent
_WRONG_IOU = 0.4  # a candidate is wholly wrong up to this IoU with an outline,
_RIGHT_IOU = 0.9  # and wholly right from this one
_EVEN_CHANCE = 50  # in percent
_MAX_PERSISTENCE = 4
_MIDDLE = 0.25  # as a share of the image's side, from its centre


def ranking_features(table: CandidateTable, thickness: float) -> Features:
    """Return what a ranker may read, each scaled to vary by about 1.

    `thickness` is that of a typical object, in working pixels. Saved models refer to these
    features by name, so one whose meaning changes needs a new name.
    """
    found = table.properties
    size = np.log(found.area / (np.pi * thickness**2))
    off_centre = np.linalg.norm((found.centre + 0.5) / table.grid.shape - 0.5, axis=1)
    return {
        "probability_inside": found.inside[:, 0] / 100,
        "core_probability_inside": found.inside[:, 1] / 100,
        "probability_outside": found.outside[:, 0] / 100,
        "core_probability_outside": found.outside[:, 1] / 100,
        "spread": found.spread / 50,
        "edge_strength": found.edge_strength / 20,
        "evenness": found.evenness,
        "solidity": found.solidity,
        "ellipticity": found.ellipticity,
        "roundness": found.roundness,
        "log_elongation": np.log(found.elongation),
        "share_on_frame": found.on_frame / found.perimeter,
        "share_filled": found.pixels / found.area,
        "log_size": size,
        "size_mismatch": np.hypot(size, 0.5),
        "off_centre": off_centre,
        "at_the_side": np.maximum(off_centre - _MIDDLE, 0) * (found.on_frame > 0),
        "inside_out": 1.0 * (found.inside[:, 0] < np.minimum(found.outside[:, 0], _EVEN_CHANCE)),
        "log_persistence": np.log1p(np.minimum(table.persistence, _MAX_PERSISTENCE)),
    }


def trained(
    table: CandidateTable, thickness: float, ranker: Ranker | None, *, too_faint: bool = False
) -> Scores:
    """Score each candidate by the chance, in percent, that it is one of the objects.

    A model that had too few examples to learn a ranker favours solid candidates with clear edges.
    In an image that is `too_faint`, none is chosen unasked.
    """
    found = table.properties
    if ranker is None:
        clarity = np.clip(found.contrast / _FULL_CONTRAST, 0, 1) * found.evenness
        chance = clarity * np.sqrt(found.solidity) * (1 - found.on_frame / found.perimeter)
    else:
        chance = ranker.probabilities(
            {**table.found.features, **ranking_features(table, thickness)}
        )
    # Along much of the frame, only the model's word tells an object from the background.
    chance = chance * ((found.frame_share < BACKGROUND_SHARE) | (found.inside[:, 0] > _EVEN_CHANCE))
    salience = np.zeros(len(table)) if too_faint else chance / _STANDS_OUT
    return Scores(rank=100 * chance, additive=chance**2 * np.sqrt(found.area), salience=salience)


def correctness(table: CandidateTable, outlines: Sequence[Region]) -> np.ndarray:
    """Return how well each candidate matches one of the true outlines, from 0 to 1."""
    best_iou = np.zeros(len(table))
    for outline in outlines:
        best_iou = np.maximum(best_iou, table.iou_with(outline))
    return np.clip((best_iou - _WRONG_IOU) / (_RIGHT_IOU - _WRONG_IOU), 0, 1)
