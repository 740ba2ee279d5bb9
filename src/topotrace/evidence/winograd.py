"""A 3 × 3 convolution with half the multiplications, for running a network and not training it.

Four rows of outputs come from six mixtures of the rows of inputs, each with one row of taps,
instead of from twelve. It is all matrix products, so nothing has to be compiled.

References
----------
.. [1] A. Lavin and S. Gray, "Fast algorithms for convolutional neural networks", CVPR, 2016.
       This is their F(4, 3), down the columns only.
"""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from topotrace.threads import run_in_parallel

_MIX_INPUTS = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
_MIX_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_MIX_OUTPUTS = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)
_ROWS, _MIXTURES = _MIX_OUTPUTS.shape
_IN_ALL_ROWS = 1  # this mixture goes into each row of outputs once, so it takes the bias

_MIN_PIXELS = 600  # for fewer, mixing the taps costs more than it saves
_COLUMNS_AT_ONCE = 400  # so that a band's mixtures stay in the processor's cache
_MIN_PARALLEL_PRODUCTS = 200_000_000  # fewer take less time than starting threads
_PARTS = 4


def convolve(inputs: np.ndarray, layer: np.ndarray, *, rectify: bool) -> np.ndarray:
    """Return what `convolution.convolve` does, on all the cores if that is worth it."""
    pictures, height, width, _ = inputs.shape
    floor = 0 if rectify else -np.inf
    if height * width < _MIN_PIXELS:
        return np.maximum([_convolve_directly(picture, layer) for picture in inputs], floor)
    taps = _MIX_TAPS.astype(layer.dtype) @ layer[:-1].reshape(3, -1)
    taps = taps.reshape(_MIXTURES, 1, -1, layer.shape[1])
    outputs = np.empty((pictures, height, width, layer.shape[1]), inputs.dtype)
    tops = np.arange(0, height, _ROWS * max(_COLUMNS_AT_ONCE // width, 1))
    bands = np.column_stack([tops, [*tops[1:], height]])
    for picture, output in zip(inputs, outputs, strict=True):
        fill = partial(_convolve_bands, picture, taps, layer[-1], floor, output)
        if height * width * layer.size < _MIN_PARALLEL_PRODUCTS:
            fill(bands)
        else:
            parts = np.array_split(bands, min(_PARTS, len(bands)))
            run_in_parallel([partial(fill, part) for part in parts])
    return outputs


def _convolve_directly(picture: np.ndarray, layer: np.ndarray) -> np.ndarray:
    height, width, channels = picture.shape
    padded = np.zeros((height + 2, width + 2, channels), picture.dtype)
    padded[1:-1, 1:-1] = picture
    patches = sliding_window_view(padded, (3, 3, channels)).reshape(height * width, -1)
    return (patches @ layer[:-1] + layer[-1]).reshape(height, width, -1)


def _convolve_bands(
    picture: np.ndarray,
    taps: np.ndarray,
    bias: np.ndarray,
    floor: float,
    outputs: np.ndarray,
    bands: np.ndarray,
) -> None:
    """Fill the rows of `outputs` from each band's top to its bottom. The first is the tallest."""
    (height, width, before), after, dtype = picture.shape, len(bias), picture.dtype
    groups = -(-np.ptp(bands[0]) // _ROWS)
    stride = -(-(width + 2) // 3) * 3
    pixels = groups * stride
    padded = np.zeros((_ROWS * groups + 2, stride, before), dtype)
    windows = sliding_window_view(padded.reshape(len(padded), -1), _MIXTURES, axis=0)
    windows = windows[::_ROWS].swapaxes(1, 2)
    mixed = np.zeros((_MIXTURES, pixels + 2, before), dtype)
    mixed_by_group = mixed[:, :-2].reshape(_MIXTURES, groups, -1).swapaxes(0, 1)
    # The patches of every third pixel lie end to end, so they make a matrix without being copied.
    by_mixture, by_pixel, by_channel = mixed.strides
    shape = _MIXTURES, 3, pixels // 3, 3 * before
    patches = as_strided(mixed, shape, (by_mixture, by_pixel, 3 * by_pixel, by_channel))
    products = np.empty((_MIXTURES, pixels * after), dtype)
    products_by_third = products.reshape(_MIXTURES, -1, 3, after).swapaxes(1, 2)
    products_by_group = products.reshape(_MIXTURES, groups, -1).swapaxes(0, 1)
    sums = np.empty((groups, _ROWS, stride * after), dtype)
    rows = sums.reshape(groups * _ROWS, -1)[:, : width * after]
    biases, floors = np.tile(bias, pixels), np.full(width * after, floor, dtype)
    for top, bottom in bands.tolist():
        first, stop = max(top - 1, 0), min(bottom + 1, height)
        padded[first - top + 1 : stop - top + 1, 1 : width + 1] = picture[first:stop]
        padded[stop - top + 1 :] = 0
        np.matmul(_MIX_INPUTS, windows, out=mixed_by_group)
        np.matmul(patches, taps, out=products_by_third)
        products[_IN_ALL_ROWS] += biases
        np.matmul(_MIX_OUTPUTS, products_by_group, out=sums)
        np.maximum(rows[: bottom - top], floors, out=outputs[top:bottom].reshape(bottom - top, -1))
