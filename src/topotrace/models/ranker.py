"""The part of a model that tells which candidates are objects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from topotrace.evidence.features import select_features

_FEWEST = 5  # with fewer right or wrong candidates, nothing is learnt
_MIN_SPREAD = 0.02  # keeps a feature that hardly varies from being magnified
_INVERSE_PENALTY = 0.3
_MAX_ITERATIONS = 300
_MAX_LOG_ODDS = 30


class Ranker(Protocol):
    kind: ClassVar[str]  # its tag in a model file

    def probabilities(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the chance that each candidate is an object, given its features by name."""


@dataclass(frozen=True, eq=False)
class LogisticRanker:
    """A logistic regression on named features."""

    kind: ClassVar[str] = "logistic"
    features: tuple[str, ...]
    weights: np.ndarray  # one for each feature, and then the intercept

    @classmethod
    def fit(
        cls, features: Mapping[str, np.ndarray], correctness: np.ndarray
    ) -> "LogisticRanker | None":
        """Fit to each candidate's correctness, from 0 to 1. Return None if there are too few."""
        from sklearn.linear_model import LogisticRegression

        if min(correctness.sum(), (1 - correctness).sum()) < _FEWEST:
            return None
        samples = np.column_stack(list(features.values()))
        mean = samples.mean(axis=0)
        spread = samples.std(axis=0) + _MIN_SPREAD
        # Each candidate enters once as right and once as wrong, weighted by how far it is either.
        regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=_MAX_ITERATIONS).fit(
            np.tile((samples - mean) / spread, (2, 1)),
            np.repeat([True, False], len(samples)),
            sample_weight=np.append(correctness, 1 - correctness),
        )
        weights = regression.coef_[0] / spread
        return cls(tuple(features), np.append(weights, regression.intercept_[0] - weights @ mean))

    def with_weight(self, feature: str, weight: float) -> "LogisticRanker":
        """Return the ranker with one weight set, for what is known without examples."""
        weights = self.weights.copy()
        weights[self.features.index(feature)] = weight
        return LogisticRanker(self.features, weights)

    def probabilities(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        samples = np.column_stack(select_features(features, self.features))
        log_odds = samples @ self.weights[:-1] + self.weights[-1]
        return 1 / (1 + np.exp(-np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)))
