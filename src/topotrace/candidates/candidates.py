"""Ranked candidates, traced only when they are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import numpy as np

from topotrace.candidates.table import CandidateTable
from topotrace.curves.region import Region
from topotrace.curves.search_area import SearchArea
from topotrace.imaging.grid import to_pixels
from topotrace.shape.registration import shape_distance

_TRACED_AT_ONCE = 50
_MATCHING_IOU = 0.5
_CONTAINED = 0.9  # the share of one region that must lie in another to count as within it
_MIN_GROWTH = 1.08  # the ratio of areas that makes a visible step
_MIN_SHRINK = 0.8  # the best is taken of the smaller ones down to this share of the largest
# These are shares of a region's area, for telling that it joins several objects.
_SMALLEST_PART, _LARGEST_PART, _PARTS_COVER = 0.1, 0.75, 0.6


@dataclass(frozen=True)
class Scores:
    """The three scores that a ranking gives each candidate."""

    rank: np.ndarray  # orders single candidates, and becomes a region's `score`
    additive: np.ndarray  # adds up, so that an object can be weighed against its parts
    salience: np.ndarray  # from 1 up, a candidate stands out enough to be chosen unasked

    @property
    def stands_out(self) -> np.ndarray:
        return self.salience >= 1

    def take(self, rows: np.ndarray) -> "Scores":
        return Scores(self.rank[rows], self.additive[rows], self.salience[rows])

    def times(self, weights: np.ndarray) -> "Scores":
        return Scores(self.rank * weights, self.additive * weights, self.salience * weights)


@dataclass(frozen=True)
class RegionCache:
    """What is costly to work out for one set of masks, shared by all rankings of them.

    Entries are added by `setdefault`, which is atomic, so all threads get the same region.
    """

    regions: dict[tuple[int, int, int], Region] = field(default_factory=dict)
    shape_distances: dict[tuple[Region, int], float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Candidates(Sequence[Region]):
    """A read-only sequence of regions, best first. They may nest and overlap.

    `propose` returns it. Each region is traced when it is first read.

    Examples
    --------
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> candidates = tt.propose(samples.blurred_donut())
    >>> isinstance(candidates, tt.Candidates), len(candidates[:1])
    (True, 1)
    """

    table: CandidateTable
    own_scores: Scores  # as the ranking gave them, before any feedback
    cache: RegionCache = field(default_factory=RegionCache)
    weights: np.ndarray | None = None  # from the user's decisions
    _matches: dict[Region, int | None] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"Candidates({len(self)} regions)"

    @overload
    def __getitem__(self, index: int) -> Region: ...
    @overload
    def __getitem__(self, index: slice) -> list[Region]: ...
    def __getitem__(self, index: int | slice) -> Region | list[Region]:
        if isinstance(index, slice):
            return self.regions(range(len(self))[index])
        return self.regions([range(len(self))[index]])[0]

    def __iter__(self) -> Iterator[Region]:
        for start in range(0, len(self), _TRACED_AT_ONCE):
            yield from self[start : start + _TRACED_AT_ONCE]

    def regions(self, indices: Sequence[int] | np.ndarray) -> list[Region]:
        """Return the candidates at these indices. Tracing them together is quicker."""
        rows, masks, known = np.asarray(indices, int), self.table.masks, self.cache.regions
        columns = (column[rows].tolist() for column in (masks.raster, masks.low, masks.high))
        keys = list(zip(*columns, strict=True))
        new = [place for place, key in enumerate(keys) if key not in known]
        for start in range(0, len(new), _TRACED_AT_ONCE):
            places = new[start : start + _TRACED_AT_ONCE]
            traced = self.table.trace(rows[places], self.own_scores.rank[rows[places]])
            for place, region in zip(places, traced, strict=True):
                known.setdefault(keys[place], region)
        return [known[key] for key in keys]

    @property
    def scores(self) -> Scores:
        """The scores to choose by. Feedback changes these, but never a region's own `score`."""
        return self.own_scores if self.weights is None else self.own_scores.times(self.weights)

    def take(self, rows: np.ndarray) -> "Candidates":
        """Return the candidates of these rows, in this order."""
        weights = None if self.weights is None else self.weights[rows]
        return Candidates(self.table.take(rows), self.own_scores.take(rows), self.cache, weights)

    def above(self, threshold: float) -> "Candidates":
        """Return the candidates whose persistence is above T."""
        return self.take(np.flatnonzero(self.table.persistence > threshold))

    def within(self, area: SearchArea) -> "Candidates":
        """Return the candidates whose middle lies in an area of the full image."""
        grid = self.table.grid
        middles = to_pixels(self.table.properties.centre, grid.factor) + grid.corner
        return self.take(np.flatnonzero(area.holds(middles)))

    def with_weights(self, weights: np.ndarray) -> "Candidates":
        return replace(self, weights=weights)

    def best_match(self, region: Region) -> int | None:
        """Return the index of the candidate that is most nearly this region, if any is near."""
        if region not in self._matches:
            iou = self.table.iou_with(region)
            match = int(iou.argmax()) if iou.max(initial=0) > _MATCHING_IOU else None
            self._matches.setdefault(region, match)
        return self._matches[region]

    def shape_distance(self, region: Region, outline: np.ndarray) -> float:
        """Return a candidate's elastic distance from an outline, and keep it for the next call."""
        distances = self.cache.shape_distances
        key = (region, hash(outline.tobytes()))
        if key not in distances:
            distances.setdefault(key, shape_distance(region.outline, outline, rough=True))
        return distances[key]

    def under(self, point: Sequence[float]) -> list[int]:
        """Return the indices of the candidates that hold a point of the full image, best first."""
        grid = self.table.grid
        pixel = np.floor(np.add(point, 0.5)).astype(int) - grid.corner
        if (pixel < 0).any() or (pixel >= grid.full_shape).any():
            return []
        return self.table.holding(*(pixel // grid.factor)).tolist()

    def grown(self, region: Region) -> Region | None:
        """Return the next larger candidate round a region."""
        shared, size = self.table.shared_pixels(region)
        pixels = self.table.properties.pixels
        around = np.flatnonzero((shared >= _CONTAINED * size) & (pixels >= _MIN_GROWTH * size))
        return self[around[pixels[around].argmin()]] if size and len(around) else None

    def shrunk(self, region: Region) -> Region | None:
        """Return one of the objects that a region joins, or else the next smaller candidate."""
        shared, size = self.table.shared_pixels(region)
        pixels = self.table.properties.pixels
        within = np.flatnonzero((shared >= _CONTAINED * pixels) & (_MIN_GROWTH * pixels <= size))
        # Tracing fills false holes, which makes a thin band larger than the region round it.
        is_solid = self.table.properties.area == pixels
        within = within[[is_solid[i] or self[i].area < region.area for i in within.tolist()]]
        if not len(within):
            return None
        itself = (shared / (size + pixels - shared)).argmax()
        parts = self._parts(within, size, self.table.properties.compactness[itself])
        if not len(parts):
            parts = within[pixels[within] >= _MIN_SHRINK * pixels[within].max()]
        return self[parts[self.own_scores.rank[parts].argmax()]]

    def _parts(self, within: np.ndarray, size: int, compactness: float) -> np.ndarray:
        """Return the rows that divide a region into more compact objects, if any do."""
        found = self.table.properties
        eligible = np.zeros(len(self), bool)
        eligible[within] = True
        eligible &= (found.area <= _LARGEST_PART * size) & (found.compactness > compactness)
        parts = self.table.best_disjoint(self.own_scores.additive, eligible)
        parts = parts[found.area[parts] >= _SMALLEST_PART * size]
        divides = len(parts) > 1 and found.area[parts].sum() >= _PARTS_COVER * size
        return parts if divides else parts[:0]
