"""Data augmentation: random crops of an example, with affine, elastic and colour changes."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork, channel_values
from topotrace.evidence.generalist.layers import FILLED
from topotrace.evidence.network_view import mirrored
from topotrace.imaging.channel_statistics import SPREAD_PERCENTILES
from topotrace.imaging.grid import interpolate
from topotrace.learning.examples import Example
from topotrace.learning.network_targets import (
    INSTANCE,
    RADIUS,
    TARGET_PLANES,
    WEIGHT,
    target_planes,
)
from topotrace.learning.pseudo_labels import with_pseudo_labels

_PSEUDO_LABEL_WEIGHT = 0.3
_FOREGROUND_SHARE = 0.5  # the share of crops that are drawn round an outlined pixel
_OFF_CENTRE = 0.3  # how far from the middle that pixel may lie, as a share of the crop


class _Augmentation(NamedTuple):
    """The ranges of the random geometric changes."""

    angle: float  # the maximum, in radians
    zoom: tuple[float, float]  # the range of the logarithm of how much it shows
    mirrored: bool
    shift: float = 0  # the deviation of a whole picture's middle, as a share of the view


_CROP = _Augmentation(np.pi, (-0.45, 0.45), mirrored=True)
_WHOLE = _Augmentation(np.pi, (-0.6, 0.9), mirrored=True, shift=0.11)
_UPRIGHT = _Augmentation(0.25, (-0.2, 0.25), mirrored=False, shift=0.05)

# Standard deviations:
_STRETCH = 0.1  # as a logarithm
_ELASTIC_DISPLACEMENT = 1.5  # cells
_GAIN = 0.3  # as a logarithm
_MIXING = 0.15  # of each channel into each
_OFFSET = 0.08  # in spreads
_SHADING = 0.06  # in spreads
_CURVE = 0.15  # how far the gain of bright values differs from that of dark ones
_NOISE = 0.03  # in spreads

_ELASTIC_SPACING = 24  # cells between independent displacements
_CLUTTER_KINDS = 7  # of which all but three leave the picture as it is
_SHADING_KNOTS = 3  # along each side


class CropSource:
    """An example as the network sees it, from which crops are drawn."""

    def __init__(self, example: Example, network: FineTunedNetwork, rings: bool) -> None:
        self._network = network
        self._augmentation = _UPRIGHT if network.upright else _WHOLE if network.side else _CROP
        cells = network.cells_in(example.image)
        grid, values = channel_values(example.image, cells)
        self.factor = round(grid.spacing)  # by which the example is shrunk
        self._steps = np.divide(cells.step, self.factor)
        targets = target_planes(example, self.factor, self._steps.mean(), rings)
        self._outlined = np.flatnonzero(targets[..., WEIGHT if example.partial else FILLED])
        if example.partial and (guessed := with_pseudo_labels(example, network.radius)):
            is_known = targets[..., WEIGHT] > 0
            targets = target_planes(guessed, self.factor, self._steps.mean(), rings)
            targets[~is_known, WEIGHT] *= _PSEUDO_LABEL_WEIGHT
        self._planes = np.dstack([values, targets])

    @property
    def targets(self) -> np.ndarray:
        """The targets of the whole example, shrunk by `factor`."""
        return self._planes[..., -TARGET_PLANES:]

    def draw(self, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the network's inputs and targets for a square of `side` cells."""
        zoom = rng.uniform(*self._augmentation.zoom)
        places = self._places(side, zoom, rng)
        crop = interpolate(self._planes, places.T).reshape(side, side, -1)
        values, targets = np.split(crop, [-TARGET_PLANES], axis=2)
        # These two are constant over an object, so they must not be blended at its edge.
        rows, columns = np.rint(places).astype(int).reshape(2, side, side)
        height, width = self._planes.shape[:2]
        nearest = self.targets[rows.clip(0, height - 1), columns.clip(0, width - 1)]
        targets[..., INSTANCE] = nearest[..., INSTANCE]
        targets[..., RADIUS] = nearest[..., RADIUS] / (self._steps.mean() * np.exp(zoom))
        if self._network.side:
            values = _with_clutter(values, targets[..., FILLED], rng)
        return self._network.planes(_with_colour_jitter(values, rng)), targets

    def _places(self, side: int, zoom: float, rng: np.random.Generator) -> np.ndarray:
        """Return (2, side × side) places in the planes: turned, mirrored, rescaled and bent."""
        augmentation = self._augmentation
        angle = rng.uniform(-1, 1) * augmentation.angle
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        scales = np.exp(zoom + rng.normal(0, _STRETCH, 2))
        scales[1] *= rng.choice([-1, 1]) if augmentation.mirrored else 1
        grid = np.indices((side, side)) - (side - 1) / 2
        grid += _ELASTIC_DISPLACEMENT * _smooth_noise(2, side, side // _ELASTIC_SPACING + 1, rng)
        offsets = (self._steps[:, None] * turn * scales) @ grid.reshape(2, -1)

        shape = np.array(self._planes.shape[:2])
        if self._network.side:
            middle = shape * rng.normal(0.5, augmentation.shift * np.exp(zoom), 2) - 0.5
            return offsets + middle[:, None]
        if len(self._outlined) and rng.random() < _FOREGROUND_SHARE:
            pixel = np.unravel_index(rng.choice(self._outlined), tuple(shape))
            middle = pixel + _OFF_CENTRE * side * self._steps * rng.uniform(-1, 1, 2)
        else:
            middle = shape * rng.random(2)
        return mirrored(offsets + middle[:, None], shape[:, None])


def _smooth_noise(count: int, side: int, knots: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, side, side) fields that run straight between random knots."""
    weights = np.maximum(1 - abs(np.linspace(0, knots - 1, side)[:, None] - np.arange(knots)), 0)
    return weights @ rng.standard_normal((count, knots, knots)) @ weights.T


def _with_clutter(picture: np.ndarray, filled: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add what photographs of one object may show, and a handful of examples seldom do.

    That is hairs, dark corners or a marker, any of which may have more contrast than the object.
    """
    side, _, channels = picture.shape
    rows, columns = np.indices((side, side)) - (side - 1) / 2
    direction = rng.uniform(0, 2 * np.pi)
    across, along = np.cos(direction), np.sin(direction)
    match rng.integers(_CLUTTER_KINDS):
        case 0:
            offsets = across * rows + along * columns + 3 * _smooth_noise(1, side, 3, rng)[0]
            opacity = 1.0 * (offsets % rng.uniform(8, side / 2) < rng.uniform(0.5, 1.5))
        case 1:
            opacity = expit((np.hypot(rows, columns) - rng.uniform(0.45, 0.65) * side) / 2)
        case 2:
            distance = np.hypot(rows - across * side / 2, columns - along * side / 2)
            opacity = (distance < rng.uniform(0.1, 0.3) * side) * (filled == 0)
        case _:
            return picture
    shade = rng.normal(-1, 0.3, channels) * np.exp(rng.uniform(-1, 1.6))
    picture = picture + (opacity[..., None] * (shade - picture)).astype(np.float32)
    # A real picture is brought to its own range, in which the clutter counts too.
    low, median, high = np.percentile(picture, SPREAD_PERCENTILES, axis=(0, 1))
    return np.asarray((picture - median) / max((high - low).max(), _NOISE), np.float32)


def _with_colour_jitter(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the picture with another gain, balance of channels, lighting and noise."""
    side, _, channels = picture.shape
    mixing = np.eye(channels) + rng.normal(0, _MIXING / np.sqrt(channels), (channels, channels))
    mixing *= np.exp(rng.normal(0, _GAIN) + rng.normal(0, _MIXING, channels))
    planes = picture.reshape(-1, channels).T.copy()
    planes += rng.normal(0, _CURVE) * abs(planes)
    planes = mixing.astype(np.float32) @ planes
    planes += rng.normal(0, _OFFSET, (channels, 1))
    planes += _SHADING * _smooth_noise(channels, side, _SHADING_KNOTS, rng).reshape(channels, -1)
    planes += rng.normal(0, _NOISE) * rng.standard_normal(planes.shape, np.float32)
    return planes.T.reshape(picture.shape)
