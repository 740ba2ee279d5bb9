"""Giving one object its pieces and holes, by TopoCut in a window round it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from topotrace.candidates.grid import WorkingGrid
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.rings import signed_area
from topotrace.curves.trace import from_labels
from topotrace.errors import ImpossibleTopology, TopologyNotFound
from topotrace.evidence.evidence import Evidence
from topotrace.generators import run_to_end
from topotrace.imaging.grid import Grid, to_cells
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut.solver import BACKGROUND, solve
from topotrace.models.object_topology import (
    MIN_HOLE_PIXELS,
    without_small_holes,
    without_strays,
)
from topotrace.parameters import TopologySettings
from topotrace.segmentation.counts import Counts
from topotrace.topology.walls import with_wall_checked

_MARGIN = 5  # pixels of the window, in which a wall or a new piece has room
_LONGEST_SIDE = 256  # a larger window is shrunk
_EIGHT_CONNECTED = np.ones((3, 3), bool)

# These are in log odds.
_SMOOTHNESS = 0.3
_MIN_ON_RIM = 2.0  # so the outline that was chosen stays, and closes a wall that is faint
_MAX_BEYOND = -1.0  # so the object takes only such new pixels as its topology needs
_CONTRAST = 6.0  # between an object and its surroundings, where there is no evidence

_EAGERNESS = 0.2  # a patch in a lumen is seldom worth a bridge to the wall
_LUMEN_SHARE = 0.1  # of the filled area; unasked, a smaller hole does not make a ring
_MAX_CACHED = 20_000


def _paint(window: Grid, regions: Sequence[Region]) -> np.ndarray:
    mask = np.zeros(window.shape, bool)
    for region in regions:
        box, pixels = rasterise(region.mapped(window.from_image), window.shape)
        mask[box] |= pixels
    return mask


def _trace(window: Grid, mask: np.ndarray, like: Region) -> list[Region]:
    pieces = []
    for piece in from_labels(mask, smooth=True):
        outline, *holes = map(window.to_image, piece.rings)
        pieces.append(like.replace(outline=outline, holes=holes))
    return sorted(pieces, key=lambda piece: -piece.area)


class ObjectCutter:
    """It cuts the objects of one image, and remembers the results. Threads may share it.

    `evidence` is that of the part of the image that the grid covers. Without it, each
    object's own values on the grid are weighed against those round it. The `image` of the same
    part shows the gaps in a wall that the evidence has closed.
    """

    def __init__(
        self, grid: WorkingGrid, evidence: Evidence | None, image: NormalisedImage | None = None
    ) -> None:
        self._image = image
        self._grid = grid
        self._evidence = evidence
        self._results: dict[tuple[object, ...], list[Region]] = {}

    def is_on_frame(self, regions: Sequence[Region]) -> bool:
        """Return whether the frame, or the edge of the data, cuts an object."""
        grid = self._grid
        points = np.concatenate([region.outline for region in regions]) - grid.corner
        if (points < 0).any() or (points > np.subtract(grid.full_shape, 1)).any():
            return True
        if grid.valid is None:
            return False
        rows, columns = (points // grid.factor).astype(int).T
        return bool(self._beside_no_data[rows, columns].any())

    def hollow(self, filled: Region, counts: Counts) -> Region:
        """Return a filled object with its holes, or as it is if it has no room for them."""
        if not counts.holes.least and self._is_solid(filled):
            return filled
        pieces = self.cut([filled], counts)
        return pieces[0] if pieces else filled

    def cut(
        self, regions: Sequence[Region], counts: Counts, others: Sequence[Region] = ()
    ) -> list[Region]:
        """Return the pieces of the best object that these regions make, clear of the `others`.

        All that lies within their outlines is decided anew. The result is empty if there is no
        room for the counts.
        """
        window = self._window_round(regions)
        own, blocked = _paint(window, regions), _paint(window, others)
        if self.is_on_frame(regions):
            counts = counts.as_upper_bounds()
        key = (window, np.packbits([own, blocked]).tobytes(), counts)
        if (pieces := self._results.get(key)) is None:
            pieces = _trace(window, self._best_mask(window, own, blocked, counts), regions[0])
            pieces = [self._with_wall_checked(piece, window, own, counts) for piece in pieces]
            if len(self._results) < _MAX_CACHED:
                pieces = self._results.setdefault(key, pieces)
        return pieces

    def _with_wall_checked(
        self, piece: Region, window: Grid, own: np.ndarray, counts: Counts
    ) -> Region:
        has_lumen = piece.area < (1 - _LUMEN_SHARE) * abs(signed_area(piece.outline))
        if not (piece.holes and (has_lumen or counts.holes.least)):
            return piece.with_attributes(invented_wall=False)
        log_odds = self._log_odds(window, own)
        if self._image is None or not has_lumen:
            return with_wall_checked(piece, log_odds, window)
        values = self._grid.resample(self._image.standardised(self._grid.factor), window)
        return with_wall_checked(piece, log_odds, window, values)

    def _is_solid(self, region: Region) -> bool:
        """Return whether the evidence shows no hole anywhere in a region's box."""
        if self._evidence is None:
            return False
        step = np.array(self._evidence.grid.step)
        corners = np.reshape(region.bounds, (2, 2)) - self._grid.origin
        top, left, bottom, right = to_cells(corners, step).astype(int).ravel().tolist()
        box = np.s_[max(top, 0) : bottom + 2, max(left, 0) : right + 2]
        return not ((self._evidence.inside[box] < 0) & (self._evidence.filled[box] > 0)).any()

    @cached_property
    def _beside_no_data(self) -> np.ndarray:
        return ~ndi.minimum_filter(self._grid.valid, 3)

    def _window_round(self, regions: Sequence[Region]) -> Grid:
        points = np.concatenate([region.outline for region in regions])
        step = int(np.ptp(points, axis=0).max() // _LONGEST_SIDE) + 1
        first = np.array(self._grid.corner)
        start = np.maximum(np.ceil(points.min(axis=0)) - _MARGIN * step, first)
        stop = np.minimum(
            points.max(axis=0) // 1 + 1 + _MARGIN * step, first + self._grid.full_shape
        )
        return Grid.covering(tuple(stop - start), step, tuple(start))

    def _log_odds(self, window: Grid, own: np.ndarray) -> np.ndarray:
        if self._evidence:
            placed = replace(self._evidence.grid, origin=self._grid.origin)
            return placed.resample(self._evidence.inside, window)
        values = self._grid.resample(self._grid.values, window)
        if own.all():
            return np.full(window.shape, _CONTRAST / 2)
        inside, outside = np.median(values[own], axis=0), np.median(values[~own], axis=0)
        axis = inside - outside
        return _CONTRAST * (values - (inside + outside) / 2) @ axis / (axis @ axis + 1e-9)

    def _best_mask(
        self, window: Grid, own: np.ndarray, blocked: np.ndarray, counts: Counts
    ) -> np.ndarray:
        if not (own & ~blocked).any():
            return np.zeros_like(own)
        log_odds = self._log_odds(window, own)
        within = ndi.binary_erosion(ndi.binary_fill_holes(own), _EIGHT_CONNECTED, border_value=1)
        log_odds = np.select(
            [within, own],
            [log_odds, np.maximum(log_odds, _MIN_ON_RIM)],
            np.minimum(log_odds, _MAX_BEYOND),
        )
        plain, pieces = without_strays((log_odds > 0) & ~blocked)
        plain, holes = without_small_holes(plain)
        if counts.met_by(pieces, holes) and not (plain & blocked).any():
            return plain
        settings = TopologySettings(
            components=counts.pieces.nearest(pieces),
            holes=counts.holes.nearest(holes),
            exact=True,
            min_size=MIN_HOLE_PIXELS,
            eagerness=_EAGERNESS,
        )
        seeds = blocked * np.uint8(BACKGROUND)
        try:
            return run_to_end(solve(-log_odds, _SMOOTHNESS, settings, seeds=seeds)).mask
        except (ImpossibleTopology, TopologyNotFound):
            return np.zeros_like(own)
