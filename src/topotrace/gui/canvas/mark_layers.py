"""The layers that show an image's marks, and that the user paints and draws them on."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Shapes
from napari.utils.colormaps import DirectLabelColormap
from psygnal import Signal

from topotrace.curves.paths import from_vertices, to_vertices
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.colours import BLUE, GREEN, ORANGE, SKY_BLUE, YELLOW
from topotrace.gui.canvas.debouncer import Debouncer
from topotrace.gui.canvas.overlay import Overlay, empty_shapes
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT
from topotrace.workspace.marks import HOLE, Marks, strokes_of

_MAX_PAINTABLE = 1e9  # pixels
_BRUSH_WIDTH, _FINE_BRUSH_WIDTH = 8, 3  # pixels on the screen
_OBJECT_COLOURS = 10 * (GREEN, ORANGE, SKY_BLUE)


class MarkLayers:
    """Deleting either layer loses nothing: it comes back with the marks when they are needed."""

    marked = Signal(Marks)  # by the user
    created = Signal(Layer)

    def __init__(self, strokes: Overlay, boxes: Overlay) -> None:
        self._strokes = strokes
        self._boxes = boxes
        self._shown = Marks()
        self._writing = False
        self._boxes_changed = False
        self._is_fine = False
        # napari announces a stroke before it has painted it.
        self._reading = Debouncer(self.read)

    @property
    def settled(self) -> bool:
        return not self._reading.pending

    @property
    def layers(self) -> list[Layer]:
        return [each.layer for each in (self._strokes, self._boxes) if each.layer is not None]

    def strokes(self) -> Labels:
        """Return the layer of strokes, after making it if need be."""
        if self._strokes.layer is None:
            shape = self._strokes.source.shape
            if np.prod(shape, dtype=float) > _MAX_PAINTABLE:
                raise TopoTraceError("This image is too large to paint on; use a box or a lasso.")
            colours: dict[int | None, str] = dict(enumerate(_OBJECT_COLOURS, OBJECT))
            colours |= {0: "transparent", BACKGROUND: BLUE, HOLE: YELLOW, None: GREEN}
            data = np.zeros(shape, np.uint8)
            _paint(data, self._shown.strokes)
            layer = self._strokes.ensure(
                Labels, data, colormap=DirectLabelColormap(color_dict=colours), opacity=0.9
            )
            self._size_brush(layer)
            layer.events.paint.connect(self._on_strokes)
            layer.events.data.connect(self._on_strokes)
            self.created.emit(layer)
        return self._strokes.layer

    def boxes(self) -> Shapes:
        """Return the layer of boxes and lassos, after making it if need be."""
        if self._boxes.layer is None:
            layer = self._boxes.ensure(
                empty_shapes, ndim=self._boxes.image.ndim, edge_color=BLUE, face_color="transparent"
            )
            layer.current_edge_width = self._boxes.line_width()
            self._draw_boxes(layer)
            layer.events.data.connect(self._on_boxes)
            self.created.emit(layer)
        return self._boxes.layer

    def set_fine_brush(self, is_fine: bool) -> None:
        """Change between the usual brush and one that fits in a ring's wall."""
        was_fine, self._is_fine = self._is_fine, is_fine
        if is_fine != was_fine and self._strokes.layer is not None:
            self._size_brush(self._strokes.layer)

    def _size_brush(self, layer: Labels) -> None:
        width = _FINE_BRUSH_WIDTH if self._is_fine else _BRUSH_WIDTH
        layer.brush_size = max(round(self._strokes.line_width(width)), 1)

    def pick_brush(self, label: int) -> None:
        """Let the mouse paint this value; 0 is the eraser."""
        layer = self._activate(self.strokes())
        if self._is_fine:  # the user may have zoomed in on the wall since
            self._size_brush(layer)
        layer.mode = "paint" if label else "erase"
        layer.selected_label = label or layer.selected_label

    def pick_shape(self, mode: str) -> None:
        self._activate(self.boxes()).mode = mode

    def show(self, marks: Marks) -> None:
        before, self._shown = self._shown, marks
        if marks is before:
            return
        if (layer := self._strokes.layer) is not None and marks.strokes is not before.strokes:
            _paint(layer.data, before.strokes, erase=True)
            _paint(layer.data, marks.strokes)
            layer.refresh()
        if self._boxes.layer is not None and marks.boxes is not before.boxes:
            self._draw_boxes(self._boxes.layer)

    def remove(self) -> None:
        self._strokes.remove()
        self._boxes.remove()

    def reopen(self) -> None:
        """Make any layer that is missing and has marks to show."""
        if len(self._shown.strokes):
            self.strokes()
        if self._shown.boxes:
            self.boxes()

    def read(self) -> None:
        """Announce whatever the layers hold that the workspace does not yet."""
        self._reading.cancel()
        marks = self._shown
        if (layer := self._strokes.layer) is not None:
            strokes = strokes_of(np.asarray(layer.data))
            if not np.array_equal(strokes.ravel(), marks.strokes.ravel()):
                marks = replace(marks, strokes=strokes)
        if self._boxes_changed and (layer := self._boxes.layer) is not None:
            shapes = zip(layer.data, layer.shape_type, strict=True)
            marks = replace(marks, boxes=tuple(r for s in shapes for r in from_vertices(*s)))
        self._boxes_changed = False
        if marks is not self._shown:
            self._shown = marks
            self.marked.emit(marks)

    def _activate(self, layer: Layer) -> Layer:
        self._strokes.viewer.layers.selection.active = layer
        layer.visible = True
        return layer

    def _draw_boxes(self, layer: Shapes) -> None:
        self._writing = True
        try:
            layer.remove(list(range(layer.nshapes)))
            if self._shown.boxes:
                layer.add_polygons([to_vertices(box) for box in self._shown.boxes])
        finally:
            self._writing = False

    def _on_strokes(self, _: Any) -> None:
        self._reading.request()

    def _on_boxes(self, event: Any) -> None:
        if not self._writing and str(event.action) in ("added", "changed", "removed"):
            self._boxes_changed = True
            self._reading.request()


def _paint(image: np.ndarray, strokes: np.ndarray, erase: bool = False) -> None:
    if len(strokes):
        image[tuple(strokes.T[:-1])] = 0 if erase else strokes[:, -1]
