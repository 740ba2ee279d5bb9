"""Cheapest paths and loops through the pixels."""

import numpy as np

from topotrace.compiled import kernel
from topotrace.topology.heap import drop_first, push
from topotrace.topology.lattice import Lattice


def cheapest_path(lattice: Lattice, cost: np.ndarray, start: int, end: int) -> np.ndarray | None:
    """A face-connected path between flat pixels. An infinite cost blocks."""
    steps, no_seam = lattice.neighbours(full=False), np.zeros(len(cost), bool)
    path = _walk(cost, steps, no_seam, start, 2 * end)
    return path if len(path) else None


def cheapest_loop(lattice: Lattice, cost: np.ndarray, centre: int) -> np.ndarray | None:
    """A 4-connected loop round a blocked pixel of a 2D lattice.

    A loop crosses the ray from that pixel an odd number of times, so it is a path from one copy
    of the image to a second, where the copies swap along the ray.
    """
    width, steps = lattice.padded_shape[1], lattice.neighbours(full=False)
    ray = np.arange(centre, (centre // width + 1) * width)
    seam = np.zeros(len(cost), bool)
    seam[ray] = True
    rooms, _ = lattice.label(np.isfinite(cost), full=False)
    ray = ray[rooms[ray] > 0]
    ray = ray[np.argsort(cost[ray], kind="stable")]
    # Any loop passes through the ray. The best through its cheapest pixel is good on the far
    # side at least, so a second search from there gives a loop that is good all round.
    for start in ray[np.sort(np.unique(rooms[ray], return_index=True)[1])]:
        loop = _walk(cost, steps, seam, start, 2 * start + 1)
        if len(loop):
            for _ in range(2):
                start = loop[len(loop) // 2]
                loop = _walk(cost, steps, seam, start, 2 * start + 1)
            return loop
    return None


@kernel
def _walk(
    cost: np.ndarray, steps: np.ndarray, seam: np.ndarray, start: int, goal: int
) -> np.ndarray:
    """Dijkstra's method on nodes 2·pixel + copy. Stepping down from `seam`, or up onto it, swaps
    the copies."""
    nodes = 2 * len(cost)
    back, keys, items = np.full(nodes, -2), np.zeros(nodes), np.empty(nodes, np.int64)
    back[2 * start], items[0], waiting = -1, 2 * start, 1
    while waiting:
        distance, node = keys[0], items[0]
        drop_first(keys, items, waiting)
        waiting -= 1
        if node == goal:
            path = [node // 2]
            while back[node] >= 0:
                node = back[node]
                path.append(node // 2)
            return np.array(path)
        for step in steps:
            pixel = node // 2 + step
            swaps = abs(step) > 1 and seam[min(pixel, node // 2)]
            other = 2 * pixel + (node + swaps) % 2
            # Costs sit on pixels, so the first way to reach one is the cheapest.
            if back[other] == -2 and cost[pixel] < np.inf:
                back[other] = node
                push(keys, items, waiting, distance + cost[pixel], other)
                waiting += 1
    return np.empty(0, np.int64)
