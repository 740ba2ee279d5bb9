"""The U-Net of stored models of format 2. It is run, but no longer trained."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, logit

from topotrace.evidence.convolution import single_threaded_products
from topotrace.evidence.evidence import Evidence, ObjectPrior
from topotrace.evidence.network_layers import DEPTH, FILLED, INSIDE, MAPS, REACH, STRIDE, forward
from topotrace.evidence.network_view import NetworkView, mirrored
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid, interpolate_rows_and_columns, to_cells, to_pixels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.threads import run_in_parallel

MAX_LOG_ODDS = 8
# In working pixels:
_DEPTH_BLUR = 1.5  # so that a ripple along a ridge is not a second summit
_TILE = 768  # without its margins
_MIRRORED_MARGIN = 16  # round the image


class _Span(NamedTuple):
    """A tile along one axis."""

    sources: np.ndarray  # where its working pixels lie in the shrunk image
    kept: slice  # the pixels of the shrunk image that it answers for
    answers: np.ndarray  # where those lie among its working pixels


@dataclass(frozen=True, eq=False)
class UNet:
    """A trained network, and the way in which it looks at an image.

    References
    ----------
    .. [1] O. Ronneberger, P. Fischer and T. Brox, "U-Net: convolutional networks for biomedical
           image segmentation", MICCAI, 2015.
    """

    kind: ClassVar[str] = "unet"
    view: NetworkView
    layers: tuple[np.ndarray, ...]

    def evidence(self, image: NormalisedImage, prior: ObjectPrior) -> Evidence:
        maps = self.maps(image)
        factor = self.view.shrink_factor(image)
        grid = Grid.of(maps[INSIDE], factor)
        return Evidence.from_log_odds(grid, maps[INSIDE], maps[FILLED], maps[DEPTH])

    def maps(self, image: NormalisedImage, tile: int = _TILE) -> np.ndarray:
        """Return the (MAPS, h, w) log odds on the grid of the view's planes.

        Tiles overlap by all that the network can see, so their size does not change the result.
        """
        planes = self.view.planes(image)
        steps = self.view.spacing_in(image) / self.view.shrink_factor(image)
        maps = np.empty((MAPS, *planes.shape[:2]), np.float32)
        spans = (self._spans(planes.shape[axis], steps[axis], tile) for axis in range(2))
        for rows, columns in product(*spans):
            log_odds = self._predict(
                interpolate_rows_and_columns(planes, rows.sources, columns.sources)
            )
            kept = interpolate_rows_and_columns(log_odds, rows.answers, columns.answers)
            maps[:, rows.kept, columns.kept] = np.moveaxis(kept, 2, 0)
        return maps

    def _spans(self, length: int, step: float, tile: int) -> Iterator[_Span]:
        """Cover `length` pixels with tiles, whose working pixels are `step` as large."""
        margin = 0 if self.view.side else _MIRRORED_MARGIN
        count = self.view.side or STRIDE * int(np.ceil((length / step + 2 * margin) / STRIDE))
        sources = mirrored(to_pixels(np.arange(count) - margin, step), length)
        answers = to_cells(np.arange(length), step) + margin
        if self.view.side or count <= tile + 2 * REACH:
            yield _Span(sources, slice(None), answers)
            return
        for start in range(0, count, tile):
            first = max(start - REACH, 0)
            kept = slice(*np.searchsorted(answers, [start, start + tile]))
            yield _Span(sources[first : start + tile + REACH], kept, answers[kept] - first)

    def _predict(self, picture: np.ndarray) -> np.ndarray:
        """Return the mean of the log odds for a picture's four quarter turns."""
        turns = range(1 if self.view.upright else 4)
        with single_threaded_products():
            answers = run_in_parallel([partial(self._turned, picture, turn) for turn in turns])
        mean = sum(answers[1:], answers[0]) / len(answers)
        log_odds = np.clip(mean, -MAX_LOG_ODDS, MAX_LOG_ODDS)
        log_odds[..., DEPTH] = logit(blur(expit(log_odds[..., DEPTH]), _DEPTH_BLUR))
        return log_odds

    def _turned(self, picture: np.ndarray, turns: int) -> np.ndarray:
        inputs = self.view.inputs(np.rot90(picture, turns))
        return np.rot90(forward(self.layers, inputs[None])[0], -turns)
