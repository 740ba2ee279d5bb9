"""A Shapes layer that shows regions, and reports what the user does to it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import shapely
from napari.layers import Layer, Shapes
from napari.utils.colormaps.standardize_color import transform_color
from napari.viewer import ViewerModel
from psygnal import Signal
from qtpy.QtCore import QDeadlineTimer, QTimer
from qtpy.QtGui import QPainter, QTransform

from topotrace.curves.paths import edited_path, from_vertices, to_vertices
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, on_plane
from topotrace.curves.region_index import RegionIndex
from topotrace.curves.specks import without_specks
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.colours import Tints
from topotrace.gui.canvas.coordinates import plane_in_view, visible_box
from topotrace.gui.canvas.layer_source import LayerSource
from topotrace.gui.canvas.overlay import Overlay, empty_shapes
from topotrace.gui.canvas.overview import Overview
from topotrace.gui.canvas.painting import draw_outlines, to_screen
from topotrace.parameters.colours import FILL_OPACITY, SELECTED

REGIONS = "topotrace regions"  # the key in a layer's metadata of all that it stands for
MAX_SHAPES = 600  # napari crawls with more, so of a larger number only the nearest are shapes
NEAREST_SHAPES = 200
_MAX_VERTICES = 12_000  # of one shape
_FEW_CHANGES = 50  # regions, whose places in the overview are drawn anew one by one
_ID_TEXT = {"string": "{id}", "color": "white", "size": 9, "anchor": "center"}
_SIMPLIFY = 0.15  # pixels; fewer vertices draw faster and are easier to drag
_BATCH_SHAPES, _BATCH_VERTICES = 30, 2000  # added between two turns of the event loop
_PAUSE_MS = 8  # between heavy steps, in which the window can answer the user
_REST_MS = 250  # before shapes are added, in case another edit or a slider's move follows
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
    """The shapes are brought up to date a few at a time, so that the window stays alive.

    Those that are still to come are painted meanwhile. Those that have no room are in `overview`.
    """

    edited = Signal(Edits)
    picked = Signal(list)
    created = Signal(Layer)
    needs_painting = Signal()

    def __init__(self, viewer: ViewerModel, source: LayerSource, suffix: str, colour: str) -> None:
        super().__init__(viewer, source, suffix)
        self.colour = colour
        self.overview: Overview | None = None
        self._drawing: Iterator[None] | None = None  # the next overview
        self._all = RegionIndex()
        self._present: set[Region] = set()
        self._editable: dict[Region, None] = {}  # those that are to be shapes, in order
        self._missing: list[Region] = []  # those of them that are no shapes yet
        self._rest_ends = QDeadlineTimer(0)
        self._tints: Tints = {}
        self._shows_ids = self._is_filled = False
        self._selected: set[Region] = set()
        self._recoloured: set[Region] = set()  # a selection that is too large to paint on top
        self._shapes: list[_Shape] = []
        self._keys = count(1)
        self._writing = self._in_gesture = self._unread = self._is_wanted = False
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._update)

    @property
    def settled(self) -> bool:
        return not self._timer.isActive()

    @property
    def is_crowded(self) -> bool:
        """Whether some regions are not shapes."""
        return len(self._editable) < len(self._present)

    @property
    def is_drawn(self) -> bool:
        """Whether the canvas shows the regions and no others, as shapes or painted."""
        return not self._drawing and all(shape.region in self._editable for shape in self._shapes)

    def paint(self, painter: QPainter, plane: Plane, transform: QTransform) -> None:
        """Paint the regions that are not shapes."""
        if not (self.is_visible or (self.layer is None and not self.settled)):
            return
        painter.save()
        painter.setOpacity(1 if self.layer is None else self.layer.opacity)
        if self.overview and self.overview.plane == plane:
            self.overview.paint(painter, transform)
        colours = {region: self._colour_of(region) for region in on_plane(self._missing, plane)}
        draw_outlines(painter, colours, transform, self._is_filled)
        if not self._recoloured:
            selected = dict.fromkeys(on_plane(self._selected, plane), SELECTED)
            draw_outlines(painter, selected, transform, is_filled=False)
        painter.restore()

    def open(self) -> Layer:
        if self.layer is None:
            self._shapes = []
            self._in_gesture = self._unread = self._is_wanted = False
            layer = self.ensure(empty_shapes, **self._style())
            layer.events.data.connect(self._on_data)
            layer.selected_data.events.items_changed.connect(self._on_selection)
            for event in (layer.events.visible, layer.events.opacity):
                event.connect(self._on_look)
            self._write_features(layer)
            if self._shows_ids:
                self._write_ids()
            layer.help = ""  # napari's names keys that are ours on this layer
            self.created.emit(layer)
            self._timer.start(_PAUSE_MS)
        return self.layer

    def open_soon(self) -> None:
        """Add the layer in short steps, even if it has nothing to show yet."""
        if self.layer is None:
            self._is_wanted = True
            self._timer.start(_PAUSE_MS)

    def _style(self) -> dict[str, Any]:
        look = {"edge_color": self.colour, "face_color": "transparent", "opacity": 1}
        return {"ndim": self.image.ndim, "edge_width": self.line_width(), **look}

    def show(self, regions: RegionIndex) -> None:
        """Show these regions. Few of them change sides, so that one more costs only itself."""
        self._timer.start(0)
        if regions.regions == self._all.regions:
            return
        self._rest_ends.setRemainingTime(_REST_MS)
        before, self._all, self._present = self._present, regions, set(regions.regions)
        changed = before ^ self._present
        gone, new = changed & before, changed - before
        was_editable = self._editable
        self._editable = dict.fromkeys(region for region in was_editable if region not in gone)
        is_few = len(changed) <= _FEW_CHANGES and len(self._editable) < 2 * NEAREST_SHAPES
        if is_few and len(self._present) > MAX_SHAPES and all(map(_fits_a_shape, new)):
            self._editable |= dict.fromkeys(new)
            self._find_missing()
            self._redraw(gone.difference(was_editable))
        else:
            self._choose_shapes()

    def highlight(self, regions: Sequence[Region]) -> None:
        selected = self._present.intersection(regions)
        if selected != self._selected:
            before, self._selected = self._recoloured, selected
            self._recoloured = selected if len(selected) > _FEW_CHANGES else set()
            self._redraw((before ^ self._recoloured).difference(self._editable))
            self.needs_painting.emit()
            self._timer.start(0)

    def tint(self, tints: Tints) -> None:
        """Give some regions colours of their own."""
        before, self._tints = self._tints, tints
        if changed := {region for region, _ in before.items() ^ tints.items()} & self._present:
            self._redraw(changed.difference(self._editable))
            self._timer.start(0)

    def show_ids(self, shown: bool) -> None:
        if shown != self._shows_ids:
            self._shows_ids = shown
            self._write_ids()
            self.draw_overview()

    def fill(self, is_filled: bool) -> None:
        if is_filled != self._is_filled:
            self._is_filled = is_filled
            self.draw_overview()

    def fit_to_view(self) -> None:
        if self.is_crowded:
            self._rest_ends.setRemainingTime(_REST_MS)
            self._choose_shapes()
        if self.layer is not None and self.layer.current_edge_width != self.line_width():
            with self._quietly(self.layer):
                self.layer.edge_width = self.layer.current_edge_width = self.line_width()
                self.layer.refresh(extent=False)

    def draw_overview(self) -> None:
        """Begin a new overview, of what is in view now."""
        self._drawing = self._overview_steps()
        self._timer.start(0)

    def close(self) -> None:
        self._timer.stop()

    def _write_ids(self) -> None:
        if self.layer is not None:
            self.layer.text = _ID_TEXT if self._shows_ids else None

    def _choose_shapes(self) -> None:
        regions: Sequence[Region] = self._all.regions
        if len(regions) > MAX_SHAPES:
            regions = regions[:NEAREST_SHAPES]
            with suppress(TopoTraceError):  # no plane is in view in 3D
                plane = plane_in_view(self.viewer, self.image)
                middle = visible_box(self.viewer, self.image, plane).mean(axis=0)
                regions = self._all.on(plane).nearest(middle, NEAREST_SHAPES)
        self._editable = dict.fromkeys(filter(_fits_a_shape, regions))
        self._find_missing()
        if self.is_crowded or self.overview:
            self.draw_overview()

    def _find_missing(self) -> None:
        shown = {shape.region for shape in self._shapes}
        self._missing = [region for region in self._editable if region not in shown]
        self.needs_painting.emit()

    def _overview_steps(self) -> Iterator[None]:
        overview = None
        with suppress(TopoTraceError):
            if self.is_crowded:
                plane = plane_in_view(self.viewer, self.image)
                overview = Overview(
                    self._all.on(plane),
                    plane,
                    to_screen(self.viewer, self.image, plane),
                    self.viewer.canvas.size,
                    self._colour_in_overview,
                    self._is_filled,
                    self._shows_ids,
                )
                yield from overview.draw()
        if overview or self.overview:
            self.overview = overview
            self.needs_painting.emit()

    def _redraw(self, regions: Collection[Region]) -> None:
        """Bring regions of the overview up to date."""
        if self.overview and 0 < len(regions) <= _FEW_CHANGES:
            self.overview.redraw(regions)
            self.needs_painting.emit()
        if len(regions) > (0 if self._drawing else _FEW_CHANGES):
            self.draw_overview()

    def _colour_of(self, region: Region | None) -> str:
        if region in self._recoloured:
            return SELECTED
        return self._tints.get(region, self.colour) if region else self.colour

    def _colour_in_overview(self, region: Region) -> str | None:
        is_drawn = region in self._present and region not in self._editable
        return self._colour_of(region) if is_drawn else None

    def _on_look(self, _: Any) -> None:
        self.needs_painting.emit()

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
            if (self._present or self._is_wanted) and self.image in self.viewer.layers:
                if self.prepare(empty_shapes, **self._style()):
                    self._timer.start(_PAUSE_MS)
                else:
                    self.open()
            return
        if self._in_gesture and layer.mode != "pan_zoom":
            self._timer.start(_GESTURE_POLL)
            return
        self._in_gesture = False
        if self._unread:
            self._unread = False
            self.edited.emit(self._read_edits(layer))
        layer.metadata[REGIONS] = self._all.regions
        if self._drawing:
            for _ in self._drawing:
                self._timer.start(0)
                return
            self._drawing = None
        with self._quietly(layer):
            wanted = self._editable
            stale = [i for i, shape in enumerate(self._shapes) if shape.region not in wanted]
            self._shapes = [shape for shape in self._shapes if shape.region in wanted]
            if stale:
                layer.selected_data = set()
                layer.remove(stale)
            self._find_missing()
            rest = self._rest_ends.remainingTime()
            added = 0 if rest else self._add_some(layer, self._missing)
            del self._missing[:added]
            if stale or added:
                self._write_features(layer)
        self._write_colours(layer)
        if self._missing:
            self._timer.start(max(rest, _PAUSE_MS))

    def _add_some(self, layer: Shapes, regions: Sequence[Region]) -> int:
        paths: list[np.ndarray] = []
        for region in regions[:_BATCH_SHAPES]:
            plain = region.shaped(shapely.simplify(region.polygon, _SIMPLIFY))
            paths.append(to_vertices(plain).astype(np.float32))
            self._shapes.append(_Shape(region, paths[-1].copy(), next(self._keys)))
            if sum(map(len, paths)) > _BATCH_VERTICES:
                break
        if paths:
            edges, faces = self._colours_of(self._shapes[-len(paths) :])
            width = layer.current_edge_width
            layer.add_polygons(paths, edge_width=width, edge_color=edges, face_color=faces)
        return len(paths)

    def _colours_of(self, shapes: Sequence[_Shape]) -> tuple[np.ndarray, np.ndarray]:
        """Return the RGBA of the edges and of the faces."""
        names = [self._colour_of(shape.region) for shape in shapes]
        distinct, places = np.unique(names, return_inverse=True)
        edges = transform_color(distinct.tolist())[places]
        return edges, edges * (1, 1, 1, FILL_OPACITY) * self._is_filled

    def _write_features(self, layer: Shapes) -> None:
        ids = [(shape.region and shape.region.label) or 0 for shape in self._shapes]
        keys = [shape.key for shape in self._shapes]
        layer.features = {"id": np.array(ids, int), "key": np.array(keys, int)}
        layer.feature_defaults = {"id": 0, "key": 0}

    def _write_colours(self, layer: Shapes) -> None:
        if len(self._shapes) != layer.nshapes or not self._shapes:
            return
        with self._quietly(layer):
            edges, faces = self._colours_of(self._shapes)
            if not np.allclose(layer.edge_color, edges):
                layer.edge_color = edges
            if not np.allclose(layer.face_color, faces):
                layer.face_color = faces
            # napari can box only the shapes of the plane in view, so it selects just when editing.
            rows = {row for row, shape in enumerate(self._shapes) if shape.region in self._selected}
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


def _fits_a_shape(region: Region) -> bool:
    return sum(map(len, region.rings)) <= _MAX_VERTICES
