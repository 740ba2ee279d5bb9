"""This module reads a corrective click: how large the mistake is, and which shapes would mend it.

People click in the middle of the largest mistake. So the click's *gap* to the outline is about
the mistake's depth, and no other mistake is much deeper.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import Window
from topotrace.imaging.filters import depths, shrink
from topotrace.imaging.grid import interpolate, to_cells, to_pixels
from topotrace.interactive.picking.clicks import Click
from topotrace.interactive.picking.hypotheses import Hypotheses
from topotrace.interactive.picking.rays import Rays, at_ends, leading_run, radius_at
from topotrace.methods.topocut.interactive.neighbourhood import Features
from topotrace.topology.betti import label_holes

_WORKING_PIXELS = 40_000
_CENTRAL = 0.4  # of the greatest depth; a first click so deep is taken for the object's middle
_DEPTH_IN_GAPS = 2.0  # of the mistake, from the old outline to the true one
_CLICK_BIAS, _FAR_BIAS = 2.0, 0.3  # in standard deviations of the edges, for each sample
_EARLIER_REACH = 0.5  # of the gap
_MAX_GAPS = 3.0  # farther than this counts no more

# These numbers tell a click on a hole.
_RIM = 7  # pixels; the side of the square round a pixel in which its neighbours are sampled
_MIN_WALL = 3  # the same, for the wall that must close round a hole
_MAX_UNLIKE_OUTSIDE = 0.5  # times its difference from the wall


class CorrectiveClick:
    """An outline's mask in a window, and clicks of which the last disagrees with it."""

    def __init__(self, mask: np.ndarray, window: Window, clicks: Sequence[Click]) -> None:
        self.mask, self.window = mask, window
        *self.earlier, self.click = clicks
        self.sign = 1 if self.click.inside else -1
        self._factor = max(int(np.sqrt(mask.size / _WORKING_PIXELS)), 1)
        self._corner = np.array([span.start for span in window])
        small = shrink(mask.astype(np.uint8)[..., None], self._factor)[..., 0] >= 0.5
        small = np.pad(small, 1)
        self._depth = np.where(small, depths(small) - 0.5, 0.5 - depths(~small)).astype(np.float32)
        self._depth = self._factor * np.maximum(self._depth, -sum(small.shape))
        self.thickness = float(self._depth.max())
        self.gap = max(abs(self.depth_at(np.array(self.click.pixel)).item()) + 0.5, 1.5)

    def depth_at(self, points: np.ndarray) -> np.ndarray:
        """Return how far (..., 2) points lie inside the outline; outside, it is negative."""
        places = to_cells(points - self._corner, self._factor) + 1  # the map is padded
        beyond = places - np.clip(places, 0, np.subtract(self._depth.shape, 1))
        depth = interpolate(self._depth, places)
        return depth - self._factor * np.hypot(beyond[..., 0], beyond[..., 1])

    def in_hole(self, points: np.ndarray) -> np.ndarray:
        """Tell which of (..., 2) points lie in the outline's holes."""
        holes = np.pad(label_holes(self.mask)[0] > 0, 1)
        return interpolate(holes, points - self._corner + 1) > 0

    def is_hole(self, shape: np.ndarray, values: np.ndarray) -> bool:
        """Tell whether a mask of the window is enclosed, and has the surroundings' `values`.

        A hole does not touch the outline, so the click's gap says nothing of its size.
        """
        mask = self.mask
        if not shape.any() or (ndi.maximum_filter(shape, _MIN_WALL) & ~mask).any():
            return False
        wall = ndi.maximum_filter(shape, _RIM) & mask & ~shape
        outside = ndi.maximum_filter(mask, _RIM) & ~mask
        if not (wall.any() and outside.any()):
            return False
        own, *others = (np.median(values[each], axis=0) for each in (shape, outside, wall))
        from_outside, from_wall = np.linalg.norm(own - np.array(others), axis=1)
        return bool(from_outside < _MAX_UNLIKE_OUTSIDE * from_wall)

    @cached_property
    def middle(self) -> tuple[int, int]:
        """Return the pixel that is most likely the middle of the object."""
        inside = [click.pixel for click in self.earlier if click.inside]
        if inside and (
            self.sign < 0 or self.depth_at(np.array(inside[0])) >= _CENTRAL * self.thickness
        ):
            return inside[0]
        places = to_pixels(np.moveaxis(np.indices(self._depth.shape), 0, 2) - 1, self._factor)
        points = self._corner + places
        depth = self._depth
        if self.sign < 0:
            depth = np.minimum(depth, self.distance_to_click(points) - self.gap)
        last = self._corner + self.mask.shape - 1
        row, column = np.clip(points.reshape(-1, 2)[depth.argmax()], self._corner, last).round()
        return int(row), int(column)

    def distance_to_click(self, points: np.ndarray, click: Click | None = None) -> np.ndarray:
        """Return the distance of (..., 2) points from a click, by default the last."""
        row, column = (click or self.click).pixel
        return np.hypot(points[..., 0] - row, points[..., 1] - column)

    def bias(self, rays: Rays) -> np.ndarray:
        """Return what each sample of some rays gains by being inside the mended outline."""
        depth = self.depth_at(rays.points)
        bias = _FAR_BIAS * np.sign(depth) * (abs(depth) > _DEPTH_IN_GAPS * self.gap)
        for click in self.earlier:
            near = self.distance_to_click(rays.points, click) < _EARLIER_REACH * self.gap
            bias[near] = _CLICK_BIAS * (1 if click.inside else -1)
        bias[self.distance_to_click(rays.points) < self.gap] = _CLICK_BIAS * self.sign
        return bias

    def features(self, hypotheses: Hypotheses) -> Features:
        """Measure how well each shape, if it were the object, would explain the clicks."""
        rays, outlines = hypotheses.rays, hypotheses.outlines
        depth, distance = self.depth_at(rays.points), self.distance_to_click(rays.points)
        old = (depth > 0) * rays.areas
        disc = (distance <= max(self.gap, distance.min())) * rays.areas
        masks = hypotheses.masks.reshape(len(outlines), -1).astype(np.float32)
        shared, in_disc = (
            masks @ np.column_stack([old.ravel(), disc.ravel()]).astype(np.float32)
        ).T
        mended = in_disc / disc.sum() if self.sign > 0 else 1 - in_disc / disc.sum()

        def room_round(click: Click) -> np.ndarray:
            """Return how many gaps the click lies on its own side of each outline."""
            nearest = self.distance_to_click(rays.points, click).argmin()
            obeyed = (masks[:, nearest] > 0) == click.inside
            room = self.distance_to_click(outlines, click).min(axis=1) / self.gap
            return np.clip(np.where(obeyed, room, -room), -_MAX_GAPS, _MAX_GAPS)

        room = room_round(self.click)
        rooms = np.array([room_round(click) for click in self.earlier]).reshape(-1, len(room))
        moved = abs(at_ends(depth, hypotheses.ends)) / (_DEPTH_IN_GAPS * self.gap)
        slid = abs(radius_at(hypotheses.ends) - radius_at(leading_run(depth > 0))) / (
            _DEPTH_IN_GAPS * self.gap
        )
        return {
            "mends": mended,
            "obeys": room > 0,
            "too_little_room": np.maximum(1 - room, 0),
            "too_much_room": np.maximum(room - 1, 0),
            "breaks_earlier": (rooms < 0).sum(axis=0),
            "crowds_earlier": np.maximum(1 - rooms, 0).sum(axis=0),
            "moves": np.log1p(moved).mean(axis=1),
            "moves_too_far": np.log(np.maximum(moved, 1)).mean(axis=1),
            "farthest_move": np.log(np.maximum(moved.max(axis=1), 1)),
            "slides_too_far": np.log(np.maximum(slid, 1)).mean(axis=1),
            "like_before": shared / np.maximum(hypotheses.areas + old.sum() - shared, 1),
        }
