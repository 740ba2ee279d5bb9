"""Grids of cells laid over an image, and bilinear resampling between them.

Points are (row, column), with whole numbers at the centres of the image's pixels or of a grid's
cells. The half-pixel shifts between the two are worked out here and nowhere else.
"""

import math
from dataclasses import dataclass

import numpy as np

from topotrace.compiled import inlined, kernel
from topotrace.curves.raster import Window
from topotrace.imaging.filters import shrink

_Neighbours = tuple[int, int, float]


@dataclass(frozen=True)
class Grid:
    """Cells of one size that cover a part of an image. They may be smaller than its pixels."""

    origin: tuple[float, float]  # the image's pixel at whose top left corner the first cell begins
    step: tuple[float, float]  # a cell's height and width, in pixels of the image
    shape: tuple[int, int]

    @classmethod
    def covering(
        cls, extent: tuple[int, ...], step: float = 1, origin: tuple[float, float] = (0, 0)
    ) -> "Grid":
        """Cover `extent` pixels with square cells, as `shrink` does. The last may overhang."""
        return cls(origin, (step, step), (math.ceil(extent[0] / step), math.ceil(extent[1] / step)))

    @classmethod
    def of(
        cls, values: np.ndarray, step: float = 1, origin: tuple[float, float] = (0, 0)
    ) -> "Grid":
        """Return the grid of a map whose cells are square."""
        return cls(origin, (step, step), (values.shape[0], values.shape[1]))

    @classmethod
    def over(cls, window: Window, shape: tuple[int, ...] | None = None) -> "Grid":
        """Divide a window of the image exactly into `shape` cells, or else into its own pixels."""
        rows, columns = window
        height, width = rows.stop - rows.start, columns.stop - columns.start
        if shape is None:
            return cls((rows.start, columns.start), (1, 1), (height, width))
        step = height / shape[0], width / shape[1]
        return cls((rows.start, columns.start), step, (shape[0], shape[1]))

    @property
    def spacing(self) -> float:
        """The side of a cell, or of a square of the same area, in pixels of the image."""
        return math.sqrt(self.step[0] * self.step[1])

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Convert (..., 2) points of the grid to points of the image."""
        return to_pixels(points, np.array(self.step)) + self.origin

    def from_image(self, points: np.ndarray) -> np.ndarray:
        """Convert (..., 2) points of the image to points of the grid."""
        return to_cells(points - np.array(self.origin), np.array(self.step))

    def centres(self, on: "Grid | None" = None) -> tuple[np.ndarray, np.ndarray]:
        """Return where the rows and the columns of cells lie, in the image or on another grid."""
        places = []
        for axis, count in enumerate(self.shape):
            place = to_pixels(np.arange(count), self.step[axis]) + self.origin[axis]
            places.append(to_cells(place - on.origin[axis], on.step[axis]) if on else place)
        return places[0], places[1]

    def sample(
        self, values: np.ndarray, points: np.ndarray, fill: float | None = None
    ) -> np.ndarray:
        """Interpolate a map on this grid at (..., 2) points of the image.

        Beyond the grid is `fill`, or else the nearest edge's value.
        """
        places = self.from_image(points)
        result = interpolate(values, places)
        if fill is not None:
            result[self._is_beyond(places[..., 0], 0) | self._is_beyond(places[..., 1], 1)] = fill
        return result

    def resample(self, values: np.ndarray, onto: "Grid", fill: float | None = None) -> np.ndarray:
        """Return a map on this grid as a new float32 map on another.

        Beyond this grid is `fill`, or else the nearest edge's value. For cells that are at least
        twice as large, blocks are averaged first, so that fine detail does not alias.
        """
        source = self
        factor = int(min(onto.step[0] / self.step[0], onto.step[1] / self.step[1]))
        if factor > 1:
            means = shrink(_with_channels(values), factor)
            values = means.reshape(means.shape[:2] + values.shape[2:])
            step = self.step[0] * factor, self.step[1] * factor
            source = Grid(self.origin, step, (means.shape[0], means.shape[1]))
        result = interpolate_rows_and_columns(values, *onto.centres(source))
        if fill is not None:
            rows, columns = onto.centres(self)
            result[self._is_beyond(rows, 0)] = fill
            result[:, self._is_beyond(columns, 1)] = fill
        return result

    def _is_beyond(self, places: np.ndarray, axis: int) -> np.ndarray:
        return (places < -0.5) | (places > self.shape[axis] - 0.5)


def to_pixels(places: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    """Convert coordinates among cells of `step` pixels to pixels, from the same corner."""
    return (places + 0.5) * step - 0.5


def to_cells(places: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    """Convert coordinates among pixels to cells of `step` pixels, from the same corner."""
    return (places + 0.5) / step - 0.5


@inlined
def sample(values: np.ndarray, row: float, column: float, channel: int) -> float:
    """In a kernel, interpolate (h, w, channels) values. The edge values continue outwards."""
    rows, columns = _neighbours(row, values.shape[0]), _neighbours(column, values.shape[1])
    return _bilinear(values, rows, columns, channel)


@inlined
def sample_shrunk(
    values: np.ndarray, step: float, row: float, column: float, channel: int
) -> float:
    """In a kernel, interpolate a map with cells of `step` pixels at a point of the image."""
    return sample(values, (row + 0.5) / step - 0.5, (column + 0.5) / step - 0.5, channel)


def interpolate(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate an (h, w) or (h, w, channels) map at (..., 2) points among its own cells."""
    planes, flat = _with_channels(values), np.ascontiguousarray(points, float).reshape(-1, 2)
    result = np.empty((len(flat), planes.shape[2]), np.float32)
    _sample_points(planes, flat, result)
    return result.reshape(points.shape[:-1] + values.shape[2:])


def interpolate_rows_and_columns(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Interpolate a map at each of these columns in each of these rows, among its own cells."""
    planes = _with_channels(values)
    result = np.empty((len(rows), len(columns), planes.shape[2]), np.float32)
    _sample_rows_and_columns(planes, np.array(rows, float), np.array(columns, float), result)
    return result.reshape(result.shape[:2] + values.shape[2:])


def _with_channels(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values if values.ndim == 3 else values[..., None], np.float32)


@inlined
def _neighbours(place: float, size: int) -> _Neighbours:
    """Return the cells either side of a place, and its share of the way between them."""
    place = min(max(place, 0.0), size - 1.0)
    before = int(place)
    return before, min(before + 1, size - 1), place - before


@inlined
def _bilinear(values: np.ndarray, rows: _Neighbours, columns: _Neighbours, channel: int) -> float:
    top, bottom, down = rows
    left, right, across = columns
    upper, lower = values[top, left, channel], values[bottom, left, channel]
    above = upper + across * (values[top, right, channel] - upper)
    below = lower + across * (values[bottom, right, channel] - lower)
    return above + down * (below - above)


@kernel
def _sample_points(values: np.ndarray, points: np.ndarray, result: np.ndarray) -> None:
    height, width, channels = values.shape
    for i in range(len(points)):
        rows, columns = _neighbours(points[i, 0], height), _neighbours(points[i, 1], width)
        for k in range(channels):
            result[i, k] = _bilinear(values, rows, columns, k)


@kernel
def _sample_rows_and_columns(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, result: np.ndarray
) -> None:
    height, width, channels = values.shape
    for r in range(len(rows)):
        vertical = _neighbours(rows[r], height)
        for c in range(len(columns)):
            horizontal = _neighbours(columns[c], width)
            for k in range(channels):
                result[r, c, k] = _bilinear(values, vertical, horizontal, k)
