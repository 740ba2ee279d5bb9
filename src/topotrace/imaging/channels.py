"""Choose among an image's channels, and name them."""

import re
from collections.abc import Sequence

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError
from topotrace.imaging.colour import over_black
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.source import WHOLE, ImageSource
from topotrace.imaging.views import SourceView
from topotrace.parameters import ImageSettings

_COLOURS = ("red", "green", "blue")


def channel_numbers(
    chosen: Sequence[str], available: Sequence[str], learnt: Sequence[str] = ()
) -> tuple[int, ...]:
    """Return the places, from 0 and in the order given, of channels chosen by name or number.

    Names may be in any case, and numbers count from 1. If none is chosen, all are. Among
    those, a model finds the channels whose names it has `learnt`, and gets them in its own order.
    """
    places = [_place_of(name, available) for name in chosen]
    places = list(dict.fromkeys(places or range(len(available))))
    if learnt and not (chosen and len(places) != len(learnt)):
        places = [places[at] for at in order_like(learnt, [available[at] for at in places])]
    return tuple(places)


def order_like(learnt: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the place among `names` of each channel that was learnt.

    Channels without a namesake go by their order, if there are just as many. If there are not,
    all are returned as they are.
    """
    wanted, folded = ([name.strip().casefold() for name in each] for each in (learnt, names))
    matched = {
        at: folded.index(name)
        for at, name in enumerate(wanted)
        if name and wanted.count(name) == folded.count(name) == 1
    }
    if len(matched) < len(wanted) != len(folded):
        return list(range(len(folded)))
    others = (place for place in range(len(folded)) if place not in matched.values())
    return [matched[at] if at in matched else next(others) for at in range(len(wanted))]


def names_to_learn(names: Sequence[str]) -> tuple[str, ...]:
    """Return channels' names as a model keeps them: empty where one is only numbered."""
    kept = tuple("" if re.fullmatch(r"channel \d+", name) else name for name in names)
    return kept if any(kept) else ()


def _place_of(name: str, available: Sequence[str]) -> int:
    if name in available:
        return available.index(name)
    wanted = name.strip().casefold()
    numbers = [str(place + 1) for place in range(len(available))]
    for names in ([each.strip().casefold() for each in available], numbers):
        if wanted in names:
            return names.index(wanted)
    listed = (
        number if each in ("", f"channel {number}") else f"{number} ({each})"
        for number, each in zip(numbers, available, strict=True)
    )
    raise TopoTraceError(f"There is no channel {name}. The image has: {', '.join(listed)}.")


def pick_channels(pixels: np.ndarray, numbers: Sequence[int], rgb: bool) -> tuple[np.ndarray, bool]:
    """Return some channels of (..., channels) pixels, and whether they are a colour picture."""
    places = list(range(pixels.shape[-1]))
    if list(numbers) == places or (rgb and sorted(numbers) == places):
        return pixels, rgb
    return pixels[..., list(numbers)], False


def named_channels(own: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """Return the names that a user gave the channels if they fit the image, or else its own.

    A file that has the same names in another order knows best which channel is which.
    """
    reordered = sorted(map(str.casefold, own)) == sorted(map(str.casefold, given))
    return tuple(own if reordered or len(own) != len(given) else given)


def on_chosen_channels(
    image: np.ndarray | NormalisedImage,
    settings: ImageSettings,
    rgb: bool | None,
    learnt: Sequence[str] = (),
) -> NormalisedImage:
    """Normalise the chosen channels of an array. Whoever normalised an image has chosen already."""
    if isinstance(image, NormalisedImage):
        return NormalisedImage.of(image, rgb)
    whole = NormalisedImage(image, rgb, settings)
    if not (settings.channels or learnt):
        return whole
    pixels = np.atleast_3d(whole.raw)
    if pixels.shape[2] > whole.layout.channels:
        pixels = over_black(pixels)
    names = named_channels(
        _COLOURS if whole.rgb else [""] * pixels.shape[2], settings.channel_names
    )
    numbers = channel_numbers(settings.channels, names, learnt)
    if not settings.channels and numbers == tuple(range(len(names))):
        return whole
    return NormalisedImage(
        *pick_channels(pixels, numbers, whole.rgb), settings.replace(colour="auto")
    )


class ChannelView(SourceView):
    """The `chosen` channels of a source, or all of them, under the `names` that a user gave.

    `learnt` is as for `channel_numbers`.
    """

    def __init__(
        self,
        source: ImageSource,
        names: Sequence[str] = (),
        chosen: Sequence[str] = (),
        learnt: Sequence[str] = (),
    ) -> None:
        super().__init__(source)
        self._names = named_channels(source.channels, names)
        self._numbers = channel_numbers(chosen, self._names, learnt)

    @property
    def channels(self) -> tuple[str, ...]:
        return self._names if self.rgb else tuple(self._names[at] for at in self._numbers)

    @property
    def rgb(self) -> bool:
        return self.source.rgb and len(self._numbers) == len(self._names)

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        return pick_channels(self.source.read(plane, window), self._numbers, self.source.rgb)[0]
