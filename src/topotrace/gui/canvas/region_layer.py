"""A Shapes layer that shows regions, and reports what the user does to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import shapely
from napari.layers import Layer, Shapes
from napari.utils.colormaps.standardize_color import transform_color
from napari.viewer import ViewerModel
from psygnal import Signal
from qtpy.QtCore import QTimer

from topotrace.curves.paths import edited_path, from_vertices, to_vertices
from topotrace.curves.region import Region
from topotrace.curves.specks import without_specks
from topotrace.gui.canvas.colours import YELLOW, Tints, colours_of
from topotrace.gui.canvas.layer_source import LayerSource
from topotrace.gui.canvas.line_layer import LineLayer
from topotrace.gui.canvas.overflow_lines import OverflowLines
from topotrace.gui.canvas.overlay import Overlay

REGIONS = "topotrace regions"  # the key in a layer's metadata of all that it stands for
_ID_TEXT = {"string": "{id}", "color": "white", "size": 9, "anchor": "center"}
_SIMPLIFY = 0.15  # pixels; fewer vertices draw faster and are easier to drag
_BATCH_SHAPES, _BATCH_VERTICES = 50, 3000  # added between two turns of the event loop
_PAUSE_MS = 8  # between heavy steps, in which the window can answer the user
_GESTURE_POLL = 50  # ms between looks at whether the user has finished drawing


@dataclass
class Edits:
    """What the user did to the layer with napari's own tools."""

    drawn: list[list[Region]] = field(default_factory=list)
    reshaped: dict[Region, list[Region]] = field(default_factory=dict)
    removed: list[Region] = field(default_factory=list)


@dataclass(frozen=True)
class _Shape:
    region: Region | None  # None once the user has changed it and it has to be drawn again
    path: np.ndarray
    key: int


class RegionLayer(Overlay):
    """The shapes are brought up to date a few at a time, so that the window stays alive."""

    edited = Signal(Edits)
    picked = Signal(list)
    created = Signal(Layer)
    drawn = Signal()  # everything that was to be shown is now on the canvas

    def __init__(self, viewer: ViewerModel, source: LayerSource, suffix: str, colour: str) -> None:
        super().__init__(viewer, source, suffix)
        self._colours = transform_color([colour, YELLOW])
        self.rest = OverflowLines(LineLayer(viewer, source, f"{suffix} (rest)", colour))
        self._all: list[Region] = []
        self._wanted: list[Region] = []
        self._tints: Tints = {}
        self._shows_ids = False
        self._selected: set[Region] = set()
        self._shapes: list[_Shape] = []
        self._keys = count(1)
        self._writing = self._in_gesture = self._unread = self._is_wanted = False
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._update)

    @property
    def settled(self) -> bool:
        return not self._timer.isActive()

    def open(self) -> Layer:
        if self.layer is None:
            self._shapes = []
            self._in_gesture = self._unread = self._is_wanted = False
            layer = self.ensure(Shapes, **self._style())
            self._write_features(layer)
            if self._shows_ids:
                self._write_ids()
            layer.help = ""  # napari's names keys that are ours on this layer
            layer.events.data.connect(self._on_data)
            layer.selected_data.events.items_changed.connect(self._on_selection)
            self._fit_lines()
            self.created.emit(layer)
            self._timer.start(_PAUSE_MS)
        return self.layer

    def open_soon(self) -> None:
        """Add the layer in short steps, even if it has nothing to show yet."""
        if self.layer is None:
            self._is_wanted = True
            self._timer.start(_PAUSE_MS)

    def _style(self) -> dict[str, Any]:
        colours = {"edge_color": self._colours[0], "face_color": "transparent"}
        return {"ndim": self.image.ndim, "opacity": 1, **colours}

    def show(self, regions: Sequence[Region]) -> None:
        self._all = list(regions)
        self._wanted = self.rest.editable_of(self._all)
        self._timer.start(0)

    def highlight(self, regions: Sequence[Region]) -> None:
        self._selected = set(regions)
        if self.layer is not None and self.settled and not self._in_gesture:
            self._paint_selection(self.layer)

    def tint(self, tints: Tints) -> None:
        """Give some regions colours of their own."""
        is_same = tints.keys() == self._tints.keys()
        if not (is_same and np.array_equal([*tints.values()], [*self._tints.values()])):
            self._tints = tints
            self.rest.tint(tints)
            self._timer.start(0)

    def show_ids(self, shown: bool) -> None:
        if shown != self._shows_ids:
            self._shows_ids = shown
            self._write_ids()

    def _write_ids(self) -> None:
        if self.layer is not None:
            self.layer.text = _ID_TEXT if self._shows_ids else None

    def fit_to_view(self) -> None:
        if self.rest.regions:
            self.rest.forget()
            self.show(self._all)
        self._fit_lines()

    def _fit_lines(self) -> None:
        if self.layer is not None and self.layer.current_edge_width != self.line_width():
            with self._quietly(self.layer):
                self.layer.edge_width = self.layer.current_edge_width = self.line_width()
                self.layer.refresh(extent=False)

    def close(self) -> None:
        self._timer.stop()

    @contextmanager
    def _quietly(self, layer: Shapes) -> Iterator[None]:
        was, self._writing = self._writing, True
        try:
            # At each data event napari measures all layers anew, which takes longer than the edit.
            with layer.block_thumbnail_update(), layer.events.data.blocker():
                yield
        finally:
            self._writing = was

    def _update(self) -> None:
        layer = self.layer
        if layer is None:
            if (self._all or self._is_wanted) and self.image in self.viewer.layers:
                if self.prepare(Shapes, **self._style()):
                    self._timer.start(_PAUSE_MS)
                else:
                    self.open()
            return
        if self._in_gesture and layer.mode != "pan_zoom":
            self._timer.start(_GESTURE_POLL)
            return
        self._in_gesture = False
        layer.metadata[REGIONS] = self._all
        if self._unread:
            self._unread = False
            self.edited.emit(self._read_edits(layer))
        with self._quietly(layer):
            wanted = set(self._wanted)
            stale = [i for i, shape in enumerate(self._shapes) if shape.region not in wanted]
            self._shapes = [shape for shape in self._shapes if shape.region in wanted]
            if stale:
                layer.selected_data = set()
                layer.remove(stale)
            shown = {shape.region for shape in self._shapes}
            missing = [region for region in self._wanted if region not in shown]
            added = self._add_some(layer, missing)
            if stale or added:
                self._write_features(layer)
        if added < len(missing) or self.rest.draw():
            self._timer.start(_PAUSE_MS)
        else:
            self._paint_selection(layer)
            self.drawn.emit()

    def _add_some(self, layer: Shapes, regions: Sequence[Region]) -> int:
        paths: list[np.ndarray] = []
        for region in regions[:_BATCH_SHAPES]:
            plain = region.shaped(shapely.simplify(region.polygon, _SIMPLIFY))
            paths.append(to_vertices(plain).astype(np.float32))
            self._shapes.append(_Shape(region, paths[-1].copy(), next(self._keys)))
            if sum(map(len, paths)) > _BATCH_VERTICES:
                break
        if paths:
            layer.add_polygons(
                paths,
                edge_width=layer.current_edge_width,
                edge_color=self._colours[0],
                face_color="transparent",
            )
        return len(paths)

    def _write_features(self, layer: Shapes) -> None:
        ids = [(shape.region and shape.region.label) or 0 for shape in self._shapes]
        keys = [shape.key for shape in self._shapes]
        layer.features = {"id": np.array(ids, int), "key": np.array(keys, int)}
        layer.feature_defaults = {"id": 0, "key": 0}

    def _paint_selection(self, layer: Shapes) -> None:
        chosen = np.array([shape.region in self._selected for shape in self._shapes], int)
        if len(chosen) != layer.nshapes or not len(chosen):
            return
        with self._quietly(layer):
            regions = [shape.region for shape in self._shapes]
            colours = colours_of(regions, self._tints, self.rest.lines.colour)
            colours[chosen > 0] = self._colours[1]
            if not np.allclose(layer.edge_color, colours):
                layer.edge_color = colours
            # napari can box only the shapes of the plane in view, so it selects just when editing.
            rows = set(np.flatnonzero(chosen).tolist())
            if set(layer.selected_data) - rows:
                layer.selected_data = set(layer.selected_data) & rows

    def _on_data(self, event: Any) -> None:
        if not self._writing:
            self._in_gesture = str(event.action) in ("adding", "changing", "removing")
            self._unread = True
            # Later, because napari is still in the middle of its own bookkeeping.
            self._timer.start(0)

    def _on_selection(self, *_: Any) -> None:
        if not self._writing and not self._unread and self.layer is not None:
            shapes = [self._shapes[i] for i in self.layer.selected_data if i < len(self._shapes)]
            self.picked.emit([shape.region for shape in shapes if shape.region])

    def _read_edits(self, layer: Shapes) -> Edits:
        edits, before = Edits(), {shape.key: shape for shape in self._shapes}
        self._shapes = []
        for path, kind, key in zip(
            layer.data, layer.shape_type, layer.features["key"], strict=True
        ):
            shape = before.pop(key, None)  # a pasted copy repeats its original's key
            if shape and np.array_equal(shape.path, path):
                self._shapes.append(shape)
                continue
            self._shapes.append(_Shape(None, path, 0))
            if shape and shape.region:
                pieces = from_vertices(edited_path(shape.path, path), kind)
                edits.reshaped[shape.region] = without_specks(pieces)
            else:
                pieces = without_specks(from_vertices(path, kind))
                edits.drawn.append([piece.with_attributes(by_hand=True) for piece in pieces])
        edits.removed = [shape.region for shape in before.values() if shape.region]
        return edits
