"""The density of pixels in the joint space of position and value, its modes and their saddles.

This is the density D of Paris and Durand, as in Luo and Strait, Section 2.2, on a grid with one
cell for each σ₁ of value and each σ₂ of position. Climbing the grid stands for the mean shift.

Only occupied cells of the grid are stored, listed by spatial tile. They never outnumber the
pixels, whatever the bandwidths and the number of channels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topotrace.compiled import inlined, kernel

_BINOMIAL = np.array([6.0, 4.0, 1.0, 0.0])  # a variance of one cell; whole, so that sums are exact
_TILES_AHEAD = 5  # a tile, and the later ones that touch it
_PAIRS_AT_ONCE = 100_000


class Cells(NamedTuple):
    """The occupied cells. Those of tile t are the rows from `starts[t]` to `starts[t + 1]`."""

    starts: np.ndarray
    bins: np.ndarray  # each cell's place along each channel
    counts: np.ndarray  # of the pixels in it
    sums: np.ndarray  # of their values, by channel
    rows: int  # of tiles
    columns: int


@dataclass(frozen=True)
class Modes:
    image: np.ndarray  # the mode that each pixel climbs to
    heights: np.ndarray  # the density at each summit
    colours: np.ndarray  # the mean value round each summit, in units of σ₁
    pairs: np.ndarray  # (N, 2) modes whose basins touch
    saddles: np.ndarray  # the highest density on the border of each pair


def find_modes(values: np.ndarray, sigma_value: float, sigma_space: float) -> Modes:
    """Find the density's modes and saddles, for (H, W, channels) values."""
    low = np.array([channel.min() for channel in np.moveaxis(values, 2, 0)], np.float32)
    scaled = (values - low) / np.float32(sigma_value)
    cell_of, cells = _occupy(scaled, max(sigma_space, 1.0))
    in_tile = np.diff(cells.starts)
    column_of = np.tile(np.arange(cells.columns, dtype=np.int32), cells.rows).repeat(in_tile)
    own_weight = _BINOMIAL[0] ** (2 + values.shape[2])
    density = own_weight * cells.counts.astype(float)
    _smooth(cells, column_of, density)
    density /= own_weight
    neighbours = _neighbours(cells, int(in_tile.max()))
    mode_of, summits = _climb(neighbours, density)
    colours = np.zeros((len(summits), values.shape[2]))
    tiles = np.searchsorted(cells.starts, summits, side="right") - 1
    _average_round_summits(cells, summits, tiles, colours)
    pairs, saddles = _saddles(neighbours, density, mode_of)
    return Modes(mode_of.take(cell_of), density[summits], colours, pairs, saddles)


def _occupy(scaled: np.ndarray, tile: float) -> tuple[np.ndarray, Cells]:
    """Put each pixel in its nearest cell. Return each pixel's cell, and the cells."""
    height, width, channels = scaled.shape
    rows, columns = int((height - 1) / tile + 0.5) + 1, int((width - 1) / tile + 0.5) + 1
    cell_of = np.empty((height, width), np.int32)
    starts = np.zeros(rows * columns + 1, np.uint32)  # unsigned indices are quicker
    bins = np.empty((height * width, channels), np.int32)
    counts = np.empty(height * width, np.float32)
    sums = np.empty((height * width, channels), np.float32)
    cells = Cells(starts, bins, counts, sums, rows, columns)
    total = _fill_cells(scaled, tile, cells, cell_of)
    return cell_of, cells._replace(bins=bins[:total], counts=counts[:total], sums=sums[:total])


@kernel
def _fill_cells(scaled: np.ndarray, tile: float, cells: Cells, cell_of: np.ndarray) -> int:
    height, width, channels = scaled.shape
    starts, bins, counts, sums, rows, columns = cells
    total = 0
    for index in range(rows * columns):
        y, x = index // columns, index % columns
        top, bottom = max(int(np.ceil((y - 0.5) * tile)), 0), int(np.ceil((y + 0.5) * tile))
        left, right = max(int(np.ceil((x - 0.5) * tile)), 0), int(np.ceil((x + 0.5) * tile))
        for r in range(top, height if y == rows - 1 else min(bottom, height)):
            for c in range(left, width if x == columns - 1 else min(right, width)):
                for k in range(channels):
                    bins[total, k] = int(scaled[r, c, k] + 0.5)
                cell = np.int64(starts[index])
                while cell < total and not _same_bins(bins, cell, total):
                    cell += 1
                if cell == total:
                    counts[cell] = 0
                    for k in range(channels):
                        sums[cell, k] = 0
                    total += 1
                cell_of[r, c] = cell
                counts[cell] += 1
                for k in range(channels):
                    sums[cell, k] += scaled[r, c, k]
        starts[index + 1] = total
    return total


@inlined
def _same_bins(bins: np.ndarray, a: np.int64, b: int) -> bool:
    same = bins[a, 0] == bins[b, 0]  # by itself, since starting a loop costs more than this
    for k in range(1, bins.shape[1]):
        same &= bins[a, k] == bins[b, k]
    return same


@inlined
def _binomial(apart: int) -> float:
    return _BINOMIAL[np.uint64(min(abs(apart), 3))]


@kernel
def _smooth(cells: Cells, column_of: np.ndarray, density: np.ndarray) -> None:
    """Add to each cell's density the other cells' counts, weighted by a binomial kernel."""
    starts, bins, counts, _, rows, columns = cells
    for tile in range(rows * columns):
        y, x = tile // columns, tile % columns
        left, right = tile - min(x, 2), tile + min(columns - x, 3)
        for a in range(starts[tile], starts[tile + 1]):
            total, count, own = 0.0, np.float64(counts[a]), bins[a, 0]
            for down in range(min(rows - y, 3)):  # each pair of cells once
                first = starts[left + down * columns] if down else np.uint32(a + 1)
                for b in range(first, starts[right + down * columns]):
                    near = _BINOMIAL[down] * _binomial(column_of[b] - x)
                    weight = near * _binomial(own - bins[b, 0])
                    if bins.shape[1] > 1:
                        for k in range(1, bins.shape[1]):
                            weight *= _binomial(bins[a, k] - bins[b, k])
                    total += weight * counts[b]
                    density[b] += weight * count
            density[a] += total


def _neighbours(cells: Cells, most_in_tile: int) -> list[np.ndarray]:
    """Return the pairs of cells that touch, in ascending order, as blocks of (N, 2) indices."""
    blocks, tile = [], 0
    room = _TILES_AHEAD * most_in_tile**2  # for the pairs of one tile
    while tile < cells.rows * cells.columns:
        pairs = np.empty((_PAIRS_AT_ONCE + room, 2), np.uint32)
        tile, count = _list_neighbours(cells, tile, pairs)
        blocks.append(pairs[:count].copy())
    return blocks


@kernel
def _list_neighbours(cells: Cells, tile: int, pairs: np.ndarray) -> tuple[int, int]:
    """Fill `pairs` from a tile on, until it is full. Return the next tile and the pairs' number."""
    starts, bins, _, _, rows, columns = cells
    count = 0
    while tile < rows * columns and count < _PAIRS_AT_ONCE:
        y, x = tile // columns, tile % columns
        left, right = tile - min(x, 1), tile + min(columns - x, 2)
        for a in range(starts[tile], starts[tile + 1]):
            for down in range(min(rows - y, 2)):
                first = starts[left + columns] if down else np.uint32(a + 1)
                for b in range(first, starts[right + down * columns]):
                    # Every pair is written, since a branch would be mispredicted.
                    pairs[np.uint64(count), 0], pairs[np.uint64(count), 1] = a, b
                    count += abs(bins[a, 0] - bins[b, 0]) <= 1
        tile += 1
    for k in range(1, bins.shape[1]):
        listed, count = count, 0
        for i in range(listed):
            cell, other = pairs[i, 0], pairs[i, 1]
            pairs[count, 0], pairs[count, 1] = cell, other
            count += abs(bins[cell, k] - bins[other, k]) <= 1
    return tile, count


@kernel
def _find_uphill(
    pairs: np.ndarray, density: np.ndarray, highest: np.ndarray, uphill: np.ndarray
) -> None:
    """Point each cell to the densest that it touches. Of equals, it takes the first."""
    for i in range(len(pairs)):
        for side in range(2):
            a, b = pairs[i, side], pairs[i, 1 - side]
            height, best = density[b], uphill[a]
            is_higher = (height > highest[a]) | ((height == highest[a]) & (b < best))
            highest[a], uphill[a] = max(height, highest[a]), b if is_higher else best


def _climb(neighbours: list[np.ndarray], density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Follow the steepest ascent. Return each cell's mode, and each mode's summit."""
    uphill, highest = np.arange(len(density), dtype=np.uint32), density.copy()
    for pairs in neighbours:
        _find_uphill(pairs, density, highest, uphill)
    tops = uphill.astype(np.intp)
    is_summit = tops == np.arange(len(tops))
    while not np.array_equal(tops, further := tops[tops]):
        tops = further
    return (is_summit.cumsum(dtype=np.int32) - 1)[tops], np.flatnonzero(is_summit)


def _saddles(
    neighbours: list[np.ndarray], density: np.ndarray, mode_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of modes that touch, and the highest density on the border of each."""
    borders = []
    for pairs in neighbours:
        modes = mode_of.take(pairs)
        borders.append(pairs.compress(modes[:, 0] != modes[:, 1], axis=0))
    cells = np.concatenate(borders).T
    a, b = mode_of.take(cells).astype(np.int64)
    keys = np.minimum(a, b) << 32 | np.maximum(a, b)
    order = np.argsort(keys)
    keys, heights = keys[order], np.minimum(*density.take(cells))[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    pairs = np.column_stack([keys[firsts] >> 32, keys[firsts] & 0xFFFFFFFF])
    return pairs, np.maximum.reduceat(heights, firsts) if len(keys) else heights


@kernel
def _average_round_summits(
    cells: Cells, summits: np.ndarray, tiles: np.ndarray, colours: np.ndarray
) -> None:
    """Fill `colours`, of zeros, with the kernel-weighted mean value round each summit."""
    starts, bins, counts, sums, rows, columns = cells
    for mode, a in enumerate(summits):
        y, x = tiles[mode] // columns, tiles[mode] % columns
        total = 0.0
        for v in range(max(y - 2, 0), min(y + 3, rows)):
            for u in range(max(x - 2, 0), min(x + 3, columns)):
                near = _BINOMIAL[abs(v - y)] * _BINOMIAL[abs(u - x)]
                for b in range(starts[v * columns + u], starts[v * columns + u + 1]):
                    weight = near
                    for k in range(bins.shape[1]):
                        weight *= _binomial(bins[a, k] - bins[b, k])
                    total += weight * counts[b]
                    for k in range(bins.shape[1]):
                        colours[mode, k] += weight * sums[b, k]
        for k in range(bins.shape[1]):
            colours[mode, k] /= total
