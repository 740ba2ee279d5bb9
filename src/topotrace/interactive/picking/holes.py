"""This module tells whether a background click is on a hole.

A hole does not touch the outline, so the click's distance from that says nothing of its size.
"""

import numpy as np
from scipy import ndimage as ndi

from topotrace.interactive.picking.mistake import Mistake
from topotrace.interactive.picking.pyramid import Pyramid

_RIM = 7  # pixels; the side of the square round a pixel in which its neighbours are sampled
_MIN_WALL = 3  # the same, for the wall that must close round a hole
_MAX_UNLIKE_OUTSIDE = 0.5  # times its difference from the wall


def is_hole(shape: np.ndarray, mistake: Mistake, pyramid: Pyramid) -> bool:
    """Tell whether a mask of the mistake's window is enclosed, and looks like the surroundings."""
    mask = mistake.mask
    if not shape.any() or (ndi.maximum_filter(shape, _MIN_WALL) & ~mask).any():
        return False
    wall = ndi.maximum_filter(shape, _RIM) & mask & ~shape
    outside = ndi.maximum_filter(mask, _RIM) & ~mask
    if not (wall.any() and outside.any()):
        return False
    values = pyramid.image.values()[mistake.window]
    own, *others = (np.median(values[each], axis=0) for each in (shape, outside, wall))
    from_outside, from_wall = np.linalg.norm(own - np.array(others), axis=1)
    return bool(from_outside < _MAX_UNLIKE_OUTSIDE * from_wall)
