"""A small pixel classifier on multiscale features, for objects that values alone do not tell."""

import warnings
from dataclasses import dataclass

import numpy as np

from topotrace.imaging.background import flattened, leading_channel
from topotrace.imaging.filters import blur, curvatures

OUTSIDE, RIM, CORE = range(3)  # rims keep touching objects apart
_SCALES = (0.7, 1.5, 3.0, 6.0, 12.0)
_HIDDEN = (48, 24)
_STEPS = 2500


def pixel_features(values: np.ndarray) -> np.ndarray:
    """(features, H, W). All are relative to the image's own background and range."""
    flat = flattened(values)
    planes, previous = [], 0.0
    for scale in _SCALES:
        flat, previous = blur(flat, np.sqrt(scale**2 - previous**2)), scale
        lead = leading_channel(flat) if flat.shape[2] == 1 else np.linalg.norm(flat, axis=2)
        lead = np.ascontiguousarray(lead)
        planes += [*np.moveaxis(flat, 2, 0), *(curvatures(lead) * scale**2)]
        planes.append(scale * np.hypot(*np.gradient(np.pad(lead, 1, "edge")))[1:-1, 1:-1])
        if scale == _SCALES[0]:
            fine = lead
        else:
            planes.append(np.sqrt(blur((fine - lead) ** 2, scale)))
    return np.stack(planes)


@dataclass(frozen=True)
class Classifier:
    """A perceptron with two hidden layers. Each layer's last row is its bias."""

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, classes: np.ndarray) -> "Classifier":
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        middle, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
        batch = min(256, len(classes))
        epochs = int(np.clip(_STEPS * batch / len(classes), 4, 100))
        network = MLPClassifier(
            _HIDDEN,
            alpha=0.01,
            batch_size=batch,
            learning_rate_init=3e-3,
            max_iter=epochs,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit((features - middle) / spread, classes)
        weights, biases = network.coefs_, network.intercepts_
        biases[0], weights[0] = (
            biases[0] - (middle / spread) @ weights[0],
            weights[0] / spread[:, None],
        )
        return cls(
            *(np.vstack(layer).astype(np.float32) for layer in zip(weights, biases, strict=True))
        )

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """For (features, H, W), the log odds of being inside and of being a core, as (2, H, W)."""
        columns = features.reshape(len(features), -1)
        odds = np.empty((2, columns.shape[1]), np.float32)
        for start in range(0, columns.shape[1], 16_384):
            part = columns[:, start : start + 16_384]
            for layer in (self.first, self.second):
                part = np.maximum(layer[:-1].T @ part + layer[-1:].T, 0)
            outside, rim, core = self.last[:-1].T @ part + self.last[-1:].T
            odds[0, start : start + 16_384] = np.logaddexp(rim, core) - outside
            odds[1, start : start + 16_384] = core - np.logaddexp(rim, outside)
        return odds.reshape(2, *features.shape[1:])
