"""The pixels of candidates: their holes, and how much two of them share."""

import numpy as np

from topotrace.compiled import inlined, kernel

_STRIPE_PIXELS = 300_000


@kernel
def piece_with_holes(
    order: np.ndarray,
    low: int,
    high: int,
    box: np.ndarray,
    values: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    min_hole: float,
) -> np.ndarray:
    """A node as ones in its box, with a margin. A hole stays only if the outside shows through."""
    top, left = box[0], box[1]
    height, width = box[2] - top + 2, box[3] - left + 2
    piece = np.empty((height, width), np.int32)
    for r in range(height):
        for c in range(width):
            piece[r, c] = low <= order[top + r, left + c] < high
    if min_hole == 0:
        return piece
    seen, queue = piece.astype(np.bool_), np.empty(height * width, np.int32)
    contrast = 1e-12
    for k in range(len(inside)):
        contrast += (outside[k] - inside[k]) ** 2
    for start in range(height * width):
        if seen[start // width, start % width]:
            continue
        seen[start // width, start % width] = True
        queue[0], done, size, deepest, total = start, 0, 1, 0.0, 0.0
        while done < size:
            r, c = queue[done] // width, queue[done] % width
            done += 1
            if start:  # the first gap is the outside itself
                depth = 0.0
                for k in range(len(inside)):
                    value = values[top + r - 1, left + c - 1, k]
                    depth += (value - inside[k]) * (outside[k] - inside[k]) / contrast
                deepest, total = max(deepest, depth), total + depth
            for v in range(max(r - 1, 0), min(r + 2, height)):
                for u in range(max(c - 1, 0), min(c + 2, width)):
                    if not seen[v, u]:
                        seen[v, u], queue[size] = True, v * width + u
                        size += 1
        if start and (size < min_hole or deepest < 0.9 or total < 0.5 * size):
            for index in queue[:size]:
                piece[index // width, index % width] = 1
    return piece


@inlined
def _by_stripe(boxes: np.ndarray, order: np.ndarray, width: int) -> np.ndarray:
    """The order within stripes that fit the processor's cache. No node precedes one inside it."""
    stripes = boxes[:, 2][order] // max(_STRIPE_PIXELS // width, 32)
    return order[np.argsort(stripes, kind="mergesort")]


@inlined
def _stride(pixels: int) -> int:
    """Overlaps are estimated from a lattice of fifty or more of a node's pixels."""
    return max(int(np.sqrt(pixels / 50)), 1)


@inlined
def _share_within(
    orders: np.ndarray, tree: np.ndarray, low: np.ndarray, high: np.ndarray, box: np.ndarray,
    stride: int, n: int, m: int,
) -> float:  # fmt: skip
    """The share of node n that lies in node m."""
    hits, count = 0, 0
    for r in range(box[0] + 1, box[2] + 1, stride):
        for c in range(box[1] + 1, box[3] + 1, stride):
            mine = (low[n] <= orders[tree[n], r, c]) & (orders[tree[n], r, c] < high[n])
            hits += mine & (low[m] <= orders[tree[m], r, c]) & (orders[tree[m], r, c] < high[m])
            count += mine
    return hits / max(count, 1)


@kernel
def first_of_alike(
    orders: np.ndarray,
    tree: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    boxes: np.ndarray,
    pixels: np.ndarray,
    alike: float,
) -> np.ndarray:
    """For each node, the first that overlaps it with an IoU above `alike`; perhaps itself."""
    first = np.arange(len(tree))
    # Kept nodes are filed by size and place, so that only plausible twins are compared.
    slots = 2 * len(tree) + 1
    head, following = np.full(slots, -1), np.full(len(tree), -1)
    for n in _by_stripe(boxes, np.arange(len(tree)), orders.shape[2]):
        top, left, bottom, right = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        size = np.log2(pixels[n])
        for level in range(int(size + np.log2(alike)), int(size - np.log2(alike)) + 1):
            y, x = (top + bottom) / 2 ** (level / 2 + 1), (left + right) / 2 ** (level / 2 + 1)
            for corner in range(4):
                v, u = int(y + corner // 2 - 0.5), int(x + corner % 2 - 0.5)
                m = head[(level + 61 * v + 60_013 * u) % slots]
                while m >= 0 and first[n] == n:
                    needed = alike * (pixels[n] + pixels[m]) / (1 + alike)
                    rows = min(bottom, boxes[m, 2]) - max(top, boxes[m, 0])
                    columns = min(right, boxes[m, 3]) - max(left, boxes[m, 1])
                    most = min(pixels[n], pixels[m], max(rows, 0) * max(columns, 0))
                    if most > needed and first[m] == m:
                        if tree[n] == tree[m]:  # then they nest or are apart
                            twins = low[n] < high[m] and low[m] < high[n]
                        else:
                            stride = _stride(pixels[n])
                            share = _share_within(orders, tree, low, high, boxes[n], stride, n, m)
                            twins = share * pixels[n] > needed
                        if twins:
                            first[max(n, m)] = min(n, m)
                    m = following[m]
        if first[n] == n:
            cell = 2 ** (int(size) / 2 + 1)
            v, u = int((top + bottom) / cell), int((left + right) / cell)
            slot = (int(size) + 61 * v + 60_013 * u) % slots
            following[n], head[slot] = head[slot], n
    for n in range(len(tree)):
        first[n] = first[first[n]]
    return first


@kernel
def best_disjoint(
    orders: np.ndarray,
    tree: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    boxes: np.ndarray,
    pixels: np.ndarray,
    worth: np.ndarray,
    owner: np.ndarray,
) -> np.ndarray:
    """Which nodes make a nearly disjoint set of high total worth.

    From small to large, a node replaces those that it overlaps if it is worth more than they are
    together. Within one tree that is the exact optimum, by dynamic programming. A second pass
    lets nodes into the room that replacing has left. `owner` is a scratch image of -1.
    """
    chosen, shared = np.zeros(len(tree), np.bool_), np.zeros(len(tree), np.int64)
    met = np.empty(len(tree) + 1, np.int64)
    ascending = _by_stripe(boxes, np.argsort(pixels, kind="mergesort"), orders.shape[2])
    for n in np.concatenate((ascending, ascending)):
        if chosen[n]:
            continue
        order, stride, count = orders[tree[n]], _stride(pixels[n] // 8), 0
        for r in range(boxes[n, 0] + 1, boxes[n, 2] + 1, stride):
            for c in range(boxes[n, 1] + 1, boxes[n, 3] + 1, stride):
                m = owner[r, c]
                if m >= 0 and chosen[m] and low[n] <= order[r, c] < high[n]:
                    met[count] = m
                    count += shared[m] == 0
                    shared[m] += stride * stride
            if count and worth[met[0]] >= worth[n] and shared[met[0]] > 0.2 * pixels[n]:
                break  # beaten already
        rivals = 0.0
        for m in met[:count]:
            if shared[m] <= 0.2 * min(pixels[m], pixels[n]):
                shared[m] = 0
            rivals += worth[m] * (shared[m] > 0)
        chosen[n] = worth[n] > rivals
        for m in met[:count]:
            chosen[m], shared[m] = not (chosen[n] and shared[m]), 0
        for r in range(boxes[n, 0] + 1, boxes[n, 2] + 1 if chosen[n] else 0):
            for c in range(boxes[n, 1] + 1, boxes[n, 3] + 1):
                if low[n] <= order[r, c] < high[n]:
                    owner[r, c] = n
    return chosen
