"""Seeded geodesic growth of cells from their nuclei, by Dijkstra's algorithm.

Valleys and edges of the stain lengthen a path, much as in the propagation method of [1]_.

References
----------
.. [1] T. R. Jones, A. Carpenter and P. Golland, "Voronoi-based segmentation of cells on image
       manifolds", Computer Vision for Biomedical Image Applications, 2005.
"""

import numpy as np
from scipy import ndimage as ndi

from topotrace.compiled import kernel
from topotrace.segmentation.expansion.stain import (
    Stain,
    Voronoi,
    above_background,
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
_BRIGHT_SHARE = 0.6  # of the typical level; a dimmer body is taken for a cell's thin edge
_MEMBRANE_COST = 100
_BORDER_SHARE = 0.3  # of the typical membrane's depth; a valley so deep parts two cells
_MIN_MEMBRANE_SHARE = 0.5  # the share of a cell's outline that must lie on membranes
_MAX_AREA = 6  # of the median cell's; a larger space is the background between cells


def grow_in_cytoplasm(
    stain: Stain, seeds: np.ndarray, unseeded: np.ndarray, voronoi: Voronoi, steps: np.ndarray
) -> np.ndarray:
    """Grow cells that are stained throughout, each at a level of its own. They are not yet whole.

    `unseeded` marks the cells that have no nucleus. They grow as one more, which is then dropped.
    """
    height = above_background(stain, voronoi)
    levels = voronoi.ring_levels(height)
    thresholds = _thresholds(levels, stain.noise)
    shown = height > thresholds[voronoi.nearest]
    is_stained = levels >= _MIN_STAIN_SNR * stain.noise
    usual = np.median(thresholds[is_stained]) if is_stained.any() else np.inf
    thresholds = np.append(np.where(is_stained, thresholds, np.inf), usual).astype(np.float32)

    is_bright = height > _BRIGHT_SHARE * np.median(levels[1:])
    cells = np.where(unseeded & is_bright, voronoi.label_count, seeds)
    open_height = np.where(voronoi.nuclear, np.inf, height).astype(np.float32)
    _propagate(cells, open_height, thresholds, _step_costs(stain, height, voronoi), *steps)

    own = levels[voronoi.nearest[shown]]
    is_even = 2 * np.count_nonzero(abs(height[shown] - own) < _EVEN_SPREAD * own) > len(own)
    share = _EVEN_HALO if is_even else _TAPERED_HALO
    cells[_halo(cells, height, levels, share, stain.blur)] = 0
    return np.where(cells == voronoi.label_count, 0, cells).clip(0)


def grow_to_membranes(
    stain: Stain, seeds: np.ndarray, voronoi: Voronoi, steps: np.ndarray
) -> np.ndarray:
    """Grow cells whose membranes alone are stained, and keep those that membranes enclose."""
    assert stain.membrane_depth
    membranes = np.maximum(stain.valleys - _THRESHOLD_SNR * stain.noise, 0) / stain.membrane_depth
    spaces, count = ndi.label(membranes < _BORDER_SHARE)
    is_empty = np.bincount(spaces[seeds > 0], minlength=count + 1) == 0
    is_empty[0] = False
    outside = is_empty[spaces] & ~voronoi.nuclear & (seeds == 0)
    cells = np.where(outside, voronoi.label_count, seeds)
    costs = (1 + _MEMBRANE_COST * np.minimum(membranes, 1) ** 2).astype(np.float32)
    no_thresholds = np.full(voronoi.label_count + 1, -np.inf, np.float32)
    _propagate(cells, stain.plane, no_thresholds, costs, *steps)
    cells = np.where(cells == voronoi.label_count, 0, cells).clip(0)
    areas = voronoi.areas(cells)
    is_enclosed = voronoi.outline_means(spaces == 0, cells) > _MIN_MEMBRANE_SHARE
    return cells * (is_enclosed & (areas < _MAX_AREA * np.median(areas[1:])))[cells]


def _thresholds(levels: np.ndarray, noise: float) -> np.ndarray:
    """Return by label the height below which a cell does not grow."""
    noise_floor = _THRESHOLD_SNR * noise
    typical = max(float(np.median(levels[1:])), noise_floor)
    # A bright cell's thin edge is hardly brighter than a dim cell's, so the levels are compressed.
    compressed = typical * (np.maximum(levels, 0) / typical) ** _OWN_WEIGHT
    return np.maximum(
        np.minimum(_THRESHOLD_SHARE * compressed, _MAX_THRESHOLD_SHARE * levels), noise_floor
    )


def _step_costs(stain: Stain, height: np.ndarray, voronoi: Voronoi) -> np.ndarray:
    """Count valleys and edges by their share of the stain, so that dim cells have them too."""
    local_level = np.maximum(height + stain.valleys, 0) + _MIN_STAIN_SNR * stain.noise
    valleys = np.maximum(stain.valleys - _THRESHOLD_SNR * stain.noise, 0) / local_level
    edges = gradient_magnitude(height) / local_level
    costs = 1 + _VALLEY_COST * valleys + _EDGE_COST * voronoi.radius * edges
    return np.where(voronoi.nuclear, 1, costs).astype(np.float32)


def _halo(
    cells: np.ndarray, height: np.ndarray, levels: np.ndarray, share: float, blur: float
) -> np.ndarray:
    """Return the pixels by the background that are stained only by the blur of a sharp edge."""
    size = 2 * int(np.ceil(_HALO_BLURS * blur)) + 1
    by_background = ndi.maximum_filter(cells == 0, size)
    # The halo of a bright spot or nucleus lies within its cell, so no more than a level counts.
    own = np.append(levels, np.float32(np.inf))[np.maximum(cells, 0)]
    return by_background & (height < share * ndi.maximum_filter(np.minimum(height, own), size))


@kernel
def _propagate(
    cells: np.ndarray,
    height: np.ndarray,
    thresholds: np.ndarray,
    costs: np.ndarray,
    row_step: float,
    column_step: float,
) -> None:
    """Give each pixel of 0 to the cell that reaches it most cheaply."""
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
