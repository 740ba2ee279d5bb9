"""This module holds what the user has drawn for one object."""

from dataclasses import dataclass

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
    start: np.ndarray | None = None  # a mask whose outline is decided anew within `band` pixels
    band: float = 0.0

    @property
    def labels(self) -> np.ndarray:
        """Return all but the hole seeds as the label image that the solver takes."""
        barred = (self.outside | self.taken).astype(np.uint8)
        return np.where(self.inside, np.uint8(OBJECT), BACKGROUND * barred)

    def shrink(self, factor: int) -> "Seeds":
        """Return the seeds of a smaller image. Thin strokes survive, and the object's win."""
        if factor == 1:
            return self

        def share(mask: np.ndarray) -> np.ndarray:
            return shrink(mask.view(np.uint8)[..., None], factor)[..., 0]

        inside = share(self.inside) > 0
        return Seeds(
            inside=inside,
            outside=(share(self.outside) > 0) & ~inside,
            holes=(share(self.holes) > 0) & ~inside,
            taken=(share(self.taken) > 0.5) & ~inside,
            start=None if self.start is None else share(self.start) >= 0.5,
            band=self.band / factor,
        )
