"""This module reduces the pieces of one side, object or background, at a low price in energy.

Each piece is worth a prize: what deleting it would cost. Bridges cost what drawing them would.
The best few trees of pieces and bridges stay, and the rest goes. On the background's side a
bridge opens a hole and deleting fills one.

Bridging and deleting are MERGE and REMOVE of the paper's section 3.1. The paper chooses between
them by robustness, whereas here they are priced by the energy of equation 2.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel
from topotrace.methods.topocut.energy import Energy, Terms
from topotrace.methods.topocut.forest import choose_subtrees
from topotrace.topology.heap import drop_first, push
from topotrace.topology.union_find import find

_MIN_COST = 1e-6  # Dijkstra's method needs every step to cost something
OUTSIDE = 1  # the label of the background's piece that holds the lattice's margin

# The fronts visit pixels in no order, so one record holds all of a pixel, for one read of memory.
_PIXEL = np.dtype(
    [
        ("price", np.float64),  # how much the energy rises if this pixel alone joins the pieces
        ("distance", np.float32),
        ("source", np.int32),
        ("previous", np.int32),
        ("state", np.int32),
    ]
)
_OPEN, _BLOCKED, _REACHED, _IN_PIECE = range(4)


class Side(Enum):
    """A pixel lies on one side of a mask. The background's pieces are the outside and the holes."""

    OBJECT = "object"
    BACKGROUND = "background"

    def pixels(self, mask: np.ndarray) -> np.ndarray:
        """Mark this side's pixels. Given those pixels, the same call returns the mask."""
        return mask if self is Side.OBJECT else ~mask

    @property
    def fully_connected(self) -> bool:
        """Tell whether pixels that share only a corner are joined (the paper's footnote 2)."""
        return self is Side.BACKGROUND


class _Prizes(NamedTuple):
    """These arrays are indexed by a piece's label."""

    values: np.ndarray  # the energy that deleting the piece would cost
    forced: np.ndarray  # whether it has to stay


class _Bridges(NamedTuple):
    """Bridges are the places where the fronts of two pieces meet, with the ways back from there."""

    ends: np.ndarray  # for each bridge, the two pixels that meet
    costs: np.ndarray
    source: np.ndarray  # for each pixel, the piece whose front reached it
    previous: np.ndarray  # for each pixel, the next one on the way back, or -1


@dataclass(frozen=True)
class Pieces:
    """These are the pieces of one side of a flat mask, numbered from 1."""

    energy: Energy
    side: Side
    labels: np.ndarray
    count: int

    @classmethod
    def of(cls, energy: Energy, mask: np.ndarray, side: Side) -> "Pieces":
        labels, count = energy.lattice.label(side.pixels(mask), full=side.fully_connected)
        return cls(energy, side, labels, count)

    def reduce(
        self,
        keep: int,
        pinned: np.ndarray,
        blocked: np.ndarray | None,
        adjust_prizes: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Return a mask with `keep` pieces on this side, or more if pinned ones cannot be joined.

        Bridges avoid the `blocked` pixels. If that is None, there are no bridges at all.
        """
        lattice = self.energy.lattice
        terms = self.energy.terms
        sign = 1.0 if self.side is Side.OBJECT else -1.0
        prizes, forced = _sum_prizes(self.labels, self.count, lattice.margin, pinned, sign, terms)
        if adjust_prizes:
            prizes = adjust_prizes(prizes)
        if self.side is Side.BACKGROUND:
            forced[OUTSIDE] = True
        ranked = np.argsort(np.where(forced, -np.inf, -prizes)[1:], kind="stable") + 1
        stays = forced.copy()
        if blocked is None or self.count <= keep:
            stays[ranked[:keep]] = True
            return self.side.pixels(stays[self.labels])
        # No bridge is worth more than the best surplus piece, and two fronts share its length.
        reach = np.inf if forced[ranked[keep]] else prizes[ranked[keep]] / 2
        neighbours = lattice.neighbours(full=self.side.fully_connected)
        blocked = blocked | lattice.margin
        bridges = _find_bridges(self.labels, self.count, blocked, neighbours, reach, sign, terms)
        pairs = bridges.source[bridges.ends]
        chosen, used = choose_subtrees(prizes, forced, pairs, bridges.costs, keep)
        members = (stays | chosen)[self.labels]
        _draw_bridges(members, bridges.ends[used].ravel(), bridges.previous)
        return self.side.pixels(members)


@kernel
def _sum_prizes(
    labels: np.ndarray,
    count: int,
    margin: np.ndarray,
    pinned: np.ndarray,
    sign: float,
    terms: Terms,
) -> _Prizes:
    """Sum each piece's prize. The `sign` is 1 on the object's side and -1 on the background's."""
    unary, offsets, weights = terms
    prizes = np.zeros(count + 1)
    forced = np.zeros(count + 1, np.bool_)
    for p in range(len(labels)):
        if labels[p] and not margin[p]:
            prize = -sign * unary[p]
            for k, offset in enumerate(offsets):
                if labels[p + offset] == 0:
                    prize -= weights[k, p]
                if labels[p - offset] == 0:
                    prize -= weights[k, p - offset]
            prizes[labels[p]] += prize
            forced[labels[p]] |= pinned[p]
    return _Prizes(prizes, forced)


def _find_bridges(
    labels: np.ndarray,
    count: int,
    blocked: np.ndarray,
    neighbours: np.ndarray,
    reach: float,
    sign: float,
    terms: Terms,
) -> _Bridges:
    """Grow all pieces at once by Dijkstra's method. Where two fronts meet there is a bridge."""
    direction_of = {offset: k for k, offset in enumerate(terms.offsets.tolist())}
    directions = np.array([direction_of.get(abs(offset), -1) for offset in neighbours.tolist()])
    pixels = np.empty(len(labels), _PIXEL)
    starts = _start_fronts(pixels, labels, blocked, neighbours, sign, terms)
    ends, costs = _grow_fronts(pixels, starts, count, neighbours, directions, terms.weights, reach)
    return _Bridges(ends, costs, pixels["source"], pixels["previous"])


@kernel
def _start_fronts(
    pixels: np.ndarray,
    labels: np.ndarray,
    blocked: np.ndarray,
    neighbours: np.ndarray,
    sign: float,
    terms: Terms,
) -> np.ndarray:
    """Fill in the records of the `pixels`, and list those that lie next to a piece."""
    unary, offsets, weights = terms
    starts = np.empty(len(labels), np.int32)
    count = 0
    for p in range(len(labels)):
        source, state, price, distance = labels[p], _IN_PIECE, 0.0, np.inf
        if not source:
            state = _BLOCKED if blocked[p] else _OPEN
        if state == _OPEN:
            for k in range(len(offsets)):
                price += weights[k, p] * (-1 if labels[p + offsets[k]] else 1)
                price += weights[k, p - offsets[k]] * (-1 if labels[p - offsets[k]] else 1)
            price += sign * unary[p]
            for k in range(len(neighbours)):
                source = max(source, labels[p + neighbours[k]])
            if source:
                distance = max(price, _MIN_COST)
                starts[count] = p
                count += 1
        pixels[p]["price"] = price
        pixels[p]["distance"] = 0 if state == _IN_PIECE else distance
        pixels[p]["source"] = source
        pixels[p]["previous"] = -1
        pixels[p]["state"] = state
    return starts[:count]


@kernel
def _grow_fronts(
    pixels: np.ndarray,
    starts: np.ndarray,
    count: int,
    neighbours: np.ndarray,
    directions: np.ndarray,
    weights: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of pixels at which fronts meet, and the cost of the bridge through each.

    For each neighbour, `directions` gives its row of `weights`, or -1 if it makes no pair.
    Once most of the `count` pieces are linked, their fronts stop and the others come to them.
    That spares the pixels in which the linked ones would only find dearer ways to each other.
    """
    size = len(pixels)
    keys = np.empty(2 * size, np.float32)
    items = np.empty(2 * size, np.int32)
    waiting = len(starts)
    for i in range(waiting):
        push(keys, items, i, pixels[starts[i]]["distance"], starts[i])
    clusters = np.arange(count + 1)  # of the pieces whose fronts have met
    members = np.ones(count + 1, np.int64)
    majority = -1  # the cluster that holds most of the pieces, once there is one
    # numba learns the type of a list from its first entry, which is dropped below.
    meetings = [0]
    costs = [0.0]
    while waiting:
        p = int(items[0])
        drop_first(keys, items, waiting)
        waiting -= 1
        if pixels[p]["state"] == _REACHED:
            continue
        pixels[p]["state"] = _REACHED
        distance, source = pixels[p]["distance"], pixels[p]["source"]
        grows = distance <= reach and (majority < 0 or find(clusters, source) != majority)
        for k in range(len(neighbours)):
            q = p + neighbours[k]
            state = pixels[q]["state"]
            if state == _BLOCKED or (state != _OPEN and pixels[q]["source"] == source):
                continue
            shared = 0.0  # what the two pixels save by changing sides together
            if directions[k] >= 0 and state != _IN_PIECE:
                shared = 2 * weights[directions[k], min(p, q)]
            if state != _OPEN:
                meetings.append(p * size + q)
                costs.append(max(distance + pixels[q]["distance"] - shared, _MIN_COST))
                own, other = find(clusters, source), find(clusters, pixels[q]["source"])
                if own != other:
                    clusters[other] = own
                    members[own] += members[other]
                    if 2 * members[own] > count:
                        if majority < 0:  # the others now have to go the rest of the way alone
                            reach += max(reach - distance, 0.0)
                        majority = own
            elif grows:
                further = np.float32(distance + max(pixels[q]["price"] - shared, _MIN_COST))
                if further < pixels[q]["distance"] and (waiting < size or not pixels[q]["source"]):
                    pixels[q]["distance"] = further
                    pixels[q]["source"] = source
                    pixels[q]["previous"] = p
                    push(keys, items, waiting, pixels[q]["distance"], q)
                    waiting += 1
    ends = np.empty((len(meetings) - 1, 2), np.int64)
    for i in range(len(ends)):
        ends[i, 0], ends[i, 1] = divmod(meetings[i + 1], size)
    return ends, np.array(costs)[1:]


@kernel
def _draw_bridges(members: np.ndarray, ends: np.ndarray, previous: np.ndarray) -> None:
    """Add to `members` the way from each end back to its piece."""
    for pixel in ends:
        while pixel >= 0 and not members[pixel]:
            members[pixel] = True
            pixel = previous[pixel]
