"""How far an image's noise moves the mean of a patch, whatever grain the noise has.

The mean of b × b pixels of white noise varies by σ / b. Noise that optics, interpolation or
compression have smeared does the same once the blocks are wider than its grain, so b times that
variation levels off. Tissue and crowds go on growing with b, and are not taken for noise.
"""

import numpy as np

from topotrace.imaging.filters import shrink
from topotrace.imaging.value_range import percentile

_BLOCKS = (1, 2, 4, 8, 16)  # pixels on a side
_FINE_GRAIN = 4  # pixels; a coarser grain could be a crowd of small objects
_LEVELS_OFF = 1.4  # the growth over an octave; detail that is alike at all scales has 2
_ROUGHLY_LEVELS_OFF = 1.7
_NO_DETAIL = 0.12  # the level over two pixels, as a share of that over eight
_MIN_BLOCKS = 6  # along a side
_MAX_BLOCKS = 128  # along a side; more would not make the estimate better
_MEDIAN_SIZE = 0.6745  # of unit normal noise
_OPERATOR_GAIN = 6  # of second differences along both axes, on white noise
_MAX_SKEW, _MAX_EXCESS_KURTOSIS = 0.2, 0.4  # of values that pass for normal
_ONE_PEAK = 2.0  # kurtosis less squared skew is 1 for two sharp peaks, and 3 for normal values
_MIN_LONE_PIXELS = 5
_ROUNDING_NOISE = 0.5  # in steps between values


def equivalent_white_noise(values: np.ndarray) -> np.ndarray:
    """Return by channel the σ of white noise that would disturb large patches as much."""
    levels, blocks = [], values
    for size in _BLOCKS:
        if min(blocks.shape[:2]) < _MIN_BLOCKS:
            break
        levels.append(size * _deviation(blocks))
        blocks = shrink(blocks, 2)
    if not levels:
        return np.zeros(values.shape[2])
    return np.array(
        [
            max(_plateau(by_size, plane), _ROUNDING_NOISE * _lone_step(plane))
            for by_size, plane in zip(np.transpose(levels), np.moveaxis(values, 2, 0), strict=True)
        ]
    )


def _deviation(blocks: np.ndarray) -> np.ndarray:
    """Estimate σ by the median second difference, to which shading and a few edges add nothing."""
    rows = np.arange(1, len(blocks) - 1, len(blocks) // _MAX_BLOCKS + 1)
    bends = blocks[rows - 1] - 2 * blocks[rows] + blocks[rows + 1]
    sizes = np.abs(np.diff(bends, 2, axis=1)[:, :: blocks.shape[1] // _MAX_BLOCKS + 1])
    return percentile(sizes.reshape(-1, sizes.shape[2]), 50) / (_OPERATOR_GAIN * _MEDIAN_SIZE)


def _plateau(levels: np.ndarray, plane: np.ndarray) -> float:
    """Return the level at which the growth first stops, or else that of the finest grain."""
    for size, level, following in zip(_BLOCKS[1:], levels[1:], levels[2:], strict=False):
        if size <= _FINE_GRAIN:
            stops = following < _LEVELS_OFF * level
        else:  # few blocks give rough figures, but so coarse a grain has no fine detail either
            stops = following < _ROUGHLY_LEVELS_OFF * level and levels[1] < _NO_DETAIL * level
        if stops and _could_be_noise(plane, size):
            return float(max(level, following))
    return float(levels[:2].max())


def _could_be_noise(plane: np.ndarray, grain: int) -> bool:
    """Tell whether values are spread as noise is. Objects give them a second peak or a tail.

    Clipping gives noise a tail too, so that is allowed where the grain is finer than objects are.
    """
    stride = min(plane.shape) // _MAX_BLOCKS + 1
    sample = plane[::stride, ::stride].astype(float)
    scores = (sample - sample.mean()) / (sample.std() or 1)
    squares = scores * scores
    skew, kurtosis = np.mean(squares * scores), np.mean(squares * squares)
    if grain <= _FINE_GRAIN:
        return bool(kurtosis - skew**2 > _ONE_PEAK)
    return bool(abs(skew) < _MAX_SKEW and abs(kurtosis - 3) < _MAX_EXCESS_KURTOSIS)


def _lone_step(plane: np.ndarray) -> float:
    """Return the height of pixels that stand alone on a flat ground, as single photons do."""
    rows = np.arange(1, len(plane) - 1, len(plane) // _MAX_BLOCKS + 1)
    here, ground = plane[rows, 1:-1], plane[rows, :-2]
    lone = (here != ground) & (plane[rows, 2:] == ground)
    lone &= (plane[rows - 1, 1:-1] == ground) & (plane[rows + 1, 1:-1] == ground)
    steps = np.abs(here[lone] - ground[lone])
    return float(steps.min()) if len(steps) >= _MIN_LONE_PIXELS else 0.0
