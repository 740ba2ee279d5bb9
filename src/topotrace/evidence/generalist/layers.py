"""The generalist's layers: a residual U-Net whose first and last layers work on 2 × 2 blocks."""

import numpy as np

from topotrace.evidence.convolution import add_doubled, convolve_in_parallel, halved
from topotrace.evidence.generalist.weights import Weights
from topotrace.evidence.network_layers import depth_to_space, space_to_depth

INSIDE, FILLED, DEPTH, EDGE, LOG_RADIUS, QUALITY = range(6)  # all but the radius are log odds
MAPS = 6
USUAL_LOG_RADIUS = 3  # the map holds the difference from this base-2 logarithm
LEVELS = 4
STRIDE = 2**LEVELS  # a picture's sides are multiples of this
REACH = 144  # no pixel further off bears on an output


def forward(weights: Weights, planes: np.ndarray, radius: float | None = None) -> np.ndarray:
    """Return the (H, W, MAPS) maps of a picture, for objects of about a radius or of any size."""

    def layer(name: str, values: np.ndarray) -> np.ndarray:
        return convolve_in_parallel(values, weights[name], leak=0)

    hint = np.array([1, np.log2(max(radius, 1)) - USUAL_LOG_RADIUS] if radius else [0, 0])
    values, skipped = layer("first", space_to_depth(planes[None])), []
    for level in range(LEVELS):
        if level:
            skipped.append(values)
            values = layer(f"down.{level - 1}", halved(values, 0.25))
        values += hint.astype(np.float32) @ weights[f"hints.{level}"]
        values += layer(f"encode.{level}", values)
    values += layer("deep.1", layer("deep.0", values))
    for level in reversed(range(LEVELS - 1)):
        values = add_doubled(skipped.pop(), values @ weights[f"narrow.{level}"])
        values += layer(f"decode.{level}.1", layer(f"decode.{level}.0", values))
    return depth_to_space(convolve_in_parallel(values, weights["last"], leak=1))[0]
