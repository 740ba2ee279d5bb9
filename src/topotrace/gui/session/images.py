"""Which of the viewer's layers make up which image, and which image is in use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from napari.layers import Image, Layer
from napari.viewer import ViewerModel
from psygnal import Signal

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import OWN_UNITS
from topotrace.gui.canvas.focus import ImageFocus
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import LayerSource, can_be_channels, is_next_channel
from topotrace.gui.canvas.layer_units import restore_units
from topotrace.gui.canvas.overlay import use_canvas_context
from topotrace.gui.session.group_memory import GroupMemory
from topotrace.gui.session.runners import Runners
from topotrace.parameters.colours import GROUP_COLOURS
from topotrace.workspace.objects import GroupName
from topotrace.workspace.workspace import Workspace

_CAMERA_DEBOUNCE_MS = 100  # after the last pan or zoom, when lines are fitted to it


class OpenImages:
    """Every Image layer of the user's belongs to exactly one view."""

    changed = Signal()
    switched = Signal()  # another image is in use
    said = Signal(str)
    added = Signal(ImageView)
    closing = Signal(ImageView)
    pixels_changed = Signal(ImageView)  # or its channels

    def __init__(self, viewer: ViewerModel, workspace: Workspace, runners: Runners) -> None:
        self.viewer = viewer
        self.views: list[ImageView] = []
        self.in_use: ImageView | None = None
        self._workspace = workspace
        self._runners = runners
        self._paused = False
        self._shows_marks = False
        self._focus = ImageFocus(viewer)
        self._groups = GroupMemory(workspace)
        workspace.group_changed.connect(self._note_group)
        # These wait, because napari may still be adding or removing layers.
        self._focusing = runners.debounce(self._bring_forward)
        self._hiding = runners.debounce(self._hide_others)
        self._tidying = runners.debounce(self._drop_layers_of_deleted_groups)
        workspace.group_changed.connect(self._tidying.request)
        workspace.settings_changed.connect(self._tidying.request)
        workspace.history.replayed.connect(self._tidying.request)
        self._pruning = runners.debounce(self._drop_removed_channels)
        self._fitting = runners.debounce(self._fit_to_view, _CAMERA_DEBOUNCE_MS)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removing.connect(lambda _: use_canvas_context())
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.layers.selection.events.active.connect(self._on_active_layer)
        camera, dims = viewer.scene.camera.events, viewer.dims.events
        for event in (camera.zoom, camera.center, viewer.canvas.events.size):
            event.connect(self._on_camera)
        for event in (dims.point, dims.order, dims.ndisplay):
            event.connect(self._on_dims)
        dims.ndisplay.connect(self._drop_brushes)
        for layer in viewer.layers:
            self._adopt(layer)
        self.use(self.views[-1] if self.views else None)
        self._on_active_layer()
        if self.in_use:
            self._focus.keep_camera(self.in_use)

    @property
    def users_layers(self) -> list[Layer]:
        """All layers but our own."""
        ours = {overlay.layer for view in self.views for overlay in view.overlays}
        return [layer for layer in self.viewer.layers if layer not in ours]

    def view_of(self, layer: Layer | None) -> ImageView | None:
        """Return the view that a layer is a channel or an overlay of."""
        return next((view for view in self.views if layer in view.layers), None)

    def foreign_layer(self) -> Layer | None:
        """Return the selected layer, if it is neither an image nor ours."""
        layer = self.viewer.layers.selection.active
        return None if self.view_of(layer) else layer

    def colour_of(self, group: GroupName) -> str:
        names = self._workspace.group_names
        place = names.index(group) if group in names else len(names)
        return GROUP_COLOURS[place % len(GROUP_COLOURS)]

    def use(self, view: ImageView | None) -> None:
        if view is not self.in_use:
            self.in_use = view
            self._focusing.request()
            self.switched.emit()
        self.changed.emit()

    def show(self, view: ImageView) -> None:
        """Use an image and bring it on screen at once, so that the caller may move the camera."""
        self.use(view)
        self._focus.bring_forward(view, self.views)

    def show_marks(self, shown: bool) -> None:
        """Say whether a dock with brushes is in front. Only then do marks have layers."""
        self._shows_marks = shown
        for view in self.views:
            view.show_marks(shown)

    def add(self, layers: Sequence[Image]) -> ImageView:
        """Put new layers in the viewer as the channels of one image, and use that."""
        self._focus.prepare_for(LayerSource(list(layers)), self.views)
        with self._not_adopting():
            for layer in layers:
                self.viewer.add_layer(layer)
        view = self._add_view(list(layers))
        self.show(view)
        return view

    def close(self, view: ImageView) -> None:
        """Remove an image and our layers on it."""
        for layer in view.layers:
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def require_joinable(self) -> list[ImageView]:
        selected = self.viewer.layers.selection
        views = [view for view in self.views if not selected.isdisjoint(view.source.layers)]
        if len(views) < 2:
            raise TopoTraceError("Select two or more image layers in the layer list.")
        if not all(can_be_channels(view.image, views[0].image) for view in views):
            raise TopoTraceError("Channels must be grey layers of one size that lie on each other.")
        if sum(view.has_work for view in views) > 1:
            raise TopoTraceError(
                "More than one of these has outlines. Export or reject them first."
            )
        return views

    def join(self) -> None:
        """Make the selected layers the channels of one image, which keeps any outlines."""
        views = self.require_joinable()
        kept = max(views, key=lambda view: view.has_work)
        layers = [layer for view in views for layer in view.source.layers]
        helpers = [x for view in views if view is not kept for x in view.layers if x not in layers]
        for view in views:
            if view is not kept:
                self._remove_view(view)
        kept.set_channels(sorted(layers, key=self.viewer.layers.index))
        for layer in helpers:
            self.viewer.layers.remove(layer)
        self.show(kept)

    def require_channels(self) -> ImageView:
        if self.in_use is None or len(self.in_use.source.layers) < 2:
            raise TopoTraceError("The image in use is a single layer.")
        return self.in_use

    def part(self) -> None:
        """Make each channel of the image in use an image. The first keeps the outlines."""
        view = self.require_channels()
        first, *others = view.source.layers
        view.set_channels([first])
        for layer in others:
            self._add_view([layer])
        self.changed.emit()

    @contextmanager
    def _not_adopting(self) -> Iterator[None]:
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def _adopt(self, layer: Layer) -> None:
        if self._paused or not isinstance(layer, Image) or self.view_of(layer):
            return
        last = self.views[-1] if self.views else None
        if last and is_next_channel(layer, last.source.layers[-1]):
            last.set_channels([*last.source.layers, layer])
        else:
            self._add_view([layer])

    def _add_view(self, layers: list[Image]) -> ImageView:
        document = self._workspace.add_document()
        view = ImageView(
            self.viewer, LayerSource(layers), document, self.colour_of, self._workspace.settings_of
        )
        document.selection_changed.connect(self.changed)
        view.pixels_changed.connect(partial(self._on_pixels, view))
        view.image.events.units.connect(self._on_units)
        view.show_marks(self._shows_marks)
        self.views.append(view)
        self.added.emit(view)
        return view

    def _remove_view(self, view: ImageView) -> None:
        self._runners.stop_jobs_on(view)
        self.closing.emit(view)
        self.views.remove(view)
        self._workspace.remove_document(view.document)
        view.close()
        restore_units(view.source)

    def _on_inserted(self, event: Any) -> None:
        self._adopt(event.value)
        view = self.view_of(event.value)
        if view and event.value is view.image:
            self._focus.share_units(view, self.views)
        elif view and view is not self.in_use and event.value not in view.source.layers:
            self._hiding.request()
        self.use(self.in_use or view)

    def _on_units(self, event: Any) -> None:
        view = self.in_use
        if view and event.source is view.image and OWN_UNITS not in view.image.metadata:
            self._focus.share_units(view, self.views)

    def _on_removed(self, event: Any) -> None:
        view = next((view for view in self.views if event.value in view.source.layers), None)
        if view and any(layer in self.viewer.layers for layer in view.source.layers):
            self._pruning.request()  # if the other channels follow, the image closes whole
        elif view:
            self._remove_view(view)
        if self.in_use not in self.views:
            self.use(self.views[-1] if self.views else None)
        self.changed.emit()

    def _drop_removed_channels(self) -> None:
        for view in self.views:
            left = [layer for layer in view.source.layers if layer in self.viewer.layers]
            if left != view.source.layers:
                view.set_channels(left)

    def _on_pixels(self, view: ImageView) -> None:
        """Drop what was found in the old pixels and has not been decided on."""
        self._runners.stop_jobs_on(view)
        self.pixels_changed.emit(view)
        view.document.propose([])

    def _on_active_layer(self, _: Any = None) -> None:
        layer = self.viewer.layers.selection.active
        if view := self.view_of(layer):
            self.use(view)
            for group, shapes in list(view.groups.items()):
                if shapes.layer is layer:
                    self._workspace.use_group(group)
                    self._note_group()
        self.changed.emit()

    def _note_group(self) -> None:
        self._groups.note(self.in_use)

    def _on_dims(self, event: Any) -> None:
        for shapes in self.in_use.region_layers if self.in_use else ():
            if shapes.is_crowded:
                shapes.draw_overview()  # at once, so that outlines follow a film that is playing
        self.changed.emit()
        self._on_camera(event)

    def _drop_brushes(self, _: Any) -> None:
        """In the 3D view a drag should turn the volume, and not paint in it."""
        if self.in_use and self.viewer.dims.ndisplay == 3:
            for layer in self.in_use.marks.layers:
                layer.mode = "pan_zoom"

    def _on_camera(self, _: Any) -> None:
        if self.views:
            self._fitting.request()

    def _bring_forward(self) -> None:
        if self.in_use:
            selection = self.viewer.layers.selection
            if self.view_of(selection.active) not in (None, self.in_use):
                selection.active = self.in_use.image
            if not self._groups.enter(self.in_use):
                self.said.emit("This image lacks the job's channels. New job starts afresh.")
            for view in self.views:
                view.set_in_use(view is self.in_use)
            self._focus.bring_forward(self.in_use, self.views)
            self._fitting.request()

    def _hide_others(self) -> None:
        if self.in_use:
            self.show(self.in_use)

    def _fit_to_view(self) -> None:
        for view in self.views:
            if view is self.in_use or view.image.visible:  # drawing would show a hidden layer
                view.fit_to_view()

    def _drop_layers_of_deleted_groups(self) -> None:
        names, selection = self._workspace.group_names, self.viewer.layers.selection
        for view in self.views:
            kept = names if view is self.in_use else view.document.work.groups
            for shapes in [shapes for name, shapes in view.groups.items() if name not in kept]:
                if self.in_use and shapes.layer in selection:
                    selection.active = self.in_use.image
                shapes.remove()
