"""A small pixel classifier on multiscale features, for objects that values alone do not tell."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from topotrace.evidence.adapter import complete_evidence
from topotrace.evidence.evidence import Evidence, ObjectPrior
from topotrace.evidence.features import pixel_features, select_features
from topotrace.evidence.framed_features import framed_features
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

OUTSIDE, RIM, CORE = range(3)  # rims keep touching objects apart

_WORKING_THICKNESS = 25  # an image is shrunk until its objects are about so many pixels thick
_MAX_LOG_ODDS = 6
_OUTPUT_BLUR = 0.8
_PIXELS_AT_ONCE = 16_384

_HIDDEN_LAYERS = (48, 24)
_STEPS = 2500
_EPOCHS = (4, 100)  # the fewest and the most
_BATCH = 256
_WEIGHT_DECAY = 0.01
_LEARNING_RATE = 3e-3
_MIN_SPREAD = 1e-3


@dataclass(frozen=True, eq=False)
class PixelClassifier:
    """A perceptron on named pixel features. The last row of each layer is its bias."""

    kind: ClassVar[str] = "classifier"
    features: tuple[str, ...]
    layers: tuple[np.ndarray, ...]
    direction: np.ndarray | None = None  # with one, it reads the features of a framed object

    @staticmethod
    def describe(values: np.ndarray, direction: np.ndarray | None) -> dict[str, np.ndarray]:
        """Return the features that a classifier with this direction can read."""
        return pixel_features(values) if direction is None else framed_features(values, direction)

    @staticmethod
    def shrink_factor(thickness: float) -> int:
        """Return the factor by which an image is shrunk, both for training and for use."""
        return max(round(thickness / _WORKING_THICKNESS), 1)

    @classmethod
    def fit(
        cls, features: tuple[str, ...], samples: np.ndarray, classes: np.ndarray
    ) -> "PixelClassifier":
        """Train on (N, features) samples, each of which is OUTSIDE, RIM or CORE."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        mean = samples.mean(axis=0)
        spread = samples.std(axis=0) + _MIN_SPREAD
        batch = min(_BATCH, len(classes))
        network = MLPClassifier(
            _HIDDEN_LAYERS,
            alpha=_WEIGHT_DECAY,
            batch_size=batch,
            learning_rate_init=_LEARNING_RATE,
            max_iter=int(np.clip(_STEPS * batch / len(classes), *_EPOCHS)),
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit((samples - mean) / spread, classes)
        # The first layer takes over the standardisation.
        weights, biases = network.coefs_, network.intercepts_
        biases[0] = biases[0] - (mean / spread) @ weights[0]
        weights[0] = weights[0] / spread[:, None]
        layers = (np.vstack(pair).astype(np.float32) for pair in zip(weights, biases, strict=True))
        return cls(features, tuple(layers))

    def evidence(self, image: NormalisedImage, prior: ObjectPrior) -> Evidence:
        factor = self.shrink_factor(prior.thickness)
        described = self.describe(image.values(factor), self.direction)
        features = np.stack(select_features(described, self.features))
        log_odds = np.clip(self._predict(features), -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
        inside, cores = (blur(plane, _OUTPUT_BLUR) for plane in log_odds)
        return complete_evidence(Grid.of(inside, factor), inside, prior, cores)

    def _predict(self, features: np.ndarray) -> np.ndarray:
        """Turn (features, H, W) into the (2, H, W) log odds of being inside and of being a core."""
        columns = features.reshape(len(features), -1)
        log_odds = np.empty((2, columns.shape[1]), np.float32)
        *hidden_layers, last_layer = self.layers
        for start in range(0, columns.shape[1], _PIXELS_AT_ONCE):
            pixels = slice(start, start + _PIXELS_AT_ONCE)
            activations = columns[:, pixels]
            for layer in hidden_layers:
                activations = np.maximum(layer[:-1].T @ activations + layer[-1:].T, 0)
            outside, rim, core = last_layer[:-1].T @ activations + last_layer[-1:].T
            log_odds[0, pixels] = np.logaddexp(rim, core) - outside
            log_odds[1, pixels] = core - np.logaddexp(rim, outside)
        return log_odds.reshape(2, *features.shape[1:])
