"""Square-root velocity functions of polygons, and the unit sphere that they lie on."""

import numpy as np

from topotrace.curves.rings import oriented, signed_area
from topotrace.errors import TopoTraceError


def as_curve(outline: np.ndarray) -> np.ndarray:
    """An outline in our orientation, starting furthest from its middle wherever it was begun."""
    outline = np.array(outline, float)
    if outline.shape[1:] != (2,) or not np.isfinite(outline).all() or signed_area(outline) == 0:
        raise TopoTraceError("An outline must be (N, 2) finite points that enclose some area.")
    curve = oriented(outline) @ np.array([1, 1j])
    return np.roll(curve, -np.argmax(abs(curve - at(curve, np.arange(256) / 256).mean())))


def as_outline(curve: np.ndarray) -> np.ndarray:
    return np.column_stack([curve.real, curve.imag])


def at(curve: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The points at these shares of the way round, by arc length."""
    loop = np.append(curve, curve[0])
    along = np.append(0, np.cumsum(abs(loop[1:] - loop[:-1])))
    return np.interp(times % 1 * along[-1], along, loop)


def to_srvf(points: np.ndarray) -> np.ndarray:
    """One value for each side, scaled to unit norm, which removes position and size."""
    sides = np.append(points[1:], points[0]) - points
    lengths = abs(sides) + 1e-300
    return sides / np.sqrt(lengths * lengths.sum())


def to_points(q: np.ndarray) -> np.ndarray:
    """The polygon of length one, starting at the origin."""
    return np.append(0, np.cumsum(q * abs(q))[:-1])


def inner(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b).real)


def closed_srvf(q: np.ndarray) -> np.ndarray:
    """A nearby unit SRVF whose curve closes, by Newton's method on the gap between its ends."""
    for _ in range(30):
        q = q / np.sqrt(inner(q, q))
        size = abs(q) + 1e-300
        gap = (q * size).sum()
        if abs(gap) < 1e-9:
            break
        normals = np.array([size + q * q.real / size, 1j * size + q * q.imag / size])
        steps = np.linalg.solve((normals.conj() @ normals.T).real, [-gap.real, -gap.imag])
        q = q + steps @ normals
    return q


def arc(a: np.ndarray, b: np.ndarray) -> float:
    return float(2 * np.arcsin(min(np.sqrt(inner(a - b, a - b)) / 2, 1)))


def exp_map(q: np.ndarray, tangent: np.ndarray) -> np.ndarray:
    angle = np.sqrt(inner(tangent, tangent))
    return np.cos(angle) * q + np.sinc(angle / np.pi) * tangent


def log_map(q: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (other - inner(q, other) * q) / np.sinc(arc(q, other) / np.pi)


def transport(tangent: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Parallel transport along the great circle."""
    return tangent - inner(tangent, end) / (1 + inner(start, end)) * (start + end)
