"""The pixel classifier of stored models of formats 1 and 2. It is run, but no longer trained."""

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

_WORKING_THICKNESS = 25  # an image is shrunk until its objects are about so many pixels thick
_MAX_LOG_ODDS = 6
_OUTPUT_BLUR = 0.8
_PIXELS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class PixelClassifier:
    """A perceptron on named pixel features. The last row of each layer is its bias."""

    kind: ClassVar[str] = "classifier"
    features: tuple[str, ...]
    layers: tuple[np.ndarray, ...]
    direction: np.ndarray | None = None  # with one, it reads the features of a framed object

    def evidence(self, image: NormalisedImage, prior: ObjectPrior) -> Evidence:
        factor = max(round(prior.thickness / _WORKING_THICKNESS), 1)
        values = image.values(factor)
        if self.direction is None:
            described = pixel_features(values)
        else:
            described = framed_features(values, self.direction)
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
