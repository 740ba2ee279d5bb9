"""Giving one object its pieces and holes, by TopoCut in a window round it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.candidates.grid import Grid
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.errors import ImpossibleTopology, TopologyNotFound
from topotrace.evidence.evidence import Evidence
from topotrace.generators import run_to_end
from topotrace.methods.topocut.solver import BACKGROUND, solve
from topotrace.models.object_topology import (
    MIN_HOLE_PIXELS,
    without_small_holes,
    without_strays,
)
from topotrace.parameters import TopologySettings

_MARGIN = 5  # pixels of the window, in which a wall or a new piece has room
_LONGEST_SIDE = 256  # a larger window is shrunk
_EIGHT_CONNECTED = np.ones((3, 3), bool)

# These are in log odds.
_SMOOTHNESS = 0.3
_MIN_ON_RIM = 2.0  # so the outline that was chosen stays, and closes a wall that is faint
_MAX_BEYOND = -1.0  # so the object takes only such new pixels as its topology needs
_CONTRAST = 6.0  # between an object and its surroundings, where there is no model

_EAGERNESS = 0.2  # a patch in a lumen is seldom worth a bridge to the wall
_MAX_CACHED = 20_000


class Span(NamedTuple):
    """The least and the most of something that an object may have."""

    least: int = 0
    most: float = np.inf

    def nearest(self, count: int) -> int:
        return int(min(max(count, self.least), self.most))


class Counts(NamedTuple):
    """How many pieces and holes an object may have."""

    pieces: Span = Span(1, 1)
    holes: Span = Span()

    def met_by(self, pieces: int, holes: int) -> bool:
        return self.pieces.nearest(pieces) == pieces and self.holes.nearest(holes) == holes

    def as_upper_bounds(self) -> "Counts":
        """Return the counts for an object that the frame cuts, so that some may be out of sight."""
        return Counts(Span(1, self.pieces.most), Span(0, self.holes.most))


class _Window(NamedTuple):
    """A part of the image, each of whose pixels covers `step` × `step` pixels of the image."""

    corner: np.ndarray
    shape: tuple[int, int]
    step: int

    def paint(self, regions: Sequence[Region]) -> np.ndarray:
        mask = np.zeros(self.shape, bool)
        for region in regions:
            local = region.mapped(lambda ring: (ring - self.corner + 0.5) / self.step - 0.5)
            box, pixels = rasterise(local, self.shape)
            mask[box] |= pixels
        return mask

    def trace(self, mask: np.ndarray, like: Region) -> list[Region]:
        pieces = []
        for piece in from_labels(mask, smooth=True):
            outline, *holes = ((ring + 0.5) * self.step - 0.5 + self.corner for ring in piece.rings)
            pieces.append(like.replace(outline=outline, holes=holes))
        return sorted(pieces, key=lambda piece: -piece.area)


class ObjectCutter:
    """It cuts the objects of one image, and remembers the results. Threads may share it.

    `evidence` is a model's, for the part of the image that the grid covers. Without it, each
    object's own values on the grid are weighed against those round it.
    """

    def __init__(self, grid: Grid, evidence: Evidence | None) -> None:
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
        own, blocked = window.paint(regions), window.paint(others)
        if self.is_on_frame(regions):
            counts = counts.as_upper_bounds()
        key = (*window.corner, window.shape, np.packbits([own, blocked]).tobytes(), counts)
        if (pieces := self._results.get(key)) is None:
            pieces = window.trace(self._best_mask(window, own, blocked, counts), regions[0])
            if len(self._results) < _MAX_CACHED:
                pieces = self._results.setdefault(key, pieces)
        return pieces

    @cached_property
    def _beside_no_data(self) -> np.ndarray:
        return ~ndi.minimum_filter(self._grid.valid, 3)

    @cached_property
    def _channels(self) -> list[Evidence]:
        planes = np.moveaxis(self._grid.values, -1, 0)
        return [Evidence.of(plane, self._grid.factor) for plane in planes]

    def _window_round(self, regions: Sequence[Region]) -> _Window:
        points = np.concatenate([region.outline for region in regions])
        step = int(np.ptp(points, axis=0).max() // _LONGEST_SIDE) + 1
        first = np.array(self._grid.corner)
        start = np.maximum(np.ceil(points.min(axis=0)) - _MARGIN * step, first)
        stop = np.minimum(
            points.max(axis=0) // 1 + 1 + _MARGIN * step, first + self._grid.full_shape
        )
        height, width = np.ceil((stop - start) / step).astype(int).tolist()
        return _Window(start.astype(int), (height, width), step)

    def _log_odds(self, window: _Window, own: np.ndarray) -> np.ndarray:
        top, left = (window.corner - self._grid.corner).tolist()
        if self._evidence:
            return self._evidence.on_grid(window.step, window.shape, (top, left))
        values = np.dstack(
            [channel.on_grid(window.step, window.shape, (top, left)) for channel in self._channels]
        )
        if own.all():
            return np.full(window.shape, _CONTRAST / 2)
        inside, outside = np.median(values[own], axis=0), np.median(values[~own], axis=0)
        axis = inside - outside
        return _CONTRAST * (values - (inside + outside) / 2) @ axis / (axis @ axis + 1e-9)

    def _best_mask(
        self, window: _Window, own: np.ndarray, blocked: np.ndarray, counts: Counts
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
