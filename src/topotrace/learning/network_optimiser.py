"""How a layer moves in answer to its gradients."""

import numpy as np

_MOMENTUM = 0.9
_SQUARES_MEMORY = 0.99
_WEIGHT_DECAY = 0.03
_ADAM_SHARE = 0.25  # of the rate
_TINY = 1e-12
# This odd polynomial, applied a few times, brings every singular value near to one.
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4


class LayerOptimiser:
    """Muon for a hidden layer's weights, and Adam for its bias and for the last layer.

    Muon (Jordan et al. 2024) steps equally far in every direction of the momentum. That makes up
    for the lack of normalising layers, whose statistics would be poor in so small a batch.
    """

    def __init__(self, layer: np.ndarray, is_hidden: bool) -> None:
        self.layer = layer
        self._first_adam_row = len(layer) - 1 if is_hidden else 0
        self._momentum = np.zeros_like(layer)
        self._squares = np.zeros_like(layer[self._first_adam_row :])
        self._steps = 0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        """Move the layer, in place."""
        self._steps += 1
        split = self._first_adam_row
        self._momentum += (1 - _MOMENTUM) * (gradient - self._momentum)
        self._squares += (1 - _SQUARES_MEMORY) * (gradient[split:] ** 2 - self._squares)
        spread = np.sqrt(self._squares / (1 - _SQUARES_MEMORY**self._steps)) + _TINY
        self.layer[split:] -= _ADAM_SHARE * rate * self._momentum[split:] / spread
        if split:
            ahead = _MOMENTUM * self._momentum[:split] + (1 - _MOMENTUM) * gradient[:split]
            self.layer[:split] *= 1 - rate * _WEIGHT_DECAY
            self.layer[:split] -= rate * orthogonalised(ahead)


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """Return the matrix with its singular values near to one, by Newton-Schulz iteration."""
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (np.linalg.norm(matrix) + _TINY)
    # The iteration runs on the small Gram matrix, and the tall one is multiplied once.
    gram = matrix.T @ matrix
    identity = product = np.eye(len(gram), dtype=matrix.dtype)
    for _ in range(_ITERATIONS):
        factor = linear * identity + cubic * gram + quintic * (gram @ gram)
        product = product @ factor
        gram = factor @ gram @ factor
    return matrix @ product
