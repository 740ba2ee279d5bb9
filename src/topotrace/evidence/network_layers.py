"""The layers of the U-Net: their shapes, and the passes forward and backward through them.

Blocks of 2 × 2 pixels are folded into channels on the way in and unfolded on the way out. So no
layer works on the full grid, where it would cost the most.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from topotrace.evidence.convolution import TAPS, add_doubled, convolve, convolve_back, halved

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


class Pass:
    """One pass of (pictures, height, width, planes) through the layers, which gives `log_odds`."""

    def __init__(
        self, layers: Sequence[np.ndarray], pictures: np.ndarray, learning: bool = False
    ) -> None:
        self._layers = layers
        self._learning = learning
        self._applied = 0
        self._tape: list[tuple[np.ndarray, np.ndarray, float, np.ndarray]] = []
        self._gradients: list[np.ndarray] = []

        values = self._forward(self._forward(space_to_depth(pictures)))
        skipped = []
        for _ in range(LEVELS - 1):
            skipped.append(values)
            values = self._forward(self._forward(halved(values, 1 / _BLOCK)))
        while skipped:
            values = self._forward(add_doubled(skipped.pop(), self._forward(values)))
        self.log_odds = depth_to_space(self._forward(self._forward(values), leak=1))

    def gradients(self, grad: np.ndarray) -> list[np.ndarray]:
        """Backpropagate the gradient of `log_odds` to each layer. It needs `learning`."""
        grad = self._backward(self._backward(space_to_depth(grad)))
        skipped = []
        for _ in range(LEVELS - 1):
            skipped.append(self._backward(grad))
            grad = self._backward(halved(skipped[-1], 1))
        while skipped:
            grad = add_doubled(skipped.pop(), self._backward(self._backward(grad)) / _BLOCK)
        self._backward(self._backward(grad))
        return self._gradients[::-1]

    def _forward(self, inputs: np.ndarray, leak: float = LEAK) -> np.ndarray:
        layer = self._layers[self._applied]
        self._applied += 1
        outputs = convolve(inputs, layer, leak)
        if self._learning:
            self._tape.append((inputs, layer, leak, outputs))
        return outputs

    def _backward(self, grad: np.ndarray) -> np.ndarray:
        grad, gradient = convolve_back(*self._tape.pop(), grad)
        self._gradients.append(gradient)
        return grad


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
