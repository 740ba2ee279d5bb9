"""Measuring many nodes of a hierarchy by walking round each, at a cost of its perimeter."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from topotrace.compiled import inlined, kernel
from topotrace.methods.top.hierarchy import Hierarchy


@dataclass(frozen=True)
class Survey:
    """One row a node, in working pixels. Sizes are those of the outline with its holes filled."""

    tree: np.ndarray  # which hierarchy, and the range of its leaves
    low: np.ndarray
    high: np.ndarray
    persistence: np.ndarray
    pixels: np.ndarray  # without the holes
    box: np.ndarray  # top, left, bottom, right; the last two are exclusive
    area: np.ndarray
    perimeter: np.ndarray
    on_frame: np.ndarray  # the length of outline that lies along the frame
    frame_share: np.ndarray  # and the share of the frame that this is
    centre: np.ndarray
    hull: np.ndarray  # the area of the convex hull
    ellipse: np.ndarray  # the area of the ellipse with the same second moments
    elongation: np.ndarray  # the ratio of that ellipse's axes
    inside: np.ndarray  # mean values, by channel
    outside: np.ndarray  # just beyond the outline
    gaps: np.ndarray  # in its holes
    step: np.ndarray  # the mean slope across the outline, inwards, by channel
    unevenness: np.ndarray  # the spread of that slope along the outline
    spread: np.ndarray  # the standard deviation of the values inside

    def __len__(self) -> int:
        return len(self.tree)

    def __getitem__(self, rows: np.ndarray) -> "Survey":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Survey(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))

    @classmethod
    def joined(cls, parts: "list[Survey]") -> "Survey":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @cached_property
    def edge(self) -> np.ndarray:
        return np.linalg.norm(self.step, axis=1) + 1e-9

    @cached_property
    def height(self) -> np.ndarray:
        """How far it lies from the background, in the direction that its edge steps."""
        return (self.inside * self.step).sum(axis=1) / self.edge

    @cached_property
    def contrast(self) -> np.ndarray:
        """The same, from what surrounds it."""
        return self.height - (self.outside * self.step).sum(axis=1) / self.edge

    @cached_property
    def evenness(self) -> np.ndarray:
        """1 where the edge is equally steep all round, and near 0 for a halo or a random blotch."""
        return self.edge / np.hypot(self.edge, self.unevenness)

    @property
    def is_halo(self) -> np.ndarray:
        """A band round something that stands out further in the same direction."""
        beyond = ((self.gaps - self.inside) * self.step).sum(axis=1) > 0
        return beyond & (self.pixels < 0.9 * self.area)

    @property
    def solidity(self) -> np.ndarray:
        return np.minimum(self.area / self.hull, 1)

    @property
    def ellipticity(self) -> np.ndarray:
        return np.minimum(self.area / self.ellipse, 1)

    @property
    def roundness(self) -> np.ndarray:
        return np.minimum(4 * np.pi * self.area / self.perimeter**2, 1)


def survey(
    tree: int, hierarchy: Hierarchy, nodes: np.ndarray, persistence: np.ndarray, values: np.ndarray
) -> Survey:
    sums = np.zeros(np.add(values.shape, (0, 1, 0)), np.float32)
    _sum_rows(values, sums)
    low, high, pixels = hierarchy.low[nodes], hierarchy.high[nodes], hierarchy.area[nodes]
    box, sizes, outside, step, filled = _walk(
        hierarchy.order, low, high, hierarchy.first[nodes], pixels, values, sums
    )
    area, perimeter, on_frame, hull, unevenness, row, column, rr, rc, cc = sizes.T
    totals = _running_totals(hierarchy.order, values)
    means = (totals[high] - totals[low]) / pixels[:, None]
    inside, power = means[:, :-1], means[:, -1]
    determinant = np.maximum(rr * cc - rc**2, 1e-6)
    major = (rr + cc) / 2 + np.sqrt(np.maximum(((rr + cc) / 2) ** 2 - determinant, 0))
    return Survey(
        tree=np.full(len(nodes), tree),
        low=low,
        high=high,
        persistence=persistence,
        pixels=pixels,
        box=box,
        area=area,
        perimeter=perimeter,
        on_frame=on_frame,
        frame_share=on_frame / (2 * sum(values.shape[:2])),
        centre=np.column_stack([row, column]),
        hull=hull,
        ellipse=4 * np.pi * np.sqrt(determinant),
        elongation=major / np.sqrt(determinant),
        inside=inside,
        outside=outside,
        gaps=(filled - inside * pixels[:, None]) / np.maximum(area - pixels, 1)[:, None],
        step=step,
        unevenness=unevenness,
        spread=np.sqrt(np.maximum(power - (inside**2).sum(1), 0)),
    )


@kernel
def _running_totals(order: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sums of each channel, and of all squares, over the leaves before each position."""
    height, width, channels = values.shape
    totals = np.zeros((order.max() + 2, channels + 1))
    for r in range(height):
        for c in range(width):
            for k in range(channels):
                totals[order[r + 1, c + 1] + 1, k] += values[r, c, k]
                totals[order[r + 1, c + 1] + 1, channels] += values[r, c, k] ** 2
    for leaf in range(1, len(totals)):
        for k in range(channels + 1):
            totals[leaf, k] += totals[leaf - 1, k]
    return totals


@kernel
def _sum_rows(values: np.ndarray, sums: np.ndarray) -> None:
    height, width, channels = values.shape
    for r in range(height):
        for k in range(channels):
            total = np.float32(0)
            for c in range(width):
                total += values[r, c, k]
                sums[r, c + 1, k] = total


@inlined
def _hull_side(reach: np.ndarray, top: int, bottom: int, stack: np.ndarray) -> float:
    """The area under the least concave curve over `reach`, through the rows' middles."""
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
        area += (stack[i] - stack[i - 1]) * (reach[stack[i]] + reach[stack[i - 1]]) / 2
    return area


@kernel
def _walk(
    order: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    firsts: np.ndarray,
    pixels: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> tuple[np.ndarray, ...]:
    height, width, channels = values.shape
    boxes, sizes = np.empty((len(lows), 4), np.int64), np.zeros((len(lows), 10))
    outside, step = np.zeros((len(lows), channels)), np.zeros((len(lows), channels))
    filled = np.zeros((len(lows), channels))
    lefts, rights = np.full(height, -width - 1), np.full(height, -1)
    stack = np.empty(height, np.int64)
    for n in range(len(lows)):
        low, high = lows[n], highs[n]
        top, start = firsts[n] // (width + 2) - 1, firsts[n] % (width + 2) - 1
        beyond = 2 + int(np.sqrt(pixels[n]) / 12)
        r, c, dr, dc = top, start, 0, -1
        bottom, left, right = top, start, start
        sides = turns = framed = 0
        area = sum_r = sum_c = sum_rr = sum_rc = sum_cc = power = 0.0
        while True:
            out_r, out_c = dc, -dr
            sides += 1
            if out_c:  # Green's theorem, a row at a time
                y, x = r - top, c - start + out_c / 2
                area += out_c * x
                sum_r, sum_rr = sum_r + out_c * x * y, sum_rr + out_c * x * (y * y + 1 / 12)
                sum_c, sum_cc = sum_c + out_c * x * x / 2, sum_cc + out_c * x * x * x / 3
                sum_rc += out_c * x * x * y / 2
                for k in range(channels):
                    filled[n, k] += out_c * sums[r, c + (out_c > 0), k]
                bottom, left, right = max(bottom, r), min(left, c), max(right, c)
                lefts[r], rights[r] = max(lefts[r], -c), max(rights[r], c + 1)
            if order[r + 1 + out_r, c + 1 + out_c] < 0:
                framed += 1
            else:
                far_r = min(max(r + beyond * out_r, 0), height - 1)
                far_c = min(max(c + beyond * out_c, 0), width - 1)
                along_r = min(max(r + dr, 0), height - 1), min(max(r - dr, 0), height - 1)
                along_c = min(max(c + dc, 0), width - 1), min(max(c - dc, 0), width - 1)
                for k in range(channels):
                    across = values[r, c, k] - values[r + out_r, c + out_c, k]
                    along = values[along_r[0], along_c[0], k] - values[along_r[1], along_c[1], k]
                    step[n, k] += across
                    power += across * across + along * along / 4
                    outside[n, k] += values[far_r, far_c, k]
            if not low <= order[r + 1 + dr, c + 1 + dc] < high:
                dr, dc, turns = -out_r, -out_c, turns + 1
            elif low <= order[r + 1 + dr + out_r, c + 1 + dc + out_c] < high:
                r, c, dr, dc, turns = r + dr + out_r, c + dc + out_c, out_r, out_c, turns + 1
            else:
                r, c = r + dr, c + dc
            if r == top and c == start and dc == -1:
                break
        perimeter = sides - turns * (1 - np.sqrt(0.5))
        seen, slope = max(sides - framed, 1), 0.0
        for k in range(channels):
            outside[n, k] /= seen
            step[n, k] /= max(perimeter - framed, 1)
            slope += step[n, k] ** 2
        hull = _hull_side(lefts, top, bottom + 1, stack) + _hull_side(
            rights, top, bottom + 1, stack
        )
        lefts[top : bottom + 1], rights[top : bottom + 1] = -width - 1, -1
        mean_r, mean_c = sum_r / area, sum_c / area
        boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3] = top, left, bottom + 1, right + 1
        row = sizes[n]
        row[0], row[1], row[2], row[3] = area, perimeter, framed, hull
        row[4], row[5], row[6] = np.sqrt(max(power / seen - slope, 0)), top + mean_r, start + mean_c
        row[7], row[9] = sum_rr / area - mean_r**2, sum_cc / area - mean_c**2
        row[8] = sum_rc / area - mean_r * mean_c
    return boxes, sizes, outside, step, filled
