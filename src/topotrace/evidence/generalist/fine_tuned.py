"""The generalist after fine-tuning on a user's examples, as a source of evidence."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from topotrace.evidence.evidence import Evidence, ObjectPrior
from topotrace.evidence.generalist.inputs import PLANES, input_planes
from topotrace.evidence.generalist.layers import DEPTH, FILLED, INSIDE, QUALITY
from topotrace.evidence.generalist.pyramid import run_network
from topotrace.evidence.generalist.weights import Weights, load_weights
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

_POSITION_PLANES = 2
_CHANNEL_GAIN = 2.0
_DEPTH_BLUR = 1.0  # cells
_VIEWS = 2


@dataclass(frozen=True, eq=False)
class FineTunedNetwork:
    """All the weights of a network, and the way in which it looks at an image.

    Objects that may lie anywhere are seen at `spacing` pixels to a cell. Those that have their
    place in the picture are seen with the whole of it, resized to `side` × `side` cells.
    """

    kind: ClassVar[str] = "fine_tuned"
    weights: Weights
    radius: float  # of a typical example with its holes filled, in pixels
    spacing: float
    side: int | None = None
    upright: bool = False  # whether turning a picture would put its objects out of place
    size_range: tuple[float, float] = (
        1.0,
        1.0,
    )  # the radii that it sees in the examples, over `radius`

    @property
    def hint(self) -> float | None:
        """The radius, in cells, that the network is told to look for."""
        return None if self.side else self.radius / self.spacing

    def cells_in(self, image: NormalisedImage, zoom: float = 1) -> Grid:
        """Return the grid on which it sees an image whose objects are `zoom` times as large."""
        if self.side:
            return Grid.over(np.s_[0 : image.shape[0], 0 : image.shape[1]], (self.side,) * 2)
        return Grid.covering(image.shape, self.spacing * zoom)

    def planes(self, values: np.ndarray) -> np.ndarray:
        """Return the generalist's planes, then each channel's own, then any of the position."""
        planes = [input_planes(values), np.arcsinh(_CHANNEL_GAIN * values)]
        if self.side:
            planes += np.meshgrid(*[np.linspace(-1, 1, self.side, dtype=np.float32)] * 2)
        return np.dstack(planes)

    def evidence(self, image: NormalisedImage, prior: ObjectPrior) -> Evidence:
        cells = self.cells_in(image, prior.zoom or 1)
        grid, values = channel_values(image, cells)
        maps = self.maps(grid.resample(values, cells), 1 if self.upright else _VIEWS)
        depth = smoothed_depth(maps)
        planes = maps[..., INSIDE], maps[..., FILLED], depth, expit(maps[..., QUALITY])
        inside, filled, depth, quality = (cells.resample(each, grid) for each in planes)
        return Evidence(grid, inside, filled, depth, quality, is_calibrated=True)

    def maps(self, values: np.ndarray, views: int = 1) -> np.ndarray:
        """Return the mean of the maps of a picture's first few quarter turns."""
        total = np.float32(0)
        for turns in range(views):
            turned = run_network(self.weights, self.planes(np.rot90(values, turns)), self.hint)
            total = total + np.rot90(turned, -turns)
        return np.asarray(total / views)


def smoothed_depth(maps: np.ndarray) -> np.ndarray:
    """Return the depth, in which a ripple along a ridge is no longer a second maximum."""
    return blur(expit(maps[..., DEPTH]), _DEPTH_BLUR)


def channel_values(image: NormalisedImage, cells: Grid) -> tuple[Grid, np.ndarray]:
    """Return every channel, shrunk as far as the cells allow and smooth enough to resample.

    The values are in spreads from their medians. A channel that shows nothing is 0.
    """
    factor = max(int(min(cells.step)), 1)
    shown = image.standardised(factor)
    values = np.zeros((*shown.shape[:2], image.channels), np.float32)
    is_grey = image.channels == 1 or (image.rgb and shown.shape[2] == 1)
    values[..., slice(None) if is_grey else image.value_range.statistics.informative] = shown
    return Grid.of(values, factor), blur(values, (cells.spacing / factor - 1) / 2)


def starting_weights(channels: int, *, whole_picture: bool) -> dict[str, np.ndarray]:
    """Return a copy of the shipped weights, whose first layer ignores the further planes."""
    weights = {name: each.copy() for name, each in load_weights("network").items()}
    taps, bias = weights["first"][:-1], weights["first"][-1]
    further = channels + _POSITION_PLANES * whole_picture
    taps = np.pad(taps.reshape(-1, PLANES, len(bias)), ((0, 0), (0, further), (0, 0)))
    return weights | {"first": np.vstack([taps.reshape(-1, len(bias)), bias])}
