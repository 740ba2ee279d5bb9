"""Registration over rotation, start point and warping, and the elastic distance that is left."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from topotrace.curves.rings import signed_area
from topotrace.shape.srvf import as_curve, as_outline, points_at, resample, to_srvf
from topotrace.shape.warping import align, slopes_up_to

CIRCLE = as_outline(np.exp(2j * np.pi * np.arange(256) / 256))

_ROUGH_POINTS = 32
_FINE_POINTS = 160
_RIGID_POINTS = 2048
_ROUGH_SLOPES = slopes_up_to(3)
_FINE_SLOPES = slopes_up_to(6)
_MAX_STARTS = 3  # rough registrations that are tried on all points
_MATCH_MARGIN = 0.03  # they must match within this of the best
_FINAL_STEPS = 5
_PIN_ADVANCE = 0.38  # near the golden section, so that the pins spread evenly round the curve


@dataclass(frozen=True)
class Registration:
    """A registration lays a curve on a reference. It holds the O and γ of equation 2."""

    match: float  # the cosine of the distance
    rotation: complex  # takes the curve onto the reference
    times: np.ndarray  # for each vertex of the reference, the share of the way round the curve


def shape_distance(a: np.ndarray, b: np.ndarray, *, rough: bool = False) -> float:
    """Measure the elastic distance between two closed outlines.

    The distance is equation 2 in Luo and Strait's appendix A. It ignores position, size, rotation,
    start point and direction.

    Parameters
    ----------
    a, b : (N, 2) array
        The outlines. They may have different numbers of points.
    rough : bool
        A rough distance is several times faster and blind to fine detail, for sorting many
        outlines.

    Returns
    -------
    distance : float
        The distance in radians, from 0 for the same shape to at most π/2.

    Examples
    --------
    >>> import numpy as np
    >>> import topotrace as tt
    >>> square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    >>> round(tt.shape_distance(square, 5 * square + 2), 2)
    0.0
    >>> round(tt.shape_distance(square, square * (1, 4)), 1)
    0.3
    """
    # A fixed order makes the distance exactly symmetric.
    first, second = sorted(map(as_curve, (a, b)), key=_compactness)
    reference = resample(first, _ROUGH_POINTS if rough else _FINE_POINTS)
    return float(np.arccos(min(register(reference, second).match, 1)))


def _compactness(curve: np.ndarray) -> float:
    return signed_area(as_outline(curve)) / abs(np.roll(curve, 1) - curve).sum() ** 2


def register(reference: np.ndarray, curve: np.ndarray) -> Registration:
    """Register a curve by trying every start on a few points, then the best ones on all."""
    p = to_srvf(resample(reference, _ROUGH_POINTS))
    q = to_srvf(resample(curve, _ROUGH_POINTS))
    products = np.empty(_ROUGH_POINTS, complex)
    for start in range(_ROUGH_POINTS):
        rolled = np.concatenate([q[start:], q[:start]])
        products[start] = align(p, rolled, _unit(np.vdot(rolled, p)), _ROUGH_SLOPES).product
    matches = abs(products)
    is_peak = (matches >= np.roll(matches, 1)) & (matches >= np.roll(matches, -1))
    peaks = np.flatnonzero(is_peak & (matches > matches.max() - _MATCH_MARGIN))
    kept = 1 if len(reference) == _ROUGH_POINTS else _MAX_STARTS
    peaks = peaks[np.argsort(-matches[peaks])][:kept]
    starts = [(int(peak) / _ROUGH_POINTS, _unit(products[peak])) for peak in peaks]
    starts.append(_register_rigidly(reference, curve))
    tried = [improve(reference, curve, start, rotation, steps=1) for start, rotation in starts]
    best = max(tried, key=attrgetter("match"))
    improved = improve(reference, curve, best.times[0], best.rotation, _FINAL_STEPS)
    return max(best, improved, key=attrgetter("match"))


def improve(
    reference: np.ndarray, curve: np.ndarray, start: float, rotation: complex, steps: int
) -> Registration:
    """Improve a registration by alternating warping and rotation.

    Each step pins the curves together at another pair of points, which lets the start slide.
    """
    count = len(reference)
    p = to_srvf(reference)
    grid = np.arange(count) / count
    best = Registration(-1.0, rotation, grid)
    pin = 0
    for _ in range(steps):
        q = to_srvf(points_at(curve, start + grid))
        warp = align(np.roll(p, -pin), q, rotation, _FINE_SLOPES)
        times = np.roll(start + warp.positions / count, pin) % 1
        rotation = _unit(warp.product)
        if abs(warp.product) > best.match:
            best = Registration(abs(warp.product), rotation, times)
        pin = (pin + round(_PIN_ADVANCE * count)) % count
        start = times[pin]
    return best


def _register_rigidly(reference: np.ndarray, curve: np.ndarray) -> tuple[float, complex]:
    """Return the best start and rotation without warping, to a small fraction of a side."""
    p, q = (np.fft.fft(to_srvf(resample(each, _RIGID_POINTS))) for each in (reference, curve))
    products = np.fft.fft(p * q.conj())
    best = int(np.argmax(abs(products)))
    return best / _RIGID_POINTS, _unit(products[best])


def _unit(number: complex) -> complex:
    return complex(np.exp(1j * np.angle(number)))
