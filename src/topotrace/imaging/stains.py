"""The stains of a bright-field section, separated by colour deconvolution.

References
----------
.. [1] A. C. Ruifrok and D. A. Johnston, "Quantification of histochemical staining by color
       deconvolution", Analytical and Quantitative Cytology and Histology 23(4), 2001.
"""

from typing import Literal

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.imaging.normalised import NormalisedImage

Stain = Literal["haematoxylin", "DAB"]

_COLUMNS = {"haematoxylin": 0, "DAB": 2}  # of scikit-image's matrix
_MIN_LIGHT = 1 / 255  # of white; black would have an infinite density
_SAMPLES = 100  # along the longer side
# These are optical densities, as natural logarithms, averaged over red, green and blue.
_GLASS = 0.1
_OPAQUE = 3.0
_MAX_TYPICAL_DENSITY = 1.5  # light passes through a section, unlike a dark field
_DARKEST_PERCENTILE = 90
# Haematoxylin and eosin both absorb green best. Skin, blood and DAB absorb as much blue.
_MIN_GREEN_OVER_BLUE = 1.3
_MIN_GREEN_OVER_RED = 0.9


def stain_amount(image: NormalisedImage, stain: Stain) -> np.ndarray:
    """Return how much of a stain each pixel of a colour image holds."""
    from skimage.color import hed_from_rgb  # it is slow to import, and few images need it

    if not image.rgb:
        raise TopoTraceError(
            f"Finding {stain} needs a colour image, and this one is {image.layout}. Ask for "
            "darker or brighter objects, or read its three channels as RGB."
        )
    return _densities(image.raw, image.white) @ hed_from_rgb[:, _COLUMNS[stain]].astype(np.float32)


def shows_haematoxylin(image: NormalisedImage) -> bool:
    """Tell whether an image has the purple and pink of a section stained with haematoxylin."""
    if not image.rgb or image.channels == 1:
        return False
    stride = max(max(image.shape) // _SAMPLES, 1)
    densities = _densities(image.raw[::stride, ::stride], image.white).reshape(-1, 3)
    overall = densities.mean(axis=1)
    is_stained = (overall > _GLASS) & (overall < _OPAQUE)
    densities, overall = densities[is_stained], overall[is_stained]
    if not len(overall) or np.median(overall) > _MAX_TYPICAL_DENSITY:
        return False
    darkest = densities[overall >= np.percentile(overall, _DARKEST_PERCENTILE)]
    return all(
        green > _MIN_GREEN_OVER_BLUE * blue and green > _MIN_GREEN_OVER_RED * red
        for red, green, blue in (np.median(densities, axis=0), np.median(darkest, axis=0))
    )


def _densities(colours: np.ndarray, white: float) -> np.ndarray:
    """Return the optical density of red, green and blue."""
    light = colours[..., :3].astype(np.float32)
    light /= white or 1
    return -np.log(np.maximum(light, np.float32(_MIN_LIGHT)))
