"""Showing one image at a time, when several are open."""

from collections.abc import Iterable
from weakref import WeakSet

import numpy as np
from napari.layers import Layer
from napari.viewer import ViewerModel

from topotrace.gui.canvas.coordinates import data_shape, to_data, to_world
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import LayerSource
from topotrace.gui.canvas.layer_units import match_units, restore_units

_FILL = 0.95  # the share of the canvas that a fitted image takes


class ImageFocus:
    """napari piles images up, so that another would cover this one or show through it.

    This hides the others. Deliberate overlays, single layers that are see-through or moved, stay.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self._hidden: WeakSet[Layer] = WeakSet()  # by us, and so ours to show again
        self._seen: WeakSet[ImageView] = WeakSet()
        self._last: tuple[int, np.ndarray] | None = None  # the last image shown, and its extent

    def keep_camera(self, view: ImageView) -> None:
        """Take the camera as the user has set it for this image."""
        self._seen.add(view)
        self._last = id(view), view.image.extent.world

    def bring_forward(self, view: ImageView, views: Iterable[ImageView]) -> None:
        """Show an image alone. Between images of one size the camera stays, to compare them."""
        others = _hidden_by(view, views)
        self.share_units(view, others)
        for layer in (layer for other in others for layer in other.layers if layer.visible):
            self._hidden.add(layer)
            layer.visible = False
        for layer in view.layers:
            if layer in self._hidden:
                self._hidden.remove(layer)
                layer.visible = True
        if not _is_overlay(view):
            if not self._is_in_frame(view):
                self._fit(view.image)
            self.keep_camera(view)

    def share_units(self, view: ImageView, views: Iterable[ImageView]) -> None:
        """Put the images that this one hides in its units."""
        restore_units(view.source)
        match_units([other.source for other in _hidden_by(view, views)], view.source)

    def prepare_for(self, source: LayerSource, views: Iterable[ImageView]) -> None:
        """Put the images in the units of one that is about to be added and to hide them."""
        match_units([view.source for view in views if not _is_overlay(view)], source)

    def _is_in_frame(self, view: ImageView) -> bool:
        if view not in self._seen or self._last is None:
            return False
        last, extent = self._last
        return last == id(view) or np.array_equal(extent, view.image.extent.world)

    def _fit(self, image: Layer) -> None:
        """Fit the camera to an image. napari's own way fails if it lacks an axis of the viewer."""
        viewer, shown = self.viewer, list(self.viewer.dims.displayed)
        last = np.subtract(data_shape(image), 1)
        point = np.round(to_data(viewer, image, viewer.dims.point))
        is_outside = (point < 0) | (point > last)
        if self._last:  # napari starts a new axis at its first plane, which is often blank
            is_outside[: max(len(last) - self._last[1].shape[1], 0)] = True
        if is_outside.any():
            point[is_outside] = last[is_outside] // 2
            viewer.dims.point = tuple(to_world(viewer, image, point))
        box = np.array([to_world(viewer, image, at)[shown] for at in (0 * last, last)])
        if not (size := np.ptp(box, axis=0)).all():
            return
        if viewer.dims.ndisplay == 2:
            viewer.scene.camera.center = tuple(box.mean(axis=0))
            viewer.scene.camera.zoom = _FILL * float(np.min(viewer.canvas.size / size))
        elif image.ndim == viewer.dims.ndim:
            viewer.fit_to_view(layers=[image])


def _hidden_by(view: ImageView, views: Iterable[ImageView]) -> list[ImageView]:
    if _is_overlay(view):
        return []
    return [other for other in views if other is not view and not _is_overlay(other)]


def _is_overlay(view: ImageView) -> bool:
    image = view.image
    is_opaque = image.opacity == 1 and image.blending.startswith(("translucent", "opaque"))
    return len(view.source.layers) == 1 and (not is_opaque or bool(np.any(image.translate)))
