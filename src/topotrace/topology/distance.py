"""This module measures how far pixels are from a mask's edge."""

import numpy as np
from scipy import ndimage as ndi


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """Return the distance to the mask's edge, positive inside. The frame is no edge."""
    if mask.all() or not mask.any():
        return np.where(mask, 1.0, -1.0) * max(mask.shape)
    inner, outer = ndi.distance_transform_edt(mask), ndi.distance_transform_edt(~mask)
    return np.where(mask, inner - 0.5, 0.5 - outer)
