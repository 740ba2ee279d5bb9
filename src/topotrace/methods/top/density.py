"""The density of pixels in the joint space of position and value, its modes and their saddles.

This is the density D of Paris and Durand, as in Luo and Strait, Section 2.2, on a grid with one
cell for each σ₁ of value and each σ₂ of position. Climbing the grid stands for the mean shift.

Only occupied cells of the grid are stored, listed by spatial tile. They never outnumber the
pixels, so memory does not depend on the bandwidths or on the number of channels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topotrace.compiled import inlined, kernel

_BINOMIAL = np.array([6.0, 4.0, 1.0, 0.0]) / 6  # a variance of one cell


class Cells(NamedTuple):
    """The occupied cells. Those of tile t are the rows from `starts[t]` to `starts[t + 1]`."""

    starts: np.ndarray
    bins: np.ndarray  # each cell's place along each channel
    counts: np.ndarray  # of the pixels in it
    sums: np.ndarray  # of their values, by channel
    rows: int  # of tiles
    columns: int


class Contacts(NamedTuple):
    """A row for each cell and each other mode that it touches."""

    pairs: np.ndarray  # the two modes, the lower in the upper 32 bits
    heights: np.ndarray  # the lower density of the two cells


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
    density = np.zeros(len(cells.counts))
    _smooth(cells, density)
    mode_of = np.full(len(density), -1, np.int32)
    summits = _climb(cells, density, mode_of)
    contacts = _find_contacts(cells, density, mode_of, np.full_like(mode_of, -1))
    colours = np.zeros((len(summits), values.shape[2]))
    tiles = np.searchsorted(cells.starts, summits, side="right") - 1
    _average_round_summits(cells, summits, tiles, colours)
    order = np.argsort(contacts.pairs)
    keys, firsts = np.unique(contacts.pairs[order], return_index=True)
    heights = contacts.heights[order]
    return Modes(
        image=mode_of[cell_of],
        heights=density[summits],
        colours=colours,
        pairs=np.column_stack([keys >> 32, keys & 0xFFFFFFFF]),
        saddles=np.maximum.reduceat(heights, firsts) if len(keys) else heights,
    )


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
                while cell < total and not _within(bins, cell, total, 0):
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


# These two take the first channel by itself, since starting a loop costs more than it does.
@inlined
def _within(bins: np.ndarray, a: int, b: int, reach: int) -> bool:
    apart = abs(bins[a, 0] - bins[b, 0])
    for k in range(1, bins.shape[1]):
        apart = max(apart, abs(bins[a, k] - bins[b, k]))
    return apart <= reach


@inlined
def _value_weight(bins: np.ndarray, a: int, b: int) -> float:
    weight = _BINOMIAL[np.uint64(min(abs(bins[a, 0] - bins[b, 0]), 3))]
    for k in range(1, bins.shape[1]):
        weight *= _BINOMIAL[min(abs(bins[a, k] - bins[b, k]), 3)]
    return weight


@kernel
def _smooth(cells: Cells, density: np.ndarray) -> None:
    """Add the density at each cell: the counts, convolved with a binomial kernel."""
    starts, bins, counts, _, rows, columns = cells
    for index in range(rows * columns):
        y, x = index // columns, index % columns
        for v in range(y, min(y + 3, rows)):  # each pair of tiles once
            for u in range(x if v == y else max(x - 2, 0), min(x + 3, columns)):
                near = _BINOMIAL[v - y] * _BINOMIAL[abs(u - x)]
                other = v * columns + u
                for a in range(starts[index], starts[index + 1]):
                    for b in range(starts[other], starts[other + 1]):
                        weight = near * _value_weight(bins, a, b)
                        density[a] += weight * counts[b]
                        if other != index:
                            density[b] += weight * counts[a]


@kernel
def _climb(cells: Cells, density: np.ndarray, mode_of: np.ndarray) -> np.ndarray:
    """Follow the steepest ascent. Fill `mode_of`, which starts at -1. Return the summits."""
    starts, bins, _, _, rows, columns = cells
    uphill = np.empty(len(density), np.int32)
    for index in range(rows * columns):
        y, x = index // columns, index % columns
        for a in range(starts[index], starts[index + 1]):
            best, highest = a, density[a]
            for v in range(max(y - 1, 0), min(y + 2, rows)):
                row = v * columns
                for b in range(starts[row + max(x - 1, 0)], starts[row + min(x + 2, columns)]):
                    # Branches would be mispredicted here.
                    height = density[b] * _within(bins, a, b, 1)
                    is_higher = (height > highest) | ((height == highest) & (b < best))
                    best, highest = b if is_higher else best, max(height, highest)
            uphill[a] = best
    summits = np.empty(len(density), np.int32)
    count = 0
    for a in range(len(density)):
        top = a
        while mode_of[top] < 0 and uphill[top] != top:
            top = uphill[top]
        if mode_of[top] < 0:
            mode_of[top] = count
            summits[count] = top
            count += 1
        cell = a
        while mode_of[cell] < 0:
            mode_of[cell] = mode_of[top]
            cell = uphill[cell]
    return summits[:count]


@kernel
def _find_contacts(
    cells: Cells, density: np.ndarray, mode_of: np.ndarray, last_seen_by: np.ndarray
) -> Contacts:
    starts, bins, _, _, rows, columns = cells
    keys, heights = [np.int64(0)], [0.0]  # these first entries only tell numba the types
    for index in range(rows * columns):
        y, x = index // columns, index % columns
        for a in range(starts[index], starts[index + 1]):
            for v in range(max(y - 1, 0), min(y + 2, rows)):
                row = v * columns
                for b in range(starts[row + max(x - 1, 0)], starts[row + min(x + 2, columns)]):
                    mine, theirs = np.int64(mode_of[a]), np.int64(mode_of[b])
                    is_other = (mine != theirs) & (density[b] >= density[a])
                    if is_other & _within(bins, a, b, 1) and last_seen_by[theirs] != a:
                        last_seen_by[theirs] = a
                        keys.append(min(mine, theirs) << 32 | max(mine, theirs))
                        heights.append(density[a])
    return Contacts(np.array(keys)[1:], np.array(heights)[1:])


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
                    weight = near * _value_weight(bins, a, b)
                    total += weight * counts[b]
                    for k in range(bins.shape[1]):
                        colours[mode, k] += weight * sums[b, k]
        for k in range(bins.shape[1]):
            colours[mode, k] /= total
