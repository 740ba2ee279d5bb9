"""Keeping the image that is being worked on in sight, when several are open."""

from collections.abc import Iterable
from weakref import WeakSet

import numpy as np
from napari.layers import Layer
from napari.viewer import ViewerModel

from topotrace.gui.canvas.coordinates import data_shape, to_world
from topotrace.gui.canvas.image_view import ImageView

_FILL = 0.95  # the share of the canvas that a fitted image takes


class ImageFocus:
    """napari piles images up, so that another would cover this one or show round its edges.

    This hides those. Deliberate overlays, which are additive, see-through or moved, stay.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._hidden: WeakSet[Layer] = WeakSet()  # by us, and so ours to show again

    def bring_forward(self, view: ImageView, views: Iterable[ImageView]) -> None:
        refit = False
        for other in views:
            if other is view or not (_is_plain(view.image) and _is_plain(other.image)):
                continue
            alike = np.array_equal(view.image.extent.world, other.image.extent.world)
            covers = self.viewer.layers.index(other.image) > self.viewer.layers.index(view.image)
            if covers or not alike:
                refit |= other.image.visible and not alike
                for layer in other.layers:
                    if layer.visible:
                        self._hidden.add(layer)
                        layer.visible = False
        for layer in view.layers:
            if layer in self._hidden:
                self._hidden.remove(layer)
                layer.visible = True
        if refit:
            self._fit(view.image)

    def _fit(self, image: Layer) -> None:
        """Fit the camera to an image. napari's own way fails if it lacks an axis of the viewer."""
        viewer = self.viewer
        corners = (np.zeros(image.ndim), np.subtract(data_shape(image), 1))
        box = np.array([to_world(viewer, image, at)[list(viewer.dims.displayed)] for at in corners])
        if viewer.dims.ndisplay == 2 and (size := np.ptp(box, axis=0)).all():
            viewer.scene.camera.center = tuple(box.mean(axis=0))
            viewer.scene.camera.zoom = _FILL * float(np.min(viewer.canvas.size / size))


def _is_plain(image: Layer) -> bool:
    opaque = image.opacity == 1 and image.blending.startswith(("translucent", "opaque"))
    return opaque and not np.any(image.translate)
