"""One range of values for an image that is read a tile or a plane at a time.

A tile here is either.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from topotrace.imaging.channel_statistics import SPREAD_PERCENTILES, ChannelStatistics, percentiles
from topotrace.imaging.extremes import few_blocks, without_extremes
from topotrace.imaging.filters import shrink
from topotrace.imaging.no_data import box_round, fill_no_data
from topotrace.imaging.value_range import BLOCK, narrowed, offset_and_unit
from topotrace.parameters import Padding

Key = TypeVar("Key")

_MAX_TILES = 4  # that are held at once,
_ENOUGH_PIXELS = 10_000_000  # or fewer, once they have this size together
_LEVELS = np.arange(0.125, 100, 0.25)  # percentiles, each standing for an equal share of pixels
_MIN_CONTRAST = 0.5  # of the highest; a tile with less may hold no objects
_NOISE_STEP = 2  # times the median step between blocks; lower steps are mostly noise or shading


class Extent(NamedTuple):
    """A summary of one tile's stored values, by channel, leaving out specks."""

    low: np.ndarray
    high: np.ndarray
    percentiles: np.ndarray  # (levels, channels)
    edges: np.ndarray  # the sum of the steps between neighbouring blocks, beyond the noise
    pixels: int
    padded: bool


def has_values(pixels: np.ndarray) -> bool:
    """Tell whether any of the (H, W, channels) pixels is not missing."""
    return pixels.dtype.kind != "f" or bool(np.isfinite(pixels).all(axis=2).any())


def extent_of(pixels: np.ndarray, rgb: bool, padding: Padding = "auto") -> Extent | None:
    """Sum up one tile, or return None if it is blank."""
    if not has_values(pixels):
        return None
    picture, padded = _picture(pixels, rgb, padding)
    offset, unit = offset_and_unit(picture, keep_black=False)
    planes = narrowed(picture, offset, unit)
    blocks = shrink(planes, BLOCK)
    if (blocks == blocks[0, 0]).all():
        return None
    low, high = offset + unit * np.transpose([few_blocks(x) for x in np.moveaxis(blocks, 2, 0)])
    levels = offset + unit * percentiles(without_extremes(planes), _LEVELS)
    return Extent(low, high, levels, unit * _edges(blocks), planes[..., 0].size, padded)


def tiles_with_extreme_values(extents: Mapping[Key, Extent]) -> list[Key]:
    """Return the tile with the most contrast, then those that hold a channel's extremes."""
    keys = list(extents)
    lows, highs = _ends(extents.values())
    order = [_contrasts(lows, highs).argmax(), *highs.argmax(axis=0), *lows.argmin(axis=0)]
    return [keys[index] for index in dict.fromkeys(order)][:_MAX_TILES]


def fullest_tile(extents: Mapping[Key, Extent]) -> Key:
    """Return the tile with the most edges. That with the most contrast may hold only debris."""
    edges = np.array([extent.edges for extent in extents.values()])
    return list(extents)[(edges / _whole_spans(*_ends(extents.values()))).sum(axis=1).argmax()]


def typical_tile(extents: Mapping[Key, Extent]) -> Key:
    """Return, of the tiles with good contrast, the one whose values are most like the rest's."""
    lows, highs = _ends(extents.values())
    contrasts = _contrasts(lows, highs)
    clear = np.flatnonzero(contrasts >= _MIN_CONTRAST * contrasts.max())
    levels = np.array([extent.percentiles for extent in extents.values()])[clear]
    spans = np.where(highs > lows, highs - lows, 1)[clear]
    shares = (levels - lows[clear, None]) / spans[:, None]  # so that brightness has no say
    distances = np.abs(shares - np.median(shares, axis=0)).mean(axis=(1, 2))
    return list(extents)[clear[distances.argmin()]]


def pooled_statistics(extents: Iterable[Extent], sample: ChannelStatistics) -> ChannelStatistics:
    """Return a sample's statistics with the median and the spread of all the tiles together."""
    extents = list(extents)
    values = np.concatenate([extent.percentiles for extent in extents])
    weights = np.repeat([extent.pixels for extent in extents], len(_LEVELS))
    low, median, high = np.percentile(
        values, SPREAD_PERCENTILES, axis=0, weights=weights, method="inverted_cdf"
    )
    spread = high - low
    return sample._replace(
        median=median, spread=spread if spread[sample.informative].any() else sample.spread
    )


def joined(
    keys: list[Key], read: Callable[[Key], np.ndarray], rgb: bool, padding: Padding
) -> np.ndarray:
    """Return the pictures of some tiles, one below the other and without their padding."""
    pictures: list[np.ndarray] = []
    for key in keys:
        if sum(picture[..., 0].size for picture in pictures) < _ENOUGH_PIXELS:
            pictures.append(_picture(read(key), rgb, padding)[0])
    width = max(picture.shape[1] for picture in pictures)
    widened = [
        np.pad(picture, [(0, 0), (0, width - picture.shape[1]), (0, 0)], mode="symmetric")
        for picture in pictures
    ]
    return np.concatenate(widened)


def _picture(pixels: np.ndarray, rgb: bool, padding: Padding) -> tuple[np.ndarray, bool]:
    planes, valid, padded = fill_no_data(np.atleast_3d(pixels), rgb, padding)
    return (planes if valid is None or not valid.any() else planes[box_round(valid)]), padded


def _ends(extents: Iterable[Extent]) -> np.ndarray:
    return np.stack([(extent.low, extent.high) for extent in extents], axis=1)


def _contrasts(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    return ((highs - lows) / _whole_spans(lows, highs)).sum(axis=1)


def _whole_spans(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    spans = highs.max(axis=0) - lows.min(axis=0)
    return np.where(spans > 0, spans, 1)


def _edges(blocks: np.ndarray) -> np.ndarray:
    by_axis = [np.diff(blocks, axis=axis).reshape(-1, blocks.shape[2]) for axis in (0, 1)]
    steps = np.abs(np.concatenate(by_axis))
    return np.maximum(steps - _NOISE_STEP * np.median(steps, axis=0), 0).sum(axis=0, dtype=float)
