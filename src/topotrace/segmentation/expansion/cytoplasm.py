"""How far a stain shows each cell to reach. Fronts race out from the nuclei, slowed by borders."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from skimage import morphology

from topotrace.compiled import kernel
from topotrace.imaging.filters import enlarge, shrink
from topotrace.imaging.normalised import NormalisedImage
from topotrace.segmentation.expansion.stain import (
    REACH,
    RIM,
    Stain,
    Surroundings,
    above_background,
    read_stain,
    slopes,
)
from topotrace.topology.heap import drop_first, push

_FAINTEST_SHARE = 0.16  # of the level in the collars, at which a cell ends
_OWN_WEIGHT = 0.3  # of a cell's own level against the typical one, in their geometric mean
_HIGHEST_SHARE = 0.35  # of its own level, at which even the dimmest cell ends
_FAINTEST_NOISES = 2.5  # the same in standard deviations of the noise
_STAINED_NOISES = 4  # the least level of a collar that has a stain
# On a cell's edge, less than this share of the stain close by is only its glow.
_EVEN_GLOW, _TAPERED_GLOW = 0.45, 0.1
_EVEN_SPREAD = 0.15  # of its level; half of an evenly stained cell lies so close to it
_GLOW_BLURS = 3  # how close
_VALLEY_COST = 120  # of a pixel's step in a valley that is as deep as the stain
_EDGE_COST = 4  # of climbing or falling by the stain's whole level, in radii
_WALL_SHARE = 0.3  # of the stain, or of the typical wall; a valley so deep parts two bodies
_STEP_SHARE = 0.1  # of the stain, over the width of the blur; so steep an edge does too
_WALL_COST = 100
_WALLED_OUTLINE = 0.5  # the share of a walled cell's outline that must lie on walls
_MIN_BODY = 1.2  # radii; the half-width of a stained cell that has no nucleus
_MIN_ROOM = 0.5  # the same for a space between walls
_STRAY_DISTANCE = 2.0  # radii from any nucleus to the middle of such a cell
_NUCLEAR_EDGE = 0.3  # radii; an edge so close to a nucleus is its own
_BRIGHT_SHARE = 0.6  # of a collar's level; a dimmer body is taken for a cell's thin edge
# The widest neck, as a share of a body's width. A patchy stain has false necks.
_EVEN_NECK, _TAPERED_NECK = 0.75, 0.35
_BODY_BLOCKS = 2.5  # to a radius
_FRAMES = 5


class Terrain(NamedTuple):
    """What the fronts run over."""

    height: np.ndarray
    lowest: np.ndarray  # by place, the height that a front keeps above
    costs: np.ndarray  # of a pixel's step
    bodies: np.ndarray  # the mask of the insides of cells, without what parts them
    strays: np.ndarray  # the mask of the middles of cells that have no nucleus
    is_even: bool  # whether cells keep their level up to their edges, rather than taper


def grow_by_stain(
    image: NormalisedImage, seeds: np.ndarray, spacing: np.ndarray
) -> Generator[np.ndarray, None, np.ndarray]:
    """Yield the cells as they grow, and return them. They are not yet whole."""
    steps = spacing / np.sqrt(spacing.prod())
    around = Surroundings.of(seeds, steps)
    least = np.where(around.away <= steps.max(), around.nearest, 0)
    yield least
    stain = read_stain(image, around)
    if stain.wall_depth is None:
        terrain = _filled_terrain(stain, around)
    else:
        terrain = _walled_terrain(stain, stain.wall_depth, around)

    # The bodies that have no nucleus race as one more cell, which is then dropped.
    stray = around.places
    cells = np.where((seeds == 0) & terrain.strays, stray, seeds)
    cells[(cells == 0) & (~image.valid | (around.away > REACH * around.radius))] = -1
    stained = terrain.lowest[np.isfinite(terrain.lowest)]
    lowest = np.append(terrain.lowest, np.median(stained) if len(stained) else -np.inf)
    height = np.where(around.nuclear, np.inf, terrain.height).astype(np.float32)
    arrivals = _race(cells, height, lowest.astype(np.float32), terrain.costs, *steps)

    if stain.wall_depth is None:
        cells[_glow(cells, terrain, stain.blur, around)] = 0
    else:
        cells[~_is_enclosed(cells, terrain.bodies, stray + 1)[np.maximum(cells, 0)]] = 0
    cells[(cells == stray) | (cells < 0)] = 0
    cells = np.where(cells > 0, cells, least)
    for time in np.quantile(arrivals[cells > 0], np.arange(2, _FRAMES) / _FRAMES, method="lower"):
        yield cells * (arrivals <= time)
    return cells


def _filled_terrain(stain: Stain, around: Surroundings) -> Terrain:
    """Lay out cells that are stained throughout, each at a level of its own."""
    height = above_background(stain, around)
    levels = around.collar_levels(height)
    faintest = _FAINTEST_NOISES * stain.noise
    typical = max(float(np.median(levels[1:])), faintest)
    # A bright cell's thin edge is hardly brighter than a dim cell's, so the levels are tempered.
    tempered = typical * (np.maximum(levels, 0) / typical) ** _OWN_WEIGHT
    lowest = np.maximum(np.minimum(_FAINTEST_SHARE * tempered, _HIGHEST_SHARE * levels), faintest)
    shown = height > lowest[around.nearest]
    lowest[levels < _STAINED_NOISES * stain.noise] = np.inf

    # Valleys and edges count by their share of the stain, so that dim cells have them too.
    banks = np.maximum(height + stain.valleys, 0) + _STAINED_NOISES * stain.noise
    valleys = np.maximum(stain.valleys - faintest, 0) / banks
    edges = slopes(height) / banks
    costs = 1 + _VALLEY_COST * valleys + _EDGE_COST * around.radius * edges
    costs[around.nuclear] = 1
    is_smooth = (valleys < _WALL_SHARE) & (edges * stain.blur < _STEP_SHARE)
    bodies = (shown & is_smooth) | (around.away < _NUCLEAR_EDGE * around.radius + RIM)
    own = levels[around.nearest[shown]]
    is_even = bool(2 * np.count_nonzero(abs(height[shown] - own) < _EVEN_SPREAD * own) > len(own))
    strays = _stray_bodies(bodies, around, _MIN_BODY, _EVEN_NECK if is_even else _TAPERED_NECK)
    strays &= height > _BRIGHT_SHARE * typical
    strays &= around.away > _STRAY_DISTANCE * around.radius
    return Terrain(height, lowest, costs.astype(np.float32), bodies, strays, is_even)


def _walled_terrain(stain: Stain, depth: float, around: Surroundings) -> Terrain:
    """Lay out cells that are known only by the lines round them."""
    walls = np.maximum(stain.valleys - _FAINTEST_NOISES * stain.noise, 0) / depth
    costs = (1 + _WALL_COST * np.minimum(walls, 1) ** 2).astype(np.float32)
    rooms = walls < _WALL_SHARE
    strays = _stray_bodies(rooms, around, _MIN_ROOM, _EVEN_NECK)
    return Terrain(stain.plane, np.full(around.places, -np.inf), costs, rooms, strays, True)


def _stray_bodies(
    bodies: np.ndarray, around: Surroundings, least: float, neck: float
) -> np.ndarray:
    """Return the insides of bodies that only a neck, or nothing, joins to a nucleus."""
    factor = round(around.radius / _BODY_BLOCKS)
    widths = ndi.distance_transform_edt(bodies | around.nuclear).astype(np.float32)
    widths = shrink(widths[..., None], factor)[..., 0]
    away = around.away[::factor, ::factor]
    # A nucleus may lie off centre, so its own body is every disc that fits and holds its middle.
    starts = np.where((away == 0) | (away + around.radius <= widths), widths, 0)
    necks = morphology.reconstruction(starts, widths)
    cores = (widths > least * around.radius) & (necks < neck * widths)
    return enlarge(cores, factor, bodies.shape)


def _glow(cells: np.ndarray, terrain: Terrain, blur: float, around: Surroundings) -> np.ndarray:
    """Return the pixels by the background that are stained only by the blur of a sharp edge."""
    size = 2 * int(np.ceil(_GLOW_BLURS * blur)) + 1
    height, share = terrain.height, _EVEN_GLOW if terrain.is_even else _TAPERED_GLOW
    by_background = ndi.maximum_filter(cells == 0, size)
    # The glow of a bright spot or nucleus lies within its cell, so no more than a level counts.
    levels = np.append(around.collar_levels(height), np.float32(np.inf))[np.maximum(cells, 0)]
    close_by = ndi.maximum_filter(np.minimum(height, levels), size)
    return by_background & (height < share * close_by)


def _is_enclosed(cells: np.ndarray, bodies: np.ndarray, count: int) -> np.ndarray:
    """Tell by place whether enough of a cell's outline lies on walls."""
    outline = (ndi.minimum_filter(cells, 3) != ndi.maximum_filter(cells, 3)) & (cells > 0)
    lengths = np.bincount(cells[outline], minlength=count)
    return np.bincount(cells[outline & ~bodies], minlength=count) > _WALLED_OUTLINE * lengths


@kernel
def _race(
    cells: np.ndarray,
    height: np.ndarray,
    lowest: np.ndarray,
    costs: np.ndarray,
    row_step: float,
    column_step: float,
) -> np.ndarray:
    """Give each pixel of 0 to the cell that reaches it most cheaply, and return those costs."""
    rows, columns = cells.shape
    arrivals = np.full((rows, columns), np.inf)
    keys, items, size = np.empty(2 * cells.size), np.empty(2 * cells.size, np.int64), 0
    for r in range(rows):
        for c in range(columns):
            if cells[r, c] != 0:
                arrivals[r, c] = 0
            if cells[r, c] > 0:
                push(keys, items, size, 0.0, r * columns + c)
                size += 1
    diagonal = np.hypot(row_step, column_step)
    while size:
        time, r, c = keys[0], items[0] // columns, items[0] % columns
        drop_first(keys, items, size)
        size -= 1
        if time > arrivals[r, c]:
            continue
        cell = cells[r, c]
        for y in range(max(r - 1, 0), min(r + 2, rows)):
            for x in range(max(c - 1, 0), min(c + 2, columns)):
                if arrivals[y, x] <= time or height[y, x] <= lowest[cell]:
                    continue
                step = column_step if y == r else row_step if x == c else diagonal
                arrival = time + step * (costs[r, c] + costs[y, x]) / 2
                is_joined = cells[r, x] == cell or cells[y, c] == cell  # by a side, not a corner
                if arrival < arrivals[y, x] and is_joined and size < len(keys):
                    arrivals[y, x], cells[y, x] = arrival, cell
                    push(keys, items, size, arrival, y * columns + x)
                    size += 1
    return arrivals
