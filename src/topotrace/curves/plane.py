"""The place of a 2D plane in a stack."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Plane(NamedTuple):
    """A plane of an array: the two axes that it spans, and its index along the others.

    The axes ascend, whichever way they are shown. The default is the plane of a 2D image.
    """

    axes: tuple[int, int] = (0, 1)
    position: tuple[int, ...] = ()

    @classmethod
    def at(cls, position: Sequence[int]) -> "Plane":
        """Return the plane that spans the last two axes, at this index along the others."""
        return cls((len(position), len(position) + 1), tuple(position))

    @property
    def spans_last_axes(self) -> bool:
        return self.axes[0] == len(self.position)

    @property
    def other_axes(self) -> list[int]:
        return [axis for axis in range(len(self.position) + 2) if axis not in self.axes]

    def moved(self, axis: int, index: int) -> "Plane":
        """Return the parallel plane at another index along one of the other axes."""
        position = list(self.position)
        position[self.other_axes.index(axis)] = index
        return self._replace(position=tuple(position))

    def shape_in(self, shape: Sequence[int]) -> tuple[int, int]:
        """Return the plane's height and width in a stack of this shape."""
        return shape[self.axes[0]], shape[self.axes[1]]

    def indexer(self, window: tuple[slice, slice] = np.s_[:, :]) -> tuple[int | slice, ...]:
        """Return the index that takes a window of this plane out of its stack."""
        where: list[int | slice] = list(self.position)
        for axis, span in zip(self.axes, window, strict=True):
            where.insert(axis, span)
        return tuple(where)

    def embed(self, points: np.ndarray) -> np.ndarray:
        """Return (N, 2) points of the plane in the coordinates of the whole stack."""
        embedded = np.empty((len(points), len(self.position) + 2))
        embedded[:, self.axes] = points
        embedded[:, self.other_axes] = self.position
        return embedded
