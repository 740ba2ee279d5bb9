"""One viewer's workspace, images, jobs and tools."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakSet, WeakValueDictionary

from napari.viewer import ViewerModel
from psygnal import EmitLoopError, Signal
from qtpy.QtCore import QCoreApplication

from topotrace.curves.plane import Plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.overlay import empty_shapes
from topotrace.gui.session.images import OpenImages
from topotrace.gui.session.runners import Runners
from topotrace.warm_up import warm_up
from topotrace.workspace.project import BatchState
from topotrace.workspace.workspace import Workspace

Tool = TypeVar("Tool")

_sessions: "WeakValueDictionary[int, Session]" = WeakValueDictionary()


class Session:
    """A session lives as long as its viewer, so closing a dock loses nothing."""

    changed = Signal()  # anything that a dock shows, or that decides what it can do
    rested = Signal()  # soon after `changed`, once napari has finished what it was doing
    setup_changed = Signal()  # a recipe, a model, the training examples or the batch's folders
    closing = Signal()  # the window is gone
    said = Signal(str)
    progressed = Signal(float)

    is_compiled = False  # once for all the sessions of a process

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Session":
        # napari hands each dock its own proxy, and layers behind a proxy have no identity.
        viewer = getattr(viewer, "__wrapped__", viewer)
        session = _sessions.get(id(viewer)) or cls(viewer)
        _sessions[id(viewer)] = session
        return session

    @staticmethod
    def existing(viewer: ViewerModel) -> "Session | None":
        return _sessions.get(id(getattr(viewer, "__wrapped__", viewer)))

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.workspace = Workspace()
        self.runners = Runners()
        self.images = OpenImages(viewer, self.workspace, self.runners)
        self.batch = BatchState()
        self.open_docks: WeakSet[Any] = WeakSet()
        self._tools: dict[Any, Any] = {}
        self._compiling = self.runners.add()
        self.changed.connect(self.runners.debounce(self.rested.emit).request)
        self.runners.busy_changed.connect(self.changed)
        self.runners.failed.connect(self.said)
        self.images.changed.connect(self.changed)
        self.images.said.connect(self.said)
        self.images.switched.connect(lambda: self.said.emit(""))  # that was about the last image
        self.workspace.group_changed.connect(self.changed)
        self.workspace.settings_changed.connect(self._on_settings)
        # napari holds bound methods weakly; this reference is what keeps the session alive.
        viewer.layers.events.removed.connect(lambda _: self)
        QCoreApplication.instance().aboutToQuit.connect(self.close)

    @property
    def view(self) -> ImageView | None:
        """The image in use."""
        return self.images.in_use

    @property
    def settled(self) -> bool:
        """Whether nothing is running or waiting to be drawn."""
        return self.runners.settled and all(view.settled for view in self.images.views)

    def tool(self, kind: Callable[["Session"], Tool]) -> Tool:
        """Return the session's one instance of a tool, which all docks share."""
        if kind not in self._tools:
            self._tools[kind] = kind(self)
        return self._tools[kind]

    def require_view(self) -> ImageView:
        if self.view is None:
            raise TopoTraceError("Open an image first.")
        return self.view

    def require_plane(self) -> tuple[ImageView, Plane]:
        """Return the image in use and its plane that is on screen."""
        view = self.require_view()
        return view, view.plane()

    def attempt(self, action: Callable[[], Any]) -> None:
        """Do what the user asked for, or say why not."""
        try:
            action()
        except TopoTraceError as error:
            self.said.emit(str(error))

    def compile_kernels(self) -> None:
        """Compile in the background, unless that is done or under way."""
        if Session.is_compiled or self._compiling.busy:
            return

        def work() -> Iterator[float]:
            # napari compiles its triangulation for the first Shapes layer.
            yield from warm_up(meanwhile=empty_shapes)
            Session.is_compiled = True

        self.said.emit("Getting ready. Only the first start after installing takes long.")
        self._compiling.start(work, lambda _: self.said.emit("Ready."), self.progressed.emit)

    def close(self) -> None:
        """End every job but the writes."""
        # When Python exits, Qt's timers may go before the window. psygnal wraps that error.
        with suppress(RuntimeError, EmitLoopError):
            self.runners.close()
            self.closing.emit()

    def _on_settings(self, _: str) -> None:
        self.setup_changed.emit()
        self.changed.emit()
