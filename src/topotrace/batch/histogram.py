"""A histogram that takes any number of values in bounded memory."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

_FINEST_STEP = 2.0**-40
_MAX_STEPS = 2**13  # across the range, so that a far value still leaves detail in the rest
_MAX_BARS = 40
_TAIL = 0.002  # this share at each end may be left out, lest a few values squeeze the rest


class Histogram:
    """Values are counted in fine steps, whose width doubles as the range grows."""

    def __init__(self) -> None:
        self._step = _FINEST_STEP
        self._counts: Counter[int] = Counter()
        self._least, self._greatest = math.inf, -math.inf

    @property
    def total(self) -> int:
        return self._counts.total()

    def add(self, values: np.ndarray) -> None:
        """Count some values. There is at least one, and all are finite."""
        self._least = min(self._least, float(values.min()))
        self._greatest = max(self._greatest, float(values.max()))
        factor = 1
        while self._greatest - self._least > _MAX_STEPS * self._step * factor:
            factor *= 2
        if factor > 1:
            fine, self._counts, self._step = self._counts, Counter(), self._step * factor
            for place, count in fine.items():
                self._counts[place // factor] += count
        self._counts.update(map(int, np.floor(values / self._step)))

    def bars(self, marks: Sequence[float] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Return the bars' counts and edges. They span the marks, and the first is on an edge."""
        places = sorted(self._counts)
        values = np.array(places, float) * self._step
        counts = [self._counts[place] for place in places]
        below, tail = np.cumsum(counts), int(_TAIL * self.total)
        ends = values[np.searchsorted(below, [tail + 1, self.total - tail])]
        low, high = min([ends[0], *marks]), max([ends[1], *marks])
        width = _round_step(((high - low) or abs(high) or 1) / _MAX_BARS)
        origin = marks[0] if marks else 0
        first, last = math.floor((low - origin) / width), math.floor((high - origin) / width)
        edges = origin + width * np.arange(first - 1, last + 3)  # with a spare bar at each end
        return np.histogram(values, edges, weights=counts)[0], edges


def _round_step(least: float) -> float:
    """Return the smallest of 1, 2, 5, 10, 20 and so on, or of their tenths, that is as large."""
    power = 10.0 ** math.floor(math.log10(least))
    return next((power * digit for digit in (1, 2, 5) if power * digit >= least), power * 10)
