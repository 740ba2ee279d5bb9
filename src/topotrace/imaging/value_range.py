"""The robust range of an image's values, by which it is normalised."""

from collections.abc import Callable

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.imaging.filters import shrink

BLOCK = 3  # pixels; the smallest object that widens the range is two such blocks
_RANGE_PERCENTILES = (0.1, 99.9)
_RANGE_SAMPLES = 30_000  # pixels


def robust_range(
    planes: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each converted channel's ends, which hold small objects but not single pixels."""
    low, high = _sampled_ends(planes, convert)
    for k, blocks in enumerate(np.moveaxis(convert(shrink(planes, BLOCK)), 2, 0)):
        # A value counts if two neighbouring blocks reach it, which one hot pixel cannot do.
        low[k] = np.maximum(blocks[1:], blocks[:-1]).min(initial=low[k])
        high[k] = np.minimum(blocks[1:], blocks[:-1]).max(initial=high[k])
    return low, high


def _sampled_ends(
    planes: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]
) -> list[np.ndarray]:
    stride = max(int(np.sqrt(planes.shape[0] * planes.shape[1] / _RANGE_SAMPLES)), 1)
    sampled = convert(planes[::stride, ::stride].astype(np.float32, order="C"))
    pixels = sampled.reshape(-1, sampled.shape[2])
    return [percentile(pixels, level).astype(float) for level in _RANGE_PERCENTILES]


def check_given_range(low: np.ndarray, high: np.ndarray) -> None:
    """Raise if the ends that the user gave leave no channel any values."""
    if (high <= low).all():
        raise TopoTraceError(
            "The range of values is empty on this image. Lower range_min (Range from), raise "
            "range_max (Range to), or leave them automatic."
        )


def percentile(values: np.ndarray, level: float) -> np.ndarray:
    """Return np.percentile along the first axis of real numbers, several times quicker."""
    ordered = np.sort(values, axis=0)
    place, share = divmod((len(values) - 1) * level / 100, 1)
    below, above = ordered[int(place)], ordered[min(int(place) + 1, len(values) - 1)]
    return below + share * (above - below)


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
