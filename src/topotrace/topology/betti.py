"""This module counts the pieces and holes of a mask, which are its Betti numbers.

Pieces are face-connected and holes fully connected: 4 and 8 in 2D, and 6 and 26 in 3D.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError


def label_holes(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the holes from 1. Background that reaches the frame is no hole."""
    gaps, count = _label_gaps(mask)
    return np.maximum(gaps[(slice(1, -1),) * mask.ndim] - 1, 0), count - 1


def _label_gaps(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the pieces of the background, with a margin that joins those on the frame."""
    background = np.ones([size + 2 for size in mask.shape], bool)  # np.pad is slow on small masks
    background[(slice(1, -1),) * mask.ndim] = ~mask
    return ndi.label(background, np.ones((3,) * mask.ndim, bool))


def betti(mask: np.ndarray) -> tuple[int, int]:
    """Count the pieces and the holes. In 3D, the holes are the cavities."""
    return ndi.label(mask)[1], _label_gaps(mask)[1] - 1


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """Return the mask with only its largest piece."""
    pieces, count = ndi.label(mask)
    return pieces == np.bincount(pieces.ravel())[1:].argmax() + 1 if count > 1 else mask


@dataclass(frozen=True)
class TopologyBounds:
    """These are the most pieces and holes that a mask may have. None leaves a count free."""

    components: int | None = None
    holes: int | None = None

    def __post_init__(self) -> None:
        for name, bound, least in (("components", self.components, 1), ("holes", self.holes, 0)):
            if bound is not None and not (isinstance(bound, Integral) and bound >= least):
                raise TopoTraceError(
                    f"{name} must be None or a whole number from {least}: {bound}."
                )

    def met_by(self, mask: np.ndarray) -> bool:
        """Tell whether the mask is within both bounds."""
        if self.components is not None and ndi.label(mask)[1] > self.components:
            return False
        return self.holes is None or label_holes(mask)[1] <= self.holes
