"""The three scores that a ranking gives each candidate."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scores:
    rank: np.ndarray  # orders single candidates, and becomes a region's `score`
    additive: np.ndarray  # adds up, so that an object can be weighed against its parts
    salience: np.ndarray  # from 1 up, a candidate stands out enough to be chosen unasked

    @property
    def stands_out(self) -> np.ndarray:
        return self.salience >= 1

    def take(self, rows: np.ndarray) -> "Scores":
        return Scores(self.rank[rows], self.additive[rows], self.salience[rows])

    def times(self, weights: np.ndarray) -> "Scores":
        return Scores(self.rank * weights, self.additive * weights, self.salience * weights)
