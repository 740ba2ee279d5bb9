"""Replacing the slices of a z-stack that were lost or are far too dim."""

import logging
from collections.abc import Generator

import numpy as np

from topotrace.imaging.filters import shrink
from topotrace.stacks.planes import SURVEYED, Planes, StackProgress

logger = logging.getLogger(__name__)

_BLOCK = 4  # pixels; means of such blocks have little noise
_MAX_RUN = 3  # slices
_MAX_CONTRAST = 0.6  # of the slices on both sides
_MIN_CORRELATION = 0.3  # between those two, which must show the same objects
_MAX_TAPER = 0.8  # where the contrast falls faster towards a gap, objects end there


def with_lost_slices_filled(
    planes: Planes, max_run: int
) -> Generator[StackProgress, None, tuple[Planes, set[int]]]:
    """Return the planes with the lost ones interpolated from good ones, and which those were.

    At most `max_run` in a row count as lost.
    """

    def coarse(z: int) -> np.ndarray:
        pixels = np.nan_to_num(planes.read(z).astype(float), posinf=0, neginf=0)
        return shrink(np.ascontiguousarray(pixels - pixels.mean(axis=(0, 1)), np.float32), _BLOCK)

    def are_alike(first: int, last: int) -> bool:
        one, other = (coarse(z).ravel().astype(float) for z in (first, last))
        return bool(one @ other > _MIN_CORRELATION * np.linalg.norm(one) * np.linalg.norm(other))

    contrasts = np.zeros(planes.count)
    for z in range(planes.count):
        contrasts[z] = coarse(z).std(dtype=float)
        yield StackProgress(SURVEYED, [])
    drops = _sudden_drops(contrasts, min(max_run, _MAX_RUN))
    ends = {z: sides for z, sides in drops.items() if are_alike(*sides)}
    if ends:
        logger.info("These slices are taken from their neighbours: %s.", sorted(ends))

    def read(z: int) -> np.ndarray:
        if z not in ends:
            return planes.read(z)
        first, last = ends[z]
        share, above = (z - first) / (last - first), planes.read(first)
        return ((1 - share) * above + share * planes.read(last)).astype(above.dtype)

    return planes._replace(read=read), set(ends)


def _sudden_drops(contrasts: np.ndarray, max_run: int) -> dict[int, tuple[int, int]]:
    """Find the sudden, short drops in contrast. Give their slices the good ones on both sides."""
    ends: dict[int, tuple[int, int]] = {}
    count = len(contrasts)
    for length in range(1, max_run + 1):
        for first in range(count - length - 1):
            last = first + length + 1
            sides, beyond = (
                contrasts[[first, last]],
                contrasts[[max(first - 1, 0), min(last + 1, count - 1)]],
            )
            is_dim = contrasts[first + 1 : last].max() < _MAX_CONTRAST * sides.min()
            if is_dim and (sides >= _MAX_TAPER * beyond).any():
                ends |= dict.fromkeys(range(first + 1, last), (first, last))
    return ends
