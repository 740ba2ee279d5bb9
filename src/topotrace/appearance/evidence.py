"""A log ratio for every pixel of one image."""

from dataclasses import dataclass

import numpy as np

from topotrace.compiled import kernel
from topotrace.imaging.filters import sample, shrink


@dataclass(frozen=True)
class Evidence:
    values: np.ndarray  # float32 (h, w, 1)
    factor: int  # how much smaller than the image it is
    cores: "Evidence | None" = None  # of being well inside one object, clear of its neighbours

    def on_grid(
        self, factor: int, shape: tuple[int, int], corner: tuple[int, int] = (0, 0)
    ) -> np.ndarray:
        """(H, W) values at another working size, from a corner in pixels of the image."""
        values, own = self.values, self.factor
        if factor >= 2 * own:
            values, own = shrink(values, factor // own), own * (factor // own)
        top, left = ((start + factor / 2) / own - 0.5 for start in corner)
        return _resampled(values, top, left, factor / own, *shape)


@kernel
def _resampled(
    values: np.ndarray, top: float, left: float, step: float, height: int, width: int
) -> np.ndarray:
    result = np.empty((height, width), np.float32)
    for r in range(height):
        for c in range(width):
            result[r, c] = sample(values, top + r * step, left + c * step, 0)
    return result
