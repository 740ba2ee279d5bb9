"""Giving napari's world an image's own steps and units, which its scale bar then shows."""

from collections.abc import Sequence

import numpy as np
from napari.layers import Layer
from napari.viewer import ViewerModel

from topotrace.gui.canvas.coordinates import to_data, to_world
from topotrace.gui.canvas.image_view import ImageView


def scale_layers(viewer: ViewerModel, view: ImageView, others: Sequence[Layer]) -> None:
    """Give an image's layers the steps that are noted beside them. The picture stays where it is.

    Those of the `others` that are in the image's units, such as masks, go on lying on it.
    """
    image, axes = view.image, view.source.described
    units = tuple(map(str, image.units))
    if axes is None or (
        np.allclose(axes.scale, np.abs(image.scale), atol=0) and axes.units == units
    ):
        return
    factors = np.divide(axes.scale, np.abs(image.scale))
    camera, shown = viewer.scene.camera, list(viewer.dims.displayed)
    middle = np.array(viewer.dims.point, float)
    middle[shown] = camera.center[-len(shown) :]
    point, middle = to_data(viewer, image, viewer.dims.point), to_data(viewer, image, middle)
    line_width = view.candidates.line_width()

    lying_on = [x for x in others if tuple(map(str, x.units)) == units[-x.ndim :]]
    for layer in (*view.source.layers, *lying_on):
        _stretch(layer, factors[-layer.ndim :], axes.units[-layer.ndim :])
    view.source.describe(axes)  # a change of the layer's scale has cleared it

    viewer.dims.point = tuple(to_world(viewer, image, point))
    camera.center = tuple(to_world(viewer, image, middle)[shown])
    camera.zoom *= view.candidates.line_width() / line_width


def _stretch(layer: Layer, factors: np.ndarray, units: Sequence[str]) -> None:
    stretch = np.diag([*factors, 1])
    layer.affine = stretch @ layer.affine.affine_matrix @ np.linalg.inv(stretch)
    layer.scale, layer.translate = layer.scale * factors, layer.translate * factors
    layer.units = tuple(units)
