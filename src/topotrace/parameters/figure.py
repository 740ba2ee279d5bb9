"""The settings of the picture that shows an image with its outlines."""

from typing import Annotated

from pydantic import Field

from topotrace.parameters.base import Settings, setting

Colour = Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]


class ChannelDisplay(Settings):
    """This is how one channel, or a whole colour picture, is shown."""

    colours: tuple[Colour, ...] = Field(("#000000", "#ffffff"), min_length=2)  # from low to high
    limits: tuple[float, float] | None = None  # the values at the two ends
    gamma: float = Field(default=1.0, gt=0)
    visible: bool = True


class FigureSettings(Settings):
    """These settings say how the picture of the outlines is drawn."""

    show_ids: bool = setting(False, "Show ids", "Write each object's id on the picture.")
    fill_outlines: bool = setting(False, "Fill outlines", "Tint each object. Holes stay clear.")
    display: tuple[ChannelDisplay, ...] = setting(
        (),
        "Channels as shown",
        "Each channel's colours, limits, gamma and whether it is visible. The docks take them "
        "from the screen. Without limits, a batch finds one contrast for all its images.",
    )
