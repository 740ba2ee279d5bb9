"""This module holds what a cut gives, while it runs and when it ends."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topotrace.curves.raster import window_round
from topotrace.curves.region import Region
from topotrace.curves.trace import as_labels, from_labels
from topotrace.errors import TopoTraceError
from topotrace.generators import map_yields
from topotrace.imaging.grid import Grid
from topotrace.methods.topocut.solver import OBJECT, Edit, Solution
from topotrace.topology.betti import betti
from topotrace.topology.tunnels import count_tunnels
from topotrace.topology.walls import with_wall_checked


class CutProgress(NamedTuple):
    """This is the mask so far of the object that is being cut, within its window of the image."""

    window: tuple[slice, ...]
    mask: np.ndarray


@dataclass
class CutResult:
    """A result holds the objects that were cut, and what their topology changed."""

    labels: np.ndarray
    edits: np.ndarray  # an `Edit` for each pixel that the topology changed
    before: np.ndarray  # the pieces and holes of the plain cuts, summed over the objects
    after: np.ndarray  # the same counts for the final masks

    @classmethod
    def empty(cls, shape: tuple[int, ...], largest: int) -> "CutResult":
        """Make a result with no objects, whose type can hold the `largest` label."""
        labels = np.zeros(shape, np.promote_types(np.min_scalar_type(largest), np.uint16))
        return cls(
            labels,
            edits=np.zeros(shape, np.uint8),
            before=np.zeros(len(shape), int),
            after=np.zeros(len(shape), int),
        )

    def __str__(self) -> str:
        names = ("Pieces", "Holes") if self.labels.ndim == 2 else ("Pieces", "Cavities", "Tunnels")
        counts = zip(names, self.before, self.after, strict=True)
        return " ".join(f"{name}: {before} → {after}." for name, before, after in counts)

    def regions(self) -> list[Region]:
        """Trace a plane's objects, and mark the rings whose wall or hole the topology made."""
        regions = from_labels(self.labels, smooth=True)
        if not (self.edits.any() and any(region.holes for region in regions)):
            return regions
        shown = ((self.labels > 0) & (self.edits != Edit.BRIDGED)) | (self.edits == Edit.OPENED)
        log_odds = np.where(shown, np.float32(1), np.float32(-1))
        return [with_wall_checked(region, log_odds, Grid.of(shown)) for region in regions]

    def add(self, label: int, window: tuple[slice, ...], solution: Solution) -> None:
        """Add one object's solution, or raise an error if its mask is empty."""
        if not solution.mask.any():
            raise TopoTraceError(
                f"The cut found no object {label}. Paint a stroke on it, or lower the smoothness."
            )
        self.labels[window][solution.mask] = label
        np.maximum(self.edits[window], solution.edits(), out=self.edits[window])
        self.before += _counts(solution.plain)
        self.after += _counts(solution.mask)


def checked_previous(previous: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray | None:
    """Return an earlier result as labels, or None if it is empty. A mask becomes object 2."""
    if previous is None:
        return None
    previous = np.asarray(previous)
    if previous.shape != shape:
        raise TopoTraceError(
            f"The previous result has shape {previous.shape}, but the image has {shape}."
        )
    labels = previous * np.uint8(OBJECT) if previous.dtype == bool else as_labels(previous)
    return labels if labels.any() else None


def with_window(
    window: tuple[slice, ...], iterations: Generator[np.ndarray, None, Solution]
) -> Generator[CutProgress, None, Solution]:
    """Run one object's cut, yielding each mask together with its window."""
    return map_yields(iterations, lambda mask: CutProgress(window, mask))


def _counts(mask: np.ndarray) -> tuple[int, ...]:
    """Count the pieces and the holes, and in 3D the tunnels too."""
    mask = mask[window_round(mask)]
    return betti(mask) if mask.ndim == 2 else (*betti(mask), count_tunnels(mask))
