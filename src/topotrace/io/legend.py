"""The strip below an overlay, which holds its legend and its scale bar and hides no pixel."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from topotrace.metrics.columns import unit_symbol

_TEXT_SHARE = 1 / 50  # of the picture's width
_MIN_TEXT_HEIGHT = 12  # pixels
_MIN_WIDTH = 400  # pixels; a narrower picture is padded, so that the text has room
_MAX_BAR_SHARE = 0.2  # of the strip's width


class LegendEntry(NamedTuple):
    text: str
    colour: str
    is_filled: bool = False  # a channel's swatch is filled, and an outline's is not


def bar_length(longest: float) -> float:
    """Return the greatest length up to `longest` that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(longest))
    return max((x * power for x in (1, 2, 5) if x * power <= longest), default=power)


def with_legend(
    picture: Image.Image, entries: Sequence[LegendEntry], pixel_width: float, unit: str
) -> Image.Image:
    """Return a picture with the strip below it. `pixel_width` is that of its own pixels."""
    from matplotlib import get_data_path

    width = max(picture.width, _MIN_WIDTH)
    size = max(round(width * _TEXT_SHARE), _MIN_TEXT_HEIGHT)
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
    length = bar_length(_MAX_BAR_SHARE * width * pixel_width)
    bar, caption = round(length / pixel_width), f"{length:g} {unit_symbol(unit)}"
    bar_left = width - size - bar
    room = bar_left - font.getlength(caption) - 2 * size

    places, x, y = [], size, picture.height + size
    for entry in entries:
        extent = round(1.5 * size + font.getlength(entry.text))
        if x > size and x + extent > room:
            x, y = size, y + round(1.5 * size)
        places.append((x, y))
        x += extent + size

    whole = Image.new("RGB", (width, y + size))
    whole.paste(picture)
    drawing, half = ImageDraw.Draw(whole), size // 2
    for (text, colour, is_filled), (x, y) in zip(entries, places, strict=True):
        swatch = x, y - half, x + size, y + half
        drawing.rectangle(swatch, colour if is_filled else None, colour, max(size // 8, 2))
        drawing.text((x + 1.5 * size, y), text, "white", font, "lm")
    y = picture.height + size
    drawing.rectangle((bar_left, y - size // 6, bar_left + bar - 1, y + size // 6), "white")
    drawing.text((bar_left - half, y), caption, "white", font, "rm")
    return whole
