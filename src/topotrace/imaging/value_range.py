"""The robust range of an image's values, by which it is normalised."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from topotrace.imaging.filters import shrink

SPREAD_PERCENTILES = (0.5, 50, 99.5)
BLOCK = 3  # pixels; the smallest object that widens the range is two such blocks
_RANGE_PERCENTILES = (0.1, 99.9)
_RANGE_SAMPLES = 30_000  # pixels
_SPREAD_SAMPLES = 250_000
_MIN_SPREAD = 0.1  # of the widest channel's


class ChannelStatistics(NamedTuple):
    """The statistics of each stored channel, in its units. Colour is red, green and blue here."""

    median: np.ndarray
    spread: np.ndarray  # from the 0.5th to the 99.5th percentile; if all are 0, the whole range
    informative: np.ndarray  # False if it is constant, repeats grey or holds only noise

    def divisors(self, rgb: bool) -> np.ndarray:
        """Return what each informative channel is divided by. Colours keep their balance."""
        spread = self.spread[self.informative]
        if not spread.any():
            return np.ones_like(spread)
        return np.maximum(spread, (1 if rgb else _MIN_SPREAD) * spread.max())


class ValueRange(NamedTuple):
    """What 0 and 100 percent stand for, in a form that other images of one source can take."""

    low: np.ndarray  # by channel, in the stored units or, for colour, in Lab
    span: np.ndarray
    white: float  # in the stored units
    statistics: ChannelStatistics


def robust_range(
    planes: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each converted channel's ends, which hold small objects but not single pixels."""
    stride = max(int(np.sqrt(planes.shape[0] * planes.shape[1] / _RANGE_SAMPLES)), 1)
    sampled = convert(planes[::stride, ::stride].astype(np.float32, order="C"))
    pixels = sampled.reshape(-1, sampled.shape[2])
    low, high = (percentile(pixels, level).astype(float) for level in _RANGE_PERCENTILES)
    for k, blocks in enumerate(np.moveaxis(convert(shrink(planes, BLOCK)), 2, 0)):
        # A value counts if two neighbouring blocks reach it, which one hot pixel cannot do.
        low[k] = np.maximum(blocks[1:], blocks[:-1]).min(initial=low[k])
        high[k] = np.minimum(blocks[1:], blocks[:-1]).max(initial=high[k])
    return low, high


def percentile(values: np.ndarray, level: float) -> np.ndarray:
    """Return np.percentile along the first axis of real numbers, several times quicker."""
    ordered = np.sort(values, axis=0)
    place, share = divmod((len(values) - 1) * level / 100, 1)
    below, above = ordered[int(place)], ordered[min(int(place) + 1, len(values) - 1)]
    return below + share * (above - below)


def percentiles(planes: np.ndarray, levels: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """Return (levels, channels) percentiles of every second row and column, or fewer if large."""
    stride = max(int(np.sqrt(planes.shape[0] * planes.shape[1] / _SPREAD_SAMPLES)), 2)
    places = np.divide(levels, 100)
    columns = []
    for channel in np.moveaxis(planes[::stride, ::stride], 2, 0):
        ordered = np.sort(channel.astype(np.float32), axis=None)  # quicker than many partitions
        columns.append(np.interp(places * (ordered.size - 1), np.arange(ordered.size), ordered))
    return np.column_stack(columns)


def offset_and_unit(planes: np.ndarray, *, keep_black: bool) -> tuple[float, float]:
    """Return the stored value that `narrowed` makes 0, and the difference that it makes 1."""
    if planes.dtype == np.uint8:
        return 0.0, 1.0
    low, high = float(planes.min()), float(planes.max())
    if keep_black:
        low = min(low, 0)
    return low, (high - low) or 1.0


def narrowed(planes: np.ndarray, offset: float, unit: float) -> np.ndarray:
    """Return the planes as uint8 or a float32 copy, the types that the kernels are compiled for."""
    if planes.dtype == np.uint8:
        return np.require(planes, requirements=["C", "W"])
    # Rescale before narrowing to float32, which would lose a small signal on a large offset.
    scaled = np.subtract(planes, offset, dtype=np.result_type(planes.dtype, np.float32))
    scaled /= unit
    return np.ascontiguousarray(scaled, np.float32)
