"""The size and shape of an object, from its polygons, in the calibration's unit."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from topotrace.curves.calibration import Calibration
from topotrace.curves.region import Region
from topotrace.curves.rings import closed, side_lengths, signed_area
from topotrace.metrics.midlines import midline_length

_ROUNDING = 0.02  # pixels by which a file or a widened neck may move a corner
_HALF_PIXEL = 0.5
_AXIS_IN_DEVIATIONS = 4  # an ellipse's axis is this many standard deviations of its points


class Ferets(NamedTuple):
    """The maximum and minimum distance between parallel lines that hold a shape."""

    maximum: float
    minimum: float


def measure_shape(pieces: Sequence[Region], calibration: Calibration) -> dict[str, Any]:
    """Return an object's shape columns, and those of a ring if it has a hole."""
    spacing = np.array(calibration.spacing)
    outlines = [piece.outline * spacing for piece in pieces]
    points = np.concatenate(outlines)
    hull = shapely.convex_hull(shapely.linestrings(points))
    area = sum(map(calibration.area, pieces))
    filled_area = sum(abs(signed_area(outline)) for outline in outlines)
    outer_length = sum(smooth_length(piece.outline, spacing) for piece in pieces)
    corner = points.min(axis=0)
    (top, left), (height, width) = corner.tolist(), (points.max(axis=0) - corner).tolist()
    major, minor = _ellipse_axes([outline - corner for outline in outlines])
    ferets = _ferets(hull)
    length = sum(midline_length(piece, spacing) for piece in pieces)
    columns: dict[str, Any] = {
        "circularity": _share(4 * math.pi * filled_area, outer_length**2),
        "solidity": _share(area, hull.area),
        "major_axis": major,
        "minor_axis": minor,
        "feret_max": ferets.maximum,
        "feret_min": ferets.minimum,
        "midline_length": None if math.isnan(length) else length,
        "box_top": top,
        "box_left": left,
        "box_height": height,
        "box_width": width,
    }
    if holes := [hole for piece in pieces for hole in piece.holes]:
        hole_area = sum(abs(signed_area(hole * spacing)) for hole in holes)
        midline = (outer_length + sum(smooth_length(hole, spacing) for hole in holes)) / 2
        columns["hole_area"] = hole_area
        columns["wall_thickness"] = area / midline if midline else math.nan
        columns["g_ratio"] = math.sqrt(_share(hole_area, filled_area))
        columns["axon_diameter"] = 2 * math.sqrt(hole_area / math.pi)
        columns["fibre_diameter"] = 2 * math.sqrt(filled_area / math.pi)
        columns["invented_wall"] = int(any(x.invented_wall for x in pieces if x.holes))
    return columns


def touches_frame(pieces: Sequence[Region], shape: Sequence[int]) -> bool:
    """Tell whether an object reaches into the outermost rows or columns of a plane."""
    margin = _HALF_PIXEL - _ROUNDING
    return any(
        min(top, left, shape[0] - 1 - bottom, shape[1] - 1 - right) < margin
        for top, left, bottom, right in (piece.bounds for piece in pieces)
    )


def smooth_length(ring: np.ndarray, spacing: np.ndarray) -> float:
    """Return a ring's length with its pixel steps cut off, from the middle of side to side.

    A step is a corner between a side along a row and one along a column, of which one is no
    longer than a pixel. Other corners stay, so a rectangle or a smooth outline keeps its length.
    """
    sides = _sides(ring)
    if not _is_square_corner(sides).any():
        return float(np.hypot(*(sides * spacing).T).sum())
    # Points in the middle of a straight side would make it look like several short ones.
    ring = ring[(np.sign(sides) != np.sign(_previous(sides))).any(axis=1) | sides.all(axis=1)]
    sides = _sides(ring)
    lengths = np.hypot(*sides.T)
    is_short = np.minimum(lengths, _previous(lengths)) < 1 + _ROUNDING
    is_step = _is_square_corner(sides) & is_short
    points = np.stack([ring, ring + sides / 2], axis=1)
    is_kept = np.column_stack([~is_step, np.ones(len(ring), bool)])
    return float(side_lengths(points[is_kept] * spacing).sum())


def _sides(ring: np.ndarray) -> np.ndarray:
    return closed(ring)[1:] - ring


def _previous(values: np.ndarray) -> np.ndarray:
    """Return what comes before each value round a ring, several times faster than `np.roll`."""
    return np.concatenate([values[-1:], values[:-1]])


def _is_square_corner(sides: np.ndarray) -> np.ndarray:
    """Tell where a side along a row starts from one along a column, or the other way round."""
    along_row, along_column = (np.abs(sides) < _ROUNDING).T
    return (along_row & _previous(along_column)) | (along_column & _previous(along_row))


def _share(part: float, whole: float) -> float:
    return min(part / whole, 1.0) if whole else math.nan


def _ellipse_axes(outlines: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return the axes of the ellipse that has the second moments of the filled outlines."""
    area, first_moment, second_moment = 0.0, np.zeros(2), np.zeros((2, 2))
    for outline in outlines:  # each side makes a triangle with the origin
        start, end = outline, closed(outline)[1:]
        areas = (start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0]) / 2
        areas *= np.sign(areas.sum())
        both = start + end
        area += areas.sum()
        first_moment += areas @ both / 3
        second_moment += sum((each.T * areas) @ each for each in (start, end, both)) / 12
    if not area:
        return math.nan, math.nan
    centre = first_moment / area
    variances = np.linalg.eigvalsh(second_moment / area - np.outer(centre, centre))
    minor, major = (_AXIS_IN_DEVIATIONS * np.sqrt(np.maximum(variances, 0))).tolist()
    return major, minor


def _ferets(hull: shapely.Geometry) -> Ferets:
    """Return the Feret diameters of a convex hull, by rotating callipers."""
    if not hull.area:
        return Ferets(hull.length, 0.0)
    ring = shapely.get_coordinates(hull)
    if signed_area(ring) < 0:
        ring = ring[::-1]
    corners, sides = ring[:-1], np.diff(ring, axis=0)
    angles = np.arctan2(sides[:, 1], sides[:, 0])
    order = np.argsort(angles)
    turned = np.where(angles > 0, angles - np.pi, angles + np.pi)
    opposite = order[np.searchsorted(angles[order], turned) % len(order)]
    # Its neighbours are tried too, since either end of a parallel side may be the farther.
    spans = corners[(opposite + np.array([[-1], [0], [1]])) % len(order)] - corners
    widths = (sides[:, 0] * spans[..., 1] - sides[:, 1] * spans[..., 0]) / np.hypot(*sides.T)
    return Ferets(float(np.hypot(*spans.T).max()), float(widths.max(axis=0).min()))
