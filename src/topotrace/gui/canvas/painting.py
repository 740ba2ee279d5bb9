"""Painting over napari's canvas with Qt, which needs no layer and no new rendering of the image."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from napari.layers import Layer
from napari.viewer import ViewerModel
from pyqtgraph import arrayToQPath
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen, QTransform
from qtpy.QtWidgets import QWidget

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.rings import closed
from topotrace.gui.canvas.coordinates import to_world
from topotrace.parameters.colours import FILL_OPACITY

LINE_WIDTH = 2  # pixels on the screen
_MAX_WIDE_SIDES = 600  # of a path that is drawn with a wide pen, which is slow


class PaintedSheet(QWidget):
    """A see-through widget that covers the canvas, and lets the mouse through."""

    def __init__(self, canvas: QWidget, paint: Callable[[QPainter], None]) -> None:
        super().__init__(canvas)
        self._paint = paint
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent;")
        canvas.resized.connect(self._cover_canvas)
        self._cover_canvas()
        self.lower()  # under napari's notifications
        self.show()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint(painter)

    def _cover_canvas(self) -> None:
        self.setGeometry(self.parentWidget().rect())


def to_screen(viewer: ViewerModel, layer: Layer, plane: Plane) -> QTransform:
    """Return the transform from a plane's (row, column) to the canvas's (x, y)."""
    camera, corners = viewer.scene.camera, plane.embed(np.array([[1.0, 0], [0, 1], [0, 0]]))
    world = np.array([to_world(viewer, layer, point) for point in corners])
    vertical, horizontal = map(str, camera.orientation2d)
    signs = 1 if vertical == "down" else -1, 1 if horizontal == "right" else -1
    offsets = (world[:, list(viewer.dims.displayed)] - camera.center[-2:]) * camera.zoom * signs
    down, across, origin = (offsets + np.divide(viewer.canvas.size, 2))[:, ::-1]
    return QTransform(*(down - origin), *(across - origin), *origin)


def path_of_sides(sides: np.ndarray) -> QPainterPath:
    points = sides.reshape(-1, 2).astype(float)
    return arrayToQPath(points[:, 0], points[:, 1], "pairs", finiteCheck=False)


def path_of_rings(rings: Sequence[np.ndarray]) -> QPainterPath:
    """Return a path that, when filled, leaves the holes empty."""
    points = np.concatenate([closed(ring) for ring in rings])
    is_joined = np.ones(len(points), bool)
    is_joined[np.cumsum([len(ring) + 1 for ring in rings]) - 1] = False
    return arrayToQPath(points[:, 0], points[:, 1], is_joined, finiteCheck=False)


def draw_lines(painter: QPainter, path: QPainterPath, colour: str) -> None:
    """Draw a path that is in the canvas's coordinates. A long one is three hairlines wide."""
    if path.elementCount() <= _MAX_WIDE_SIDES:
        painter.strokePath(path, round_pen(QColor(colour), LINE_WIDTH))
        return
    for shift in ((-0.4, -0.4), (0.5, 0), (0, 0.5)):
        painter.strokePath(path.translated(*shift), QPen(QColor(colour), 0))


def draw_outlines(
    painter: QPainter, colours: Mapping[Region, str], transform: QTransform, is_filled: bool
) -> None:
    """Draw regions as a Shapes layer would."""
    rings: dict[str, list[np.ndarray]] = {}
    for region, colour in colours.items():
        rings.setdefault(colour, []).extend(region.rings)
    for colour, alike in rings.items():
        path = transform.map(path_of_rings(alike))
        if is_filled:
            fill = QColor(colour)
            fill.setAlphaF(FILL_OPACITY)
            painter.fillPath(path, fill)
        draw_lines(painter, path, colour)


def round_pen(colour: QColor, width: float) -> QPen:
    style = Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
    return QPen(colour, width, *style)
