"""Telling whether two arrays hold the same pixels, without keeping either."""

import hashlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

_WHOLE_BYTES = 200_000_000  # an array on disk that is larger than this is only sampled
_WINDOWS, _WINDOW_SIDE = 9, 256


def fingerprint(pixels: Any) -> str:
    """Return a digest of an array's shape, type and values. The array may be lazy."""
    in_memory = type(pixels) is np.ndarray
    return _digest(pixels, "whole" if in_memory or size_of(pixels) <= _WHOLE_BYTES else "sampled")


def has_fingerprint(pixels: Any, expected: str) -> bool:
    """Say whether these are the pixels that gave `expected`, be they lazy now or not."""
    return _digest(pixels, expected.partition(":")[0]) == expected


def size_of(pixels: Any) -> int:
    """Return the bytes that an array takes once it is read."""
    return math.prod(pixels.shape) * np.dtype(pixels.dtype).itemsize


def _digest(pixels: Any, extent: str) -> str:
    dtype = np.dtype(pixels.dtype).newbyteorder("<")
    shape = tuple(map(int, pixels.shape))
    digest = hashlib.sha256(f"{dtype.name} {shape}".encode())
    for part in _slabs(pixels) if extent == "whole" else _windows(pixels):
        digest.update(np.ascontiguousarray(part, dtype).data)
    return f"{extent}:{digest.hexdigest()[:32]}"


def _slabs(pixels: Any) -> Iterator[Any]:
    length = pixels.shape[0]
    step = max(length * _WHOLE_BYTES // max(size_of(pixels), 1), 1)
    return (pixels[start : start + step] for start in range(0, length, step))


def _windows(pixels: Any) -> Iterator[Any]:
    """Yield windows along the diagonal. They are wide along the two longest axes only."""
    longest = np.argsort(pixels.shape, kind="stable")[-2:]
    sides = [_WINDOW_SIDE if axis in longest else 1 for axis in range(len(pixels.shape))]
    for share in np.linspace(0, 1, _WINDOWS):
        pairs = zip(pixels.shape, sides, strict=True)
        spans = [(round(share * max(size - side, 0)), side) for size, side in pairs]
        yield pixels[tuple(slice(start, start + side) for start, side in spans)]
