"""What a cut gives."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from topotrace.curves.raster import window_round
from topotrace.errors import TopoTraceError
from topotrace.generators import map_yields
from topotrace.methods.topocut.solver import Solution
from topotrace.topology.betti import betti
from topotrace.topology.tunnels import count_tunnels

CutProgress = tuple[tuple[slice, ...], np.ndarray]  # the object being cut, so far


@dataclass
class CutResult:
    labels: np.ndarray
    edits: np.ndarray  # an `Edit` for each pixel that the topology changed
    before: np.ndarray  # the pieces and holes of the plain cuts, summed over the objects
    after: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, ...], largest: int) -> "CutResult":
        labels = np.zeros(shape, np.promote_types(np.min_scalar_type(largest), np.uint16))
        return cls(
            labels, np.zeros(shape, np.uint8), np.zeros(len(shape), int), np.zeros(len(shape), int)
        )

    def __str__(self) -> str:
        names = ("Pieces", "Holes") if self.labels.ndim == 2 else ("Pieces", "Cavities", "Tunnels")
        counts = zip(names, self.before, self.after, strict=True)
        return " ".join(f"{name}: {before} → {after}." for name, before, after in counts)

    def add(self, label: int, window: tuple[slice, ...], solution: Solution) -> None:
        if not solution.mask.any():
            raise TopoTraceError(
                f"The cut found no object {label}. Paint a stroke on it, or lower the smoothness."
            )
        self.labels[window][solution.mask] = label
        np.maximum(self.edits[window], solution.edits(), out=self.edits[window])
        self.before += _counts(solution.plain)
        self.after += _counts(solution.mask)


def framed(
    window: Any, rounds: Generator[np.ndarray, None, Solution]
) -> Generator[CutProgress, None, Solution]:
    return map_yields(rounds, lambda mask: (window, mask))


def _counts(mask: np.ndarray) -> tuple[int, ...]:
    mask = mask[window_round(mask)]
    return betti(mask) if mask.ndim == 2 else (*betti(mask), count_tunnels(mask))
