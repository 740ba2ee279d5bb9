"""The layers that the user marks an image on: strokes, and boxes or lassos."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Labels, Shapes
from napari.utils.colormaps import DirectLabelColormap
from psygnal import Signal

from topotrace.curves.paths import from_vertices, to_vertices
from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.overlay import GREEN, ORANGE, PINK, SKY_BLUE, YELLOW, Overlay
from topotrace.gui.patches import Patch
from topotrace.gui.planes import Plane, data_shape
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT
from topotrace.workspace.work import on_plane

HOLE = 255
_MOST_PAINTABLE = 1e9  # pixels
_OBJECT_COLOURS = (GREEN, ORANGE, SKY_BLUE)


class MarkLayers:
    changed = Signal()

    def __init__(self, strokes: Overlay, boxes: Overlay) -> None:
        self._strokes, self._boxes = strokes, boxes
        self.viewer, self.image = strokes.viewer, strokes.image

    def strokes(self) -> Labels:
        if self._strokes.layer is None:
            shape = data_shape(self.image)
            if np.prod(shape, dtype=float) > _MOST_PAINTABLE:
                raise TopoTraceError("This image is too large to paint on; use a box or a lasso.")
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
        layer = self.viewer.layers.selection.active = self.strokes()
        layer.visible, layer.mode = True, "paint" if label else "erase"
        layer.selected_label = label or layer.selected_label

    def boxes(self) -> Shapes:
        if self._boxes.layer is None:
            layer = self._boxes.ensure(
                Shapes, ndim=self.image.ndim, edge_color=PINK, face_color="transparent"
            )
            layer.current_edge_width = self._boxes.line_width()
            layer.events.data.connect(self._on_box)
        return self._boxes.layer

    def enclose(self, mode: str) -> None:
        layer = self.viewer.layers.selection.active = self.boxes()
        layer.visible, layer.mode = True, mode

    def enclosures(self) -> tuple[Region, ...]:
        boxes = self._boxes.layer
        shapes = [] if boxes is None else zip(boxes.data, boxes.shape_type, strict=True)
        return tuple(region for shape in shapes for region in from_vertices(*shape))

    def marked_pixels(self) -> np.ndarray | None:
        """A row for each: its indices, then its value."""
        if self._strokes.layer is None:
            return None
        data = self._strokes.layer.data
        marked = np.flatnonzero(data != 0)
        return np.column_stack([*np.unravel_index(marked, data.shape), data.flat[marked]])

    def restore(self, marked: np.ndarray | None, enclosures: tuple[Region, ...]) -> None:
        if marked is not None and len(marked):
            self.strokes().data[tuple(marked.T[:-1])] = marked[:, -1]
            self.strokes().refresh()
        if enclosures:
            self.boxes().data = [(to_vertices(region), "polygon") for region in enclosures]

    def exist(self) -> bool:
        boxes = self._boxes.layer
        return self._strokes.layer is not None or (boxes is not None and boxes.nshapes > 0)

    def snapshot(
        self, patch: Patch, every_box: bool = False
    ) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
        """Copy the marks now; the function makes seeds and hole seeds of them in a worker.

        With `every_box`, boxes drawn on other planes count too.
        """
        layer, shape, boxes = self._strokes.layer, patch.shape, self.enclosures()
        enclosures = patch.within(boxes if every_box else on_plane(boxes, patch.plane.key))
        strokes = (
            np.zeros(shape, np.uint8)
            if layer is None
            else patch.plane.read(layer, patch.window).copy()
        )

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
