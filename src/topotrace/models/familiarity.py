"""Whether an image is of the kind that a model was trained on.

Each image is summed up in a few statistics that gain and bit depth do not change. It is unfamiliar
if some of them lie far outside what the examples showed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from topotrace.evidence.evidence import ObjectSize
from topotrace.imaging.filters import blur
from topotrace.imaging.normalised import NormalisedImage

_WORKING_THICKNESS = 10  # pixels
_MAX_SIDE = 384  # working pixels; only the middle of a larger image is read
_BLURS = (0, 1, 2, 4, 8)  # working pixels
_PERCENTILES = (2, 25, 50, 75, 98)
_MIN_VARIATION = 0.03  # percent; a drawn image has none
_MAX_CHANNELS = 4  # that are read

_AVERAGED_STATISTICS = (
    3  # so many of the furthest statistics are averaged, so that none decides alone
)
_MAX_DISTANCE = 2.2  # deviations
_SAME_MAGNIFICATION = 1.25  # a zoom up to this either way


class UnfamiliarImageWarning(UserWarning):
    """A model was used on an image unlike its examples."""


class _Aspect(NamedTuple):
    """Statistics that belong together, and how far each strays among images of any one kind."""

    words: str
    usual_deviations: tuple[float, ...]


# The detail in each octave against all four, and theirs against the whole variation:
_TEXTURE = _Aspect("texture", (0.2, 0.1, 0.1, 0.2, 0.3))
# The skew and the fullness of the values, of fine detail and of coarse detail:
_BALANCE = _Aspect("balance of light and dark", (0.2, 0.08, 0.08, 0.04, 0.12, 0.05))
# How a and b follow lightness, and the shares of red, green and blue:
_COLOUR = _Aspect("colours", (0.08, 0.08, 0.025, 0.025, 0.025))


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The mean of each statistic among the examples, and how far it may be expected to stray."""

    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, images: Sequence[NormalisedImage], size: ObjectSize) -> "Familiarity":
        """Sum up images that have the same channels."""
        statistics = np.array([_statistics(image, size.thickness_in(image)) for image in images])
        aspects = _aspects(images[0].channels, images[0].rgb)
        usual = np.concatenate([aspect.usual_deviations for aspect in aspects])
        # Few examples say little of their kind, so they are given more room.
        deviations = np.hypot(statistics.std(axis=0), usual * (1 + 1 / len(images)))
        return cls(statistics.mean(axis=0), deviations)

    def describe_difference(
        self, image: NormalisedImage, thickness: float, zoom: float = 1.0
    ) -> str | None:
        """Say how an image that has the examples' channels is unlike them, if it is.

        Its objects have this `thickness`, and are magnified `zoom` times as much as the examples.
        """
        aspects = _aspects(image.channels, image.rgb)
        words = [aspect.words for aspect in aspects for _ in aspect.usual_deviations]
        distances = abs(_statistics(image, thickness, zoom) - self.means) / self.deviations
        if max(zoom, 1 / zoom) > _SAME_MAGNIFICATION:  # another objective resolves other detail
            distances[np.equal(words, _TEXTURE.words)] = 0
        if np.sqrt(np.mean(np.sort(distances)[-_AVERAGED_STATISTICS:] ** 2)) <= _MAX_DISTANCE:
            return None
        return (
            f"This image is unlike the model's examples in its {words[distances.argmax()]}, so "
            "check the outlines, and train on an image like it if they are poor."
        )


def count_statistics(channels: int, rgb: bool) -> int:
    """Return how many statistics sum up an image with these channels."""
    return sum(len(aspect.usual_deviations) for aspect in _aspects(channels, rgb))


def _aspects(channels: int, rgb: bool) -> list[_Aspect]:
    if rgb and channels == 3:
        return [_TEXTURE, _BALANCE, _COLOUR]
    return [_TEXTURE, _BALANCE] * min(channels, _MAX_CHANNELS)


def _statistics(image: NormalisedImage, thickness: float, zoom: float = 1.0) -> np.ndarray:
    """Return the statistics in the order of `_aspects`, at the scale of the objects."""
    working_pixel = zoom * max(round(thickness / zoom / _WORKING_THICKNESS), 1)
    factor = max(round(working_pixel), 1)
    of_plane = partial(_of_plane, scale=working_pixel / factor)
    image = image.cropped()
    image = image.part(middle_window(image.shape, factor * _MAX_SIDE))
    values = image.values(factor)
    if _COLOUR in _aspects(image.channels, image.rgb):
        return np.array([*of_plane(values[..., 0]), *_of_colours(values, image.raw)])
    return np.ravel([of_plane(plane) for plane in np.moveaxis(values, 2, 0)[:_MAX_CHANNELS]])


def middle_window(shape: Sequence[int], side: int) -> tuple[slice, slice]:
    """Return the middle of an image, at most `side` pixels high and wide."""
    top, left = (max(length - side, 0) // 2 for length in shape)
    return slice(top, top + side), slice(left, left + side)


def _of_plane(plane: np.ndarray, scale: float) -> list[float]:
    blurred = [blur(plane, scale * sigma)[::2, ::2] for sigma in _BLURS]
    octaves = [finer - coarser for finer, coarser in pairwise(blurred)]
    details = np.log([abs(octave).mean() + _MIN_VARIATION for octave in octaves])
    variation = np.log(blurred[1].std() + _MIN_VARIATION)
    statistics = [*(details - details.mean()), details.mean() - variation]
    for values in (blurred[1], octaves[1], octaves[3]):
        lowest, low, median, high, highest = np.percentile(values, _PERCENTILES)
        span = highest - lowest + _MIN_VARIATION
        statistics += [(highest + lowest - 2 * median) / span, (high - low) / span]
    return statistics


def _of_colours(lab: np.ndarray, stored: np.ndarray) -> list[float]:
    covariances = np.cov(blur(lab, _BLURS[1]).reshape(-1, 3).T, bias=True)
    regressions = covariances[0, 1:] / (np.trace(covariances) + _MIN_VARIATION**2)
    stride = max(len(stored) // len(lab), 1)
    colours = np.nan_to_num(stored[::stride, ::stride, :3], posinf=0, neginf=0)
    amounts = abs(colours.mean(axis=(0, 1), dtype=float))
    return [*regressions, *(amounts / (amounts.sum() or 1))]
