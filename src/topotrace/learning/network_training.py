"""Training the U-Net a step at a time: initial weights, loss, schedule and optimiser.

References
----------
Ronneberger, Fischer and Brox, "U-Net: convolutional networks for biomedical image segmentation",
MICCAI, 2015.
"""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from topotrace.evidence.convolution import single_threaded_products
from topotrace.evidence.network import UNet
from topotrace.evidence.network_layers import DEPTH, FILLED, MAPS, Pass, layer_shapes
from topotrace.learning.examples import Example
from topotrace.learning.network_targets import UNKNOWN, WEIGHT
from topotrace.learning.old_augmentation import CropSource
from topotrace.learning.old_network_scale import choose_view
from topotrace.models.model import Model
from topotrace.threads import run_in_parallel

logger = logging.getLogger(__name__)

_WIDTHS = (32, 48, 64, 64)
_SHARDS = 2  # whatever the number of cores, so that the sums are always the same
_CROP = 96  # working pixels
_CROPS_IN_SHARD = 2
_STEPS = 1100
_QUICK_CROP = 64
_QUICK_STEPS = 180
_SEED = 0

_LEARNING_RATE = 0.02
_WARM_UP = 0.03  # the share of the schedule over which the rate rises
_COOL_DOWN = 0.7  # and that over which it falls to nothing
_VARIANCE_GAIN = 1.5  # rectifying halves the variance, and the skipped paths add to it
_LAST_LAYER_GAIN = 0.1  # so that the first log odds are near zero
_DEPTH_WEIGHT = 2.0
_UNKNOWN_WEIGHT = 0.05

_MOMENTUM = 0.9
_ADAM_BETA_2 = 0.99
_WEIGHT_DECAY = 0.03
_ADAM_SHARE = 0.25  # of the rate
_EPSILON = 1e-12
# This odd polynomial, applied a few times, brings every singular value near to one.
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 4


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
        logger.info("Training for %d steps, %.2f pixels to one.", self.steps, self.view.spacing)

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
        rate = _LEARNING_RATE * max(min(progress / _WARM_UP, 1, (1 - progress) / _COOL_DOWN), 0)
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
        return forward.gradients(loss_gradient(forward.log_odds, targets))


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


def loss_gradient(log_odds: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the gradient of the maps' weighted cross-entropy with respect to the log odds.

    A pixel that nobody outlined counts as background, but weakly, and the less the more it looks
    like an object. So the objects among such pixels are not unlearnt.
    """
    probabilities = expit(log_odds)
    gradient = (probabilities - targets[..., :MAPS]) * targets[..., WEIGHT, None]
    if targets[..., UNKNOWN].any():
        background = 1 - probabilities[..., FILLED]
        gradient += (
            probabilities * (_UNKNOWN_WEIGHT * background * targets[..., UNKNOWN])[..., None]
        )
    gradient[..., DEPTH] *= _DEPTH_WEIGHT
    gradient /= gradient.size
    return gradient


class LayerOptimiser:
    """Muon for a hidden layer's weights, and Adam for its bias and for the last layer.

    Muon steps equally far in every direction of the momentum. That makes up
    for the lack of normalising layers, whose statistics would be poor in so small a batch.

    References
    ----------
    Jordan et al., "Muon: an optimizer for hidden layers in neural networks", 2024.
    Kingma and Ba, "Adam: a method for stochastic optimization", ICLR, 2015.
    """

    def __init__(self, layer: np.ndarray, is_hidden: bool) -> None:
        self.layer = layer
        self._first_adam_row = len(layer) - 1 if is_hidden else 0
        self._momentum = np.zeros_like(layer)
        self._second_moment = np.zeros_like(layer[self._first_adam_row :])
        self._steps = 0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        """Move the layer, in place."""
        self._steps += 1
        split = self._first_adam_row
        self._momentum += (1 - _MOMENTUM) * (gradient - self._momentum)
        self._second_moment += (1 - _ADAM_BETA_2) * (gradient[split:] ** 2 - self._second_moment)
        spread = np.sqrt(self._second_moment / (1 - _ADAM_BETA_2**self._steps)) + _EPSILON
        self.layer[split:] -= _ADAM_SHARE * rate * self._momentum[split:] / spread
        if split:
            nesterov = _MOMENTUM * self._momentum[:split] + (1 - _MOMENTUM) * gradient[:split]
            self.layer[:split] *= 1 - rate * _WEIGHT_DECAY
            self.layer[:split] -= rate * orthogonalised(nesterov)


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """Return the matrix with its singular values near to one, by Newton-Schulz iteration."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (np.linalg.norm(matrix) + _EPSILON)
    # The iteration runs on the small Gram matrix, and the tall one is multiplied once.
    gram = matrix.T @ matrix
    identity = product = np.eye(len(gram), dtype=matrix.dtype)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        factor = linear * identity + cubic * gram + quintic * (gram @ gram)
        product = product @ factor
        gram = factor @ gram @ factor
    return matrix @ product
