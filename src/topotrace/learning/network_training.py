"""Training the U-Net, a step at a time."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from topotrace.evidence.convolution import single_threaded_products
from topotrace.evidence.network import UNet
from topotrace.evidence.network_layers import DEPTH, FILLED, MAPS, Pass, layer_shapes
from topotrace.learning.examples import Example
from topotrace.learning.network_crops import CropSource
from topotrace.learning.network_optimiser import LayerOptimiser
from topotrace.learning.network_scale import choose_view
from topotrace.learning.network_targets import UNKNOWN, WEIGHT
from topotrace.models.model import Model
from topotrace.threads import run_in_parallel

_WIDTHS = (32, 48, 64, 64)
_SHARDS = 2  # whatever the number of cores, so that the sums are always the same
_CROP = 96  # working pixels
_CROPS_IN_SHARD = 2
_STEPS = 1100
_QUICK_CROP = 64
_QUICK_STEPS = 180
_SEED = 0

_RATE = 0.02
_WARM_UP = 0.03  # the share of the schedule over which the rate rises
_COOL_DOWN = 0.7  # and that over which it falls to nothing
_VARIANCE_GAIN = 1.5  # rectifying halves the variance, and the skipped paths add to it
_LAST_LAYER_GAIN = 0.1  # so that the first answers are undecided
_DEPTH_WEIGHT = 2.0
_UNKNOWN_WEIGHT = 0.05


class NetworkTraining:
    """A network in training. Call `step` until `done` reaches `steps`.

    `model` gives the objects' sizes. A `quick` schedule is about a seventh as long. The same
    examples and calls give the same network, on any number of cores.
    """

    def __init__(self, examples: Sequence[Example], model: Model, quick: bool = False) -> None:
        self.view, rings = choose_view(examples, model)
        self._sources = {example: CropSource(example, self.view, rings) for example in examples}
        crop, steps = (_QUICK_CROP, _QUICK_STEPS) if quick else (_CROP, _STEPS)
        self._side = self.view.side or crop
        # A whole picture may be larger than a crop, and the schedule must cost no more for that.
        crops = _CROPS_IN_SHARD * (crop / self._side) ** 2
        self._crops_in_shard = max(round(crops), 1)
        self.steps: int = round(steps * min(crops / self._crops_in_shard, 1))
        self.done: int = 0

        rng = np.random.default_rng(_SEED)
        self._shard_rngs = rng.spawn(_SHARDS)
        self._layers = initial_layers(self.view.plane_count, _WIDTHS, rng)
        self._optimisers = [
            LayerOptimiser(layer, is_hidden=layer is not self._layers[-1]) for layer in self._layers
        ]

    def step(self, examples: Sequence[Example] | None = None) -> None:
        """Learn from one batch, drawn from these of the examples, or by default from all."""
        sources = [self._sources[example] for example in examples or self._sources]
        progress = (self.done + 0.5) / self.steps
        rate = _RATE * max(min(progress / _WARM_UP, 1, (1 - progress) / _COOL_DOWN), 0)
        with single_threaded_products():
            shards = run_in_parallel(
                [partial(self._gradients, sources, rng) for rng in self._shard_rngs]
            )
            for optimiser, *gradients in zip(self._optimisers, *shards, strict=True):
                optimiser.step(sum(gradients[1:], gradients[0]), rate)
        self.done += 1

    def targets(self, example: Example) -> np.ndarray:
        """Return what `target_planes` gave for one of the examples."""
        return self._sources[example].targets

    def network(self) -> UNet:
        """Return a copy of the network as it is now."""
        return UNet(self.view, tuple(layer.copy() for layer in self._layers))

    def _gradients(
        self, sources: Sequence[CropSource], rng: np.random.Generator
    ) -> list[np.ndarray]:
        chosen = rng.integers(len(sources), size=self._crops_in_shard)
        crops = [sources[index].draw(self._side, rng) for index in chosen]
        pictures, targets = (np.stack(each) for each in zip(*crops, strict=True))
        forward = Pass(self._layers, pictures, learning=True)
        return forward.gradients(loss_slopes(forward.log_odds, targets))


def learn_network(examples: Sequence[Example], model: Model) -> UNet:
    """Train a network to the end. Partly outlined images get the quick schedule."""
    training = NetworkTraining(examples, model, quick=all(each.partial for each in examples))
    while training.done < training.steps:
        training.step()
    return training.network()


def initial_layers(
    planes: int, widths: Sequence[int], rng: np.random.Generator
) -> list[np.ndarray]:
    """Draw weights that keep the activations' size from layer to layer. Biases start at 0."""
    layers = []
    for rows, columns in layer_shapes(planes, widths):
        layer = rng.normal(0, np.sqrt(_VARIANCE_GAIN / rows), (rows, columns)).astype(np.float32)
        layer[-1] = 0
        layers.append(layer)
    layers[-1] *= _LAST_LAYER_GAIN
    return layers


def loss_slopes(log_odds: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the slopes, by the log odds, of the maps' weighted cross-entropy.

    A pixel that nobody outlined counts as background, but weakly, and the less the more it looks
    like an object. So the objects among such pixels are not unlearnt.
    """
    chances = expit(log_odds)
    slopes = (chances - targets[..., :MAPS]) * targets[..., WEIGHT, None]
    if targets[..., UNKNOWN].any():
        doubt = 1 - chances[..., FILLED]
        slopes += chances * (_UNKNOWN_WEIGHT * doubt * targets[..., UNKNOWN])[..., None]
    slopes[..., DEPTH] *= _DEPTH_WEIGHT
    slopes /= slopes.size
    return slopes
