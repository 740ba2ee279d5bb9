"""Reducing the pieces of one side, object or background, at a low price in energy.

Each piece is worth a prize: what deleting it would cost. Bridges cost what drawing them would.
The best few trees of pieces and bridges stay, and the rest goes. On the background's side a
bridge opens a hole and deleting fills one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from topotrace.compiled import inlined, kernel
from topotrace.methods.topocut.energy import Energy
from topotrace.methods.topocut.forest import best_subtrees
from topotrace.topology.heap import drop_first, push


@dataclass(frozen=True)
class Pieces:
    """The pieces of one side of a flat mask, numbered from 1."""

    energy: Energy
    holes: bool  # whether this is the background's side, whose piece 1 is the outside
    labels: np.ndarray
    count: int

    @classmethod
    def of(cls, energy: Energy, mask: np.ndarray, *, holes: bool) -> "Pieces":
        return cls(energy, holes, *energy.lattice.label(mask != holes, full=holes))

    def reduced(
        self,
        keep: int,
        pinned: np.ndarray,
        blocked: np.ndarray | None,
        worth: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> np.ndarray:
        """The mask with `keep` pieces, or more if the pinned pixels' pieces cannot be joined.

        Bridges avoid `blocked` pixels; with None, there are no bridges at all.
        """
        energy, sign = self.energy, -1.0 if self.holes else 1.0
        terms = (sign, energy.unary, energy.offsets, energy.weights)
        prizes, forced = _prizes(self.labels, self.count, energy.lattice.margin, pinned, *terms)
        prizes = worth(prizes) if worth else prizes
        forced[1:2] |= self.holes
        ranked = np.argsort(np.where(forced, -np.inf, -prizes)[1:], kind="stable") + 1
        stays = forced.copy()
        if blocked is None or self.count <= keep:
            stays[ranked[:keep]] = True
            return stays[self.labels] != self.holes
        reach = np.inf if forced[ranked[keep]] else prizes[ranked[keep]]
        neighbours = energy.lattice.neighbours(full=self.holes)
        ends, costs, source, back = _search(
            self.labels, blocked | energy.lattice.margin, neighbours, reach / 2, *terms
        )
        chosen, used = best_subtrees(prizes, forced, source[ends], costs, keep)
        stays |= chosen
        members = stays[self.labels]
        _draw(members, ends[used].ravel(), back)
        return members != self.holes


@kernel
def _prizes(
    labels: np.ndarray,
    count: int,
    margin: np.ndarray,
    pinned: np.ndarray,
    sign: float,
    unary: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    prizes, forced = np.zeros(count + 1), np.zeros(count + 1, np.bool_)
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
    return prizes, forced


@inlined
def _pair_weight(offsets: np.ndarray, weights: np.ndarray, p: int, q: int) -> float:
    weight = 0.0
    for k in range(len(offsets)):
        if offsets[k] == abs(q - p):
            weight = weights[k, min(p, q)]
    return weight


@inlined
def _flip_cost(labels: np.ndarray, offsets: np.ndarray, weights: np.ndarray, p: int) -> float:
    cost = 0.0
    for k in range(len(offsets)):
        cost += weights[k, p] * (-1 if labels[p + offsets[k]] else 1)
        cost += weights[k, p - offsets[k]] * (-1 if labels[p - offsets[k]] else 1)
    return cost


@kernel
def _search(
    labels: np.ndarray,
    blocked: np.ndarray,
    neighbours: np.ndarray,
    reach: float,
    sign: float,
    unary: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Grow all pieces at once by Dijkstra's method. Where two fronts meet there is a bridge.

    Returns the bridges' meeting pixels and costs, and each pixel's piece and way back to it.
    """
    size, least = len(labels), 1e-6
    source, back = labels.copy(), np.full(size, -1, np.int32)
    distance, done = np.full(size, np.inf, np.float32), labels > 0
    keys, items, waiting = np.empty(2 * size, np.float32), np.empty(2 * size, np.int32), 0
    for p in range(size):
        if labels[p]:
            distance[p] = 0
        elif not blocked[p]:
            for offset in neighbours:
                source[p] = max(source[p], labels[p + offset])
            if source[p]:
                distance[p] = max(sign * unary[p] + _flip_cost(labels, offsets, weights, p), least)
                push(keys, items, waiting, distance[p], p)
                waiting += 1
    meetings, costs = [0], [0.0]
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
                    costs.append(max(distance[p] + distance[q] - shared, least))
            elif distance[p] <= reach and not blocked[q]:
                step = sign * unary[q] + _flip_cost(labels, offsets, weights, q)
                step = max(step - 2 * _pair_weight(offsets, weights, p, q), least)
                further = np.float32(distance[p] + step)
                if further < distance[q] and (waiting < size or source[q] == 0):
                    distance[q], source[q], back[q] = further, source[p], p
                    push(keys, items, waiting, distance[q], q)
                    waiting += 1
    ends = np.empty((len(meetings) - 1, 2), np.int64)
    for i in range(len(ends)):
        ends[i, 0], ends[i, 1] = meetings[i + 1] // size, meetings[i + 1] % size
    return ends, np.array(costs)[1:], source, back


@kernel
def _draw(members: np.ndarray, ends: np.ndarray, back: np.ndarray) -> None:
    for pixel in ends:
        while pixel >= 0 and not members[pixel]:
            members[pixel], pixel = True, back[pixel]
