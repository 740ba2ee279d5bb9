"""SAM's view of the plane in use, made in the background while the weight-free tools serve."""

from collections.abc import Callable
from contextlib import suppress

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.session.session import Session
from topotrace.pretrained.encoders import SAM, Encoder, download, is_present
from topotrace.pretrained.sam import Embedding, embed

_DEBOUNCE_MS = 400  # on one plane or view, after which it is embedded
_CACHE_SIZE = 4  # embeddings, so that going back to a plane costs nothing


class EncoderTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._runner = session.runners.add()
        self._downloading = session.runners.add()
        self._due = session.runners.debounce(self._embed_view, _DEBOUNCE_MS)
        self._embeddings: dict[tuple[ImageView, ReadWindow], Embedding] = {}
        self._asked: tuple[ImageView, ReadWindow] | None = None  # a failure is not tried again
        session.rested.connect(self._on_change)
        session.viewer.scene.camera.events.center.connect(self._on_change)
        session.images.pixels_changed.connect(self._forget)
        session.images.closing.connect(self._forget)

    @property
    def uses_sam(self) -> bool:
        """Whether SAM is switched on. A recipe alone cannot make it download."""
        return self.session.workspace.recipe.cut.pretrained and is_present(SAM)

    def use_sam(self, used: bool) -> None:
        workspace = self.session.workspace
        workspace.set_settings("cut", workspace.recipe.cut.replace(pretrained=used))
        self._asked = None
        self.session.changed.emit()

    def embedding(self, view: ImageView, window: ReadWindow) -> Embedding | None:
        """Return SAM's view of a window, if SAM is switched on and that is ready."""
        return self._embeddings.get((view, window)) if self.uses_sam else None

    def download(self, encoder: Encoder, then: Callable[[], None]) -> None:
        self.session.said.emit(f"Downloading {encoder.title}…")
        self._downloading.start(lambda: download(encoder), lambda _: self.session.attempt(then))

    def _on_change(self, *_: object) -> None:
        if self.session.workspace.recipe.cut.pretrained:
            self._due.request()

    def _embed_view(self) -> None:
        with suppress(TopoTraceError):
            view, plane = self.session.require_plane()
            key = view, view.window_in_sight(plane)
            if not self.uses_sam or key in self._embeddings or key == self._asked:
                return

            def done(embedding: Embedding) -> None:
                self._embeddings = dict(
                    [*self._embeddings.items(), (key, embedding)][-_CACHE_SIZE:]
                )
                self.session.said.emit("SAM is ready for this plane.")

            self._asked = key
            self.session.said.emit("SAM is looking at this plane. Clicks work meanwhile.")
            self._runner.start(lambda: embed(view.read(key[1])), done, image=view)

    def _forget(self, view: ImageView) -> None:
        self._embeddings = {key: x for key, x in self._embeddings.items() if key[0] is not view}
        self._asked = None
