"""The generalist's layers: a residual U-Net whose first and last layers work on 2 × 2 blocks."""

import numpy as np

from topotrace.evidence import winograd
from topotrace.evidence.convolution import add_doubled, convolve, convolve_back, halved
from topotrace.evidence.generalist.weights import Weights
from topotrace.evidence.network_layers import depth_to_space, space_to_depth

INSIDE, FILLED, DEPTH, EDGE, LOG_RADIUS, QUALITY = range(6)  # all but the radius are log odds
MAPS = 6
USUAL_LOG_RADIUS = 3  # the map holds the difference from this base-2 logarithm
LEVELS = 4
STRIDE = 2**LEVELS  # a picture's sides are multiples of this
REACH = 144  # no pixel further off bears on an output


# By layer, what went in and what came out.
Tape = dict[str, tuple[np.ndarray, np.ndarray]]


def forward(
    weights: Weights, planes: np.ndarray, radius: float | None = None, tape: Tape | None = None
) -> np.ndarray:
    """Return the (N, H, W, MAPS) maps of pictures, for objects of about a radius or of any size.

    A `tape` is filled with what `backward` needs.
    """

    def layer(name: str, inputs: np.ndarray) -> np.ndarray:
        if tape is None:
            return winograd.convolve(inputs, weights[name], rectify=not _leak(name))
        tape[name] = inputs, convolve(inputs, weights[name], _leak(name))
        return tape[name][1]

    def residual(values: np.ndarray, change: np.ndarray) -> np.ndarray:
        return np.add(values, change, out=change if tape is None else None)  # a tape keeps it

    values, skipped = layer("first", space_to_depth(planes)), []
    for level in range(LEVELS):
        if level:
            skipped.append(values)
            values = layer(f"down.{level - 1}", halved(values, 0.25))
        if radius:
            hint = np.array([1, np.log2(max(radius, 1)) - USUAL_LOG_RADIUS], np.float32)
            values = values + hint @ weights[f"hints.{level}"]
        values = residual(values, layer(f"encode.{level}", values))
    values = residual(values, layer("deep.1", layer("deep.0", values)))
    for level in reversed(range(LEVELS - 1)):
        values = add_doubled(skipped.pop(), values @ weights[f"narrow.{level}"])
        values = residual(values, layer(f"decode.{level}.1", layer(f"decode.{level}.0", values)))
    return depth_to_space(layer("last", values))


def backward(weights: Weights, tape: Tape, grad: np.ndarray) -> dict[str, np.ndarray]:
    """Backpropagate the gradient of the maps, and return that of each convolution's weights."""
    gradients = {}

    def layer(name: str, grad: np.ndarray) -> np.ndarray:
        inputs, outputs = tape[name]
        grad, gradients[name] = convolve_back(inputs, weights[name], _leak(name), outputs, grad)
        return grad

    grad, skipped = layer("last", space_to_depth(grad)), []
    for level in range(LEVELS - 1):
        skipped.append(grad + layer(f"decode.{level}.0", layer(f"decode.{level}.1", grad)))
        grad = halved(skipped[-1], 1) @ weights[f"narrow.{level}"].T
    grad = grad + layer("deep.0", layer("deep.1", grad))
    for level in reversed(range(LEVELS)):
        grad = grad + layer(f"encode.{level}", grad)
        if level:
            grad = add_doubled(skipped.pop(), 0.25 * layer(f"down.{level - 1}", grad))
    layer("first", grad)
    return gradients


def _leak(name: str) -> float:
    """Return a layer's slope below zero. Only the last layer is linear."""
    return float(name == "last")
