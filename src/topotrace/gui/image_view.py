"""One image layer with its document, and the layers that show the document."""

import threading
from typing import Any

from napari.layers import Image, Layer
from napari.viewer import ViewerModel

from topotrace.gui.line_layer import LineLayer
from topotrace.gui.marks import MarkLayers
from topotrace.gui.overlay import ORANGE, SKY_BLUE, Overlay
from topotrace.gui.planes import Plane, plane_in_view
from topotrace.gui.region_layer import Edits, RegionLayer
from topotrace.imaging.picture import Picture
from topotrace.workspace.document import Document

_FOLLOWED = ("name", "scale", "translate", "rotate", "shear", "affine", "units")


class ImageView:
    def __init__(self, viewer: ViewerModel, image: Image) -> None:
        self.viewer, self.image, self.document = viewer, image, Document()
        self.accepted = RegionLayer(viewer, image, "accepted", SKY_BLUE)
        self.candidates = RegionLayer(viewer, image, "candidates", ORANGE)
        self.live = LineLayer(viewer, image, "live")
        self.overlays: dict[str, Overlay] = {
            overlay.suffix: overlay
            for overlay in (
                self.accepted,
                self.candidates,
                self.live,
                self.accepted.rest.lines,
                self.candidates.rest.lines,
            )
        }
        self.marks = MarkLayers(self.overlay("strokes"), self.overlay("box"))
        self._picture: tuple[Plane, Picture] | None = None
        self._reading = threading.Lock()
        self.document.changed.connect(self._show)
        self.document.selection_changed.connect(self._highlight)
        self.accepted.edited.connect(self._on_accepted_edits)
        self.candidates.edited.connect(self._on_candidate_edits)
        for shapes in (self.accepted, self.candidates):
            shapes.picked.connect(self.document.select)
        image.events.data.connect(self._forget_picture)
        for name in _FOLLOWED:
            getattr(image.events, name).connect(self._follow_image)

    @property
    def has_work(self) -> bool:
        return any(vars(self.document.work).values()) or self.marks.exist()

    def plane(self) -> Plane:
        return plane_in_view(self.viewer, self.image)

    def picture(self, plane: Plane) -> Picture:
        """Read a plane, or reuse the last one read. For workers."""
        with self._reading:
            picture = self.picture_at_hand(plane) or Picture(plane.read(self.image))
            self._picture = (plane, picture)
            return picture

    def picture_at_hand(self, plane: Plane) -> Picture | None:
        last = self._picture
        return last[1] if last and last[0] == plane else None

    def overlay(self, suffix: str) -> Overlay:
        return self.overlays.setdefault(suffix, Overlay(self.viewer, self.image, suffix))

    def owns(self, layer: Layer) -> bool:
        return layer is self.image or any(layer is each.layer for each in self.overlays.values())

    def fit_to_view(self) -> None:
        self.accepted.fit_to_view()
        self.candidates.fit_to_view()

    def close(self) -> None:
        self.accepted.close()
        self.candidates.close()

    def _show(self) -> None:
        self.accepted.show(self.document.work.accepted)
        self.candidates.show(self.document.candidates)

    def _highlight(self) -> None:
        self.accepted.highlight(self.document.selection)
        self.candidates.highlight(self.document.selection)

    def _on_accepted_edits(self, edits: Edits) -> None:
        work = self.document.work.reject(edits.removed).reshape(edits.reshaped)
        self.document.commit(work.accept(edits.drawn))

    def _on_candidate_edits(self, edits: Edits) -> None:
        work = self.document.work.reject(edits.removed).reshape(edits.reshaped)
        self.document.commit(work.keep([piece for pieces in edits.drawn for piece in pieces]))

    def _forget_picture(self, _: Any) -> None:
        self._picture = None

    def _follow_image(self, _: Any) -> None:
        for overlay in self.overlays.values():
            overlay.follow_image()
