"""Finding duplicates among masks, and the best set of masks that do not overlap."""

from collections.abc import Iterable

import numpy as np

from topotrace.candidates.masks import MaskSet
from topotrace.compiled import kernel

_STRIPE_PIXELS = 300_000  # so many fit the processor's cache
_MIN_STRIPE_ROWS = 32
_DUPLICATE_SAMPLES = 50  # an overlap is estimated from a lattice of at least so many pixels
_RIVAL_SAMPLES, _ROUGH_SAMPLES = 400, 60
_TOLERATED_OVERLAP = 0.2  # of the smaller of two chosen masks
_NEAREST_CELLS = (-0.5, -0.5), (-0.5, 0.5), (0.5, -0.5), (0.5, 0.5)

# Columns of the table of masks. The step is that of the lattice on which a mask is sampled.
_TOP, _LEFT, _BOTTOM, _RIGHT, _LOW, _HIGH, _ORIGIN, _STRIDE, _RASTER, _PIXELS, _STEP = range(11)


def _sort_by_stripe(boxes: np.ndarray, order: np.ndarray, width: int) -> np.ndarray:
    """Keep `order` within each stripe of rows. No mask then precedes one that is inside it."""
    stripe_rows = max(_STRIPE_PIXELS // (width + 2), _MIN_STRIPE_ROWS)
    stripes = boxes[:, 2][order] // stripe_rows
    return order[np.argsort(stripes, kind="stable")]


def _table(masks: MaskSet, boxes: np.ndarray, samples: int) -> np.ndarray:
    """Return a row for each mask. Kernels compile and run faster on one array than on many."""
    steps = np.maximum(np.sqrt(masks.pixels / samples).astype(np.int64), 1)
    origins, strides = masks.origins[masks.raster], masks.strides[masks.raster]
    columns = masks.low, masks.high, origins, strides, masks.raster, masks.pixels, steps
    return np.column_stack([boxes, *columns])


def first_duplicates(masks: MaskSet, boxes: np.ndarray, width: int, min_iou: float) -> np.ndarray:
    """For each mask, find the first whose IoU with it is above `min_iou`. That may be itself."""
    count = len(masks.pixels)
    first = np.arange(count)
    head, following = np.full(2 << count.bit_length(), -1), np.full(count, -1)
    order, table = _sort_by_stripe(boxes, first, width), _table(masks, boxes, _DUPLICATE_SAMPLES)
    own_slots, near_slots = _hash_masks(masks.pixels, boxes, min_iou, len(head))
    _link_duplicates(
        masks.leaves, table, order, min_iou, own_slots, near_slots, head, following, first
    )
    while not np.array_equal(first, first[first]):
        first = first[first]
    return first


def _hash_masks(
    pixels: np.ndarray, boxes: np.ndarray, min_iou: float, slots: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hash masks by size and place. Return each one's slot, and those its duplicates may have.

    The number of `slots` is a power of two.
    """
    size, reach = np.log2(pixels), -np.log2(min_iou)
    places = boxes[:, :2].T + boxes[:, 2:].T

    def slot(level: np.ndarray, shifts: Iterable[tuple[float, float]]) -> list[np.ndarray]:
        y, x = places / np.exp2(level / 2 + 1)
        cells = (((y + down).astype(int), (x + across).astype(int)) for down, across in shifts)
        return [(level + 61 * row + 60_013 * column) & (slots - 1) for row, column in cells]

    near, lowest, highest = [], (size - reach).astype(int), (size + reach).astype(int)
    for offset in range(int(2 * reach) + 2):
        level = lowest + offset
        near += [np.where(level <= highest, each, -1) for each in slot(level, _NEAREST_CELLS)]
    return slot(size.astype(int), [(0, 0)])[0], np.column_stack(near)


@kernel
def _link_duplicates(
    leaves: np.ndarray,
    table: np.ndarray,
    order: np.ndarray,
    min_iou: float,
    own_slots: np.ndarray,
    near_slots: np.ndarray,
    head: np.ndarray,
    following: np.ndarray,
    first: np.ndarray,
) -> None:
    """Fill `first`. The masks kept so far are in a linked list for each slot."""
    for n in order:
        own = table[n]
        for slot in near_slots[n]:
            m = head[slot] if slot >= 0 else -1
            while m >= 0 and first[n] == n:
                if first[m] == m and _is_duplicate(leaves, own, table[m], min_iou):
                    first[max(n, m)] = min(n, m)
                m = following[m]
        if first[n] == n:
            following[n] = head[own_slots[n]]
            head[own_slots[n]] = n


@kernel
def _is_duplicate(leaves: np.ndarray, own: np.ndarray, other: np.ndarray, min_iou: float) -> bool:
    """Compare two rows of the table. Across rasters, the overlap is estimated on a lattice."""
    needed = min_iou * (own[_PIXELS] + other[_PIXELS]) / (1 + min_iou)
    top, bottom = max(own[_TOP], other[_TOP]), min(own[_BOTTOM], other[_BOTTOM])
    left, right = max(own[_LEFT], other[_LEFT]), min(own[_RIGHT], other[_RIGHT])
    if min(min(own[_PIXELS], other[_PIXELS]), max(bottom - top, 0) * (right - left)) <= needed:
        return False
    low, high, other_low, other_high = own[_LOW], own[_HIGH], other[_LOW], other[_HIGH]
    if own[_RASTER] == other[_RASTER]:  # then they nest or lie apart
        return (low < other_high) & (other_low < high)
    in_both = in_own = 0
    for r in range(own[_TOP], own[_BOTTOM], own[_STEP]):
        start, other_start = own[_ORIGIN] + r * own[_STRIDE], other[_ORIGIN] + r * other[_STRIDE]
        for c in range(own[_LEFT], own[_RIGHT], own[_STEP]):
            leaf = leaves[start + c]
            is_held = (low <= leaf) & (leaf < high)
            in_own += is_held
            if (top <= r) & (r < bottom) & (left <= c) & (c < right):
                leaf = leaves[other_start + c]
                in_both += is_held & (other_low <= leaf) & (leaf < other_high)
    return in_both / max(in_own, 1) * own[_PIXELS] > needed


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
    table = _table(masks, boxes, _ROUGH_SAMPLES if rough else _RIVAL_SAMPLES)
    for _ in range(1 if rough else 2):
        _replace_rivals(masks.leaves, table, worth, ascending, owner, shared, rivals, chosen)
    return chosen


@kernel
def _replace_rivals(
    leaves: np.ndarray,
    table: np.ndarray,
    worth: np.ndarray,
    order: np.ndarray,
    owner: np.ndarray,
    shared: np.ndarray,
    rivals: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Update `chosen` and `owner` by one pass. `shared`, of zeros, and `rivals` are scratch."""
    for n in order:
        if chosen[n]:
            continue
        own = table[n]
        top, left, bottom, right = own[_TOP], own[_LEFT], own[_BOTTOM], own[_RIGHT]
        low, high, origin, stride = own[_LOW], own[_HIGH], own[_ORIGIN], own[_STRIDE]
        pixels, step = own[_PIXELS], own[_STEP]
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
                if worth[m] >= worth[n] and shared[m] > _TOLERATED_OVERLAP * pixels:
                    break  # it is beaten already
        rivals_worth = 0.0
        for i in range(count):
            m = rivals[i]
            if shared[m] > _TOLERATED_OVERLAP * min(table[m, _PIXELS], pixels):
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
