"""Where along an outline the edge is unclear."""

import numpy as np

from topotrace.candidates.doubt_cues import Maps, Patch
from topotrace.curves.region import Region
from topotrace.curves.rings import side_lengths, signed_area
from topotrace.imaging.grid import interpolate

_STEP = 0.3  # the two sides are read so far from the outline, as a share of the region's depth
_MIN_STEP = 1.5  # working pixels
_CLEAR = 0.8  # a rise of this share of the whole contrast leaves no doubt
_SHIFTS = np.array([[-1], [0], [1]])  # in steps


def doubt_along(region: Region, patch: Patch, maps: Maps) -> tuple[np.ndarray, ...]:
    """Return for each ring's vertices how little the evidence falls across the outline, 0 to 1.

    The evidence is the model's, or else the image's own. The frame is never in doubt.
    """
    if maps.inside is None:
        evidence = patch.relief(maps.values[patch.window])
    else:
        evidence = maps.inside[patch.window]
    corner = [span.start for span in patch.window]
    wall = region.area / region.perimeter / maps.grid.factor  # half of a ring's wall
    step = max(min(_STEP * patch.depth, wall), _MIN_STEP)
    doubts = []
    for number, ring in enumerate(region.rings):
        points = maps.grid.from_image(ring)
        sides = side_lengths(points)
        arc, length = np.cumsum(sides) - sides, sides.sum() or 1.0
        across = step * _outward(points, arc, length, step, hole=number > 0)
        places = points - corner + _SHIFTS[..., None] * across
        within, _, beyond = interpolate(evidence, places)
        clarity = (within - beyond) / _CLEAR
        if maps.core is not None:
            # Between objects that touch, the edge is a valley between their cores.
            core = interpolate(maps.core[patch.window], places)
            sides_height = np.minimum(core[0], core[2])
            valley = 1 - core[1] / np.maximum(sides_height, np.finfo(np.float32).tiny)
            clarity = np.maximum(clarity, beyond * valley / _CLEAR)
        on_frame = ((points <= 0) | (points >= np.subtract(maps.grid.shape, 1))).any(axis=1)
        unclear = np.where(on_frame, 0, 1 - clarity.clip(0, 1))
        doubts.append(np.interp(arc + step * _SHIFTS, arc, unclear, period=length).mean(axis=0))
    return tuple(doubts)


def _outward(
    points: np.ndarray, arc: np.ndarray, length: float, step: float, *, hole: bool
) -> np.ndarray:
    """Return unit normals that point out of the region, and ignore ripples shorter than `step`."""
    rows, columns = (np.interp(arc + step * _SHIFTS, arc, x, period=length) for x in points.T)
    direction = np.arctan2(rows[2] - rows[0], columns[2] - columns[0])
    normals = np.column_stack([np.cos(direction), -np.sin(direction)])
    return normals if (signed_area(points) < 0) == hole else -normals
