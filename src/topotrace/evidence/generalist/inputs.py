"""The four planes that the generalist sees, whatever the number and order of the channels."""

import numpy as np
from scipy import ndimage as ndi

PLANES = 4
_WINDOW = 33  # pixels; a local mean is two such box filters
_MIN_CONTRAST = 0.06  # of the range, so that flat areas are not amplified without bound
_COMPRESSION = 1.5


def input_planes(values: np.ndarray) -> np.ndarray:
    """Turn (H, W, channels) values, in units of their range about their median, into planes.

    The first is the mean of the channels. The others are in units of the local contrast, about
    the local mean: the channels' mean again, and how far their maximum and minimum lie from it.
    """
    # Channels come first, since NumPy reduces a short last axis slowly.
    channels = np.ascontiguousarray(np.moveaxis(values, 2, 0), np.float32)
    compressed = np.arcsinh(_COMPRESSION * channels) / _COMPRESSION  # so a speck has little weight
    detail = compressed - _local_mean(compressed)
    detail /= _local_mean(np.abs(detail).mean(axis=0, keepdims=True)) + _MIN_CONTRAST
    planes = np.zeros((*values.shape[:2], PLANES), np.float32)
    planes[..., 0] = 2.5 * compressed.mean(axis=0)
    planes[..., 1] = mean = detail.mean(axis=0)
    if len(detail) > 1:
        planes[..., 2] = 1.5 * (detail.max(axis=0) - mean)
        planes[..., 3] = 1.5 * (detail.min(axis=0) - mean)
    return planes


def _local_mean(channels: np.ndarray) -> np.ndarray:
    size = (1, _WINDOW, _WINDOW)
    return ndi.uniform_filter(ndi.uniform_filter(channels, size), size)
