"""Registration over rotation, start point and warping, and the elastic distance that is left."""

from dataclasses import dataclass

import numpy as np

from topotrace.curves.rings import signed_area
from topotrace.shape.srvf import as_curve, as_outline, at, to_srvf
from topotrace.shape.warping import align, step_table

_ROUGH_POINTS, _FINE_POINTS = 32, 160
_ROUGH_STEPS, _FINE_STEPS = step_table(3), step_table(6)
CIRCLE = as_outline(np.exp(2j * np.pi * np.arange(256) / 256))


@dataclass(frozen=True)
class Registration:
    match: float  # the cosine of the distance
    turn: complex  # takes the curve onto the reference
    times: np.ndarray  # for each vertex of the reference, the share of the way round the curve


def shape_distance(a: np.ndarray, b: np.ndarray, *, rough: bool = False) -> float:
    """The elastic distance between two closed outlines, in radians from 0 to π/2.

    It ignores position, size, rotation, start point and direction. `rough` is several times
    faster and blind to fine detail, for sorting many outlines.
    """
    # A fixed order makes the distance exactly symmetric.
    first, second = sorted(map(as_curve, (a, b)), key=_compactness)
    count = _ROUGH_POINTS if rough else _FINE_POINTS
    return float(np.arccos(min(register(at(first, np.arange(count) / count), second).match, 1)))


def _compactness(curve: np.ndarray) -> float:
    return signed_area(as_outline(curve)) / abs(np.roll(curve, 1) - curve).sum() ** 2


def register(reference: np.ndarray, curve: np.ndarray) -> Registration:
    """Try every start on a few points, then improve the best ones on all."""
    count, grid = len(reference), np.arange(_ROUGH_POINTS) / _ROUGH_POINTS
    p, q = to_srvf(at(reference, grid)), to_srvf(at(curve, grid))
    products = np.empty(_ROUGH_POINTS, complex)
    for start in range(_ROUGH_POINTS):
        rolled = np.concatenate([q[start:], q[:start]])
        products[start] = align(p, rolled, _unit(np.vdot(rolled, p)), *_ROUGH_STEPS)[0]
    matches = abs(products)
    peaks = np.flatnonzero((matches >= np.roll(matches, 1)) & (matches >= np.roll(matches, -1)))
    peaks = peaks[np.argsort(-matches[peaks])][: 1 if count == _ROUGH_POINTS else 3]
    starts = [(grid[i], _unit(products[i])) for i in peaks if matches[i] > matches.max() - 0.03]
    found = [
        improve(reference, curve, start, turn, 1)
        for start, turn in [*starts, _rigid(reference, curve)]
    ]
    best = max(found, key=lambda registration: registration.match)
    return max(best, improve(reference, curve, best.times[0], best.turn, 5), key=lambda r: r.match)


def improve(
    reference: np.ndarray, curve: np.ndarray, start: float, turn: complex, rounds: int
) -> Registration:
    """Alternate warping and rotation. The two are pinned at another pair of points each round,
    which lets the start slide."""
    count, anchor = len(reference), 0
    p, grid = to_srvf(reference), np.arange(count) / count
    best = Registration(-1.0, turn, grid)
    for _ in range(rounds):
        q = to_srvf(at(curve, start + grid))
        product, warp = align(np.roll(p, -anchor), q, turn, *_FINE_STEPS)
        times, turn = np.roll(start + warp / count, anchor) % 1, _unit(product)
        if abs(product) > best.match:
            best = Registration(abs(product), turn, times)
        anchor = (anchor + round(0.38 * count)) % count
        start = times[anchor]
    return best


def _rigid(reference: np.ndarray, curve: np.ndarray) -> tuple[float, complex]:
    """The best start and turn without warping, to a small fraction of a side."""
    grid = np.arange(2048) / 2048
    p, q = (np.fft.fft(to_srvf(at(points, grid))) for points in (reference, curve))
    products = np.fft.fft(p * q.conj())
    best = np.argmax(abs(products))
    return grid[best], _unit(products[best])


def _unit(number: complex) -> complex:
    return complex(np.exp(1j * np.angle(number)))
