"""This module holds what the user has drawn for one object."""

from dataclasses import dataclass, replace

import numpy as np

from topotrace.imaging.filters import shrink
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT


@dataclass(frozen=True)
class Seeds:
    """The seeds of one object are boolean images. Only `start` may be overruled."""

    inside: np.ndarray
    outside: np.ndarray
    holes: np.ndarray
    taken: np.ndarray  # by other objects: barred, but no sample of the background
    beyond_box: np.ndarray  # background that gives way to an object stroke on it
    start: np.ndarray | None = None  # a mask whose outline is decided anew within `band` pixels
    band: float = 0.0

    @property
    def labels(self) -> np.ndarray:
        """Return all but the hole seeds as the label image that the solver takes."""
        barred = (self.outside | self.taken).astype(np.uint8)
        return np.where(self.inside, np.uint8(OBJECT), BACKGROUND * barred)

    def closed(self) -> "Seeds":
        """Return the seeds as a first cut takes them, with all beyond the box as background."""
        return replace(self, outside=self.outside | (self.beyond_box & ~self.inside & ~self.holes))

    def part(self, window: tuple[slice, ...]) -> "Seeds":
        """Return the seeds within a window."""
        masks = (self.inside, self.outside, self.holes, self.taken, self.beyond_box)
        inside, outside, holes, taken, beyond_box = (mask[window] for mask in masks)
        start = None if self.start is None else self.start[window]
        return Seeds(inside, outside, holes, taken, beyond_box, start, self.band)

    def shrink(self, factor: int) -> "Seeds":
        """Return the seeds of a smaller image. Thin strokes survive, and the object's win."""
        if factor == 1:
            return self

        def share(mask: np.ndarray) -> np.ndarray:
            return shrink(np.ascontiguousarray(mask, np.uint8)[..., None], factor)[..., 0]

        inside = share(self.inside) > 0
        return Seeds(
            inside=inside,
            outside=(share(self.outside) > 0) & ~inside,
            holes=(share(self.holes) > 0) & ~inside,
            taken=(share(self.taken) > 0.5) & ~inside,
            beyond_box=share(self.beyond_box) > 0,
            start=None if self.start is None else share(self.start) >= 0.5,
            band=self.band / factor,
        )
