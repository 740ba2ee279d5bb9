"""This module gives ready-made shapes that hold a click, to compete with the loops round it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.curves.region import Region
from topotrace.evidence.evidence import Evidence
from topotrace.interactive.picking.rays import Rays
from topotrace.methods.topocut.interactive.neighbourhood import Features

_MAX_CANDIDATES = 40
_MIN_RANK = 0.01  # of the best one's


class ShapeSet(NamedTuple):
    """Some shapes that hold the centre of some rays."""

    masks: np.ndarray  # (shapes, rays, samples)
    features: Features  # what only their source knows; each name has a weight
    region: Callable[[int], Region]
    chances: np.ndarray | None = None  # that each is an object, if the network says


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
        candidates, table, rows = self._candidates, self._candidates.table, self._rows_at(rays)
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

    def _rows_at(self, rays: Rays) -> np.ndarray:
        return np.array(self._candidates.under(rays.centre)[:_MAX_CANDIDATES], int)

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


class NetworkShapes(ProposedShapes):
    """The shipped network's candidates. Their masks are filled, so its holes are cut out here."""

    def __init__(self, candidates: Candidates, evidence: Evidence) -> None:
        super().__init__(candidates)
        self._evidence = evidence

    def shapes_at(self, rays: Rays) -> ShapeSet:
        chances = self._candidates.scores.rank[self._rows_at(rays)] / 100
        shapes, grid = (
            super().shapes_at(rays)._replace(chances=chances),
            self._candidates.table.grid,
        )
        if not grid.hollow:
            return shapes
        evidence, points = self._evidence, rays.points - grid.origin
        inside = evidence.grid.sample(evidence.inside, points)
        is_hole = (inside < 0) & (evidence.grid.sample(evidence.filled, points) > 0)
        if is_hole[:, 0].all():  # a click in a lumen does not mean the ring round it
            return ShapeSet(shapes.masks[:0], {}, shapes.region)
        return shapes._replace(masks=shapes.masks & ~is_hole)
