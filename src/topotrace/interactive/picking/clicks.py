"""This module checks the user's clicks and box, and puts them on pixels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError


class Click(NamedTuple):
    """A click says whether one pixel is inside the object."""

    row: int
    column: int
    inside: bool

    @property
    def pixel(self) -> tuple[int, int]:
        return self.row, self.column

    def within(self, window: Window) -> tuple[int, int] | None:
        """Return the pixel's place in a window, or None if it lies beyond."""
        rows, columns = window
        if rows.start <= self.row < rows.stop and columns.start <= self.column < columns.stop:
            return self.row - rows.start, self.column - columns.start
        return None


def pixel_at(row: float, column: float, shape: tuple[int, int]) -> tuple[int, int] | None:
    """Return the pixel that holds a point, or None if the point is off the image."""
    if -0.5 <= row < shape[0] - 0.5 and -0.5 <= column < shape[1] - 0.5:
        return int(row + 0.5), int(column + 0.5)
    return None


def read_clicks(given: Iterable[Sequence[float]], shape: tuple[int, int]) -> tuple[Click, ...]:
    """Put each (row, column, inside) on its pixel. Background clicks off the image are dropped."""
    clicks = []
    for entry in given:
        if np.shape(entry) != (3,):
            raise TopoTraceError(f"A click is (row, column, inside), not {entry!r}.")
        row, column, inside = entry
        if pixel := pixel_at(row, column, shape):
            clicks.append(Click(*pixel, bool(inside)))
        elif inside:
            raise TopoTraceError(
                f"The click at row {row:g}, column {column:g} is outside the image, "
                f"which has {shape[0]} × {shape[1]} pixels."
            )
    return tuple(clicks)


def effective_clicks(clicks: Sequence[Click]) -> list[Click]:
    """Return the clicks that no later one on the same pixel overrules, in order."""
    latest = {click.pixel: index for index, click in enumerate(clicks)}
    return [clicks[index] for index in sorted(latest.values())]


def read_box(box: Sequence[float], shape: tuple[int, int]) -> Window:
    """Return the window of the pixels whose centres lie in (top, left, bottom, right)."""
    if np.shape(box) != (4,) or not np.isfinite(box).all():
        raise TopoTraceError(f"A box is (top, left, bottom, right), not {box!r}.")
    low, high = np.sort(np.reshape(box, (2, 2)), axis=0)
    top, left = np.clip(np.ceil(low), 0, shape).astype(int).tolist()
    bottom, right = np.clip(np.floor(high) + 1, 0, shape).astype(int).tolist()
    if top >= bottom or left >= right:
        raise TopoTraceError("The box holds no pixel of the image.")
    return slice(top, bottom), slice(left, right)
