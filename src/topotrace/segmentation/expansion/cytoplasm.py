"""Seeded geodesic growth of cells from their nuclei, by Dijkstra's algorithm.

Valleys and edges of the stain lengthen a path, much as in the propagation method of [1]_.

References
----------
.. [1] T. R. Jones, A. Carpenter and P. Golland, "Voronoi-based segmentation of cells on image
       manifolds", Computer Vision for Biomedical Image Applications, 2005.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from skimage import morphology

from topotrace.compiled import kernel
from topotrace.imaging.filters import enlarge, shrink
from topotrace.imaging.normalised import NormalisedImage
from topotrace.segmentation.expansion.stain import (
    MAX_DISTANCE,
    RIM,
    Stain,
    Voronoi,
    above_background,
    estimate_stain,
    gradient_magnitude,
)
from topotrace.topology.heap import drop_first, push

_THRESHOLD_SHARE = 0.16  # of the level in the perinuclear rings, at which a cell ends
_OWN_WEIGHT = 0.3  # of a cell's own level against the typical one, in their geometric mean
_MAX_THRESHOLD_SHARE = 0.35  # of its own level, at which even the dimmest cell ends
_THRESHOLD_SNR = 2.5  # the same in standard deviations of the noise
_MIN_STAIN_SNR = 4  # the minimum level of a ring that has a stain
# On a cell's edge, less than this share of the stain close by is only a halo of blur.
_EVEN_HALO, _TAPERED_HALO = 0.45, 0.1
_EVEN_SPREAD = 0.15  # of its level; half of an evenly stained cell lies so close to it
_HALO_BLURS = 3  # how close
_VALLEY_COST = 120  # of a pixel's step in a valley that is as deep as the stain
_EDGE_COST = 4  # of climbing or falling by the stain's whole level, in radii
_BORDER_SHARE = 0.3  # of the stain, or of the typical membrane; a valley so deep parts two bodies
_STEP_SHARE = 0.1  # of the stain, over the width of the blur; so steep an edge does too
_MEMBRANE_COST = 100
_MIN_MEMBRANE_SHARE = 0.5  # the share of a cell's outline that must lie on membranes
_MIN_BODY = 1.2  # radii; the half-width of a stained cell that has no nucleus
_MIN_INTERIOR = 0.5  # the same for a space between membranes
_UNSEEDED_DISTANCE = 2.0  # radii from any nucleus to the middle of such a cell
_NUCLEAR_EDGE = 0.3  # radii; an edge so close to a nucleus is its own
_BRIGHT_SHARE = 0.6  # of a ring's level; a dimmer body is taken for a cell's thin edge
# The widest neck, as a share of a body's width. A patchy stain has false necks.
_EVEN_NECK, _TAPERED_NECK = 0.75, 0.35
_BODY_BLOCKS = 2.5  # to a radius
_FRAMES = 5


class CostMap(NamedTuple):
    """The costs and the thresholds that govern the growth."""

    height: np.ndarray
    thresholds: np.ndarray  # by label, the height below which a cell does not grow
    costs: np.ndarray  # of a pixel's step
    bodies: np.ndarray  # the mask of the insides of cells, without what parts them
    unseeded: np.ndarray  # the mask of the middles of cells that have no nucleus
    is_even: bool  # whether cells keep their level up to their edges, rather than taper


def grow_by_stain(
    image: NormalisedImage, seeds: np.ndarray, spacing: np.ndarray
) -> Generator[np.ndarray, None, np.ndarray]:
    """Yield the cells as they grow, and return them. They are not yet whole."""
    steps = spacing / np.sqrt(spacing.prod())
    voronoi = Voronoi.of(seeds, steps)
    min_cells = np.where(voronoi.distance <= steps.max(), voronoi.nearest, 0)
    yield min_cells
    stain = estimate_stain(image, voronoi)
    if stain.membrane_depth is None:
        cost_map = _cytoplasm_costs(stain, voronoi)
    else:
        cost_map = _membrane_costs(stain, stain.membrane_depth, voronoi)

    # The bodies that have no nucleus grow as one more cell, which is then dropped.
    unseeded_label = voronoi.label_count
    cells = np.where((seeds == 0) & cost_map.unseeded, unseeded_label, seeds)
    cells[(cells == 0) & (~image.valid | (voronoi.distance > MAX_DISTANCE * voronoi.radius))] = -1
    stained = cost_map.thresholds[np.isfinite(cost_map.thresholds)]
    thresholds = np.append(cost_map.thresholds, np.median(stained) if len(stained) else -np.inf)
    height = np.where(voronoi.nuclear, np.inf, cost_map.height).astype(np.float32)
    arrivals = _propagate(cells, height, thresholds.astype(np.float32), cost_map.costs, *steps)

    if stain.membrane_depth is None:
        cells[_halo(cells, cost_map, stain.blur, voronoi)] = 0
    else:
        cells[~_is_enclosed(cells, cost_map.bodies, unseeded_label + 1)[np.maximum(cells, 0)]] = 0
    cells[(cells == unseeded_label) | (cells < 0)] = 0
    cells = np.where(cells > 0, cells, min_cells)
    for time in np.quantile(arrivals[cells > 0], np.arange(2, _FRAMES) / _FRAMES, method="lower"):
        yield cells * (arrivals <= time)
    return cells


def _cytoplasm_costs(stain: Stain, voronoi: Voronoi) -> CostMap:
    """Return the costs for cells that are stained throughout, each at a level of its own."""
    height = above_background(stain, voronoi)
    levels = voronoi.ring_levels(height)
    noise_floor = _THRESHOLD_SNR * stain.noise
    typical = max(float(np.median(levels[1:])), noise_floor)
    # A bright cell's thin edge is hardly brighter than a dim cell's, so the levels are compressed.
    compressed = typical * (np.maximum(levels, 0) / typical) ** _OWN_WEIGHT
    thresholds = np.maximum(
        np.minimum(_THRESHOLD_SHARE * compressed, _MAX_THRESHOLD_SHARE * levels), noise_floor
    )
    shown = height > thresholds[voronoi.nearest]
    thresholds[levels < _MIN_STAIN_SNR * stain.noise] = np.inf

    # Valleys and edges count by their share of the stain, so that dim cells have them too.
    local_level = np.maximum(height + stain.valleys, 0) + _MIN_STAIN_SNR * stain.noise
    valleys = np.maximum(stain.valleys - noise_floor, 0) / local_level
    edges = gradient_magnitude(height) / local_level
    costs = 1 + _VALLEY_COST * valleys + _EDGE_COST * voronoi.radius * edges
    costs[voronoi.nuclear] = 1
    is_smooth = (valleys < _BORDER_SHARE) & (edges * stain.blur < _STEP_SHARE)
    bodies = (shown & is_smooth) | (voronoi.distance < _NUCLEAR_EDGE * voronoi.radius + RIM)
    own = levels[voronoi.nearest[shown]]
    is_even = bool(2 * np.count_nonzero(abs(height[shown] - own) < _EVEN_SPREAD * own) > len(own))
    unseeded = _unseeded_bodies(
        bodies, voronoi, _MIN_BODY, _EVEN_NECK if is_even else _TAPERED_NECK
    )
    unseeded &= height > _BRIGHT_SHARE * typical
    unseeded &= voronoi.distance > _UNSEEDED_DISTANCE * voronoi.radius
    return CostMap(height, thresholds, costs.astype(np.float32), bodies, unseeded, is_even)


def _membrane_costs(stain: Stain, depth: float, voronoi: Voronoi) -> CostMap:
    """Return the costs for cells whose membranes alone are stained."""
    membranes = np.maximum(stain.valleys - _THRESHOLD_SNR * stain.noise, 0) / depth
    costs = (1 + _MEMBRANE_COST * np.minimum(membranes, 1) ** 2).astype(np.float32)
    interiors = membranes < _BORDER_SHARE
    unseeded = _unseeded_bodies(interiors, voronoi, _MIN_INTERIOR, _EVEN_NECK)
    return CostMap(
        stain.plane, np.full(voronoi.label_count, -np.inf), costs, interiors, unseeded, True
    )


def _unseeded_bodies(
    bodies: np.ndarray, voronoi: Voronoi, min_width: float, neck: float
) -> np.ndarray:
    """Return the insides of bodies that only a neck, or nothing, joins to a nucleus."""
    factor = round(voronoi.radius / _BODY_BLOCKS)
    widths = ndi.distance_transform_edt(bodies | voronoi.nuclear).astype(np.float32)
    widths = shrink(widths[..., None], factor)[..., 0]
    distance = voronoi.distance[::factor, ::factor]
    # A nucleus may lie off centre, so its own body is every disc that fits and holds its middle.
    starts = np.where((distance == 0) | (distance + voronoi.radius <= widths), widths, 0)
    necks = morphology.reconstruction(starts, widths)
    cores = (widths > min_width * voronoi.radius) & (necks < neck * widths)
    return enlarge(cores, factor, bodies.shape)


def _halo(cells: np.ndarray, cost_map: CostMap, blur: float, voronoi: Voronoi) -> np.ndarray:
    """Return the pixels by the background that are stained only by the blur of a sharp edge."""
    size = 2 * int(np.ceil(_HALO_BLURS * blur)) + 1
    height, share = cost_map.height, _EVEN_HALO if cost_map.is_even else _TAPERED_HALO
    by_background = ndi.maximum_filter(cells == 0, size)
    # The halo of a bright spot or nucleus lies within its cell, so no more than a level counts.
    levels = np.append(voronoi.ring_levels(height), np.float32(np.inf))[np.maximum(cells, 0)]
    close_by = ndi.maximum_filter(np.minimum(height, levels), size)
    return by_background & (height < share * close_by)


def _is_enclosed(cells: np.ndarray, bodies: np.ndarray, count: int) -> np.ndarray:
    """Tell by label whether enough of a cell's outline lies on membranes."""
    outline = (ndi.minimum_filter(cells, 3) != ndi.maximum_filter(cells, 3)) & (cells > 0)
    lengths = np.bincount(cells[outline], minlength=count)
    return np.bincount(cells[outline & ~bodies], minlength=count) > _MIN_MEMBRANE_SHARE * lengths


@kernel
def _propagate(
    cells: np.ndarray,
    height: np.ndarray,
    thresholds: np.ndarray,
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
                if arrivals[y, x] <= time or height[y, x] <= thresholds[cell]:
                    continue
                step = column_step if y == r else row_step if x == c else diagonal
                arrival = time + step * (costs[r, c] + costs[y, x]) / 2
                is_joined = cells[r, x] == cell or cells[y, c] == cell  # by a side, not a corner
                if arrival < arrivals[y, x] and is_joined and size < len(keys):
                    arrivals[y, x], cells[y, x] = arrival, cell
                    push(keys, items, size, arrival, y * columns + x)
                    size += 1
    return arrivals
