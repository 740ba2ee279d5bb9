"""A layer of 3 × 3 convolution and its gradients, as matrix products.

Activations are float32 (pictures, height, width, channels). A layer is a matrix of 9 × inputs + 1
rows and a column for each output; its last row is the bias.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from topotrace.compiled import kernel

TAPS = 9
_PIXELS_AT_ONCE = 576  # so that their neighbourhoods stay in the processor's cache

_limit = ExitStack()
_limit_lock = Lock()
_limit_holders = 0


@contextmanager
def single_threaded_products() -> Iterator[None]:
    """Hold BLAS to one thread, so that its sums do not depend on the number of cores.

    The limit is the whole process's, so it lasts until the last thread that wants it leaves.
    """
    global _limit_holders
    with _limit_lock:
        if not _limit_holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _limit_holders += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_holders -= 1
            if not _limit_holders:
                _limit.close()


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  The kernels use SciPy's BLAS, which must be loaded to be found.

    return ThreadpoolController()


def convolve(inputs: np.ndarray, layer: np.ndarray, leak: float) -> np.ndarray:
    """Apply a layer, with zeros beyond the edges, and multiply what is negative by `leak`."""
    outputs = np.empty((*inputs.shape[:3], layer.shape[1]), inputs.dtype)
    pixels = outputs.reshape(-1, layer.shape[1])
    _convolve(inputs, layer, inputs.dtype.type(leak), _patch_buffer(inputs), pixels)
    return outputs


def convolve_back(
    inputs: np.ndarray,
    layer: np.ndarray,
    leak: float,
    outputs: np.ndarray,
    grad_outputs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Backpropagate through `convolve`: return the gradients of its inputs and of its layer."""
    before, after = inputs.shape[3], layer.shape[1]
    gradient = np.zeros_like(layer)
    grad_linear = np.empty_like(grad_outputs)
    _leaky_relu_backward(outputs, grad_outputs, inputs.dtype.type(leak), grad_linear, gradient[-1])
    # Seen from an input pixel, the taps come in the opposite order.
    taps = layer[:-1].reshape(TAPS, before, after)[::-1]
    flipped = np.ascontiguousarray(taps.transpose(0, 2, 1)).reshape(-1, before)
    grad_inputs, grad_taps = np.empty_like(inputs), np.zeros((before, TAPS * after), layer.dtype)
    _convolve_back(inputs, flipped, grad_linear, _patch_buffer(grad_linear), grad_inputs, grad_taps)
    grad_taps = grad_taps.reshape(before, TAPS, after).transpose(1, 0, 2)[::-1]
    gradient[:-1] = grad_taps.reshape(-1, after)
    return grad_inputs, gradient


def halved(values: np.ndarray, weight: float) -> np.ndarray:
    """Return the sums of 2 × 2 blocks, times a weight."""
    rows = values[:, ::2] + values[:, 1::2]
    sums = rows[:, :, ::2] + rows[:, :, 1::2]
    sums *= weight
    return sums


def add_doubled(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Add an array of half the size to each 2 × 2 block of `fine`, in place, and return that."""
    for row, column in np.ndindex(2, 2):
        fine[:, row::2, column::2] += coarse
    return fine


def _patch_buffer(values: np.ndarray) -> np.ndarray:
    """Allocate a buffer for the neighbourhoods of a few whole rows."""
    width, channels = values.shape[2:]
    return np.empty((max(_PIXELS_AT_ONCE // width, 1) * width, TAPS * channels), values.dtype)


@kernel
def _im2col(values: np.ndarray, first_row: int, patches: np.ndarray) -> None:
    """Fill `patches` with the pixels' neighbourhoods, counting rows through all the pictures."""
    pictures, height, width, channels = values.shape
    lines = values.reshape(pictures * height, width * channels)
    run = 3 * channels
    padded = np.zeros((width + 2) * channels, values.dtype)
    middle, flat = padded[channels:], patches.reshape(-1)
    for row in range(len(patches) // width):
        for tap in range(3):
            if 0 <= (first_row + row) % height + tap - 1 < height:
                line = lines[first_row + row + tap - 1]
                for i in range(len(line)):
                    middle[i] = line[i]
            else:
                padded[:] = 0
            for column in range(width):
                # Unsigned indices need no test for wrapping round, which lets the copy vectorise.
                source = np.uint64(column * channels)
                target = np.uint64(((row * width + column) * 3 + tap) * run)
                for k in range(np.uint64(run)):
                    flat[target + k] = padded[source + k]


@kernel
def _convolve(
    inputs: np.ndarray,
    layer: np.ndarray,
    leak: float,
    buffer: np.ndarray,
    pixels: np.ndarray,
) -> None:
    bias = layer[-1]
    for start in range(0, len(pixels), len(buffer)):
        band = pixels[start : start + len(buffer)]
        patches = buffer[: len(band)]
        _im2col(inputs, start // inputs.shape[2], patches)
        np.dot(patches, layer[:-1], band)
        for i in range(len(band)):
            for k in range(len(bias)):
                value = band[i, k] + bias[k]
                band[i, k] = value if value > 0 else leak * value


@kernel
def _leaky_relu_backward(
    outputs: np.ndarray,
    grad_outputs: np.ndarray,
    leak: float,
    grad_linear: np.ndarray,
    grad_bias: np.ndarray,
) -> None:
    values, given, result = outputs.reshape(-1), grad_outputs.reshape(-1), grad_linear.reshape(-1)
    for i in range(len(values)):
        gradient = given[i]
        result[i] = gradient if values[i] > 0 else leak * gradient
    pixels = result.reshape(-1, len(grad_bias))
    for i in range(len(pixels)):
        for k in range(len(grad_bias)):
            grad_bias[k] += pixels[i, k]


@kernel
def _convolve_back(
    inputs: np.ndarray,
    flipped: np.ndarray,
    grad_outputs: np.ndarray,
    buffer: np.ndarray,
    grad_inputs: np.ndarray,
    grad_taps: np.ndarray,
) -> None:
    pixels, grad_pixels = (
        inputs.reshape(-1, len(grad_taps)),
        grad_inputs.reshape(-1, len(grad_taps)),
    )
    partial_sum = np.empty_like(grad_taps)
    for start in range(0, len(pixels), len(buffer)):
        band = pixels[start : start + len(buffer)]
        patches = buffer[: len(band)]
        _im2col(grad_outputs, start // inputs.shape[2], patches)
        np.dot(patches, flipped, grad_pixels[start : start + len(buffer)])
        np.dot(band.T, patches, partial_sum)
        for i in range(partial_sum.shape[0]):
            for k in range(partial_sum.shape[1]):
                grad_taps[i, k] += partial_sum[i, k]
