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

from topotrace.compiled import inlined, kernel
from topotrace.methods.topocut.energy import Energy, Terms
from topotrace.methods.topocut.forest import choose_subtrees
from topotrace.topology.heap import drop_first, push

_LEAST_COST = 1e-6  # Dijkstra's method needs every step to cost something
OUTSIDE = 1  # the label of the background's piece that holds the lattice's margin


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
        bridges = _find_bridges(self.labels, blocked, neighbours, reach, sign, terms)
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


@inlined
def _pair_weight(offsets: np.ndarray, weights: np.ndarray, p: int, q: int) -> float:
    """Return the weight between two pixels, or 0 if they are no pair."""
    weight = 0.0
    for k in range(len(offsets)):
        if offsets[k] == abs(q - p):
            weight = weights[k, min(p, q)]
    return weight


@inlined
def _flip_cost(labels: np.ndarray, offsets: np.ndarray, weights: np.ndarray, p: int) -> float:
    """Return how much the pairs' energy rises if pixel p alone joins the labelled pixels."""
    cost = 0.0
    for k in range(len(offsets)):
        cost += weights[k, p] * (-1 if labels[p + offsets[k]] else 1)
        cost += weights[k, p - offsets[k]] * (-1 if labels[p - offsets[k]] else 1)
    return cost


@kernel
def _find_bridges(
    labels: np.ndarray,
    blocked: np.ndarray,
    neighbours: np.ndarray,
    reach: float,
    sign: float,
    terms: Terms,
) -> _Bridges:
    """Grow all pieces at once by Dijkstra's method. Where two fronts meet there is a bridge."""
    unary, offsets, weights = terms
    size = len(labels)
    source = labels.copy()
    previous = np.full(size, -1, np.int32)
    distance = np.full(size, np.inf, np.float32)
    done = labels > 0
    keys = np.empty(2 * size, np.float32)
    items = np.empty(2 * size, np.int32)
    waiting = 0
    for p in range(size):
        if labels[p]:
            distance[p] = 0
        elif not blocked[p]:
            for offset in neighbours:
                source[p] = max(source[p], labels[p + offset])
            if source[p]:
                step = sign * unary[p] + _flip_cost(labels, offsets, weights, p)
                distance[p] = max(step, _LEAST_COST)
                push(keys, items, waiting, distance[p], p)
                waiting += 1
    # numba learns the type of a list from its first entry, which is dropped below.
    meetings = [0]
    costs = [0.0]
    while waiting:
        p = int(items[0])
        drop_first(keys, items, waiting)
        waiting -= 1
        if done[p]:
            continue
        done[p] = True
        for offset in neighbours:
            q = p + offset
            if done[q]:
                if source[q] != source[p]:
                    shared = 0.0 if labels[q] else 2 * _pair_weight(offsets, weights, p, q)
                    meetings.append(p * size + q)
                    costs.append(max(distance[p] + distance[q] - shared, _LEAST_COST))
            elif distance[p] <= reach and not blocked[q]:
                step = sign * unary[q] + _flip_cost(labels, offsets, weights, q)
                step = max(step - 2 * _pair_weight(offsets, weights, p, q), _LEAST_COST)
                further = np.float32(distance[p] + step)
                if further < distance[q] and (waiting < size or source[q] == 0):
                    distance[q] = further
                    source[q] = source[p]
                    previous[q] = p
                    push(keys, items, waiting, distance[q], q)
                    waiting += 1
    ends = np.empty((len(meetings) - 1, 2), np.int64)
    for i in range(len(ends)):
        ends[i, 0], ends[i, 1] = divmod(meetings[i + 1], size)
    return _Bridges(ends, np.array(costs)[1:], source, previous)


@kernel
def _draw_bridges(members: np.ndarray, ends: np.ndarray, previous: np.ndarray) -> None:
    """Add to `members` the way from each end back to its piece."""
    for pixel in ends:
        while pixel >= 0 and not members[pixel]:
            members[pixel] = True
            pixel = previous[pixel]
