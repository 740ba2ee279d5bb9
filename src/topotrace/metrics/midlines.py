"""The length of a bent object, such as a worm or a bacterium, along its middle."""

from typing import Any

import numpy as np

from topotrace.compiled import kernel
from topotrace.curves.region import Region
from topotrace.curves.rings import closed, signed_area

_PLACES = 128  # round the outline, where a tip may be
_COARSE_STEP = 4  # places
_PAIRS = 12  # of points on the two sides, by which a choice of tips is judged
_POINTS = _PLACES * _PAIRS
_SEGMENT = 4.0  # pixels; shorter ones would add the outline's steps to the length
_MAX_SEGMENTS = 64
_TILT = 0.377  # no straight side is likely to have this slope, so one vertex lies furthest
_UNEQUAL_SIDES_COST = 4.0
_TIE = 1e-4  # relative; more than a file's rounding of the outline
_MAX_OUTSIDE = 1.0  # pixels


def midline_length(piece: Region, spacing: np.ndarray) -> float:
    """Return the length from tip to tip of the line halfway between an object's two sides.

    The tips are the two points of the outline between which its sides lie closest together.
    Holes count as filled. It is NaN if the line leaves the object, as in a branched one.
    """
    outline = piece.outline[:: 1 if signed_area(piece.outline) > 0 else -1]
    ring, pixel = np.ascontiguousarray(closed(outline) * spacing), float(max(spacing))
    line = _midline(ring, _SEGMENT * pixel)
    return float(_length_inside(line, ring, _MAX_OUTSIDE * pixel))


@kernel
def _length_inside(line: np.ndarray, ring: np.ndarray, tolerance: float) -> float:
    """Return a line's length, or NaN if one of its inner points is well outside the ring."""
    length = 0.0
    for i in range(1, len(line)):
        row, column = line[i, 0], line[i, 1]
        length += np.hypot(row - line[i - 1, 0], column - line[i - 1, 1])
        crossings, nearest = 0, np.inf
        for j in range(1, len(ring)):
            down, across = ring[j, 0] - ring[j - 1, 0], ring[j, 1] - ring[j - 1, 1]
            y, x = row - ring[j - 1, 0], column - ring[j - 1, 1]
            if (ring[j, 0] > row) != (ring[j - 1, 0] > row) and x < y * across / down:
                crossings += 1
            size = down * down + across * across
            share = min(max((y * down + x * across) / size, 0.0), 1.0) if size > 0 else 0.0
            y, x = y - share * down, x - share * across
            nearest = min(nearest, y * y + x * x)
        if crossings % 2 == 0 and nearest > tolerance * tolerance:
            return np.nan
    return length


@kernel
def _midline(ring: np.ndarray, segment: float) -> np.ndarray:
    along, start = np.zeros(len(ring)), 0
    for i in range(1, len(ring)):
        down, across = ring[i, 0] - ring[i - 1, 0], ring[i, 1] - ring[i - 1, 1]
        along[i] = along[i - 1] + np.hypot(down, across)
        if ring[i, 0] - ring[start, 0] < _TILT * (ring[start, 1] - ring[i, 1]):
            start = i  # so that it does not matter where the outline begins
    length = along[-1]
    if length == 0:
        return ring[:2].copy()
    points, side = np.empty((_POINTS, 2)), 0
    for i in range(_POINTS):
        place = (along[start] + i * length / _POINTS) % length
        if place < along[side]:
            side = 0
        while along[side + 1] <= place:
            side += 1
        share = (place - along[side]) / (along[side + 1] - along[side])
        for axis in range(2):
            points[i, axis] = ring[side, axis] + share * (ring[side + 1, axis] - ring[side, axis])
    # Plain constants would make numba compile the search once more, for their values.
    limits: Any = np.int64(0), np.int64(_PLACES - 1), _PLACES // 4, _PLACES // 2
    step: Any = np.int64(_COARSE_STEP)
    for _ in range(2):  # coarse, then fine
        tip, span = _best_tips(points, limits, step)
        limits, step = (tip - step, tip + step, span - step, span + step), 1
    segments = min(max(int(length / 2 / segment), 2), _MAX_SEGMENTS)
    line = np.empty((segments + 1, 2))
    for i in range(segments + 1):
        left = (tip * _PAIRS + i * span * _PAIRS // segments) % _POINTS
        right = (tip * _PAIRS - i * (_PLACES - span) * _PAIRS // segments) % _POINTS
        for axis in range(2):
            line[i, axis] = (points[left, axis] + points[right, axis]) / 2
    return line


@kernel
def _best_tips(points: np.ndarray, limits: tuple[int, int, int, int], step: int) -> tuple[int, int]:
    """Return the place of one tip, and how many places further the other is."""
    min_tip, max_tip, min_span, max_span = limits
    least, best = np.inf, (min_tip, min_span)
    for tip in range(min_tip, max_tip + 1, step):
        for span in range(min_span, max_span + 1, step):
            widths = 0.0
            for pair in range(1, _PAIRS):
                left = (tip * _PAIRS + pair * span) % _POINTS
                right = (tip * _PAIRS - pair * (_PLACES - span)) % _POINTS
                for axis in range(2):
                    widths += (points[left, axis] - points[right, axis]) ** 2
            # In a round object any tips fit about as well, and only opposite ones give its length.
            widths *= 1 + _UNEQUAL_SIDES_COST * (1 - 2 * span / _PLACES) ** 2
            if widths < least * (1 - _TIE):  # rounding must not decide between equals
                least, best = widths, (tip, span)
    return best
