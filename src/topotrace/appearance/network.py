"""A small U-Net, for objects that only their surroundings tell apart."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import ClassVar

import numpy as np

from topotrace.appearance.convolution import single_threaded_products
from topotrace.appearance.evidence import Evidence, ObjectSize
from topotrace.appearance.network_layers import DEPTH, FILLED, INSIDE, MAPS, REACH, STRIDE, Pass
from topotrace.appearance.network_view import NetworkView, resampled
from topotrace.imaging.normalised import NormalisedImage
from topotrace.threads import run_in_parallel

_MOST_LOG_ODDS = 8
_TILE = 768  # working pixels, without the margins
_MIRRORED_MARGIN = 16  # working pixels round the image


@dataclass(frozen=True, eq=False)
class UNet:
    """A trained network, and the way in which it looks at an image.

    Its evidence has three maps of log odds: `values` of being object, `filled` of being object or
    hole, and `cores`, whose logistic is the depth in the filled object, from 0 to 1.
    """

    kind: ClassVar[str] = "unet"
    view: NetworkView
    layers: tuple[np.ndarray, ...]

    def evidence(self, image: NormalisedImage, size: ObjectSize) -> Evidence:
        factor = self.view.shrink_factor(image)
        planes = self.view.planes(image)
        # The size of a working pixel, in those of the planes.
        steps = self.view.spacing_in(image) / factor
        shape = np.ceil(np.divide(image.shape, self.view.spacing_in(image)).round(6)).astype(int)
        log_odds = self.predict(resampled(planes, steps, shape))
        maps = resampled(log_odds, 1 / steps, planes.shape[:2])
        np.clip(maps, -_MOST_LOG_ODDS, _MOST_LOG_ODDS, out=maps)
        return Evidence.of(maps[..., INSIDE], factor, maps[..., DEPTH], maps[..., FILLED])

    def predict(self, picture: np.ndarray, tile: int = _TILE) -> np.ndarray:
        """Turn (h, w, channels) at the working scale into (h, w, MAPS) log odds.

        Tiles overlap by all that the network can see, so their size does not change the result.
        """
        if self.view.side:
            return self._averaged(picture)
        height, width = picture.shape[:2]
        margin = _MIRRORED_MARGIN
        margins = [(margin, margin + -side % STRIDE) for side in (height, width)]
        padded = np.pad(picture, [*margins, (0, 0)], "symmetric")
        log_odds = np.empty((*padded.shape[:2], MAPS), np.float32)
        for (rows, kept_rows), (columns, kept_columns) in product(
            *(_tiles(side, tile) for side in padded.shape[:2])
        ):
            found = self._averaged(padded[rows, columns])
            log_odds[rows, columns][kept_rows, kept_columns] = found[kept_rows, kept_columns]
        return log_odds[margin : margin + height, margin : margin + width]

    def _averaged(self, picture: np.ndarray) -> np.ndarray:
        """Return the mean of the answers for the picture's four quarter turns."""
        turns = range(1 if self.view.upright else 4)
        with single_threaded_products():
            answers = run_in_parallel([partial(self._turned, picture, turn) for turn in turns])
        return sum(answers[1:], answers[0]) / len(answers)

    def _turned(self, picture: np.ndarray, turns: int) -> np.ndarray:
        inputs = self.view.inputs(np.rot90(picture, turns))
        return np.rot90(Pass(self.layers, inputs[None]).log_odds[0], -turns)


def _tiles(side: int, tile: int) -> list[tuple[slice, slice]]:
    """Cover one axis. Each pair is what is read, and the part of that whose answer is kept."""
    if side <= tile + 2 * REACH:
        return [(slice(None), slice(None))]
    pairs = []
    for start in range(0, side, tile):
        before = min(start, REACH)
        pairs.append((slice(start - before, start + tile + REACH), slice(before, before + tile)))
    return pairs
