"""A layer of ours that lies on an image."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.layers import Layer, Shapes
from napari.viewer import ViewerModel
from qtpy.QtWidgets import QApplication, QWidget

from topotrace.gui.canvas.coordinates import placement, placement_along_last, to_world
from topotrace.gui.canvas.layer_source import LayerSource
from topotrace.gui.canvas.painting import LINE_WIDTH


class Overlay:
    """The layer is made when it is needed."""

    def __init__(self, viewer: ViewerModel, source: LayerSource, suffix: str) -> None:
        self.viewer = viewer
        self.source = source
        self.suffix = suffix
        self._layer: Layer | None = None
        self._prepared: Layer | None = None

    @property
    def image(self) -> Layer:
        return self.source.layer

    @property
    def layer(self) -> Layer | None:
        """The layer, or None if it has not been made or the user has deleted it."""
        return (
            self._layer if self._layer is not None and self._layer in self.viewer.layers else None
        )

    @property
    def is_visible(self) -> bool:
        return self.layer is not None and self.layer.visible

    def ensure(self, make: Callable[..., Layer], *data: Any, **options: Any) -> Layer:
        """Return the layer, after making it from these arguments if there is none."""
        if self.layer is None:
            self.prepare(make, *data, **options)
            self._layer, self._prepared = self._prepared, None
            with keeping_selection(self.viewer):
                self.viewer.add_layer(self._layer)
        return self._layer

    def prepare(self, make: Callable[..., Layer], *data: Any, **options: Any) -> bool:
        """Make the layer without adding it, and say whether that had to be done.

        Making and adding take a tenth of a second each, so the window should answer between them.
        """
        if self.layer is not None or self._prepared is not None:
            return False
        name = f"{self.source.name} {self.suffix}"
        self._prepared = make(*data, name=name, **(placement(self.image) | options))
        return True

    def remove(self) -> None:
        """Remove the layer. If it was selected, the image is, or napari would pick another's."""
        if (layer := self.layer) is not None:
            if layer in self.viewer.layers.selection and self.image in self.viewer.layers:
                self.viewer.layers.selection.active = self.image
            self.viewer.layers.remove(layer)

    def follow_image(self) -> None:
        self._prepared = None
        if self.layer is not None:
            self.layer.name = f"{self.source.name} {self.suffix}"
            for name, value in placement_along_last(self.image, self.layer.ndim).items():
                setattr(self.layer, name, value)

    def lay_on(self, origin: np.ndarray, axes: tuple[int, int], factor: float) -> None:
        """Place a layer that covers the image from `origin`, with larger pixels along `axes`."""
        if self.layer is not None:
            stretch = np.ones(len(origin))
            stretch[list(axes)] = factor
            self.layer.scale = self.image.scale * stretch
            shift = self.image.affine.inverse(self.image.data_to_world(origin))
            self.layer.translate = shift

    def line_width(self, screen_pixels: float = LINE_WIDTH) -> float:
        """Return the width, in the image's pixels, that looks this wide at the present zoom."""
        shown = sorted(
            max(a - self.viewer.dims.ndim, -self.image.ndim) for a in self.viewer.dims.displayed
        )
        origin, step = np.zeros((2, self.image.ndim))
        step[shown[-2:]] = np.sqrt(0.5)
        ends = [to_world(self.viewer, self.image, point) for point in (origin, step)]
        return screen_pixels / (self.viewer.scene.camera.zoom * np.linalg.norm(ends[1] - ends[0]))


def empty_shapes(ndim: int = 2, **options: Any) -> Shapes:
    """Return a Shapes layer. Made without a shape, it has napari compile four kernels, not one."""
    triangle = np.pad([[0.0, 0], [0, 1], [1, 0]], ((0, 0), (ndim - 2, 0)))
    layer = Shapes([triangle], shape_type="polygon", **options)
    layer.remove([0])
    return layer


def canvases_among(widgets: Iterable[QWidget]) -> list[QWidget]:
    return [
        widget
        for widget in widgets
        if type(widget).__module__.startswith("vispy") and widget.inherits("QOpenGLWidget")
    ]


@contextmanager
def keeping_selection(viewer: ViewerModel) -> Iterator[None]:
    """Keep the user's choice of layer while layers are added."""
    selected = list(viewer.layers.selection)
    # napari selects each new layer, and changing its controls takes as long as the adding.
    with viewer.layers.selection.events.blocker_all():
        yield
        viewer.layers.selection = selected


def use_canvas_context() -> None:
    """Make a canvas's OpenGL context current, preferring the canvas of the active window.

    napari deletes a layer's shader programs in whichever context is current. After a repaint that
    is Qt's own, and Mesa then crashes at the canvas's next draw. So call this before removing one.
    """
    canvases = canvases_among(QApplication.allWidgets())
    for canvas in sorted(canvases, key=lambda each: (each.isActiveWindow(), each.isVisible())):
        if canvas.isValid():
            canvas.makeCurrent()
