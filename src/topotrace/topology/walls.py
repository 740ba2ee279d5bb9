"""Whether the image shows a ring's wall and hole, or its topology had to invent them.

The image is given as log odds on a grid, which are above 0 where it shows object.
"""

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.imaging.grid import Grid

_MAX_UNSEEN_SHARE = 0.04  # of the way round
_MIN_CONTRAST = 0.25  # of the wall's usual contrast with its hole
_LOG_ODDS_PER_CONTRAST = 20
_UNSURE = 1.5  # log odds
_ROUND_HOLE = np.linspace(0, 1, 96, endpoint=False)
_ALONG_LINE = np.linspace(0, 1, 9)[:, None, None]


def with_wall_checked(
    region: Region, log_odds: np.ndarray, grid: Grid, values: np.ndarray | None = None
) -> Region:
    """Mark a ring if the image shows a gap in its wall, or shows no hole in it.

    If the image's `values` on the grid are given, they decide where the log odds are unsure.
    """
    if not region.holes:
        return region.with_attributes(invented_wall=False)
    hole = _largest_hole(region)
    edge, middle = map(shapely.get_coordinates, (hole.exterior, hole.point_on_surface()))
    has_no_hole = np.median(_along(edge, middle, log_odds, grid)) > 0
    if values is not None:
        log_odds = bounded_by_image(region, log_odds + _UNSURE, values, grid)
    has_gap = unseen_share(region, log_odds, grid) > _MAX_UNSEEN_SHARE
    return region.with_attributes(invented_wall=bool(has_no_hole or has_gap))


def bounded_by_image(
    ring: Region, log_odds: np.ndarray, values: np.ndarray, grid: Grid
) -> np.ndarray:
    """Lower the log odds where the image's (h, w, channels) values are like those of the hole.

    A network closes small gaps by itself, so only the image can tell that a wall has one.
    """
    starts, ends = _crossings(ring)
    middle = shapely.get_coordinates(_largest_hole(ring).point_on_surface())
    wall, hole = (np.median(grid.sample(values, (starts + x) / 2), axis=0) for x in (ends, middle))
    share = (values - hole) @ (wall - hole) / (((wall - hole) ** 2).sum() + 1e-9)
    return np.minimum(log_odds, _LOG_ODDS_PER_CONTRAST * (share - _MIN_CONTRAST), dtype=np.float32)


def unseen_share(ring: Region, log_odds: np.ndarray, grid: Grid) -> float:
    """Return the share of the way round a ring's hole along which the image shows no wall."""
    return float((_along(*_crossings(ring), log_odds, grid).max(axis=0) < 0).mean())


def _crossings(ring: Region) -> tuple[np.ndarray, np.ndarray]:
    """Return points round the hole, and the nearest point of the outline to each."""
    edge = _largest_hole(ring).exterior
    starts = shapely.line_interpolate_point(edge, _ROUND_HOLE, normalized=True)
    crossings = shapely.get_coordinates(shapely.shortest_line(starts, ring.polygon.exterior))
    return crossings[::2], crossings[1::2]


def _largest_hole(ring: Region) -> shapely.Polygon:
    return max(map(shapely.Polygon, ring.holes), key=lambda hole: hole.area)


def _along(starts: np.ndarray, ends: np.ndarray, log_odds: np.ndarray, grid: Grid) -> np.ndarray:
    """Sample the log odds along some lines, with a column for each."""
    return grid.sample(log_odds, starts + _ALONG_LINE * (ends - starts))
