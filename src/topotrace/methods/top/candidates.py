"""Ranked candidates, traced only when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np

from topotrace.curves.raster import Window, rasterise
from topotrace.curves.region import Region
from topotrace.curves.trace import trace_piece
from topotrace.methods.top.masks import best_disjoint, first_of_alike, piece_with_holes
from topotrace.methods.top.ranking import BACKGROUND_SHARE, Verdict
from topotrace.methods.top.survey import Survey
from topotrace.shape.registration import shape_distance

Traced = dict[tuple[int, int, int], Region]  # by tree and range of leaves


@dataclass(frozen=True)
class Grid:
    """The working image that hierarchies are built on."""

    values: np.ndarray
    factor: int
    full_shape: tuple[int, int]
    min_area: float
    min_hole: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[:2]

    def to_full(self, ring: np.ndarray) -> np.ndarray:
        if self.factor == 1:
            return ring
        full = (ring + 0.5) * self.factor - 0.5
        for axis, size in enumerate(self.shape):  # the last block may be narrower
            overhang = size * self.factor - self.full_shape[axis]
            full[:, axis] -= overhang * np.maximum(ring[:, axis] - (size - 1.5), 0)
        return full

    def rasterise(self, region: Region) -> tuple[Window, np.ndarray]:
        return rasterise(region.mapped(lambda ring: (ring + 0.5) / self.factor - 0.5), self.shape)


class Candidates(Sequence[Region]):
    """Regions, best first. They may nest."""

    def __init__(
        self, grid: Grid, orders: np.ndarray, survey: Survey, verdict: Verdict, traced: Traced
    ) -> None:
        self.grid, self.orders, self.survey, self.verdict = grid, orders, survey, verdict
        self._traced = traced
        self._untaught: Verdict | None = None
        self._twins: dict[Region, int | None] = {}
        self._distances: dict[tuple[Region, int], float] = {}

    def __len__(self) -> int:
        return len(self.survey)

    def __repr__(self) -> str:
        return f"Candidates({len(self)} regions)"

    @overload
    def __getitem__(self, index: int) -> Region: ...
    @overload
    def __getitem__(self, index: slice) -> list[Region]: ...
    def __getitem__(self, index: int | slice) -> Region | list[Region]:
        if isinstance(index, slice):
            return [self[i] for i in range(*index.indices(len(self)))]
        key = (self.survey.tree[index], self.survey.low[index], self.survey.high[index])
        if key not in self._traced:
            corner = self.survey.box[index, :2]
            outline, *holes = (
                self.grid.to_full(ring + corner) for ring in trace_piece(self.piece(index))
            )
            score = float((self._untaught or self.verdict).score[index])
            self._traced[key] = Region(outline, holes, score=score)
        return self._traced[key]

    def subset(self, rows: np.ndarray) -> "Candidates":
        part = Candidates(
            self.grid, self.orders, self.survey[rows], self.verdict[rows], self._traced
        )
        part._distances = self._distances
        part._untaught = self._untaught and self._untaught[rows]
        return part

    def reweighted(self, factors: np.ndarray) -> "Candidates":
        """The same regions, to be chosen by another verdict. Each keeps its own `score`."""
        again = self.subset(np.arange(len(self)))
        again.verdict, again._untaught = self.verdict.times(factors), self._untaught or self.verdict
        return again

    def disjoint_rows(self, worth: np.ndarray, eligible: np.ndarray) -> np.ndarray:
        """The nearly disjoint set of eligible candidates that is worth most."""
        rows = np.flatnonzero(eligible & (self.survey.frame_share < BACKGROUND_SHARE))
        owner = np.full(self.orders.shape[1:], -1, np.int32)
        return rows[best_disjoint(self.orders, *self._nodes(rows), worth[rows], owner)]

    def first_of_alike(self, rows: np.ndarray, alike: float) -> np.ndarray:
        """For each of these rows, the first of them that it overlaps with an IoU above `alike`."""
        return rows[first_of_alike(self.orders, *self._nodes(rows), alike)]

    def _nodes(
        self, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        survey = self.survey
        return (
            survey.tree[rows],
            survey.low[rows],
            survey.high[rows],
            survey.box[rows],
            survey.pixels[rows],
        )

    def twin_of(self, region: Region) -> int | None:
        """The candidate that is most nearly this region."""
        if region not in self._twins:
            shared, size = self.shared_with(region)
            overlap = shared / (size + self.survey.pixels - shared)
            self._twins[region] = int(overlap.argmax()) if overlap.max(initial=0) > 0.5 else None
        return self._twins[region]

    def piece(self, index: int) -> np.ndarray:
        """The candidate's working pixels as ones, in its box with a margin."""
        survey = self.survey
        return piece_with_holes(
            self.orders[survey.tree[index]],
            survey.low[index],
            survey.high[index],
            survey.box[index],
            self.grid.values,
            survey.inside[index],
            survey.outside[index],
            self._least_holes[index],
        )

    @cached_property
    def _least_holes(self) -> np.ndarray:
        survey = self.survey
        mottled = survey.contrast < 5 * survey.spread  # then small holes are texture
        least = np.maximum(self.grid.min_hole, 0.04 * survey.area * mottled)
        return np.where(survey.area == survey.pixels, 0.0, least)

    def distance(self, region: Region, outline: np.ndarray) -> float:
        """A candidate's elastic distance from an outline, remembered for the next slider move."""
        key = (region, hash(outline.tobytes()))
        if key not in self._distances:
            self._distances[key] = shape_distance(region.outline, outline, rough=True)
        return self._distances[key]

    def shared_with(self, region: Region) -> tuple[np.ndarray, int]:
        """How many working pixels each candidate shares with a region, and how many that has."""
        window, mask = self.grid.rasterise(region)
        (rows, columns), boxes = window, self.survey.box
        near = (boxes[:, 0] < rows.stop) & (boxes[:, 2] > rows.start)
        near = np.flatnonzero(near & (boxes[:, 1] < columns.stop) & (boxes[:, 3] > columns.start))
        shared = np.zeros(len(self), int)
        for tree, order in enumerate(self.orders):
            leaves, mine = (
                np.sort(order[1:-1, 1:-1][window][mask]),
                near[self.survey.tree[near] == tree],
            )
            shared[mine] = np.searchsorted(leaves, self.survey.high[mine])
            shared[mine] -= np.searchsorted(leaves, self.survey.low[mine])
        return shared, int(mask.sum())

    def under(self, point: Sequence[float]) -> list[int]:
        """The candidates that hold a point of the full image, best first."""
        pixel = np.floor(np.add(point, 0.5)).astype(int)
        if (pixel < 0).any() or (pixel >= self.grid.full_shape).any():
            return []
        row, column = pixel // self.grid.factor + 1
        leaves = self.orders[self.survey.tree, row, column]
        return np.flatnonzero((self.survey.low <= leaves) & (leaves < self.survey.high)).tolist()

    def grown(self, region: Region) -> Region | None:
        """The next larger candidate round a region."""
        shared, size = self.shared_with(region)
        around = np.flatnonzero((shared >= 0.9 * size) & (self.survey.pixels >= 1.08 * size))
        return self[around[self.survey.pixels[around].argmin()]] if size and len(around) else None

    def shrunk(self, region: Region) -> Region | None:
        """The next smaller candidate within a region."""
        shared, size = self.shared_with(region)
        pixels = self.survey.pixels
        within = np.flatnonzero((shared >= 0.9 * pixels) & (1.08 * pixels <= size))
        return self[within[pixels[within].argmax()]] if len(within) else None
