"""The layers of the U-Net in stored models: their shapes, and the pass through them.

Blocks of 2 × 2 pixels are folded into channels on the way in and unfolded on the way out. So no
layer works on the full grid, where it would cost the most.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from topotrace.evidence.convolution import TAPS, add_doubled, convolve, halved

INSIDE, FILLED, DEPTH = range(3)  # the maps that come out, each as log odds
MAPS = 3
LEVELS = 4
STRIDE = 2**LEVELS  # a picture's sides are multiples of this
REACH = 128  # no pixel further off bears on an output, with some to spare for smoothing it
LEAK = 0.1

_BLOCK = 4  # pixels


def layer_shapes(planes: int, widths: Sequence[int]) -> list[tuple[int, int]]:
    """List the layers' shapes in the order of use, given the channels at each of the `LEVELS`."""
    channels = [_BLOCK * planes]
    for width in (*widths, *widths[-2::-1]):
        channels += [width, width]
    channels += [widths[0], _BLOCK * MAPS]
    return [(TAPS * before + 1, after) for before, after in pairwise(channels)]


def forward(layers: Sequence[np.ndarray], pictures: np.ndarray) -> np.ndarray:
    """Return the log odds of (pictures, height, width, planes)."""
    remaining = iter(layers)

    def layer(inputs: np.ndarray, leak: float = LEAK) -> np.ndarray:
        return convolve(inputs, next(remaining), leak)

    values, skipped = layer(layer(space_to_depth(pictures))), []
    for _ in range(LEVELS - 1):
        skipped.append(values)
        values = layer(layer(halved(values, 1 / _BLOCK)))
    while skipped:
        values = layer(add_doubled(skipped.pop(), layer(values)))
    return depth_to_space(layer(layer(values), leak=1))


def space_to_depth(values: np.ndarray) -> np.ndarray:
    """Fold each block of 2 × 2 pixels into the channels."""
    pictures, height, width, _ = values.shape
    blocks = values.reshape(pictures, height // 2, 2, width // 2, -1).swapaxes(2, 3)
    return np.ascontiguousarray(blocks).reshape(pictures, height // 2, width // 2, -1)


def depth_to_space(values: np.ndarray) -> np.ndarray:
    """Undo `space_to_depth`."""
    pictures, height, width, _ = values.shape
    blocks = values.reshape(pictures, height, width, 2, -1).swapaxes(2, 3)
    return blocks.reshape(pictures, 2 * height, 2 * width, -1)
