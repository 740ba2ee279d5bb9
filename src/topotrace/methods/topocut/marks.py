"""What the user has marked for one object."""

from dataclasses import dataclass

import numpy as np

from topotrace.imaging.filters import shrink
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT


@dataclass(frozen=True)
class Marks:
    """Boolean images. The first three are never overruled."""

    inside: np.ndarray
    outside: np.ndarray
    holes: np.ndarray
    taken: np.ndarray  # by other objects: barred, but no sample of the background
    start: np.ndarray | None = None  # an outline to decide anew within `band` pixels
    band: float = 0.0

    @property
    def seeds(self) -> np.ndarray:
        barred = (self.outside | self.taken).astype(np.uint8)
        return np.where(self.inside, np.uint8(OBJECT), BACKGROUND * barred)

    def shrunk(self, factor: int) -> "Marks":
        if factor == 1:
            return self

        def share(mask: np.ndarray) -> np.ndarray:
            return shrink(mask.view(np.uint8)[..., None], factor)[..., 0]

        inside = share(self.inside) > 0
        outside, holes = ((share(mask) > 0) & ~inside for mask in (self.outside, self.holes))
        start = None if self.start is None else share(self.start) >= 0.5
        taken = (share(self.taken) > 0.5) & ~inside
        return Marks(inside, outside, holes, taken, start, self.band / factor)
