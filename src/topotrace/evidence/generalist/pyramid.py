"""Running the generalist on an image at sizes an octave apart, and joining what it sees there.

At level n, a cell is 2ⁿ pixels wide. Level -1 enlarges the image, for the smallest objects.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from math import ceil

import numpy as np
from scipy.special import expit

from topotrace.evidence.convolution import single_threaded_products
from topotrace.evidence.generalist import layers
from topotrace.evidence.generalist.inputs import input_planes
from topotrace.evidence.generalist.layers import (
    DEPTH,
    FILLED,
    MAPS,
    QUALITY,
    REACH,
    STRIDE,
)
from topotrace.evidence.generalist.weights import Weights, load_weights
from topotrace.imaging.filters import blur, shrink
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

FINEST_LEVEL = -1
OCTAVES = 2  # so many levels either side of the objects' own are used, unless their size is given
_MAX_LOG_ODDS = 7
_ENLARGED_TILE, _ENLARGED_REACH = 448, 96  # pixels; with its margins, it fits one tile of cells

# These are in cells.
_BEST_RADIUS = 9  # of the objects that the network outlines best
_ENLARGE_BELOW = 3.3  # the radius under which enlarging the image is worth its cost
_MIN_SIDE = 12
_TILE = 2816  # without its margins; such a tile takes about a gigabyte
_MIRRORED_MARGIN = 8
_BLUR = 0.7  # evens out the 2 × 2 blocks of the last layer
_QUALITY_BLUR = 3

# A level's local weight is exp(_QUALITY_GAIN × quality - octaves² from the objects' size).
_QUALITY_GAIN = 8
_MAX_PENALTY = 3
_BACKGROUND_QUALITY, _BACKGROUND_WEIGHT = 0.3, 0.01


def coarsest_level(shape: tuple[int, ...]) -> int:
    """Return the last level at which an image is still large enough to show an object."""
    return max(int(np.log2(min(shape[:2]) / _MIN_SIDE)), 0)


def ideal_level(radius: float) -> float:
    """Return the level, as a fraction, at which objects of a radius in pixels are seen best."""
    return float(np.log2(radius / _BEST_RADIUS))


def levels_for(radius: float, shape: tuple[int, ...], octaves: int) -> range:
    """Return the levels that show objects of about a radius, and those some octaves either side."""
    coarsest = coarsest_level(shape)
    middle = min(round(ideal_level(radius)), coarsest)
    finest = FINEST_LEVEL if radius < _ENLARGE_BELOW else 0
    return range(max(middle - octaves, finest), min(max(middle + octaves, 0), coarsest) + 1)


def values_at(image: NormalisedImage, level: int) -> np.ndarray:
    """Return an image's standardised channels at a level, never enlarged."""
    return image.standardised(2 ** max(level, 0))


def predict(values: np.ndarray, radius: float | None = None, tile: int = _TILE) -> np.ndarray:
    """Return the shipped network's maps, for objects of a radius in cells or of any size."""
    return run_network(load_weights("network"), input_planes(values), radius, tile)


def run_network(
    weights: Weights, planes: np.ndarray, radius: float | None, tile: int = _TILE
) -> np.ndarray:
    """Return the (h, w, MAPS) maps of a picture's input planes.

    Tiles overlap by all that the network can see, so their size does not change the result.
    """
    height, width = planes.shape[:2]
    margins = [(_MIRRORED_MARGIN, _MIRRORED_MARGIN + -side % STRIDE) for side in (height, width)]
    planes = np.pad(planes, [*margins, (0, 0)], "symmetric")
    maps = np.empty((*planes.shape[:2], MAPS), np.float32)
    with single_threaded_products():
        for rows, columns in product(*(_spans(side, tile) for side in planes.shape[:2])):
            seen, kept, placed = zip(rows, columns, strict=True)
            maps[placed] = layers.forward(weights, planes[seen][None], radius)[0][kept]
    maps = maps[_MIRRORED_MARGIN:, _MIRRORED_MARGIN:][:height, :width]
    return blur(maps.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS), _BLUR)


def predict_level(image: NormalisedImage, level: int, radius: float | None) -> np.ndarray:
    """Return a level's maps, for a radius in pixels. Those of level -1 are averaged into pixels."""
    values, radius = values_at(image, level), radius and radius / 2.0**level
    if level >= 0:
        return predict(values, radius)
    # The whole of an enlarged image would take four times the memory.
    maps = np.empty((*values.shape[:2], MAPS), np.float32)
    spans = (_spans(side, _ENLARGED_TILE, _ENLARGED_REACH) for side in values.shape[:2])
    for rows, columns in product(*spans):
        seen, kept, placed = zip(rows, columns, strict=True)
        grid = Grid.of(values[seen])
        enlarged = grid.resample(values[seen], Grid.covering(grid.shape, 0.5))
        maps[placed] = shrink(predict(enlarged, radius), 2)[kept]
    return maps


def _spans(length: int, tile: int, reach: int = REACH) -> Iterator[tuple[slice, ...]]:
    """Yield for each tile what it sees, which part of that is kept, and where that lies."""
    count = max(ceil((length - 2 * reach) / tile), 1)
    step = STRIDE * ceil((length - 2 * reach) / count / STRIDE)
    for start, stop in pairwise([0, *(reach + step * seam for seam in range(1, count)), length]):
        first = max(start - reach, 0)
        yield slice(first, stop + reach), slice(start - first, stop - first), slice(start, stop)


def fuse(pyramid: Mapping[int, np.ndarray], radius: float, grid: Grid) -> np.ndarray:
    """Average the levels' maps on a grid, each weighted where it trusts its own objects."""
    ideal = np.clip(ideal_level(radius), min(pyramid), max(pyramid))
    total = np.zeros((*grid.shape, MAPS), np.float32)
    total_weight = np.zeros((*grid.shape, 1), np.float32)
    for level, maps in pyramid.items():
        step = 2.0 ** max(level, 0)
        sigma = _QUALITY_BLUR * 2.0**level / step
        cores = expit(maps[..., FILLED]) * expit(maps[..., DEPTH])
        trusted = blur(cores * expit(maps[..., QUALITY]), sigma)
        trusted += _BACKGROUND_WEIGHT * _BACKGROUND_QUALITY
        quality = trusted / (blur(cores, sigma) + _BACKGROUND_WEIGHT)
        penalty = min(float(level - ideal) ** 2, _MAX_PENALTY)
        weight = np.exp(_QUALITY_GAIN * quality - penalty)[..., None]
        own = Grid.of(maps, step)
        for sums, values in ((total, weight * maps), (total_weight, weight)):
            sums += values if own == grid else own.resample(values, grid)
    return np.divide(total, total_weight, out=total)
