"""A volume in a temporary file, so that memory does not grow with a stack's depth."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Any

import numpy as np

BATCH = 2_000_000  # so many voxels are worked on at once, or one plane if that has more


class DiskArray:
    """An array that starts as zeros, and is read and written by slices along its axes.

    Only one plane is mapped at a time, since mapped pages count as the process's memory.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self._dtype = shape, np.dtype(dtype)
        self._plane_bytes = int(np.prod(shape[1:])) * self._dtype.itemsize
        self._file = TemporaryFile()  # noqa: SIM115
        self._file.truncate(shape[0] * self._plane_bytes)

    def __del__(self) -> None:
        self._file.close()

    def __getitem__(self, box: tuple[slice, ...]) -> np.ndarray:
        return np.stack([np.array(self._plane(z)[box[1:]]) for z in range(self.shape[0])[box[0]]])

    def __setitem__(self, box: tuple[slice, ...], values: np.ndarray) -> None:
        for z, plane in zip(range(self.shape[0])[box[0]], values, strict=True):
            self._plane(z)[box[1:]] = plane

    def slabs(self) -> Iterator[slice]:
        """Yield the runs of planes that are small enough to be held in memory."""
        count, depth = self.shape[0], max(BATCH // (self.shape[1] * self.shape[2]), 1)
        return (slice(start, min(start + depth, count)) for start in range(0, count, depth))

    def _plane(self, z: int) -> np.ndarray:
        return np.memmap(self._file, self._dtype, "r+", z * self._plane_bytes, self.shape[1:])
