"""Training a head on the encoder's features beside the fine-tuning, a step at a time."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from topotrace.evidence.convolution import single_threaded_products
from topotrace.evidence.encoder_network import EncoderNetwork
from topotrace.evidence.network_layers import FILLED
from topotrace.evidence.patch_head import CELLS, HEAD_SHAPES, HeadPass
from topotrace.evidence.patch_view import WINDOW, Stretch, whole_stretches, window_picture
from topotrace.imaging.grid import interpolate_rows_and_columns
from topotrace.learning.examples import Example
from topotrace.learning.fine_tuning import FineTuning
from topotrace.learning.losses import outline_gradient
from topotrace.learning.network_targets import UNKNOWN, WEIGHT
from topotrace.learning.optimiser import LayerOptimiser
from topotrace.pretrained import dino
from topotrace.pretrained.encoders import DINO

_WINDOWS = 20  # to encode, unless there are more examples than that
_MAX_WINDOWS_IN_EXAMPLE = 6
_ZOOM = (-0.7, 0.25)  # the range of its logarithm
_SEED = 0

_HEAD_STEPS = 360
_LEARNING_RATE = 0.003
_DROPOUT = 0.5  # the share of the features that a step does not see
_MIN_DEVIATION = 1e-3
_INITIAL_GAIN = 0.3  # as a share of those that would keep the activations' size
_MAX_SIMILARITY = 0.2  # of background, where 0 is the unknown patches' mean and 1 the objects'
_HEAD_SHARE = 0.5


class _Sample(NamedTuple):
    """A window's features, and the targets for its cells."""

    features: np.ndarray
    targets: np.ndarray


class EncoderTraining:
    """It is used as the `FineTuning` beside it is, once each of its `encodings` has been called."""

    def __init__(self, tuning: FineTuning) -> None:
        self._tuning = tuning
        self._rng = rng = np.random.default_rng(_SEED)
        self._samples: dict[Example, list[_Sample]] = {example: [] for example in tuning.sources}
        self._layers = [
            rng.normal(0, _INITIAL_GAIN / np.sqrt(shape[0]), shape).astype(np.float32)
            for shape in HEAD_SHAPES
        ]
        self._optimisers = [LayerOptimiser(layer, is_hidden=False) for layer in self._layers]

    @property
    def steps(self) -> int:
        return self._tuning.steps

    @steps.setter
    def steps(self, steps: int) -> None:
        self._tuning.steps = steps

    @property
    def done(self) -> int:
        return self._tuning.done

    def encodings(self) -> list[Callable[[], None]]:
        """Return the tasks that encode the examples. Each takes about a second."""
        count = int(np.clip(_WINDOWS // len(self._samples), 1, _MAX_WINDOWS_IN_EXAMPLE))
        return [partial(self._encode, example) for _ in range(count) for example in self._samples]

    def step(self, examples: Sequence[Example] | None = None) -> None:
        """Learn a little from these of the examples, or by default from all."""
        samples = [each for example in examples or self._samples for each in self._samples[example]]
        rate = _LEARNING_RATE * (1 - self.done / self.steps)
        before, after = (_HEAD_STEPS * done // self.steps for done in (self.done, self.done + 1))
        with single_threaded_products():
            for index in self._rng.integers(len(samples), size=after - before):
                self._train_step(samples[index], rate)
        self._tuning.step(examples)

    def network(self) -> EncoderNetwork:
        """Return a copy of what has been learnt, with the features' scaling in its first layer."""
        (first, second), (means, deviations) = self._layers, self._statistics
        weights = first[:-1] / deviations[:, None]
        first = np.vstack([weights, first[-1] - (means[:, None] * weights).sum(axis=0)])
        return EncoderNetwork(DINO, (first, second.copy()), _HEAD_SHARE, self._tuning.network())

    @cached_property
    def _statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of each feature."""
        plain = [samples[0].features for samples in self._samples.values()]
        features = np.concatenate([each.reshape(-1, dino.FEATURES) for each in plain])
        deviations = features.std(axis=0, dtype=np.float32)
        return features.mean(axis=0, dtype=np.float32), np.maximum(deviations, _MIN_DEVIATION)

    def _train_step(self, sample: _Sample, rate: float) -> None:
        means, deviations = self._statistics
        kept = self._rng.random(dino.FEATURES) >= _DROPOUT
        features = sample.features - means
        features *= kept / (deviations * (1 - _DROPOUT))
        forward = HeadPass(self._layers, features)
        gradients = forward.gradients(outline_gradient(forward.log_odds, sample.targets))
        for optimiser, gradient in zip(self._optimisers, gradients, strict=True):
            optimiser.step(gradient, rate)

    def _encode(self, example: Example) -> None:
        """Add a sample: the example as it is at first, and then mirrored, turned and rescaled."""
        image, view, rng = example.image, self._tuning.start, self._rng
        number = len(self._samples[example])
        source = self._tuning.sources[example]
        targets, factor = source.targets, source.factor
        stretches = whole_stretches(image, None if view.side else view.spacing)
        outlined = np.argwhere(targets[..., WEIGHT if example.partial else FILLED])
        middle = factor * rng.choice(outlined) if len(outlined) else rng.random(2) * image.shape
        zoom = np.exp(rng.uniform(*_ZOOM)) if number else 1.0
        rows, columns = (
            _window_round(place, whole, zoom)
            for place, whole in zip(middle, stretches, strict=True)
        )
        picture = window_picture(image, rows, columns)
        targets = interpolate_rows_and_columns(
            targets, rows.places(CELLS, factor), columns.places(CELLS, factor)
        )
        if number % 2:
            picture, targets = picture[:, ::-1], targets[:, ::-1]
        if number and not view.upright:
            turns = int(rng.integers(4))
            picture, targets = np.rot90(picture, turns), np.rot90(targets, turns)
        features = dino.describe(picture).astype(np.float32)
        self._samples[example].append(
            _Sample(features, _ignoring_similar_patches(features, targets))
        )


def _ignoring_similar_patches(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return targets in which unknown patches that resemble the objects do not count at all.

    The features tell even like objects apart, so the head would learn to drop those not outlined.
    """
    by_patch = targets.reshape(len(features), CELLS, -1, CELLS, targets.shape[2]).mean(axis=(1, 3))
    sides = by_patch[..., FILLED], by_patch[..., UNKNOWN]
    if not all(side.any() for side in sides):
        return targets
    outlined, unknown = (np.tensordot(side, features, 2) / side.sum() for side in sides)
    step = outlined - unknown
    is_unlike = (features - unknown) @ step < _MAX_SIMILARITY * (step @ step)
    masked = targets.copy()
    masked[..., UNKNOWN] *= is_unlike.repeat(CELLS, axis=0).repeat(CELLS, axis=1)
    return masked


def _window_round(place: float, whole: Stretch, zoom: float) -> Stretch:
    """Return the window that is as nearly centred on a place as the frame allows."""
    length = whole.patches * whole.patch
    patches = max(round(whole.patches * zoom), 1)
    patch = length / patches
    if patches <= WINDOW:
        return Stretch(0, patch, patches)
    start = np.clip(place - patch * WINDOW / 2, 0, length - patch * WINDOW)
    return Stretch(float(start), patch, WINDOW)
