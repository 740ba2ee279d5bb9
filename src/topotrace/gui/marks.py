"""The layers that the user marks an image on: strokes, and boxes or lassos."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Labels, Shapes
from napari.utils.colormaps import DirectLabelColormap
from psygnal import Signal

from topotrace.curves.raster import to_labels
from topotrace.gui.image_view import ImageView
from topotrace.gui.overlay import GREEN, ORANGE, PINK, SKY_BLUE, YELLOW
from topotrace.gui.planes import Plane, data_shape
from topotrace.gui.region_layer import regions_of
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT
from topotrace.workspace.work import on_plane

HOLE = 255
_OBJECT_COLOURS = (GREEN, ORANGE, SKY_BLUE)


class MarkLayers:
    changed = Signal()

    def __init__(self, view: ImageView) -> None:
        self.view = view
        self._strokes, self._boxes = view.overlay("strokes"), view.overlay("box")

    def strokes(self) -> Labels:
        if self._strokes.layer is None:
            shape = data_shape(self.view.image)
            colours: dict[int | None, str] = {
                label: _OBJECT_COLOURS[(label - OBJECT) % 3] for label in range(OBJECT, 32)
            }
            colours |= {0: "transparent", BACKGROUND: PINK, HOLE: YELLOW}
            colormap = DirectLabelColormap(color_dict={**colours, None: GREEN})
            layer = self._strokes.ensure(Labels, np.zeros(shape, np.uint8), colormap=colormap)
            layer.brush_size = max(round(self._strokes.line_width(8)), 1)
            layer.events.paint.connect(self._on_paint)
        return self._strokes.layer

    def brush(self, label: int) -> None:
        layer = self.view.viewer.layers.selection.active = self.strokes()
        layer.visible, layer.mode = True, "paint" if label else "erase"
        layer.selected_label = label or layer.selected_label

    def enclose(self, mode: str) -> None:
        layer = self._boxes.layer
        if layer is None:
            layer = self._boxes.ensure(
                Shapes, ndim=self.view.image.ndim, edge_color=PINK, face_color="transparent"
            )
            layer.current_edge_width = self._boxes.line_width()
            layer.events.data.connect(self._on_box)
        self.view.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode

    def exist(self) -> bool:
        boxes = self._boxes.layer
        return self._strokes.layer is not None or (boxes is not None and boxes.nshapes > 0)

    def snapshot(self, plane: Plane) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
        """Copy the marks now; the function makes seeds and hole seeds of them in a worker."""
        shape = [data_shape(self.view.image)[axis] for axis in plane.axes]
        layer, boxes = self._strokes.layer, self._boxes.layer
        strokes = np.zeros(shape, np.uint8) if layer is None else plane.read(layer).copy()
        shapes = [] if boxes is None else zip(boxes.data, boxes.shape_type, strict=True)
        enclosures = on_plane([r for shape in shapes for r in regions_of(*shape)], plane.key)

        def seeds() -> tuple[np.ndarray, np.ndarray]:
            holes = strokes == HOLE
            strokes[holes] = 0
            if enclosures:
                strokes[(to_labels(enclosures, shape) == 0) & (strokes == 0)] = BACKGROUND
            return strokes, holes

        return seeds

    def clear(self, plane: Plane) -> None:
        layer, boxes = self._strokes.layer, self._boxes.layer
        with self.changed.blocked():
            if layer is not None:
                pixels = plane.embed(np.argwhere(plane.read(layer))).astype(int)
                if len(pixels):  # through napari, so that Ctrl+Z on that layer brings them back
                    layer.data_setitem(tuple(pixels.T), 0)
            if boxes is not None:
                boxes.remove(list(range(boxes.nshapes)))

    def _on_paint(self, _: Any) -> None:
        self.changed.emit()

    def _on_box(self, event: Any) -> None:
        if str(event.action) in ("added", "changed", "removed"):
            self.changed.emit()
