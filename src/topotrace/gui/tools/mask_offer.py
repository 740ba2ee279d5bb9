"""The offer to import a mask that was opened over its image."""

from pathlib import Path
from typing import Any, NamedTuple

from napari.layers import Image, Labels, Layer

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import data_shape
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import claimed_origin
from topotrace.gui.session.session import Session
from topotrace.gui.tools.importing import ImportTool
from topotrace.io.names import is_named_as_mask, subject_of


class _Offer(NamedTuple):
    layer: Layer
    path: Path
    image: ImageView


class MaskOffer:
    """A file counts as a mask if napari reads it as labels, or if it or its folder is so named."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._offer: _Offer | None = None
        session.viewer.layers.events.inserted.connect(self._on_inserted)

    def question(self) -> str:
        if not (offer := self._standing()):
            return ""
        return f"{offer.path.name} looks like a mask of {offer.image.source.name}."

    def accept(self) -> None:
        """Make the mask's objects accepted outlines of its image, and remove its layer."""
        if not (offer := self._standing()):
            raise TopoTraceError("No mask was opened over an image.")
        images, layers = self.session.images, self.session.viewer.layers
        own_view = images.view_of(offer.layer)
        layers.selection.active = offer.image.image
        images.show(offer.image)
        self.session.tool(ImportTool).import_regions(offer.path)
        self._offer = None
        if own_view and not own_view.has_work:
            images.close(own_view)
        else:
            offer.layer.visible = False  # the user may have worked on it

    def decline(self) -> None:
        self._offer = None
        self.session.changed.emit()

    def _standing(self) -> _Offer | None:
        offer, session = self._offer, self.session
        is_open = offer and offer.layer in session.viewer.layers
        return offer if offer and is_open and offer.image in session.images.views else None

    def _on_inserted(self, event: Any) -> None:
        layer = event.value
        files = claimed_origin(layer).files if isinstance(layer, Image | Labels) else ()
        if len(files) != 1 or not (isinstance(layer, Labels) or _is_mask(files[0])):
            return
        fitting = [
            view
            for view in self.session.images.views
            if layer not in view.layers
            and view.source.shape == data_shape(layer)
            and not (view.source.path and _is_mask(view.source.path))
        ]

        def likelihood(view: ImageView) -> tuple[bool, bool]:
            is_namesake = subject_of(view.source.path or Path()) == subject_of(files[0])
            return is_namesake, view is self.session.view

        if fitting:
            self._offer = _Offer(layer, files[0], max(reversed(fitting), key=likelihood))
            self.session.changed.emit()


def _is_mask(path: Path) -> bool:
    return is_named_as_mask(path) or path.parent.name.casefold() in ("masks", "labels")
