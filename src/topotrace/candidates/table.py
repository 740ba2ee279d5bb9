"""Measured candidates, before they have scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from topotrace.candidates.grid import WorkingGrid
from topotrace.candidates.holes import fill_false_holes
from topotrace.candidates.masks import MaskSet
from topotrace.candidates.outline_walk import mean_values
from topotrace.candidates.overlaps import best_disjoint, first_duplicates
from topotrace.candidates.properties import RegionProperties, measure_masks
from topotrace.candidates.sources import MaskTable
from topotrace.curves.region import Region, polygons_of
from topotrace.curves.trace import trace_rings
from topotrace.threads import run_in_parallel
from topotrace.topology.betti import largest_piece

# A candidate is mottled if its contrast is under so many standard deviations of its own values.
# Its holes are then texture, unless they take up this share of it.
_MOTTLED_BELOW = 5
_MIN_MOTTLED_HOLE = 0.04
# An object that fills the frame covers so much of it, is compact, and shows some of its own edge.
_FILLING_SHARE, _FILLING_COMPACTNESS, _MAX_FILLING_ON_FRAME = 0.6, 0.88, 0.6
_MIN_CORNER_SOLIDITY = 0.95  # a hollower shape in a corner is what lies outside a round field
# An object that the data's edge cuts is joined to its mirror image, so half of it is valid.
_MIN_VALID_SHARE = 0.35
_SIDES_PER_PERIMETER = 2  # more than the √2 of a staircase of pixels


@dataclass(frozen=True)
class CandidateTable:
    """A row for each candidate: its mask, what its source said of it, and what was measured."""

    grid: WorkingGrid
    found: MaskTable
    properties: RegionProperties

    @classmethod
    def of(
        cls, grid: WorkingGrid, found: MaskTable, parts: Sequence[RegionProperties]
    ) -> "CandidateTable":
        """Join masks with their properties, which were measured in parts."""
        return cls(grid, found, RegionProperties.join(parts))._within_data()

    @classmethod
    def measure(
        cls, grid: WorkingGrid, found: MaskTable, batches: Sequence[np.ndarray]
    ) -> "CandidateTable":
        """Measure some rows of `found`. Each batch of rows goes to one thread."""
        tasks = [partial(measure_masks, found.masks.take(rows), grid.values) for rows in batches]
        return cls.of(grid, found.take(np.concatenate(batches)), run_in_parallel(tasks))

    def _within_data(self) -> "CandidateTable":
        """Drop the candidates that lie where there is no data. Its edge counts as the frame."""
        if self.grid.valid is None or not len(self):
            return self
        share = mean_values(self.masks, self.grid.valid[..., None].astype(np.float32)).square
        found = self.properties
        beyond = np.maximum(found.on_frame, np.ceil((1 - share) * found.perimeter / 2))
        table = replace(self, properties=replace(found, on_frame=beyond))
        return table.take(np.flatnonzero(share > _MIN_VALID_SHARE))

    def __len__(self) -> int:
        return len(self.found)

    @property
    def masks(self) -> MaskSet:
        return self.found.masks

    @property
    def persistence(self) -> np.ndarray:
        return self.found.persistence

    @cached_property
    def is_background(self) -> np.ndarray:
        """Whether each runs far along the frame, and is not a round object that fills it."""
        found = self.properties
        fills_frame = (
            (found.pixels > _FILLING_SHARE * np.prod(self.grid.shape))
            & (found.compactness > _FILLING_COMPACTNESS)
            & (found.on_frame < _MAX_FILLING_ON_FRAME * found.perimeter)
        )
        is_corner = (found.on_frame > found.perimeter / 2) & (found.solidity < _MIN_CORNER_SOLIDITY)
        return is_corner | (found.frame_share >= self.grid.background_share) & ~fills_frame

    def source_feature(self, name: str) -> np.ndarray:
        """Return a feature that sources may give. It is 0 where they did not."""
        return self.found.features.get(name, np.zeros(len(self)))

    def take(self, rows: np.ndarray) -> "CandidateTable":
        return CandidateTable(self.grid, self.found.take(rows), self.properties.take(rows))

    def with_persistence(self, persistence: np.ndarray) -> "CandidateTable":
        return replace(self, found=replace(self.found, persistence=persistence))

    def best_disjoint(
        self, worth: np.ndarray, eligible: np.ndarray, *, rough: bool = False
    ) -> np.ndarray:
        """Return the rows of a nearly disjoint set of eligible candidates of high total worth."""
        rows = np.flatnonzero(eligible & ~self.is_background)
        owner = np.full(self.grid.shape, -1, np.int32)
        boxes = self.properties.box[rows]
        return rows[best_disjoint(self.masks.take(rows), boxes, worth[rows], owner, rough=rough)]

    def first_duplicates(self, rows: np.ndarray, min_iou: float) -> np.ndarray:
        """For each of these rows, return the first of them with which its IoU is above a bound."""
        boxes = self.properties.box[rows]
        return rows[first_duplicates(self.masks.take(rows), boxes, self.grid.shape[1], min_iou)]

    def shared_pixels(self, region: Region) -> tuple[np.ndarray, int]:
        """Count the working pixels that each candidate shares with a region, and the region's."""
        window, mask = self.grid.rasterise(region)
        rows, columns = window
        near = self._boxes_meeting(rows.start, columns.start, rows.stop, columns.stop)
        masks = self.masks.take(near)
        shared = np.zeros(len(self), int)
        for raster in np.unique(masks.raster):
            leaves = np.sort(masks.leaves_under(raster, window, mask))
            own = masks.raster == raster
            before_end = np.searchsorted(leaves, masks.high[own])
            shared[near[own]] = before_end - np.searchsorted(leaves, masks.low[own])
        return shared, int(mask.sum())

    def iou_with(self, region: Region) -> np.ndarray:
        """Return each candidate's intersection over union with a region."""
        shared, size = self.shared_pixels(region)
        return shared / (size + self.properties.pixels - shared)

    def holding(self, row: int, column: int) -> np.ndarray:
        """Return the rows of the candidates that hold a working pixel."""
        near = self._boxes_meeting(row, column, row + 1, column + 1)
        masks = self.masks.take(near)
        row_starts = masks.origins[masks.raster] + row * masks.strides[masks.raster]
        leaves = masks.leaves[row_starts + column]
        return near[(masks.low <= leaves) & (leaves < masks.high)]

    def cropped_mask(self, index: int) -> np.ndarray:
        """Return a candidate's working pixels as ones in its box, with a margin of zeros."""
        return self.masks.crop(index, self.properties.box[index])

    def trace(self, rows: np.ndarray, scores: np.ndarray) -> list[Region]:
        """Return some candidates as regions of the full image, with only their true holes."""
        grid, found = self.grid, self.properties
        min_holes = self._min_holes(rows)
        # Most have no room for a true hole, and are traced with no need to write out their pixels.
        is_solid = (found.area[rows] - found.pixels[rows] < min_holes) & (grid.valid is None)
        solid, others = np.flatnonzero(is_solid), np.flatnonzero(~is_solid)
        sides = int(_SIDES_PER_PERIMETER * found.perimeter[rows[solid]].sum())
        points, ends = self.masks.take(rows[solid]).outlines(sides)
        owners = solid
        if len(others):
            pieces = list(map(self._piece, rows[others].tolist(), min_holes[others].tolist()))
            more = trace_rings(pieces, smooth=True)
            corners = found.box[rows[others[more.images]], :2]
            moved = more.points + corners.repeat(np.diff(more.ends, prepend=0), axis=0)
            ends = np.append(ends, len(points) + more.ends)
            owners = np.append(solid, others[more.images])
            points = np.concatenate([points, moved])
        points = grid.ring_to_image(points)
        points.flags.writeable = False
        rings: list[list[np.ndarray]] = [[] for _ in rows]
        spans = pairwise([0, *ends.tolist()])
        for owner, (start, stop) in zip(owners.tolist(), spans, strict=True):
            rings[owner].append(points[start:stop])
        regions = [
            Region.unchecked(outline, holes, score)
            for (outline, *holes), score in zip(rings, scores.tolist(), strict=True)
        ]
        if grid.hollow is None:
            return regions
        polygons_of(regions)  # which gives them their areas and bounds
        return list(map(grid.hollow, regions))

    def _min_holes(self, rows: np.ndarray) -> np.ndarray:
        """Return the area from which a gap in each of some candidates may be a hole."""
        grid, found = self.grid, self.properties
        is_mottled = found.contrast[rows] < _MOTTLED_BELOW * found.spread[rows]
        has_texture = is_mottled & (not grid.holes_expected)
        return np.maximum(grid.min_hole, has_texture * _MIN_MOTTLED_HOLE * found.area[rows])

    def _piece(self, index: int, min_hole: float) -> np.ndarray:
        """Return a `cropped_mask` with its false holes filled, and only where there is data."""
        properties, grid = self.properties, self.grid
        piece, area = self.cropped_mask(index), properties.area[index]
        if area != properties.pixels[index]:
            corner = properties.box[index, :2]
            inside, outside = properties.inside[index], properties.outside[index]
            fill_false_holes(
                piece, corner, grid.values, inside, outside, min_hole, area, grid.holes_expected
            )
        if grid.valid is not None:
            top, left, bottom, right = properties.box[index]
            valid = np.pad(grid.valid[top:bottom, left:right], 1)
            piece = largest_piece((piece > 0) & valid).astype(np.int32)
        return piece

    def _boxes_meeting(self, top: int, left: int, bottom: int, right: int) -> np.ndarray:
        boxes = self.properties.box
        in_rows = (boxes[:, 0] < bottom) & (boxes[:, 2] > top)
        return np.flatnonzero(in_rows & (boxes[:, 1] < right) & (boxes[:, 3] > left))
