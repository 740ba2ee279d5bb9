"""This module finds the cheapest paths and loops through the pixels."""

import numpy as np

from topotrace.compiled import kernel
from topotrace.topology.heap import drop_first, push
from topotrace.topology.lattice import Lattice

_LOOP_RESTARTS = 2
_START = -1  # in place of a previous node
_UNREACHED = -2


def cheapest_path(lattice: Lattice, cost: np.ndarray, start: int, end: int) -> np.ndarray | None:
    """Find a face-connected path between flat pixels, or return None. An infinite cost blocks."""
    steps = lattice.neighbours(full=False)
    no_seam = np.zeros(len(cost), bool)
    path = _dijkstra(cost, steps, no_seam, start, 2 * end)
    return path if len(path) else None


def cheapest_loop(lattice: Lattice, cost: np.ndarray, centre: int) -> np.ndarray | None:
    """Find a 4-connected loop round a blocked pixel of a 2D lattice, or return None.

    A loop crosses the ray from that pixel an odd number of times, so it is a path from one copy
    of the image to a second, where the copies swap along the ray.
    """
    width = lattice.padded_shape[1]
    steps = lattice.neighbours(full=False)
    ray = np.arange(centre, (centre // width + 1) * width)
    seam = np.zeros(len(cost), bool)
    seam[ray] = True
    areas, _ = lattice.label(np.isfinite(cost), full=False)
    ray = ray[areas[ray] > 0]
    ray = ray[np.argsort(cost[ray], kind="stable")]
    # Any loop passes through the ray. The best through its cheapest pixel is good on the far
    # side at least, so a second search from there gives a loop that is good all round.
    _, cheapest_of_each_area = np.unique(areas[ray], return_index=True)
    for start in ray[np.sort(cheapest_of_each_area)]:
        loop = _dijkstra(cost, steps, seam, start, 2 * start + 1)
        if len(loop):
            for _ in range(_LOOP_RESTARTS):
                start = loop[len(loop) // 2]
                loop = _dijkstra(cost, steps, seam, start, 2 * start + 1)
            return loop
    return None


@kernel
def _dijkstra(
    cost: np.ndarray, steps: np.ndarray, seam: np.ndarray, start: int, goal: int
) -> np.ndarray:
    """Return the pixels of the cheapest way from the pixel `start` to the node `goal`, if any.

    A node is 2·pixel + copy. Stepping down from the `seam`, or up onto it, swaps the copies.
    """
    nodes = 2 * len(cost)
    previous = np.full(nodes, _UNREACHED)
    previous[2 * start] = _START
    keys = np.zeros(nodes)
    items = np.empty(nodes, np.int64)
    items[0] = 2 * start
    waiting = 1
    while waiting:
        distance, node = keys[0], items[0]
        drop_first(keys, items, waiting)
        waiting -= 1
        if node == goal:
            path = [node // 2]
            while previous[node] != _START:
                node = previous[node]
                path.append(node // 2)
            return np.array(path)
        for step in steps:
            pixel = node // 2 + step
            swaps = abs(step) > 1 and seam[min(pixel, node // 2)]
            other = 2 * pixel + (node + swaps) % 2
            # Costs sit on pixels, so the first way to reach one is the cheapest.
            if previous[other] == _UNREACHED and cost[pixel] < np.inf:
                previous[other] = node
                push(keys, items, waiting, distance + cost[pixel], other)
                waiting += 1
    return np.empty(0, np.int64)
