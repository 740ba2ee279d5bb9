"""Giving layers the steps and units that napari's scale bar needs.

napari counts hidden layers too, and warns at each new layer if one is in pixels and another in µm.
So a hidden image's layers take the units of the image on show, and `own_units` still gives theirs.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pint
from napari.layers import Layer
from napari.viewer import ViewerModel

from topotrace.gui.canvas.coordinates import OWN_UNITS, own_units, to_data, to_world
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import LayerSource


def match_units(hidden: Iterable[LayerSource], shown: LayerSource) -> None:
    """Change those units of the hidden images that cannot be converted to the shown one's."""
    common = tuple(shown.layer.units)
    for source in hidden:
        own = own_units(source.layer)
        common = (*own[: -len(common)], *common)  # the first image with an axis decides its unit
        pairs = zip(own, common[-len(own) :], strict=True)
        units = tuple(its if its.dimensionality == x.dimensionality else x for its, x in pairs)
        for layer in source.layers:
            _set_units(source, layer, units)


def restore_units(source: LayerSource) -> None:
    for layer in source.layers:
        _set_units(source, layer, own_units(layer))


def _set_units(source: LayerSource, layer: Layer, units: tuple[pint.Unit, ...]) -> None:
    own, described = own_units(layer), source.described
    layer.metadata.pop(OWN_UNITS, None)
    if units != own:
        layer.metadata[OWN_UNITS] = own, units
    if units != tuple(layer.units):
        layer.units = units
        source.describe(described)  # a change of the layer's units has cleared it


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
