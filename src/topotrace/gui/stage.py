"""Keeping the image that is being worked on in sight, when several are open."""

from collections.abc import Iterable
from weakref import WeakSet

import numpy as np
from napari.layers import Layer
from napari.viewer import ViewerModel

from topotrace.gui.image_view import ImageView
from topotrace.gui.planes import data_shape, to_world


class Stage:
    """napari piles images up, so that another would cover this one or show round its edges.

    Channels and other deliberate overlays, which are additive, see-through or moved, are left be.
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
        """napari's `fit_to_view` fails on a layer with fewer axes than the viewer."""
        viewer, corners = self.viewer, (np.zeros(image.ndim), np.subtract(data_shape(image), 1))
        box = np.array([to_world(viewer, image, at)[list(viewer.dims.displayed)] for at in corners])
        if viewer.dims.ndisplay == 2 and (size := np.ptp(box, axis=0)).all():
            viewer.scene.camera.center = tuple(box.mean(axis=0))
            viewer.scene.camera.zoom = 0.95 * float(np.min(viewer.canvas.size / size))


def _is_plain(image: Layer) -> bool:
    opaque = image.opacity == 1 and image.blending.startswith(("translucent", "opaque"))
    return opaque and not np.any(image.translate)
