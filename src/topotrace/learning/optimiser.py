"""Moving a layer's weights along their gradient: Muon and Adam.

References
----------
Jordan et al., "Muon: an optimizer for hidden layers in neural networks", 2024.
Kingma and Ba, "Adam: a method for stochastic optimization", ICLR, 2015.
"""

import numpy as np

_MOMENTUM = 0.8
_ADAM_BETA_2 = 0.99
_ADAM_SHARE = 0.25  # of the rate
_EPSILON = 1e-12
# This odd polynomial, applied a few times, brings every singular value near to one.
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 4


class LayerOptimiser:
    """Muon for a hidden layer's weights, and Adam for its bias and for the last layer.

    Muon steps equally far in every direction of the momentum. Each output's step is in proportion
    to its weights, whose sizes differ since a batch normalisation was folded into them.
    """

    def __init__(self, layer: np.ndarray, is_hidden: bool) -> None:
        self.layer = layer
        self._first_adam_row = len(layer) - 1 if is_hidden else 0
        self._norms = np.linalg.norm(layer[: self._first_adam_row], axis=0)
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
            self.layer[:split] -= rate * self._norms * orthogonalised(nesterov * self._norms)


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
