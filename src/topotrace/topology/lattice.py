"""This module lays images out as flat arrays with a margin, so that a neighbour is an offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy import ndimage as ndi


@dataclass(frozen=True)
class Lattice:
    """A lattice is the pixels of an image of any dimension, with a margin one pixel wide."""

    shape: tuple[int, ...]

    @property
    def padded_shape(self) -> tuple[int, ...]:
        return tuple(size + 2 for size in self.shape)

    def flat(self, image: np.ndarray, margin: Any = 0) -> np.ndarray:
        """Copy an image into a flat array, whose margin gets the given value."""
        padded = np.full(self.padded_shape, margin, image.dtype)
        padded[(slice(1, -1),) * len(self.shape)] = image
        return padded.ravel()

    def image(self, flat: np.ndarray) -> np.ndarray:
        """Return a view of a flat array as an image, without the margin."""
        return flat.reshape(self.padded_shape)[(slice(1, -1),) * len(self.shape)]

    @cached_property
    def margin(self) -> np.ndarray:
        """Mark the margin in a flat mask."""
        return self.flat(np.zeros(self.shape, bool), True)

    def offsets(self, steps: Sequence[Sequence[int]]) -> np.ndarray:
        """Convert steps along the axes into offsets in a flat array."""
        shape = self.padded_shape
        strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return np.array(steps) @ np.array(strides)

    def neighbours(self, *, full: bool) -> np.ndarray:
        """Return the offsets to the pixels that share a face or, with `full`, any corner."""
        steps = [step for step in product((-1, 0, 1), repeat=len(self.shape)) if any(step)]
        return self.offsets([step for step in steps if full or sum(map(abs, step)) == 1])

    def label(self, members: np.ndarray, *, full: bool) -> tuple[np.ndarray, int]:
        """Number the connected components of a flat mask from 1, and count them."""
        structure = np.ones((3,) * len(self.shape)) if full else None
        labels, count = ndi.label(members.reshape(self.padded_shape), structure)
        return labels.ravel(), count
