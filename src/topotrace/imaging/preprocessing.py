"""What was decided about an image, as one value that its tiles and planes share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topotrace.curves.calibration import METRES, Calibration
from topotrace.curves.plane import Plane
from topotrace.imaging.channel_statistics import ChannelStatistics
from topotrace.imaging.source import ImageSource
from topotrace.parameters import ImageSettings, Look, Padding, Recipe

AUTOMATIC = ImageSettings()

# The places, among an image's values, of the channels that are averaged into each searched one.
ChannelGroups = tuple[tuple[int, ...], ...]


def with_calibration(settings: ImageSettings, pixel: Calibration, step: int = 1) -> ImageSettings:
    """Return the settings with the size of `step` of a source's pixels, if that is a length."""
    size = step * float(np.sqrt(abs(np.prod(pixel.spacing))))
    if pixel.unit not in METRES or not size:
        return settings
    return settings.replace(pixel_size=size, pixel_unit=pixel.unit)


def calibrated_recipe(recipe: Recipe, source: ImageSource) -> Recipe:
    """Return the recipe with the size of a source's pixels, which a model follows."""
    pixel = source.calibration(Plane.at([0] * (len(source.shape) - 2)))
    return recipe.model_copy(update={"image": with_calibration(recipe.image, pixel)})


class ValueRange(NamedTuple):
    """What 0 and 100 percent stand for, in a form that other images of one source can take."""

    low: np.ndarray  # by channel, in the stored units or, for colour, in Lab
    span: np.ndarray
    white: float  # in the stored units
    statistics: ChannelStatistics


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How an image is read, and how its objects look. It is small, and can be sent to workers.

    The user overrides colour, padding and range in `ImageSettings`, and the look and the scale in
    `ProposeSettings`.
    """

    rgb: bool
    padding: Padding  # "present" or "none"
    value_range: ValueRange
    look: Look  # "auto" stands for objects of either polarity, or for those that a model knows
    radius: float  # of a typical object, in pixels
    searched_channels: ChannelGroups
    searched_range: ValueRange  # of those channels, or of the stain that is the look
    pixel_size: float | None = None  # in micrometres

    def __str__(self) -> str:
        low, span = self.value_range.low, self.value_range.span
        if self.rgb and len(low) == 3:
            values = f"colour, with lightness from {low[0]:.3g} to {low[0] + span[0]:.3g}"
        else:
            ends = np.column_stack([low, low + span])[np.concatenate(self.searched_channels)]
            values = "values from " + ", ".join(f"{start:.5g} to {end:.5g}" for start, end in ends)
        look = "" if self.look == "auto" else f" {self.look},"
        return f"{values}; padding: {self.padding}; objects:{look} radius {self.radius:.3g} px"
