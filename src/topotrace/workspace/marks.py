"""What the user has marked on an image for TopoCut."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import shapely

from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.curves.region import Region, on_plane

HOLE = 255  # a stroke's value, beside the seeds' 1 for background and 2 and above for objects
_EDGE_WIDTH = 1.5  # pixels; a stroke that has cut a part away lies so close to what is left


class Start(StrEnum):
    """What a cut starts from. Strokes correct any of them. Projects store these words."""

    STROKES = "Strokes, box or lasso"
    REGIONS = "Selected regions or layer"
    PREDICTION = "Probability or mask layer"


@dataclass(frozen=True, eq=False)
class Marks:
    """Strokes and boxes, and the regions that were last cut from them."""

    # There is a row for each painted pixel: its indices, then its value.
    strokes: np.ndarray = field(default_factory=lambda: np.empty((0, 0), int))
    boxes: tuple[Region, ...] = ()  # lassos too
    result: tuple[Region, ...] = ()  # cutting again from the same start replaces it
    start: Start = Start.STROKES  # of that cut

    def __bool__(self) -> bool:
        return bool(len(self.strokes) or self.boxes)

    def painted(self, plane: Plane, window: Window) -> np.ndarray:
        """Return the strokes in a window of a plane as an image. The window may have a step."""
        start, stop, step = np.array([(s.start, s.stop, s.step or 1) for s in window]).T
        image = np.zeros(-((start - stop) // step), np.uint8)
        if len(self.strokes):
            rows = self.strokes[self._lie_on(plane)]
            points = rows[:, plane.axes]
            inside = ((points >= start) & (points < stop)).all(axis=1)
            image[tuple(((points[inside] - start) // step).T)] = rows[inside, -1]
        return image

    def reach(self, region: Region) -> bool:
        """Say whether a stroke or a box lies on a region, or along its edge."""
        plane = region.lies_in
        if any(box.polygon.intersects(region.polygon) for box in on_plane(self.boxes, plane)):
            return True
        if not len(self.strokes):
            return False
        points = self.strokes[self._lie_on(plane)][:, plane.axes]
        return bool(shapely.intersects_xy(region.polygon.buffer(_EDGE_WIDTH), *points.T).any())

    def only_adds_to(self, earlier: "Marks") -> bool:
        """Say whether these have the earlier boxes, and a stroke on every pixel that had one."""
        if self.boxes != earlier.boxes or len(self.strokes) <= len(earlier.strokes):
            return False
        pixels = np.concatenate(
            [each[:, :-1] for each in (self.strokes, earlier.strokes) if len(each)]
        )
        return len(np.unique(pixels, axis=0)) == len(self.strokes)

    def cleared(self, plane: Plane) -> "Marks":
        """Return the marks without any box or result, and without the strokes of one plane."""
        strokes = self.strokes[~self._lie_on(plane)] if len(self.strokes) else self.strokes
        return replace(self, strokes=strokes, boxes=(), result=())

    def for_second_box(self) -> "Marks | None":
        """If the newest box is about another object than the result, return only its own marks."""
        if len(self.boxes) < 2 or not self.result:
            return None
        box = self.boxes[-1]
        for region in on_plane(self.result, box.lies_in):
            if region.polygon.intersection(box.polygon).area > region.area / 2:
                return None
        strokes = self.strokes
        if len(strokes):
            in_box = shapely.intersects_xy(box.polygon, *strokes[:, box.lies_in.axes].T)
            strokes = strokes[in_box | ~self._lie_on(box.lies_in)]
        return replace(self, strokes=strokes, boxes=(box,), result=())

    def _lie_on(self, plane: Plane) -> np.ndarray:
        return (self.strokes[:, plane.other_axes] == plane.position).all(axis=1)


def strokes_of(painted: np.ndarray) -> np.ndarray:
    """Return the rows that `Marks.strokes` holds for an image of strokes."""
    flat = np.flatnonzero(painted != 0)
    return np.column_stack([*np.unravel_index(flat, painted.shape), painted.flat[flat]])
