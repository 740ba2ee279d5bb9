"""What the docks of one viewer share: the images, the settings, and the running jobs."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakSet, WeakValueDictionary

from napari.layers import Image, Layer, Shapes
from napari.viewer import ViewerModel
from psygnal import Signal
from qtpy.QtCore import QCoreApplication, QTimer

from topotrace.errors import TopoTraceError
from topotrace.gui.gl_guard import use_canvas_context
from topotrace.gui.image_view import ImageView
from topotrace.gui.jobs import Lane
from topotrace.gui.planes import Plane
from topotrace.gui.stage import Stage
from topotrace.learning.model import Model
from topotrace.parameters import Recipe, Settings
from topotrace.pipeline.warm_up import warm_up

Tool = TypeVar("Tool")

_sessions: "WeakValueDictionary[int, Session]" = WeakValueDictionary()


class Session:
    """Lives as long as its viewer, so closing a dock loses nothing."""

    changed = Signal()  # anything that a dock shows, or that decides what it can do
    view_added = Signal(ImageView)
    view_closing = Signal(ImageView)
    marks_changed = Signal()
    pixels_changed = Signal(ImageView)
    settings_changed = Signal(str)  # the name of the recipe's step, or "model"
    closing = Signal()  # the window
    said = Signal(str)
    progressed = Signal(float)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Session":
        # napari hands each dock its own proxy, and layers behind a proxy have no identity.
        viewer = getattr(viewer, "__wrapped__", viewer)
        if id(viewer) not in _sessions:
            _sessions[id(viewer)] = session = cls(viewer)
            return session
        return _sessions[id(viewer)]

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer, self.recipe = viewer, Recipe()
        self.model: Model | None = None
        self.views: dict[Image, ImageView] = {}
        self.view: ImageView | None = None
        self.open_docks: WeakSet[Any] = WeakSet()
        self._tools: dict[Any, Any] = {}
        self._lanes: list[Lane] = []
        self._editing: list[Lane] = []
        self.compiling = Lane()
        self.compiling.busy_changed.connect(self.changed)
        self._warm = False
        self._timers: list[QTimer] = []
        self._moved = self.timer(self._fit_to_view)
        self._stage, self._switched = Stage(viewer), self.timer(self._bring_forward)
        viewer.layers.events.inserted.connect(self._on_layers)
        viewer.layers.events.removing.connect(lambda _: use_canvas_context())
        viewer.layers.events.removed.connect(self._on_layers)
        viewer.layers.selection.events.active.connect(self._on_active_layer)
        viewer.scene.camera.events.zoom.connect(self._on_camera)
        viewer.scene.camera.events.center.connect(self._on_camera)
        for event in (
            viewer.dims.events.point,
            viewer.dims.events.order,
            viewer.dims.events.ndisplay,
        ):
            event.connect(self._on_dims)
        # napari holds bound methods weakly; this reference is what keeps the session alive.
        viewer.layers.events.removed.connect(lambda _: self)
        QCoreApplication.instance().aboutToQuit.connect(self.close)
        self._on_layers()
        self._on_active_layer()

    def tool(self, kind: Callable[["Session"], Tool]) -> Tool:
        """The session's one instance of a controller."""
        if kind not in self._tools:
            self._tools[kind] = kind(self)
        return self._tools[kind]

    def lane(self, *, stoppable: bool = True, edits: bool = False) -> Lane:
        """Of the lanes whose jobs edit regions, only one may be busy at a time."""
        lane = Lane(stoppable)
        lane.busy_changed.connect(self.changed)
        lane.failed.connect(self.said)
        self._lanes.append(lane)
        if edits:
            self._editing.append(lane)
        return lane

    def timer(self, action: Callable[[], None]) -> QTimer:
        """Acts once, a while after it was last started."""
        timer = QTimer()
        timer.setSingleShot(True)
        timer.timeout.connect(action)
        self._timers.append(timer)
        return timer

    @property
    def settled(self) -> bool:
        """Whether nothing is running or waiting to be drawn."""
        drawn = all(
            view.accepted.settled and view.candidates.settled for view in self.views.values()
        )
        return drawn and not self.busy and not any(timer.isActive() for timer in self._timers)

    @property
    def busy(self) -> bool:
        return any(lane.busy for lane in (*self._lanes, self.compiling))

    @property
    def users_layers(self) -> list[Layer]:
        ours = [each.layer for view in self.views.values() for each in view.overlays.values()]
        return [layer for layer in self.viewer.layers if layer not in ours]

    @property
    def images(self) -> list[Image]:
        return [layer for layer in self.users_layers if isinstance(layer, Image)]

    def here(self) -> tuple[ImageView, Plane]:
        """The image and plane to work on, or an error that says why there is none."""
        if self.view is None:
            raise TopoTraceError("Open an image first.")
        return self.view, self.view.plane()

    def require_idle(self) -> None:
        if any(lane.busy for lane in self._editing):
            raise TopoTraceError("Wait for the run to end, or press Stop.")

    def edit_under_way(self) -> Lane | None:
        """The lane whose job is editing the image in use."""
        return next((lane for lane in self._editing if lane.works_on(self.view)), None)

    def attempt(self, action: Callable[[], Any]) -> None:
        """Do what the user asked for, or say why not."""
        try:
            action()
        except TopoTraceError as error:
            self.said.emit(str(error))

    def foreign_layer(self) -> Layer | None:
        """The selected layer, if it is neither an image nor ours."""
        layer = self.viewer.layers.selection.active
        ours = any(view.owns(layer) for view in self.views.values())
        return None if ours or isinstance(layer, Image) else layer

    def choose_image(self, image: Image | None) -> None:
        if image is not None and image not in self.views:
            self.views[image] = view = ImageView(self.viewer, image)
            view.document.selection_changed.connect(self.changed)
            view.marks.changed.connect(self.marks_changed)
            image.events.data.connect(self._on_pixels)
            self.view_added.emit(view)
        before, self.view = self.view, None if image is None else self.views[image]
        if self.view and self.view is not before:
            # Later, because napari may still be adding or removing a layer.
            self._switched.start(0)
        self.changed.emit()

    def set_settings(self, step: str, settings: Settings) -> None:
        if settings != getattr(self.recipe, step):
            self.recipe = self.recipe.model_copy(update={step: settings})
            self.settings_changed.emit(step)

    def close_view(self, view: ImageView) -> None:
        """Remove an image and our layers on it."""
        for layer in view.layers:
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def set_recipe(self, recipe: Recipe) -> None:
        for step, settings in recipe:
            self.set_settings(step, settings)

    def set_model(self, model: Model | None) -> None:
        self.model = model
        self.said.emit("Propose, Refine and Cut now use the model." if model else "No model.")
        self.settings_changed.emit("model")
        self.changed.emit()

    def stop_jobs_on(self, view: ImageView) -> None:
        for lane in self._lanes:
            if lane.stoppable and lane.works_on(view):
                lane.stop()

    def close(self) -> None:
        """End every job but the writes, since the window is gone."""
        with suppress(RuntimeError):  # when Python exits, Qt's timers may go before the window
            for lane in self._lanes:
                lane.close()
            for timer in self._timers:
                timer.stop()
            self.closing.emit()

    def prepare(self) -> None:
        """Compile in the background, once."""
        if self._warm:
            return
        self._warm = True

        def compile_all() -> Any:
            Shapes()  # napari compiles its own triangulation for the first one
            yield from warm_up()

        self.said.emit("Getting ready. Only the first start after installing takes long.")
        self.compiling.start(compile_all, lambda _: self.said.emit("Ready."), self.progressed.emit)

    def _on_layers(self, event: Any = None) -> None:
        images = self.images
        if event is not None and event.type == "removed" and event.value in self.views:
            self.stop_jobs_on(self.views[event.value])
            self.view_closing.emit(self.views[event.value])
            self.views.pop(event.value).close()
        if not self.viewer.layers:  # perhaps the window is closing: leave no timer running
            for timer in self._timers:
                timer.stop()
        if self.view is None or self.view.image not in images:
            self.choose_image(images[-1] if images else None)
        self.changed.emit()

    def _on_pixels(self, event: Any) -> None:
        """Whatever was found in the old pixels, and not yet decided on, no longer holds."""
        if view := self.views.get(event.source):
            self.stop_jobs_on(view)
            self.pixels_changed.emit(view)
            view.document.propose([])

    def _on_active_layer(self, _: Any = None) -> None:
        layer = self.viewer.layers.selection.active
        owner = next((view for view in self.views.values() if view.owns(layer)), None)
        if layer is not None and (owner or layer in self.images):
            self.choose_image(owner.image if owner else layer)
        self.changed.emit()

    def _on_dims(self, event: Any) -> None:
        self.changed.emit()
        self._on_camera(event)

    def _on_camera(self, _: Any) -> None:
        if self.views:
            self._moved.start(100)

    def _bring_forward(self) -> None:
        if self.view:
            self._stage.bring_forward(self.view, self.views.values())

    def _fit_to_view(self) -> None:
        for view in self.views.values():
            view.fit_to_view()
