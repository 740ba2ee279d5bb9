"""The best reparametrisation of one SRVF onto another, by dynamic programming."""

from math import gcd

import numpy as np

from topotrace.compiled import kernel


def step_table(longest: int) -> tuple[np.ndarray, np.ndarray]:
    """The terms of each step's exact integral, for sides with constant values.

    A step covers `a` sides of one curve and `b` of the other. Its rows are (a, b, i, j), each with
    the weight of the product of sides i and j within it.
    """
    terms, weights = [], []
    for a in range(1, longest + 1):
        for b in (b for b in range(1, longest + 1) if gcd(a, b) == 1):
            breaks = sorted({*range(0, a * b + 1, a), *range(0, a * b + 1, b)})
            for start, length in zip(breaks, np.diff(breaks), strict=False):
                terms.append((a, b, start // b, start // a))
                weights.append(length / np.sqrt(a * b))
    return np.array(terms), np.array(weights, np.float32)


@kernel
def align(
    p: np.ndarray, q: np.ndarray, turn: complex, terms: np.ndarray, weights: np.ndarray
) -> tuple[complex, np.ndarray]:
    """Warp `turn·q` onto `p`, start to start.

    Returns their complex product, whose size is the match and whose angle is the best turn for
    this warp, and for each vertex of p the position along q, in sides.
    """
    n = len(p)
    products, gains = np.empty((n, n), np.float32), np.empty(n + 1, np.float32)
    turned = q * turn
    for i in range(n):
        for j in range(n):
            products[i, j] = p[i].real * turned[j].real + p[i].imag * turned[j].imag
    best, came = np.full((n + 1, n + 1), -9, np.float32), np.zeros((n + 1, n + 1), np.int32)
    best[0, 0] = 0
    for i in range(1, n + 1):
        first = 0
        while first < len(terms):
            a, b, last = (
                terms[first, 0],
                terms[first, 1],
                first + terms[first, 0] + terms[first, 1] - 1,
            )
            if a <= i:  # a whole row at a time, which the processor does in parallel
                count, before = n + 1 - b, best[i - a]
                for j in range(count):
                    gains[j] = before[j]
                for term in range(first, last):
                    line, weight = products[i - a + terms[term, 2], terms[term, 3] :], weights[term]
                    for j in range(count):
                        gains[j] += weight * line[j]
                row, origin = best[i, b:], came[i, b:]
                for j in range(count):
                    origin[j] = first if gains[j] > row[j] else origin[j]
                    row[j] = max(row[j], gains[j])
            first = last
    total, warp, i, j = 0j, np.empty(n), n, n
    while i > 0:
        first = came[i, j]
        a, b = terms[first, 0], terms[first, 1]
        i, j = i - a, j - b
        for term in range(first, first + a + b - 1):
            total += weights[term] * p[i + terms[term, 2]] * np.conj(q[j + terms[term, 3]])
        for k in range(a):
            warp[i + k] = j + k * b / a
    return total, warp
