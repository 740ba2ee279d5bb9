"""Filling and hiding the outlines, and painting what no layer shows."""

from contextlib import suppress
from weakref import WeakSet

from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QWidget

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.overlay import canvases_among
from topotrace.gui.canvas.painting import PaintedSheet
from topotrace.gui.session.session import Session
from topotrace.parameters.colours import SELECTED

HIDE_KEY, FILL_KEY = "H", "Shift+F"
_CROWDED = "There are too many outlines for this view. The plain 2D view shows them all."
_MARGIN = 8  # pixels on the screen, round that sentence


class OutlineDisplay:
    """Hidden outlines come back as soon as they change, so that no edit is made unseen."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.is_filled = False
        self._hidden: WeakSet[Layer] = WeakSet()  # by us, and so ours to show again
        self._sheet: PaintedSheet | None = None
        viewer = session.viewer
        for events in (
            viewer.scene.camera.events,
            viewer.canvas.grid.events,
            viewer.layers.events.removed,
        ):
            events.connect(self._repaint)
        session.changed.connect(self._on_change)
        session.closing.connect(self._on_closing)
        session.images.switched.connect(self._show_again)
        session.images.added.connect(self._watch)
        for view in session.images.views:
            self._watch(view)

    @property
    def is_hidden(self) -> bool:
        return any(not layer.visible for layer in self._hidden)

    def toggle_fill(self) -> None:
        self.is_filled = not self.is_filled
        self._show_again()
        self.session.changed.emit()

    def toggle_hidden(self) -> None:
        if self.is_hidden:
            self._show_again()
        else:
            for shapes in self.session.require_view().region_layers:
                if shapes.layer is not None and shapes.layer.visible:
                    self._hidden.add(shapes.layer)
                    shapes.layer.visible = False
        words = f"The outlines are hidden. {HIDE_KEY} shows them again."
        self.session.said.emit(words if self.is_hidden else "")
        self.session.changed.emit()

    def _show_again(self) -> None:
        while self._hidden:
            self._hidden.pop().visible = True

    def _watch(self, view: ImageView) -> None:
        view.needs_painting.connect(self._repaint)
        view.document.changed.connect(self._show_again)

    def _on_change(self) -> None:
        for view in self.session.images.views:
            for shapes in view.region_layers:
                shapes.fill(self.is_filled)
        if self._sheet is None:
            for dock in self.session.open_docks:
                frame = dock.parentWidget()
                if (window := frame and frame.parentWidget()) and (
                    canvases := canvases_among(window.findChildren(QWidget))
                ):
                    self._sheet = PaintedSheet(canvases[0], self._paint)
                    break
        self._repaint()

    def _on_closing(self) -> None:
        self._sheet = None

    def _repaint(self, _: object = None) -> None:
        if self._sheet is not None:
            self._sheet.update()

    def _paint(self, painter: QPainter) -> None:
        viewer, views = self.session.viewer, self.session.images.views
        if viewer.dims.ndisplay == 2 and not viewer.canvas.grid.enabled:
            for view in views:
                with suppress(TopoTraceError):  # none of its planes is in view
                    view.paint(painter)
        elif any(x.is_crowded and x.is_visible for view in views for x in view.region_layers):
            painter.setPen(QColor(SELECTED))
            room = painter.window().adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
            painter.drawText(room, Qt.TextFlag.TextWordWrap, _CROWDED)
