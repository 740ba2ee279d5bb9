"""A head on DINOv2's features, beside a network.

The encoder knows what a thing is, but only patch by patch. The network knows where its edge lies.

References
----------
.. [1] M. Oquab and others, "DINOv2: learning robust visual features without supervision",
       Transactions on Machine Learning Research, 2024.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import logit

from topotrace.evidence.convolution import single_threaded_products
from topotrace.evidence.evidence import Evidence, ObjectPrior
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork
from topotrace.evidence.network import MAX_LOG_ODDS, UNet
from topotrace.evidence.network_layers import DEPTH, FILLED, INSIDE, MAPS
from topotrace.evidence.patch_head import CELLS, HeadPass
from topotrace.evidence.patch_view import WINDOW, Stretch, whole_stretches, window_picture
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.pretrained import dino
from topotrace.pretrained.encoders import Encoder

_OVERLAP = 4  # patches that a window sees beyond those that it answers for
_CELL_BLUR = 0.7  # cells; it hides the patches' grid


class _Window(NamedTuple):
    """A window along one axis."""

    stretch: Stretch
    own: slice  # the cells that it answers for, among its own
    in_whole: slice  # and the same among the image's


@dataclass(frozen=True, eq=False)
class EncoderNetwork:
    """What was learnt on top of an encoder, whose own weights are kept elsewhere.

    Its evidence has the network's three maps, in which the head has `head_share` of the say.
    """

    kind: ClassVar[str] = "pretrained"
    encoder: Encoder
    head: tuple[np.ndarray, ...]
    head_share: float
    network: FineTunedNetwork | UNet

    def evidence(self, image: NormalisedImage, prior: ObjectPrior) -> Evidence:
        view = self.network.view if isinstance(self.network, UNet) else self.network
        cells = self._cells(image, None if view.side else view.spacing * (prior.zoom or 1))
        cell_grid = Grid.over(np.s_[0 : image.shape[0], 0 : image.shape[1]], cells.shape)
        own = self.network.evidence(image, prior)
        depth = np.clip(logit(own.depth.clip(0, 1)), -MAX_LOG_ODDS, MAX_LOG_ODDS)
        blended = (
            (1 - self.head_share) * plane
            + self.head_share * cell_grid.resample(cells[..., index], own.grid)
            for index, plane in ((INSIDE, own.inside), (FILLED, own.filled), (DEPTH, depth))
        )
        return Evidence.from_log_odds(own.grid, *blended)

    def _cells(self, image: NormalisedImage, spacing: float | None) -> np.ndarray:
        """Return the head's (rows, columns, MAPS) log odds, on cells that just cover the image."""
        down, across = whole_stretches(image, spacing)
        cells = np.empty((down.patches * CELLS, across.patches * CELLS, MAPS), np.float32)
        for rows, columns in product(_windows(down), _windows(across)):
            features = dino.describe(window_picture(image, rows.stretch, columns.stretch))
            with single_threaded_products():
                log_odds = HeadPass(self.head, features).log_odds
            cells[rows.in_whole, columns.in_whole] = log_odds[rows.own, columns.own]
        return blur(np.clip(cells, -MAX_LOG_ODDS, MAX_LOG_ODDS), _CELL_BLUR)


def _windows(whole: Stretch) -> Iterator[_Window]:
    """Cover a stretch with windows that overlap."""
    length = min(whole.patches, WINDOW)
    count = 1 + int(np.ceil((whole.patches - length) / (WINDOW - 2 * _OVERLAP)))
    firsts = np.linspace(0, whole.patches - length, count).round().astype(int).tolist()
    seams = [0, *((one + length + other) // 2 for one, other in pairwise(firsts)), whole.patches]
    for first, (start, stop) in zip(firsts, pairwise(seams), strict=True):
        own = slice(CELLS * (start - first), CELLS * (stop - first))
        window = Stretch(first * whole.patch, whole.patch, length)
        yield _Window(window, own, slice(CELLS * start, CELLS * stop))
