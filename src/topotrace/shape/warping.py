"""The best reparametrisation of one SRVF onto another, by dynamic programming.

This is the minimum over γ in Luo and Strait's equation 2.
"""

from itertools import pairwise, product
from math import gcd
from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel

_UNREACHED = -9  # far below any product of unit SRVFs


class Slopes(NamedTuple):
    """The straight segments that a warp is made of, and the terms of their exact integrals."""

    p_sides: np.ndarray  # for each slope, how many sides of p it covers
    q_sides: np.ndarray
    first_term: np.ndarray  # slope s has the terms from first_term[s] up to first_term[s + 1]
    p_offset: np.ndarray  # for each term, the side of p within the segment
    q_offset: np.ndarray
    weight: np.ndarray  # for each term, the weight of those two sides' product


class Warp(NamedTuple):
    """The best warp of q onto p."""

    product: complex  # its size is the match, and its angle is the best rotation for this warp
    positions: np.ndarray  # for each vertex of p, the position along q, in sides


def slopes_up_to(longest: int) -> Slopes:
    """Tabulate the slopes that cover at most `longest` sides of either curve."""
    sides = [(a, b) for a, b in product(range(1, longest + 1), repeat=2) if gcd(a, b) == 1]
    first_term = [0]
    p_offset, q_offset, weight = [], [], []
    for a, b in sides:
        # On a scale of a·b units, p changes every b units and q every a.
        breaks = sorted({*range(0, a * b + 1, a), *range(0, a * b + 1, b)})
        for start, end in pairwise(breaks):
            p_offset.append(start // b)
            q_offset.append(start // a)
            weight.append((end - start) / np.sqrt(a * b))
        first_term.append(len(weight))
    return Slopes(
        p_sides=np.array([a for a, _ in sides]),
        q_sides=np.array([b for _, b in sides]),
        first_term=np.array(first_term),
        p_offset=np.array(p_offset),
        q_offset=np.array(q_offset),
        weight=np.array(weight, np.float32),
    )


@kernel
def align(p: np.ndarray, q: np.ndarray, rotation: complex, slopes: Slopes) -> Warp:
    """Warp `rotation·q` onto `p`, start to start."""
    p_sides, q_sides, first_term, p_offset, q_offset, weights = slopes
    n = len(p)
    rotated = q * rotation
    products = np.empty((n, n), np.float32)
    for i in range(n):
        for j in range(n):
            products[i, j] = p[i].real * rotated[j].real + p[i].imag * rotated[j].imag

    best = np.full((n + 1, n + 1), _UNREACHED, np.float32)
    best[0, 0] = 0
    last_slope = np.zeros((n + 1, n + 1), np.int32)
    gains = np.empty(n + 1, np.float32)
    for i in range(1, n + 1):
        for slope in range(len(p_sides)):
            a, b = p_sides[slope], q_sides[slope]
            if a > i:
                continue
            # Each loop over j takes a whole row, which the processor does in parallel.
            count = n + 1 - b
            before = best[i - a]
            for j in range(count):
                gains[j] = before[j]
            for term in range(first_term[slope], first_term[slope + 1]):
                line = products[i - a + p_offset[term], q_offset[term] :]
                weight = weights[term]
                for j in range(count):
                    gains[j] += weight * line[j]
            best_row, slope_row = best[i, b:], last_slope[i, b:]
            for j in range(count):
                slope_row[j] = slope if gains[j] > best_row[j] else slope_row[j]
                best_row[j] = max(best_row[j], gains[j])

    total = 0j
    positions = np.empty(n)
    i = j = n
    while i > 0:
        slope = last_slope[i, j]
        a, b = p_sides[slope], q_sides[slope]
        i, j = i - a, j - b
        for term in range(first_term[slope], first_term[slope + 1]):
            total += weights[term] * p[i + p_offset[term]] * np.conj(q[j + q_offset[term]])
        for k in range(a):
            positions[i + k] = j + k * b / a
    return Warp(total, positions)
