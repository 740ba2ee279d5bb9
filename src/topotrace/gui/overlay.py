"""A layer of ours that lies on an image."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.viewer import ViewerModel

from topotrace.gui.planes import placement, to_world

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
ORANGE, SKY_BLUE, YELLOW, PINK, GREEN = "#E69F00", "#56B4E9", "#F0E442", "#CC79A7", "#009E73"


class Overlay:
    """Made when first needed and then reused: replacing layers can crash some OpenGL drivers."""

    def __init__(self, viewer: ViewerModel, image: Layer, suffix: str) -> None:
        self.viewer, self.image, self.suffix = viewer, image, suffix
        self._layer: Layer | None = None

    @property
    def layer(self) -> Layer | None:
        """None until it is made, or once the user has deleted it."""
        return (
            self._layer if self._layer is not None and self._layer in self.viewer.layers else None
        )

    def ensure(self, make: Callable[..., Layer], *data: Any, **options: Any) -> Layer:
        if self.layer is None:
            name = f"{self.image.name} {self.suffix}"
            self._layer = make(*data, name=name, **(placement(self.image) | options))
            with undisturbed(self.viewer):
                self.viewer.add_layer(self._layer)
        return self._layer

    def follow_image(self) -> None:
        if self.layer is not None:
            self.layer.name = f"{self.image.name} {self.suffix}"
            for name, value in placement(self.image).items():
                setattr(self.layer, name, value)

    def lay_on(self, origin: np.ndarray, axes: tuple[int, int], factor: float) -> None:
        """Place a layer that covers the image from `origin`, with larger pixels along `axes`."""
        if self.layer is not None:
            stretch = np.ones(len(origin))
            stretch[list(axes)] = factor
            self.layer.scale = self.image.scale * stretch
            shift = self.image.affine.inverse(self.image.data_to_world(origin))
            self.layer.translate = shift

    def line_width(self, screen_pixels: float = 2.5) -> float:
        """In the image's pixels, the width that looks this wide at the present zoom."""
        shown = sorted(
            max(a - self.viewer.dims.ndim, -self.image.ndim) for a in self.viewer.dims.displayed
        )
        origin, step = np.zeros((2, self.image.ndim))
        step[shown[-2:]] = np.sqrt(0.5)
        ends = [to_world(self.viewer, self.image, point) for point in (origin, step)]
        return screen_pixels / (self.viewer.scene.camera.zoom * np.linalg.norm(ends[1] - ends[0]))


@contextmanager
def undisturbed(viewer: ViewerModel) -> Iterator[None]:
    """Keep the user's choice of layer while layers are added."""
    selected = list(viewer.layers.selection)
    yield
    viewer.layers.selection = selected
