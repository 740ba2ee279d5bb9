"""Images of any dimension as flat arrays with a margin, so that a neighbour is an offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage as ndi


@dataclass(frozen=True)
class Lattice:
    shape: tuple[int, ...]

    @property
    def padded_shape(self) -> tuple[int, ...]:
        return tuple(size + 2 for size in self.shape)

    def flat(self, image: np.ndarray, margin: Any = 0) -> np.ndarray:
        padded = np.full(self.padded_shape, margin, image.dtype)
        padded[(slice(1, -1),) * len(self.shape)] = image
        return padded.ravel()

    def image(self, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(self.padded_shape)[(slice(1, -1),) * len(self.shape)]

    @cached_property
    def margin(self) -> np.ndarray:
        return self.flat(np.zeros(self.shape, bool), True)

    def offsets(self, steps: Sequence[Sequence[int]]) -> np.ndarray:
        return np.array(steps) @ np.cumprod((1, *self.padded_shape[:0:-1]))[::-1]

    def neighbours(self, *, full: bool) -> np.ndarray:
        """Offsets to the pixels that share a face, or with `full` any corner."""
        steps = [step for step in product((-1, 0, 1), repeat=len(self.shape)) if any(step)]
        return self.offsets([step for step in steps if full or sum(map(abs, step)) == 1])

    def label(self, members: np.ndarray, *, full: bool) -> tuple[np.ndarray, int]:
        structure = np.ones((3,) * len(self.shape)) if full else None
        labels, count = ndi.label(members.reshape(self.padded_shape), structure)
        return labels.ravel(), count
