"""Two layers that turn the encoder's features into the same maps as the U-Net gives."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from topotrace.evidence.network_layers import MAPS
from topotrace.pretrained.dino import FEATURES

CELLS = 2  # outputs along each side of a patch
_HIDDEN = 32
_NEIGHBOURS = tuple(product(range(3), repeat=2))  # the second layer reads 3 × 3 patches
# The last row of each layer holds its biases.
HEAD_SHAPES = ((FEATURES + 1, _HIDDEN), (len(_NEIGHBOURS) * _HIDDEN + 1, CELLS**2 * MAPS))


class HeadPass:
    """One run of the head on (rows, columns, FEATURES) features. It gives `log_odds` by cell."""

    def __init__(self, layers: Sequence[np.ndarray], features: np.ndarray) -> None:
        first, self._second = layers
        self._grid = rows, columns = features.shape[:2]
        self._features = features.reshape(-1, FEATURES).astype(np.float32, copy=False)
        self._hidden = np.maximum(self._features @ first[:-1] + first[-1], 0)
        padded = np.pad(self._hidden.reshape(rows, columns, -1), ((1, 1), (1, 1), (0, 0)))
        around = [padded[r : r + rows, c : c + columns] for r, c in _NEIGHBOURS]
        self._around = np.dstack(around).reshape(rows * columns, -1)
        outputs = self._around @ self._second[:-1] + self._second[-1]
        by_cell = outputs.reshape(rows, columns, CELLS, CELLS, MAPS).swapaxes(1, 2)
        self.log_odds: np.ndarray = by_cell.reshape(rows * CELLS, columns * CELLS, MAPS)

    def gradients(self, grad: np.ndarray) -> list[np.ndarray]:
        """Return each layer's gradient, given that of `log_odds`."""
        rows, columns = self._grid
        by_patch = grad.reshape(rows, CELLS, columns, CELLS, MAPS).swapaxes(1, 2)
        grad_outputs = by_patch.reshape(rows * columns, -1)
        grad_neighbours = (grad_outputs @ self._second[:-1].T).reshape(rows, columns, -1, _HIDDEN)
        padded = np.zeros((rows + 2, columns + 2, _HIDDEN), grad_neighbours.dtype)
        for index, (r, c) in enumerate(_NEIGHBOURS):
            padded[r : r + rows, c : c + columns] += grad_neighbours[:, :, index]
        grad_hidden = padded[1:-1, 1:-1].reshape(-1, _HIDDEN) * (self._hidden > 0)
        return [
            np.vstack([inputs.T @ grad_output, grad_output.sum(axis=0)])
            for inputs, grad_output in ((self._features, grad_hidden), (self._around, grad_outputs))
        ]
