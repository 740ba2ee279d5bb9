"""The layers that show an image file."""

from typing import Any

from napari.layers import Image

from topotrace.curves.plane import Plane
from topotrace.io.images import ImageFile

_CHANNEL_COLOURS = ("blue", "green", "red", "magenta", "cyan", "yellow")


def layers_of(file: ImageFile, name: str) -> list[Image]:
    """Return one layer for a grey or colour file, and otherwise one for each channel."""
    depth = len(file.shape) - 2
    calibration = file.calibration(Plane.at((0,) * depth))
    options: dict[str, Any] = {"scale": (1,) * depth + calibration.spacing, "rgb": file.rgb}
    if file.rgb:
        return [Image(file.data, name=name, **options)]
    if len(file.channels) == 1:
        return [Image(file.data[..., 0], name=name, **options)]
    return [
        Image(
            file.data[..., number],
            name=f"{name} {channel}",
            colormap=_CHANNEL_COLOURS[number % len(_CHANNEL_COLOURS)],
            blending="additive",
            **options,
        )
        for number, channel in enumerate(file.channels)
    ]
