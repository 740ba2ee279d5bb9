"""Finding duplicates among masks, and the best set of masks that do not overlap."""

import numpy as np

from topotrace.candidates.masks import MaskSet
from topotrace.compiled import inlined, kernel

_STRIPE_PIXELS = 300_000  # so many fit the processor's cache
_MIN_STRIPE_ROWS = 32
_DUPLICATE_SAMPLES = 50  # an overlap is estimated from a lattice of at least so many pixels
_RIVAL_SAMPLES, _ROUGH_SAMPLES = 400, 60
_TOLERATED_OVERLAP = 0.2  # of the smaller of two chosen masks


def _sort_by_stripe(boxes: np.ndarray, order: np.ndarray, width: int) -> np.ndarray:
    """Keep `order` within each stripe of rows. No mask then precedes one that is inside it."""
    stripe_rows = max(_STRIPE_PIXELS // (width + 2), _MIN_STRIPE_ROWS)
    stripes = boxes[:, 2][order] // stripe_rows
    return order[np.argsort(stripes, kind="stable")]


@inlined
def _lattice_step(pixels: int, samples: int) -> int:
    return max(int(np.sqrt(pixels / samples)), 1)


@inlined
def _hash_cell(level: int, row: int, column: int, slots: int) -> int:
    return (level + 61 * row + 60_013 * column) % slots


@kernel
def _share_within(masks: MaskSet, boxes: np.ndarray, n: int, m: int) -> float:
    """Estimate the share of mask n that lies in mask m."""
    leaves = masks.leaves
    low_n, high_n = masks.low[n], masks.high[n]
    low_m, high_m = masks.low[m], masks.high[m]
    left_m, right_m = boxes[m, 1], boxes[m, 3]
    step = _lattice_step(masks.pixels[n], _DUPLICATE_SAMPLES)
    in_both = in_n = 0
    for r in range(boxes[n, 0], boxes[n, 2], step):
        row_n = masks.origins[masks.raster[n]] + r * masks.strides[masks.raster[n]]
        row_m = masks.origins[masks.raster[m]] + r * masks.strides[masks.raster[m]]
        row_meets_m = boxes[m, 0] <= r < boxes[m, 2]
        for c in range(boxes[n, 1], boxes[n, 3], step):
            held = (low_n <= leaves[row_n + c]) & (leaves[row_n + c] < high_n)
            in_n += held
            if row_meets_m and left_m <= c < right_m:
                in_both += held & (low_m <= leaves[row_m + c]) & (leaves[row_m + c] < high_m)
    return in_both / max(in_n, 1)


def first_duplicates(masks: MaskSet, boxes: np.ndarray, width: int, min_iou: float) -> np.ndarray:
    """For each mask, find the first whose IoU with it is above `min_iou`. That may be itself."""
    count = len(masks.pixels)
    first = np.arange(count)
    head, following = np.full(2 * count + 1, -1), np.full(count, -1)
    order = _sort_by_stripe(boxes, first, width)
    _link_duplicates(masks, boxes, order, min_iou, head, following, first)
    return first


@kernel
def _link_duplicates(
    masks: MaskSet,
    boxes: np.ndarray,
    order: np.ndarray,
    min_iou: float,
    head: np.ndarray,
    following: np.ndarray,
    first: np.ndarray,
) -> None:
    """Fill `first`. The masks kept so far are hashed by size and place, in linked lists."""
    pixels, raster = masks.pixels, masks.raster
    low, high = masks.low, masks.high
    slots = len(head)
    for n in order:
        top, left, bottom, right = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        size = np.log2(pixels[n])
        for level in range(int(size + np.log2(min_iou)), int(size - np.log2(min_iou)) + 1):
            cell = 2 ** (level / 2 + 1)
            y, x = (top + bottom) / cell, (left + right) / cell
            for corner in range(4):
                v, u = int(y + corner // 2 - 0.5), int(x + corner % 2 - 0.5)
                m = head[_hash_cell(level, v, u, slots)]
                while m >= 0 and first[n] == n:
                    needed = min_iou * (pixels[n] + pixels[m]) / (1 + min_iou)
                    rows = min(bottom, boxes[m, 2]) - max(top, boxes[m, 0])
                    columns = min(right, boxes[m, 3]) - max(left, boxes[m, 1])
                    possible = min(pixels[n], pixels[m], max(rows, 0) * max(columns, 0))
                    if possible > needed and first[m] == m:
                        if raster[n] == raster[m]:  # then they nest or lie apart
                            duplicate = low[n] < high[m] and low[m] < high[n]
                        else:
                            duplicate = _share_within(masks, boxes, n, m) * pixels[n] > needed
                        if duplicate:
                            first[max(n, m)] = min(n, m)
                    m = following[m]
        if first[n] == n:
            cell = 2 ** (int(size) / 2 + 1)
            v, u = int((top + bottom) / cell), int((left + right) / cell)
            slot = _hash_cell(int(size), v, u, slots)
            following[n] = head[slot]
            head[slot] = n
    for n in range(len(first)):
        first[n] = first[first[n]]


def best_disjoint(
    masks: MaskSet, boxes: np.ndarray, worth: np.ndarray, owner: np.ndarray, *, rough: bool = False
) -> np.ndarray:
    """Mark the masks that make a nearly disjoint set of high total worth.

    From small to large, a mask replaces those that it overlaps if it is worth more than they are
    together. Within one tree that is the exact optimum, by dynamic programming. A second pass
    lets masks into the room that replacing has left. `owner` is a scratch image of -1.
    A `rough` set, which is enough for statistics, takes one pass and fewer samples.
    """
    count = len(masks.pixels)
    chosen = np.zeros(count, bool)
    shared, rivals = np.zeros(count, np.int64), np.empty(count + 1, np.int64)
    ascending = _sort_by_stripe(boxes, np.argsort(masks.pixels, kind="stable"), owner.shape[1])
    for samples in [_ROUGH_SAMPLES] if rough else 2 * [_RIVAL_SAMPLES]:
        _replace_rivals(masks, boxes, worth, ascending, samples, owner, shared, rivals, chosen)
    return chosen


@kernel
def _replace_rivals(
    masks: MaskSet,
    boxes: np.ndarray,
    worth: np.ndarray,
    order: np.ndarray,
    samples: int,
    owner: np.ndarray,
    shared: np.ndarray,
    rivals: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Update `chosen` and `owner` by one pass. `shared`, of zeros, and `rivals` are scratch."""
    leaves, pixels = masks.leaves, masks.pixels
    for n in order:
        if chosen[n]:
            continue
        low, high = masks.low[n], masks.high[n]
        origin, stride = masks.origins[masks.raster[n]], masks.strides[masks.raster[n]]
        top, left, bottom, right = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        step = _lattice_step(pixels[n], samples)
        count = 0
        for r in range(top, bottom, step):
            # Unsigned indices need no test for wrapping round. Owners come in runs along a row.
            row, start = np.uint64(r), origin + r * stride
            last, since = -1, left
            for c in range(left, right + step, step):
                m = -1
                if c < right:
                    leaf, own = leaves[np.uint64(start + c)], owner[row, np.uint64(c)]
                    m = own if (low <= leaf) & (leaf < high) else -1
                if m != last:
                    if last >= 0 and chosen[last]:
                        rivals[count] = last
                        count += shared[last] == 0
                        shared[last] += (c - since) * step
                    last, since = m, c
            if count:
                m = rivals[0]
                if worth[m] >= worth[n] and shared[m] > _TOLERATED_OVERLAP * pixels[n]:
                    break  # it is beaten already
        rivals_worth = 0.0
        for i in range(count):
            m = rivals[i]
            if shared[m] > _TOLERATED_OVERLAP * min(pixels[m], pixels[n]):
                rivals_worth += worth[m]
            else:
                shared[m] = 0
        chosen[n] = worth[n] > rivals_worth
        for i in range(count):
            m = rivals[i]
            if chosen[n] and shared[m]:
                chosen[m] = False
            shared[m] = 0
        if chosen[n]:
            for r in range(top, bottom):
                row, first = np.uint64(r), np.uint64(origin + r * stride + left)
                for k in range(np.uint64(right - left)):
                    leaf, column = leaves[first + k], np.uint64(left) + k
                    if (low <= leaf) & (leaf < high):
                        owner[row, column] = n
