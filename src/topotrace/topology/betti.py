"""Pieces are face-connected and holes fully connected: 4 and 8 in 2D, 6 and 26 in 3D."""

import numpy as np
from scipy import ndimage as ndi


def label_holes(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the holes from 1. Background that reaches the frame is no hole."""
    gaps, count = ndi.label(np.pad(~mask, 1, constant_values=True), np.ones((3,) * mask.ndim))
    return np.maximum(gaps[(slice(1, -1),) * mask.ndim] - 1, 0), count - 1


def betti(mask: np.ndarray) -> tuple[int, int]:
    """The numbers of pieces and of holes."""
    return ndi.label(mask)[1], label_holes(mask)[1]


def largest_piece(mask: np.ndarray) -> np.ndarray:
    pieces, count = ndi.label(mask)
    return pieces == np.bincount(pieces.ravel())[1:].argmax() + 1 if count > 1 else mask
