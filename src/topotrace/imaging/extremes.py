"""What must not set an image's range: hot pixels, a saturated speck, and a channel of noise."""

import logging

import numpy as np
from scipy import ndimage as ndi

from topotrace.imaging.filters import blur, enlarge, shrink

logger = logging.getLogger(__name__)

_BLOCK = 3  # pixels
_SAMPLES = 10_000
_EXTREME = 4  # an extreme value lies so many of the others' ranges above their low end
_SPECK_BLOCKS, _SPECK_SHARE = 24, 0.001  # all specks together cover at most the greater of these
_SPECK_GLOW = 2  # blocks round a speck
_OBJECT_BLOCKS = 8  # the least that other objects cover
_ABOVE_NOISE = 6  # standard deviations
_FAINTEST = 3e-5  # of a speck's height; anything fainter is its own tail
_DEFECT = 20  # ranges; no sensor records an object so much brighter without a glow
_SATURATED_SHARE = 0.8
_SPECK_BLUR = 2.0  # pixels
_HEADROOM = 0.15  # of the range; a lowered speck is still the brightest thing
_NOISE_BLOCKS = (3, 9, 27)  # pixels
_MEDIAN_STEP = 0.954  # between two samples of unit normal noise
_NEIGHBOURS = np.array([(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c])


def without_extremes(planes: np.ndarray, *, in_place: bool = False) -> np.ndarray:
    """Return (H, W, channels) values with hot and dead pixels mended, and specks lowered.

    A speck stays as it is where nothing else stands out, since it is then the object.
    """
    if min(planes.shape[:2]) < _BLOCK * _OBJECT_BLOCKS:
        return planes
    stride = max(int(np.sqrt(planes.shape[0] * planes.shape[1] / _SAMPLES)), 1)
    result = planes
    for k in range(planes.shape[2]):
        plane = planes[..., k]
        sample = np.sort(plane[::stride, ::stride], axis=None)
        few = len(sample) // 100
        low, high = float(sample[few]), float(sample[-1 - few])
        reach = (_EXTREME - 1) * (high - low)
        for sign, suspect in ((1, plane.max() > high + reach), (-1, plane.min() < low - reach)):
            if suspect:
                upright = sign * result[..., k].astype(np.float32)
                if _mend_hot_pixels(upright, stride) | _lower_specks(upright):
                    logger.info("Hot pixels or specks were removed from channel %d.", k + 1)
                    if result is planes and not in_place:
                        result = planes.copy()
                    result[..., k] = sign * upright
    return result


def few_blocks(blocks: np.ndarray) -> tuple[float, float]:
    """Return the lowest and highest level that more blocks reach than specks would cover."""
    few = min(max(_SPECK_BLOCKS, int(_SPECK_SHARE * blocks.size)), (blocks.size - 1) // 2)
    ordered = np.partition(blocks, (few, blocks.size - 1 - few), axis=None)
    return float(ordered[few]), float(ordered[-1 - few])


def holds_only_noise(planes: np.ndarray) -> np.ndarray:
    """Tell for each channel whether its means over blocks of any size vary only as noise would."""
    only_noise = np.ones(planes.shape[2], bool)
    blocks = planes
    for _ in _NOISE_BLOCKS:
        blocks = shrink(blocks, _BLOCK)
        if min(blocks.shape[:2]) <= _BLOCK:
            return only_noise & (min(planes.shape[:2]) > _BLOCK**3)
        for k in np.flatnonzero(only_noise):
            whole = blocks[:-1, :-1, k]
            only_noise[k] = np.abs(whole - whole.mean()).max() < _ABOVE_NOISE * _noise(whole)
    return only_noise


def _noise(blocks: np.ndarray) -> float:
    return float(np.median(np.abs(np.diff(blocks[:: len(blocks) // 100 + 1])))) / _MEDIAN_STEP


def _mend_hot_pixels(plane: np.ndarray, stride: int) -> bool:
    """Give lone extreme pixels their neighbours' median, and return whether there were any."""
    paired = np.minimum(plane[:-1:stride, :-1:stride], plane[1::stride, 1::stride])
    low, high = np.percentile(paired, (1, 99.9))
    if high == low:  # single photons on black are all that there is
        return False
    hot = np.argwhere(plane > low + _EXTREME * (high - low))
    around = np.abs(hot[:, None] + _NEIGHBOURS)
    around = np.minimum(around, 2 * (np.array(plane.shape) - 1) - around)
    neighbours = np.sort(plane[around[..., 0], around[..., 1]], axis=1)
    lone = _EXTREME * (neighbours[:, -2] - low) < plane[tuple(hot.T)] - low
    plane[tuple(hot[lone].T)] = neighbours[lone, len(_NEIGHBOURS) // 2]
    return bool(lone.any())


def _lower_specks(plane: np.ndarray) -> bool:
    """Bring specks down to the other objects, and return whether there were any.

    One that is saturated, and has no glow, did not come through the optics. It is painted out.
    """
    blocks = shrink(np.ascontiguousarray(plane)[..., None], _BLOCK)[..., 0]
    low, high = few_blocks(blocks)
    specks = blocks > low + _EXTREME * (high - low)
    if not specks.any():
        return False
    near_specks = ndi.maximum_filter(specks, 2 * _SPECK_GLOW + 1)
    others = blocks[~near_specks]
    if len(others) <= _OBJECT_BLOCKS:
        return False
    ordered = np.partition(others, (_OBJECT_BLOCKS, len(others) // 2, -_OBJECT_BLOCKS))
    middle, top = ordered[len(others) // 2], ordered[-_OBJECT_BLOCKS]
    contrast = max(top - middle, middle - ordered[_OBJECT_BLOCKS])
    height = blocks.max() - low
    if contrast <= max(_ABOVE_NOISE * _noise(blocks), _FAINTEST * height):
        return False
    if height < _EXTREME * (others.max() - low):
        return False
    ceiling = top + _HEADROOM * (top - low)
    near = enlarge(near_specks, _BLOCK, plane.shape)
    too_high = near & (plane > others.max())
    is_defect = (plane[too_high] == plane.max()).mean() > _SATURATED_SHARE
    if is_defect and height > _DEFECT * (top - low):
        patches, _ = ndi.label(near)
        for box in ndi.find_objects(patches):
            plane[box][too_high[box]] = np.median(plane[box][~too_high[box]])
    else:
        np.minimum(plane, ceiling, out=plane, where=near)
        plane[near] = blur(plane, _SPECK_BLUR)[near]  # clipped, it would have the sharpest edge
    return True
