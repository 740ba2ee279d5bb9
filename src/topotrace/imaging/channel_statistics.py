"""The median and spread of each channel, and which channels show anything."""

import logging
from typing import NamedTuple

import numpy as np

from topotrace.imaging.extremes import holds_only_noise
from topotrace.imaging.layout import are_alike
from topotrace.imaging.value_range import check_given_range
from topotrace.parameters import ImageSettings

logger = logging.getLogger(__name__)

SPREAD_PERCENTILES = (0.5, 50, 99.5)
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


def measure_channels(
    planes: np.ndarray,
    scale: tuple[float, float],
    constants: np.ndarray,
    only_noise: np.ndarray,
    settings: ImageSettings,
) -> ChannelStatistics:
    """Measure narrowed planes. Their offset and unit, `scale`, lead back to the stored values.

    `constants` has the value of each stored channel that is constant, and NaN for the others.
    """
    offset, unit = scale
    low, median, high = offset + unit * percentiles(planes, SPREAD_PERCENTILES)
    varies = np.isnan(constants)
    informative = varies & ~only_noise
    if not informative.any():
        informative = varies.copy()
    first, *others = np.flatnonzero(informative).tolist() or [0]
    if planes.shape[2] == 1 or are_alike(planes, first, others):
        informative = np.arange(len(varies)) == first
    if settings.range_min is not None:
        low[:] = settings.range_min
    if settings.range_max is not None:
        high[:] = settings.range_max
    if settings.has_range:
        check_given_range(low, high)
    spread = varies * np.maximum(high - low, 0)
    if not spread[informative].any():
        spread = varies * (unit * np.ptp(planes, axis=(0, 1)).astype(float))
    return ChannelStatistics(np.where(varies, median, constants), spread, informative)


def noise_channels(planes: np.ndarray) -> np.ndarray:
    """Return which channels hold only noise, beside others that show something."""
    if planes.shape[2] == 1:
        return np.zeros(1, bool)
    found = holds_only_noise(np.ascontiguousarray(planes))
    if found.all():
        return ~found
    if found.any():
        logger.info("These channels hold only noise: %s.", np.flatnonzero(found) + 1)
    return found


def percentiles(planes: np.ndarray, levels: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """Return (levels, channels) percentiles of every second row and column, or fewer if large."""
    stride = max(int(np.sqrt(planes.shape[0] * planes.shape[1] / _SPREAD_SAMPLES)), 2)
    places = np.divide(levels, 100)
    columns = []
    for channel in np.moveaxis(planes[::stride, ::stride], 2, 0):
        ordered = np.sort(channel.astype(np.float32), axis=None)  # quicker than many partitions
        columns.append(np.interp(places * (ordered.size - 1), np.arange(ordered.size), ordered))
    return np.column_stack(columns)
