"""From stored values to the colours on a screen."""

from collections.abc import Sequence

import numpy as np

from topotrace.imaging.source import ImageSource
from topotrace.parameters.figure import ChannelDisplay

Limits = tuple[float, float]

_BLACK, _WHITE = "#000000", "#ffffff"
_CHANNEL_COLOURS = ("#0000ff", "#00ff00", "#ff0000", "#ff00ff", "#00ffff", "#ffff00")
_CONTRAST_PERCENTILES = (0.1, 99.9)
_LEVELS = 256


def default_display(source: ImageSource) -> tuple[ChannelDisplay, ...]:
    """Return the colours that the window gives an image's layers when it opens them."""
    if source.rgb or len(source.channels) == 1:
        return (ChannelDisplay(colours=(_WHITE, _BLACK) if source.inverted else (_BLACK, _WHITE)),)
    return tuple(
        ChannelDisplay(colours=(_BLACK, _CHANNEL_COLOURS[number % len(_CHANNEL_COLOURS)]))
        for number in range(len(source.channels))
    )


def display_for(source: ImageSource, given: Sequence[ChannelDisplay]) -> Sequence[ChannelDisplay]:
    """Return the display that is given, unless it is for an image with other channels."""
    default = default_display(source)
    return given if len(given) == len(default) else default


def automatic_limits(pixels: np.ndarray, rgb: bool) -> list[Limits]:
    """Return limits for each layer of a plane that clip only its most extreme values."""
    limits = []
    for layer in _layers(pixels[::2, ::2], rgb):
        finite = layer[np.isfinite(layer)].astype(np.float32)
        low, high = np.percentile(finite, _CONTRAST_PERCENTILES) if finite.size else (0, 1)
        limits.append((float(low), float(high)))
    return limits


def rendered(
    pixels: np.ndarray, rgb: bool, display: Sequence[ChannelDisplay], limits: Sequence[Limits] = ()
) -> np.ndarray:
    """Return 8-bit RGB in which the channels add up. `limits` serve those that have none."""
    shown = np.zeros((*pixels.shape[:2], 3), np.float32)
    defaults = limits or automatic_limits(pixels, rgb)
    for layer, channel, default in zip(_layers(pixels, rgb), display, defaults, strict=True):
        if not channel.visible:
            continue
        low, high = channel.limits or default
        shares = np.clip(np.nan_to_num(layer.astype(np.float32) - low) / ((high - low) or 1), 0, 1)
        levels = np.rint(shares**channel.gamma * (_LEVELS - 1)).astype(np.uint8)
        shown += levels if rgb else _lookup_table(channel.colours)[levels[..., 0]]
    return np.rint(np.minimum(shown, 255)).astype(np.uint8)


def _layers(pixels: np.ndarray, rgb: bool) -> list[np.ndarray]:
    values = np.atleast_3d(pixels)
    return [values[..., :3]] if rgb else np.split(values, values.shape[2], axis=2)


def _lookup_table(colours: Sequence[str]) -> np.ndarray:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    places, levels = np.linspace(0, 1, len(stops)), np.linspace(0, 1, _LEVELS)
    return np.column_stack([np.interp(levels, places, x) for x in stops.T]).astype(np.float32)
