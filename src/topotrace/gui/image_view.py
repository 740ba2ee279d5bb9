"""One image layer with its document, and the layers that show the document."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Layer
from napari.viewer import ViewerModel

from topotrace.curves.region import Region
from topotrace.gui.line_layer import LineLayer
from topotrace.gui.marks import MarkLayers
from topotrace.gui.overlay import ORANGE, SKY_BLUE, Overlay
from topotrace.gui.patches import Patch, PlaneReader
from topotrace.gui.planes import Plane, is_stand_in, plane_in_view, visible_box
from topotrace.gui.region_layer import Edits, RegionLayer
from topotrace.imaging.normalised import NormalisedImage
from topotrace.metrics.measurements import mean_values
from topotrace.workspace.document import Document
from topotrace.workspace.work import on_plane

_FOLLOWED = ("name", "scale", "translate", "rotate", "shear", "affine", "units")


class ImageView:
    def __init__(self, viewer: ViewerModel, image: Image) -> None:
        self.viewer, self.image, self.document = viewer, image, Document()
        self.accepted = RegionLayer(viewer, image, "accepted", SKY_BLUE)
        self.candidates = RegionLayer(viewer, image, "candidates", ORANGE)
        self.live = LineLayer(viewer, image, "live")
        self.preview = LineLayer(viewer, image, "preview", ORANGE)
        self.overlays: dict[str, Overlay] = {
            overlay.suffix: overlay
            for overlay in (
                self.accepted,
                self.candidates,
                self.live,
                self.preview,
                self.accepted.rest.lines,
                self.candidates.rest.lines,
            )
        }
        self.marks = MarkLayers(self.overlay("strokes"), self.overlay("box"))
        self._picture: tuple[Patch, NormalisedImage] | None = None
        self._reading = threading.Lock()
        self.document.changed.connect(self._show)
        self.document.selection_changed.connect(self._highlight)
        self.candidates.drawn.connect(self.preview.hide)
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

    @property
    def layers(self) -> list[Layer]:
        """The image, and those of our layers on it that exist."""
        ours = (overlay.layer for overlay in self.overlays.values())
        return [self.image, *(layer for layer in ours if layer is not None)]

    def plane(self) -> Plane:
        return plane_in_view(self.viewer, self.image)

    def patch(self, plane: Plane) -> Patch:
        """Of a large image, what is in the user's box or else in view."""
        if boxes := on_plane(self.marks.enclosures(), plane.key):
            return self.patch_round(plane, boxes, 0.1)
        return Patch.covering(self.image, plane, visible_box(self.viewer, self.image, plane))

    def patch_round(self, plane: Plane, regions: Sequence[Region], margin: float) -> Patch:
        """With a margin that is a share of the largest region's width."""
        boxes = np.array([region.bounds for region in regions]).reshape(-1, 2, 2)
        room = margin * np.ptp(boxes, axis=1).max() + 16
        return Patch.covering(
            self.image, plane, np.array([boxes.min((0, 1)) - room, boxes.max((0, 1)) + room])
        )

    def picture(self, patch: Patch) -> NormalisedImage:
        """Read a patch, or reuse the last one read. For workers."""
        with self._reading:
            last = self._picture
            picture = (
                last[1] if last and last[0] == patch else NormalisedImage(patch.read(self.image))
            )
            self._picture = (patch, picture)
            return picture

    def mean_value(self, region: Region) -> float | None:
        """If its pixels are at hand; the GUI thread must not wait for a disk."""
        last, plane = self._picture, Plane.of(region)
        if is_stand_in(self.image):
            return None
        if type(self.image.data) is np.ndarray:
            return float(mean_values([region], PlaneReader(self.image, plane)).mean())
        if last and last[0].plane == plane and last[0].meets(region):
            return float(mean_values([last[0].local(region)], last[1].raw).mean())
        return None

    def overlay(self, suffix: str) -> Overlay:
        return self.overlays.setdefault(suffix, Overlay(self.viewer, self.image, suffix))

    def owns(self, layer: Layer) -> bool:
        return layer in self.layers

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
