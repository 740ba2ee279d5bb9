"""The shipped weights, as plain arrays, and the small perceptrons among them."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

FOLDER = Path(__file__).parent

Weights = Mapping[str, np.ndarray]


@cache
def load_weights(name: str) -> Weights:
    """Return the arrays of the "network", of its "level_scorer" or of its "candidate_scorer"."""
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return {key: arrays[key].astype(np.float32) for key in arrays}


def perceptron(weights: Weights, features: np.ndarray) -> np.ndarray:
    """Return a value from 0 to 1 for each row of features, by one hidden layer."""
    hidden = np.tanh(features @ weights["hidden"] + weights["hidden_bias"])
    return expit(hidden @ weights["output"] + weights["output_bias"])
