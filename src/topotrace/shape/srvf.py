"""Square-root velocity functions (SRVFs) of polygons, and the unit sphere that they lie on.

The definitions are those of Luo and Strait's appendix A.
"""

import numpy as np

from topotrace.curves.rings import oriented, signed_area
from topotrace.errors import TopoTraceError

_CENTRE_POINTS = 256
_CLOSING_STEPS = 30
_CLOSED_GAP = 1e-9  # between the ends of a curve of length one


def as_curve(outline: np.ndarray) -> np.ndarray:
    """Return an outline as a curve in our orientation, which starts furthest from its centre."""
    outline = np.array(outline, float)
    if outline.shape[1:] != (2,) or not np.isfinite(outline).all() or signed_area(outline) == 0:
        raise TopoTraceError("An outline must be (N, 2) finite points that enclose some area.")
    curve = as_complex(oriented(outline))
    centre = resample(curve, _CENTRE_POINTS).mean()
    return np.roll(curve, -np.argmax(abs(curve - centre)))


def as_complex(outline: np.ndarray) -> np.ndarray:
    """Return (N, 2) rows and columns as complex points, in the same order."""
    return outline @ np.array([1, 1j])


def as_outline(curve: np.ndarray) -> np.ndarray:
    """Return complex points as (N, 2) rows and columns."""
    return np.column_stack([curve.real, curve.imag])


def points_at(curve: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the points at these shares of the way round, by arc length."""
    loop = np.append(curve, curve[0])
    along = np.append(0, np.cumsum(abs(loop[1:] - loop[:-1])))
    return np.interp(times % 1 * along[-1], along, loop)


def resample(curve: np.ndarray, count: int) -> np.ndarray:
    """Return so many points, evenly spaced round the curve."""
    return points_at(curve, np.arange(count) / count)


def to_srvf(points: np.ndarray) -> np.ndarray:
    """Return q = β′ / √|β′| for each side, at unit norm, which removes position and size."""
    sides = np.append(points[1:], points[0]) - points
    lengths = abs(sides) + 1e-300
    return sides / np.sqrt(lengths * lengths.sum())


def to_points(q: np.ndarray) -> np.ndarray:
    """Return an SRVF's polygon β = ∫ q·|q|, which has length one and starts at the origin."""
    return np.append(0, np.cumsum(q * abs(q))[:-1])


def inner(a: np.ndarray, b: np.ndarray) -> float:
    """Return the L² inner product."""
    return float(np.vdot(a, b).real)


def closed_srvf(q: np.ndarray) -> np.ndarray:
    """Return a nearby unit SRVF whose curve closes, by Newton's method on the gap."""
    for _ in range(_CLOSING_STEPS):
        q = q / np.sqrt(inner(q, q))
        size = abs(q) + 1e-300
        gap = (q * size).sum()
        if abs(gap) < _CLOSED_GAP:
            break
        normals = np.array([size + q * q.real / size, 1j * size + q * q.imag / size])
        steps = np.linalg.solve((normals.conj() @ normals.T).real, [-gap.real, -gap.imag])
        q = q + steps @ normals
    return q


def arc(a: np.ndarray, b: np.ndarray) -> float:
    """Return the great-circle distance between two unit SRVFs."""
    return float(2 * np.arcsin(min(np.sqrt(inner(a - b, a - b)) / 2, 1)))


def exp_map(q: np.ndarray, tangent: np.ndarray) -> np.ndarray:
    """Return the SRVF that is reached from `q` along a tangent vector."""
    angle = np.sqrt(inner(tangent, tangent))
    return np.cos(angle) * q + np.sinc(angle / np.pi) * tangent


def log_map(q: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the tangent vector at `q` that leads to another SRVF."""
    return (other - inner(q, other) * q) / np.sinc(arc(q, other) / np.pi)


def transport(tangent: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Carry a tangent vector along the great circle, by parallel transport."""
    return tangent - inner(tangent, end) / (1 + inner(start, end)) * (start + end)
