"""This module gives ready-made shapes that hold a click, to compete with the loops round it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.curves.region import Region
from topotrace.interactive.picking.rays import Rays
from topotrace.methods.topocut.interactive.neighbourhood import Features

_MAX_CANDIDATES = 40
_MIN_RANK = 0.01  # of the best one's


class ShapeSet(NamedTuple):
    """Some shapes that hold the centre of some rays."""

    masks: np.ndarray  # (shapes, rays, samples)
    features: Features  # what only their source knows; each name has a weight
    region: Callable[[int], Region]


class ShapeSource(Protocol):
    """A source knows shapes that may be objects."""

    def shapes_at(self, rays: Rays) -> ShapeSet:
        """Return those that hold the rays' centre."""


class ProposedShapes:
    """The candidates of Propose. `learnt` says that a model ranked them."""

    def __init__(self, candidates: Candidates, *, learnt: bool = False) -> None:
        self._candidates, self._learnt = candidates, learnt
        scores = candidates.scores
        self._is_chosen = np.zeros(len(candidates), bool)  # as `segment` would choose
        self._is_chosen[candidates.table.best_disjoint(scores.additive, scores.stands_out)] = True

    def shapes_at(self, rays: Rays) -> ShapeSet:
        candidates, table = self._candidates, self._candidates.table
        rows = np.array(candidates.under(rays.centre)[:_MAX_CANDIDATES], int)
        found = table.properties.take(rows)
        rank, salience = candidates.scores.rank[rows], candidates.scores.salience[rows]
        share_of_best = rank / (rank.max(initial=0) or 1)
        features = {
            "proposed": np.ones(len(rows)),
            "rank": np.log(np.maximum(share_of_best, 0) + _MIN_RANK),
            "salience": np.log1p(np.maximum(salience, 0)),
            "stands_out": np.clip(salience, 0, 1),
            "chosen": self._is_chosen[rows],
            "clearly_chosen": self._is_chosen[rows] * np.log1p(np.maximum(salience, 0)),
            "compactness": found.compactness,
            "solidity": found.area / np.maximum(found.hull_area, found.area),
            "hollowness": 1 - found.pixels / found.area,
            "background": table.is_background[rows],
        }
        if self._learnt:
            features["chosen_by_model"] = self._is_chosen[rows]
        return ShapeSet(
            self._masks(rows, rays), features, lambda index: candidates[int(rows[index])]
        )

    def _masks(self, rows: np.ndarray, rays: Rays) -> np.ndarray:
        grid, masks = self._candidates.table.grid, self._candidates.table.masks.take(rows)
        down, across = np.moveaxis((rays.pixels - grid.corner) // grid.factor, 2, 0)
        held = np.zeros((len(rows), *down.shape), bool)
        for raster in np.unique(masks.raster):
            top, left, bottom, right = masks.windows[raster]
            padded = masks.padded_raster(raster)
            leaves = padded[
                np.clip(down, top - 1, bottom) - top + 1,
                np.clip(across, left - 1, right) - left + 1,
            ]
            own = masks.raster == raster
            held[own] = (masks.low[own, None, None] <= leaves) & (
                leaves < masks.high[own, None, None]
            )
        return held
