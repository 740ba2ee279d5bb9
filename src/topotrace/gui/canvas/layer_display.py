"""How an image's layers are shown, as the settings of a figure."""

from collections.abc import Callable

import numpy as np
from napari.layers import Image

from topotrace.gui.canvas.colours import as_hex
from topotrace.gui.canvas.layer_source import LayerSource
from topotrace.imaging.display import default_display
from topotrace.parameters.figure import ChannelDisplay

_STOPS = 17  # of a colour map that is not a straight ramp


def display_of(
    source: LayerSource, has_limits: Callable[[Image], bool] = lambda _: True
) -> tuple[ChannelDisplay, ...]:
    """Return each layer's display, or nothing if that is the default."""
    all_hidden = not any(layer.visible for layer in source.layers)
    display = tuple(
        ChannelDisplay(
            colours=_colours_of(layer),
            limits=tuple(layer.contrast_limits) if has_limits(layer) else None,
            gamma=layer.gamma,
            visible=layer.visible or all_hidden,
        )
        for layer in source.layers
    )
    return () if display == default_display(source) else display


def _colours_of(layer: Image) -> tuple[str, ...]:
    stops = layer.colormap.map(np.linspace(0, 1, _STOPS))[:, :3]
    is_ramp = np.allclose(stops, np.linspace(stops[0], stops[-1], _STOPS), atol=0.01)
    return tuple(map(as_hex, stops[[0, -1]] if is_ramp else stops))
