"""Measuring masks without visiting each one's pixels: by running sums, and a walk round each."""

from typing import NamedTuple

import numpy as np

from topotrace.candidates.masks import NO_LEAF, MaskSet
from topotrace.compiled import kernel

# The surroundings are sampled this far out: a gap in pixels, plus one for so many of width.
_SURROUND_GAP = 2
_WIDTH_PER_GAP = 12
_PIXEL_VARIANCE = 1 / 12  # the second moment of a unit square about its middle
_NO_REACH = -(2**62)


class OutlineMeasures(NamedTuple):
    """A row for each mask. `RegionProperties` explains the columns that it shares."""

    box: np.ndarray
    area: np.ndarray
    perimeter: np.ndarray
    on_frame: np.ndarray
    hull_area: np.ndarray
    centre: np.ndarray
    row_variance: np.ndarray
    column_variance: np.ndarray
    covariance: np.ndarray
    enclosed_sum: np.ndarray  # of the values within the outline, holes included, by channel
    outside: np.ndarray
    slope: np.ndarray
    slope_spread: np.ndarray


class MeanValues(NamedTuple):
    by_channel: np.ndarray
    square: np.ndarray  # the mean squared length of the values


def walk_outlines(masks: MaskSet, values: np.ndarray) -> OutlineMeasures:
    """Measure each mask by one walk round its outer edge."""
    count = len(masks.low)
    height, width, channels = values.shape
    row_sums = np.zeros((height, width + 1, channels), np.float32)
    _sum_rows(values, row_sums)
    gaps = _SURROUND_GAP + (np.sqrt(masks.pixels) / _WIDTH_PER_GAP).astype(np.int64)
    origins, strides = masks.origins[masks.raster], masks.strides[masks.raster]
    walks = np.column_stack([masks.low, masks.high, origins, strides, masks.first_pixel, gaps])
    boxes, totals = np.empty((count, 4), np.int64), np.empty((count, 11))
    by_channel = np.zeros((3, count, channels))
    # How far a mask reaches in each row. The left reach is negated, so that both are maxima.
    reach, stack = np.full((2, height), _NO_REACH), np.empty(height, np.int64)
    _walk(masks.leaves, walks, values, row_sums, reach, stack, boxes, totals, *by_channel)

    sides, turns, on_frame, hull_area, squared_gradient, area, *moments = totals.T.copy()
    sum_r, sum_c, sum_rr, sum_cc, sum_rc = moments
    enclosed_sum, outside_sum, slope_sum = by_channel
    perimeter = sides - turns * (1 - np.sqrt(0.5))  # each corner is cut off
    samples = np.maximum(sides - on_frame, 1)
    slope = slope_sum / np.maximum(perimeter - on_frame, 1)[:, None]
    slope_variance = squared_gradient / samples - (slope**2).sum(axis=1)
    mean_r, mean_c = sum_r / area, sum_c / (2 * area)
    return OutlineMeasures(
        box=boxes,
        area=area,
        perimeter=perimeter,
        on_frame=on_frame,
        hull_area=hull_area,
        centre=masks.first_pixel + np.column_stack([mean_r, mean_c]),
        row_variance=sum_rr / area + _PIXEL_VARIANCE - mean_r**2,
        column_variance=sum_cc / (3 * area) - mean_c**2,
        covariance=sum_rc / (2 * area) - mean_r * mean_c,
        enclosed_sum=enclosed_sum,
        outside=outside_sum / samples[:, None],
        slope=slope,
        slope_spread=np.sqrt(np.maximum(slope_variance, 0)),
    )


def mean_values(masks: MaskSet, values: np.ndarray) -> MeanValues:
    """Average the values within each mask."""
    sums = np.empty((len(masks.low), values.shape[2] + 1))
    for raster in np.unique(masks.raster):
        padded = masks.padded_raster(raster)
        totals = np.zeros((padded.max() + 2, values.shape[2] + 1))
        top, left = masks.windows[raster, :2]
        _sum_leaves(padded, top, left, values, totals)
        np.cumsum(totals, axis=0, out=totals)
        rows = np.flatnonzero(masks.raster == raster)
        sums[rows] = totals[masks.high[rows]] - totals[masks.low[rows]]
    means = sums / masks.pixels[:, None]
    return MeanValues(means[:, :-1], means[:, -1])


@kernel
def _sum_leaves(
    padded: np.ndarray, top: int, left: int, values: np.ndarray, totals: np.ndarray
) -> None:
    """Sum each channel, and all squares, over each leaf, into the next row of `totals`."""
    channels = values.shape[2]
    for r in range(padded.shape[0] - 2):
        for c in range(padded.shape[1] - 2):
            leaf = padded[r + 1, c + 1]
            if leaf != NO_LEAF:
                for k in range(channels):
                    value = values[top + r, left + c, k]
                    totals[leaf + 1, k] += value
                    totals[leaf + 1, channels] += value * value


@kernel
def _sum_rows(values: np.ndarray, sums: np.ndarray) -> None:
    """Fill `sums` with the total of the values to the left of each pixel."""
    height, width, channels = values.shape
    for r in range(height):
        for k in range(channels):
            total = np.float32(0)
            for c in range(width):
                total += values[r, c, k]
                sums[r, c + 1, k] = total


@kernel
def _walk(
    leaves: np.ndarray,
    walks: np.ndarray,
    values: np.ndarray,
    row_sums: np.ndarray,
    reach: np.ndarray,
    stack: np.ndarray,
    boxes: np.ndarray,
    totals: np.ndarray,
    enclosed: np.ndarray,
    outside: np.ndarray,
    slope: np.ndarray,
) -> None:
    """Fill the last five arrays. The walk is at pixel (r, c), and heads along (dr, dc)."""
    height, width, channels = values.shape
    for n in range(len(walks)):
        low, high, origin, stride = walks[n, 0], walks[n, 1], walks[n, 2], walks[n, 3]
        top, start, gap = walks[n, 4], walks[n, 5], walks[n, 6]
        r, c, dr, dc = top, start, 0, -1
        bottom, left, right = top, start, start
        sides = turns = on_frame = squared_gradient = 0.0
        area = sum_r = sum_c = sum_rr = sum_rc = sum_cc = 0.0
        while True:
            out_r, out_c = dc, -dr
            sides += 1
            if out_c:  # Green's theorem, a row at a time
                edge = c + (out_c > 0)
                y, x = r - top, edge - start - 0.5
                strip = out_c * x
                area += strip
                sum_r += strip * y
                sum_c += strip * x
                sum_rr += strip * y * y
                sum_cc += strip * x * x
                sum_rc += strip * x * y
                for k in range(channels):
                    enclosed[n, k] += out_c * row_sums[r, edge, k]
                bottom, left, right = max(bottom, r + 1), min(left, edge), max(right, edge)
                side = edge - c
                reach[side, r] = max(reach[side, r], out_c * edge)
            if (min(r + out_r, c + out_c) >= 0) & (r + out_r < height) & (c + out_c < width):
                far_r = min(max(r + gap * out_r, 0), height - 1)
                far_c = min(max(c + gap * out_c, 0), width - 1)
                next_r, next_c = min(r + dr * dr, height - 1), min(c + dc * dc, width - 1)
                last_r, last_c = max(r - dr * dr, 0), max(c - dc * dc, 0)
                for k in range(channels):
                    across = values[r, c, k] - values[r + out_r, c + out_c, k]
                    along = values[next_r, next_c, k] - values[last_r, last_c, k]
                    slope[n, k] += across
                    squared_gradient += across * across + along * along / 4
                    outside[n, k] += values[far_r, far_c, k]
            else:
                on_frame += 1
            ahead = origin + (r + dr) * stride + c + dc
            leaf, beyond = leaves[ahead], leaves[ahead + out_r * stride + out_c]
            if (leaf < low) | (leaf >= high):  # a convex corner
                dr, dc = -out_r, -out_c
                turns += 1
            elif (low <= beyond) & (beyond < high):  # a concave corner
                r, c = r + dr + out_r, c + dc + out_c
                dr, dc = out_r, out_c
                turns += 1
            else:
                r, c = r + dr, c + dc
            if (r == top) & (c == start) & (dc == -1):
                break

        hull_area = 0.0
        for side in range(2):
            hull_area += _hull_side(reach[side], top, bottom, stack)
        boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3] = top, left, bottom, right
        of_edge = sides, turns, on_frame, hull_area, squared_gradient, area
        moments = sum_r, sum_c, sum_rr, sum_cc, sum_rc
        row = of_edge + moments
        for i in range(len(row)):
            totals[n, i] = row[i]


@kernel
def _hull_side(reach: np.ndarray, top: int, bottom: int, stack: np.ndarray) -> float:
    """Return the area under the least concave curve over `reach`, through the rows' middles.

    `reach` is cleared for the next mask.
    """
    size = 0
    for r in range(top, bottom):
        while size >= 2:
            a, b = stack[size - 2], stack[size - 1]
            if (reach[b] - reach[a]) * (r - a) > (reach[r] - reach[a]) * (b - a):
                break
            size -= 1
        stack[size] = r
        size += 1
    area = (reach[top] + reach[bottom - 1]) / 2
    for i in range(1, size):
        a, b = stack[i - 1], stack[i]
        area += (b - a) * (reach[a] + reach[b]) / 2
    for r in range(top, bottom):
        reach[r] = _NO_REACH
    return area
