"""The layers that show an image file."""

from typing import Any

from napari.layers import Image

from topotrace.gui.canvas.layer_source import (
    CHANNEL,
    IMAGE_NAME,
    INVERTED_GREY,
    ORIGIN,
    PATIENT_SPACE,
    SIGNIFICANT_BITS,
    TIME_STEP,
    TRANSFORMS,
)
from topotrace.io.images import ImageFile
from topotrace.workspace.project import Origin

READER = "topotrace"
_CHANNEL_COLOURS = ("blue", "green", "red", "magenta", "cyan", "yellow")


def channel_levels(file: ImageFile) -> list[list[Any]]:
    """Return, for each layer that shows the file, its arrays from the finest to the coarsest."""
    if file.rgb:
        return [list(file.levels)]
    return [[level[..., number] for level in file.levels] for number in range(len(file.channels))]


def title_of(file: ImageFile) -> str:
    stem = file.path.stem if file.path else file.name
    return f"{stem} {file.series}" if file.series else stem


def layer_data(file: ImageFile, name: str, scaled: bool = True) -> list[tuple[Any, dict[str, Any]]]:
    """Return the data and options of one layer for a grey or colour file, or of each channel."""
    channels, layers = channel_levels(file), []
    for number, levels in enumerate(channels):
        options: dict[str, Any] = {
            "name": name,
            "rgb": file.rgb,
            "multiscale": len(levels) > 1,
            "metadata": {ORIGIN: Origin((file.path.resolve(),) if file.path else (), READER)},
        }
        if file.rgb and file.significant_bits:
            options["metadata"][SIGNIFICANT_BITS] = file.significant_bits
        if file.patient_space:
            options["metadata"][PATIENT_SPACE] = file.patient_space
        if file.transforms:
            options["metadata"][TRANSFORMS] = file.transforms
        if file.inverted:
            options["colormap"] = INVERTED_GREY
        if scaled:
            options |= {"scale": file.scale, "units": file.units, "axis_labels": tuple(file.axes)}
        if file.frame_times:
            options["metadata"][TIME_STEP] = file.steps[file.axes.index("T")]
        if len(channels) > 1:
            options["name"] = f"{name} {file.channels[number]}"
            options["metadata"][IMAGE_NAME] = name
            options["metadata"][CHANNEL] = file.channels[number]
            options["colormap"] = _CHANNEL_COLOURS[number % len(_CHANNEL_COLOURS)]
            options["blending"] = "additive" if number else "translucent_no_depth"
        layers.append((levels if len(levels) > 1 else levels[0], options))
    return layers


def layers_of(file: ImageFile, name: str, scaled: bool = True) -> list[Image]:
    return [Image(data, **options) for data, options in layer_data(file, name, scaled)]
