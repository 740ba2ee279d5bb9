"""This module gives ready-made shapes that hold a click, to compete with the loops round it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.evidence.evidence import Evidence
from topotrace.interactive.picking.rays import Rays
from topotrace.methods.topocut.interactive.neighbourhood import Features

_MAX_CANDIDATES = 40
_MIN_BOX_IOU = 0.5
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
    """The candidates that Propose finds in the pixels alone."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        scores = candidates.scores
        self._is_chosen = np.zeros(len(candidates), bool)  # as `segment` would choose
        self._is_chosen[candidates.table.best_disjoint(scores.additive, scores.stands_out)] = True

    def shapes_at(self, rays: Rays) -> ShapeSet:
        candidates = self._candidates
        rows = np.array(candidates.under(rays.centre)[:_MAX_CANDIDATES], int)
        masks, features = self._masks(rows, rays), self._features(rows)
        return ShapeSet(masks, features, lambda index: candidates[int(rows[index])])

    def _features(self, rows: np.ndarray) -> Features:
        candidates, table = self._candidates, self._candidates.table
        found = table.properties.take(rows)
        rank, salience = candidates.scores.rank[rows], candidates.scores.salience[rows]
        share_of_best = rank / (rank.max(initial=0) or 1)
        return {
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


class EvidenceShapes(ProposedShapes):
    """The candidates of a model or of the shipped network, which come with their holes filled."""

    def __init__(self, candidates: Candidates, evidence: Evidence, *, trained: bool) -> None:
        super().__init__(candidates)
        self._evidence, self._trained = evidence, trained

    def _features(self, rows: np.ndarray) -> Features:
        chances, is_chosen = self._candidates.scores.rank[rows] / 100, self._is_chosen[rows]
        found = self._candidates.table.properties.take(rows)
        features = {
            "from_evidence": np.ones(len(rows)),
            "chance": chances,
            "evidence_rank": np.log(chances / (chances.max(initial=0) or 1) + _MIN_RANK),
            "evidence_solidity": found.area / np.maximum(found.hull_area, found.area),
            "chosen_by_evidence": is_chosen,
            "chance_if_chosen": chances * is_chosen,
        }
        return features | ({"chosen_by_model": is_chosen} if self._trained else {})

    def filling(self, box: Window) -> Region | None:
        """Return the likeliest candidate whose own box is about this one, if any is."""
        table = self._candidates.table
        own = table.properties.box.reshape(-1, 2, 2) * table.grid.factor + table.grid.corner
        low, high = np.transpose([(span.start, span.stop) for span in box])
        shared = (np.minimum(own[:, 1], high) - np.maximum(own[:, 0], low)).clip(0).prod(axis=1)
        ious = shared / (np.ptp(own, axis=1).prod(axis=1) + (high - low).prod() - shared)
        fits = (ious > _MIN_BOX_IOU) * ious * self._candidates.scores.rank
        return self._candidates[int(fits.argmax())] if fits.any() else None

    def shapes_at(self, rays: Rays) -> ShapeSet:
        shapes, grid = super().shapes_at(rays), self._candidates.table.grid
        if self._trained or not grid.hollow:  # the scorer gives any shape a model's holes
            return shapes
        evidence, points = self._evidence, rays.points - grid.origin
        inside = evidence.grid.sample(evidence.inside, points)
        is_hole = (inside < 0) & (evidence.grid.sample(evidence.filled, points) > 0)
        if is_hole[:, 0].all():  # a click in a lumen does not mean the ring round it
            return ShapeSet(shapes.masks[:0], {}, shapes.region)
        return shapes._replace(masks=shapes.masks & ~is_hole)
