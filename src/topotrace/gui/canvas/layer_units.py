"""Keeping the units of all layers compatible, as napari needs for its scale bar.

It counts hidden layers too, and warns at each new layer if one is in pixels and another in µm. So
a hidden image's layers take the units of the image on show, and `own_units` still gives theirs.
"""

from collections.abc import Iterable

import pint
from napari.layers import Layer

from topotrace.gui.canvas.coordinates import OWN_UNITS, own_units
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
