"""Drawings that come and go: a run under way, what the mouse would do, and where doubt lies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from psygnal import Signal
from qtpy.QtCore import QRectF
from qtpy.QtGui import QColor, QImage, QPainter, QPainterPath, QTransform

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.rings import closed
from topotrace.gui.canvas.painting import draw_lines, path_of_rings, path_of_sides, round_pen
from topotrace.imaging.grid import Grid
from topotrace.parameters.colours import SELECTED

_MAX_SIDES = 30_000  # more are thinned to a dashed line
_BAND_WIDTH = 7  # pixels on the screen
_BAND_SHARE = 0.2  # the most of a small object's width that its band takes
_BAND_OPACITY = 0.45
_MIN_DOUBT = 0.3  # the band leaves out what is less doubtful


class Lines(NamedTuple):
    plane: Plane
    sides: np.ndarray

    def paint(self, painter: QPainter, transform: QTransform) -> None:
        if len(self.sides):
            thinned = self.sides[:: math.ceil(len(self.sides) / _MAX_SIDES)]
            draw_lines(painter, transform.map(path_of_sides(thinned)), SELECTED)


class Picture(NamedTuple):
    """RGBA bytes that lie on a grid of the plane."""

    plane: Plane
    pixels: np.ndarray
    grid: Grid

    def paint(self, painter: QPainter, transform: QTransform) -> None:
        height, width = self.pixels.shape[:2]
        pixels = np.ascontiguousarray(self.pixels)
        image = QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_RGBA8888)
        corner, opposite = self.grid.to_image(np.array([[0, 0], [height, width]]) - 0.5)
        painter.setTransform(QTransform(0, 1, 1, 0, 0, 0) * transform)  # a QImage's x is our column
        painter.drawImage(QRectF(*corner[::-1], *(opposite - corner)[::-1]), image)


class DoubtBand(NamedTuple):
    """A see-through band beside the doubtful parts of an outline. It stays off the object."""

    plane: Plane
    region: Region
    doubts: Sequence[np.ndarray]  # at each vertex of each ring

    def paint(self, painter: QPainter, transform: QTransform) -> None:
        band = QPainterPath()
        for ring, doubts in zip(self.region.rings, self.doubts, strict=True):
            was_doubtful = False
            for point, is_doubtful in zip(
                closed(ring), np.append(doubts, doubts[0]) >= _MIN_DOUBT, strict=True
            ):
                if is_doubtful:
                    (band.lineTo if was_doubtful else band.moveTo)(*point)
                was_doubtful = is_doubtful
        outside = transform.map(path_of_rings(self.region.rings))
        box = outside.boundingRect()
        width = min(_BAND_WIDTH, 1 + _BAND_SHARE * min(box.width(), box.height()))
        outside.addRect(box.adjusted(-2 * width, -2 * width, 2 * width, 2 * width))
        painter.setClipPath(outside)
        painter.setOpacity(_BAND_OPACITY)
        painter.strokePath(transform.map(band), round_pen(QColor(SELECTED), 2 * width))


Drawing = Lines | Picture | DoubtBand


class Guides:
    """An image's drawings, each under its own name."""

    changed = Signal()

    def __init__(self) -> None:
        self.parts: dict[str, Drawing] = {}

    def put(self, name: str, drawing: Drawing) -> None:
        self.parts[name] = drawing
        self.changed.emit()

    def show(self, name: str, sides: np.ndarray, plane: Plane) -> None:
        self.put(name, Lines(plane, sides))

    def hide(self, name: str) -> None:
        if self.parts.pop(name, None) is not None:
            self.changed.emit()

    def paint(self, painter: QPainter, plane: Plane, transform: QTransform) -> None:
        for drawing in self.parts.values():
            if drawing.plane == plane:
                painter.save()
                drawing.paint(painter, transform)
                painter.restore()


class Guide:
    """One of the drawings, such as the outlines of a run that is under way."""

    def __init__(self, guides: Guides, name: str) -> None:
        self._guides, self._name = guides, name

    @property
    def showing(self) -> bool:
        return self._name in self._guides.parts

    def show(self, sides: np.ndarray, plane: Plane) -> None:
        self._guides.show(self._name, sides, plane)

    def hide(self) -> None:
        self._guides.hide(self._name)
