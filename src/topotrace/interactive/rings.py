"""This module finds the one ring, such as a myelin sheath, that a click, box or stroke points at.

The ring is the basin of the evidence's depth round the point, less the hole in it. A user mostly
points at what the whole image's evidence missed, so the shipped network looks there again, closely.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from scipy import ndimage as ndi
from scipy.special import expit, logit
from skimage.morphology import convex_hull_image, h_maxima
from skimage.segmentation import watershed

from topotrace.curves.raster import Window, window_round
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.evidence.evidence import Evidence
from topotrace.evidence.generalist import pyramid
from topotrace.evidence.generalist.layers import DEPTH, FILLED, INSIDE, QUALITY
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.topology.walls import bounded_by_image, unseen_share, with_wall_checked

# A view is a square of cells round a point, scaled for a ring of some radius.
_VIEW_SIDE = 64
_VIEW_RADIUS = 11  # cells
_MIN_RADIUS = 4  # pixels
_MIN_PEAK = 0.08  # of the depth; a lower peak is no object of its own
_NEAR_SIZES = (1, 0.7, 1.4)  # times the radius that a box or a stroke suggests
_RADIUS_PER_STROKE = 1.25

_WALL_PERCENTILE, _USUAL_WALL_CHANCE = 85, 0.75
_MIN_CHANCE = 0.002
MIN_LUMEN_SHARE = 0.08  # of the filled area
_MAX_UNSEEN_SHARE = 0.3  # of the way round; with less wall than that, there is no ring
_MIN_SCORE, _GOOD_SCORE = 0.05, 0.35
_ON_WALL = 0.7  # a factor on the score, since a user mostly points at the hole
_MIN_BOX_OVERLAP = 0.45  # the IoU of a box with the ring's bounds
_MIN_STROKE_SHARE = 0.4  # of a stroke that must lie on the wall
_MIN_STROKE_SCORE = 0.2  # a stroke's own colours do better than a fainter ring
_NOT_WALL = -6.0  # log odds
_EIGHT_CONNECTED = np.ones((3, 3), bool)

Look = Callable[[Grid], Evidence]


@dataclass(frozen=True)
class Ring:
    """A ring in the image's coordinates, with the evidence for it."""

    region: Region
    score: float  # from 0 to 1: its quality, times the contrast and the share of its wall
    grid: Grid
    log_odds: np.ndarray  # of being this ring's wall

    @property
    def radius(self) -> float:
        return float(np.sqrt(shapely.Polygon(self.region.outline).area / np.pi))

    def log_odds_on(self, window: Window) -> np.ndarray:
        """Return the log odds of being this ring's wall, for the pixels of a window."""
        return self.grid.resample(self.log_odds, Grid.over(window), fill=_NOT_WALL)


@dataclass(frozen=True)
class RingFinder:
    """A finder asks a model's evidence first, and the shipped network if that is not clear.

    Pixels that are not 0 in `taken` belong to other objects.
    """

    image: NormalisedImage
    taken: np.ndarray
    learnt: Evidence | None = None

    def at_point(self, point: tuple[int, int]) -> Ring | None:
        """Return the ring whose hole or wall holds a point."""

        def rings(look: Look) -> Iterator[Ring | None]:
            best, radius = None, _MIN_RADIUS
            while radius < max(self.image.shape):
                ring = self._ring_in(look(_view(point, radius)), point)
                if ring and (best is None or ring.score > best.score):
                    best = ring
                elif best and best.score > _GOOD_SCORE:
                    break
                radius *= 2
            if best:
                yield best
                middle = np.mean(np.reshape(best.region.bounds, (2, 2)), axis=0)
                yield self._ring_in(look(_view(middle, best.radius)), point)

        return self._best(rings)

    def with_wall_on(self, mask: np.ndarray) -> Ring | None:
        """Return the ring whose wall covers most of a mask, if there is one."""
        points = np.argwhere(mask)
        ring = self.at_point(tuple(points[len(points) // 2]))
        if ring and np.mean(ring.grid.sample(ring.log_odds, points.astype(float)) > 0) > 0.5:
            return ring
        return None

    def in_box(self, box: Window) -> Ring | None:
        """Return the ring that a box was drawn round."""
        corners = np.array([(span.start, span.stop) for span in box]).T - 0.5
        middle, radius = corners.mean(axis=0), np.ptp(corners, axis=0).mean() / 2
        drawn = shapely.box(*corners.ravel())

        def rings(look: Look) -> Iterator[Ring]:
            for size in _NEAR_SIZES:
                if ring := self._ring_in(look(_view(middle, size * radius)), middle):
                    bounds = ring.region.polygon.envelope
                    if (bounds & drawn).area > _MIN_BOX_OVERLAP * (bounds | drawn).area:
                        yield ring

        return self._best(rings)

    def along_stroke(self, stroke: np.ndarray, hole: np.ndarray) -> Ring | None:
        """Return the ring that has a stroke on its wall and some pixels in its hole."""
        window = window_round(stroke | hole)
        corner = [span.start for span in window]
        on_wall, in_hole = (np.argwhere(mask[window]) + corner for mask in (stroke, hole))
        middle = in_hole.mean(axis=0)
        radius = _RADIUS_PER_STROKE * np.hypot(*(on_wall - middle).T).mean()
        hull = convex_hull_image((stroke | hole)[window]).astype(np.float32)

        def rings(look: Look) -> Iterator[Ring]:
            for size in _NEAR_SIZES:
                view = _view(middle, max(size * radius, _MIN_RADIUS))
                core = Grid.over(window).resample(hull, view, fill=0) > 0.5
                if ring := self._ring_in(look(view), middle, core):
                    is_wall = view.sample(ring.log_odds, on_wall.astype(float)) > 0
                    is_hole = view.sample(ring.log_odds, in_hole.astype(float)) < 0
                    if (
                        is_wall.mean() > _MIN_STROKE_SHARE
                        and is_hole.any()
                        and ring.score > _MIN_STROKE_SCORE
                    ):
                        yield ring

        return self._best(rings)

    def _best(self, rings: Callable[[Look], Iterator[Ring | None]]) -> Ring | None:
        looks: list[Look] = [partial(_resampled, self.learnt)] if self.learnt else []
        found: list[Ring] = []
        for look in [*looks, self._look_closely]:
            found += filter(None, rings(look))
            if any(ring.score > _GOOD_SCORE and not ring.region.invented_wall for ring in found):
                break
        return max(found, key=lambda ring: ring.score, default=None)

    def _values_on(self, view: Grid) -> np.ndarray:
        level = max(int(np.log2(view.step[0])), 0)
        values = pyramid.values_at(self.image, level)
        return Grid.of(values, 2**level).resample(values, view)

    def _look_closely(self, view: Grid) -> Evidence:
        maps = pyramid.predict(self._values_on(view), _VIEW_RADIUS)
        depth, quality = expit(maps[..., DEPTH]), expit(maps[..., QUALITY])
        return Evidence(view, maps[..., INSIDE], maps[..., FILLED], depth, quality)

    def _ring_in(
        self,
        evidence: Evidence,
        point: np.ndarray | tuple[int, int],
        core: np.ndarray | bool = False,
    ) -> Ring | None:
        """Return the object at a point if it is a ring. It holds all of the `core`."""
        view, is_free = evidence.grid, self._free_cells(evidence.grid)
        cell = tuple(np.round(view.from_image(np.array(point, float))).astype(int))
        depth = np.where(core, 1, evidence.depth)
        basins = watershed(-depth, ndi.label(h_maxima(depth, _MIN_PEAK), _EIGHT_CONNECTED)[0])
        filled = (basins == basins[cell]) & ((evidence.filled > 0) | core) & is_free
        pieces, _ = ndi.label(ndi.binary_opening(ndi.binary_fill_holes(filled)))
        filled = pieces == pieces[cell]
        if not pieces[cell] or filled[[0, -1]].any() or filled[:, [0, -1]].any():
            return None
        # The user says that there is an object, so a faint wall is judged by its own strength.
        chance = expit(evidence.inside)
        strength = min(np.percentile(chance[filled], _WALL_PERCENTILE) / _USUAL_WALL_CHANCE, 1)
        inside = logit(np.clip(chance / strength, _MIN_CHANCE, 1 - _MIN_CHANCE))
        holes, count = ndi.label(ndi.binary_erosion(filled, _EIGHT_CONNECTED) & (inside < 0))
        if not count:
            return None
        hole = ndi.binary_fill_holes(holes == np.bincount(holes[holes > 0]).argmax())
        wall = filled & ~hole
        traced = max(from_labels(wall, smooth=True), key=lambda piece: piece.area)
        if not traced.holes or hole.sum() < MIN_LUMEN_SHARE * filled.sum():
            return None
        region = traced.mapped(view.to_image).replace(label=None)
        unseen = unseen_share(region, inside, view)
        contrast = chance[wall].mean() - chance[hole].mean()
        score = float(evidence.quality[filled].mean() * contrast * (1 - unseen))
        score *= 1 if hole[cell] else _ON_WALL
        if unseen > _MAX_UNSEEN_SHARE or score < _MIN_SCORE:
            return None
        values = self._values_on(view)
        region = with_wall_checked(region, inside, view, values)
        inside = bounded_by_image(region, inside, values, view)
        log_odds = np.where(wall, inside, np.minimum(inside, -1))
        return Ring(region, score, view, log_odds)

    def _free_cells(self, view: Grid) -> np.ndarray:
        """Return which cells lie in the image and in no other object."""
        rows, columns = (np.round(places).astype(int) for places in view.centres())
        height, width = self.image.shape
        own_rows, own_columns = rows.clip(0, height - 1), columns.clip(0, width - 1)
        in_image = (rows == own_rows)[:, None] & (columns == own_columns)
        return in_image & (self.taken[np.ix_(own_rows, own_columns)] == 0)


def _view(middle: np.ndarray | tuple[int, int], radius: float) -> Grid:
    step = float(radius) / _VIEW_RADIUS
    top, left = np.add(middle, 0.5 - _VIEW_SIDE * step / 2).tolist()
    return Grid((top, left), (step, step), (_VIEW_SIDE, _VIEW_SIDE))


def _resampled(evidence: Evidence, view: Grid) -> Evidence:
    maps = evidence.inside, evidence.filled, evidence.depth, evidence.quality
    return Evidence(view, *(evidence.grid.resample(each, view) for each in maps))
