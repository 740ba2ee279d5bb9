"""How strongly the objects that a model finds stand out in the image itself.

A model reads each image relative to its own range, so it takes the highest patches of an empty
field for objects. Their strength gives them away, whichever learner weighed the pixels.
"""

import numpy as np
from scipy import ndimage as ndi

from topotrace.evidence.evidence import Evidence
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

_WORKING_THICKNESS = 8  # pixels; shrinking to this averages out noise that is finer than objects
_BLUR = 0.7  # working pixels
_SURROUNDINGS = 6  # the side of the square that gives an object's background, in thicknesses
_MIN_BACKGROUND = 0.02  # the share of that square which must be background
_DEVIATIONS_PER_MEDIAN = 1.4826  # of a normal distribution, by its median absolute deviation
_MIN_VARIATION = 0.01  # percent; a drawn image has none

MIN_INFORMATIVE_STRENGTH = 4.0  # weaker examples were not told from their background by contrast
_MIN_STRENGTH_SHARE = 0.3  # objects may have so little of the examples' strength,
_SIGNIFICANT_STRENGTH = 6.0  # or this much, which the patches of a random field do not reach
_SINGLE_OBJECT_FACTOR = 0.5  # a photograph that was taken of one object is seldom empty


def measure_strength(image: NormalisedImage, evidence: Evidence, thickness: float) -> float:
    """Return the objects' contrast with their surroundings, over the background's own variation.

    No gain, offset or bit depth changes it. It is 0 where there is no object or no background.
    """
    factor = max(int(thickness / _WORKING_THICKNESS), 1)
    values = blur(image.values(factor), _BLUR)
    inside = evidence.inside_on(Grid.of(values, factor)) > 0
    side = int(_SURROUNDINGS * thickness / factor) + 1
    weights = (~inside).astype(np.float32)[..., None]
    share = ndi.uniform_filter(weights, (side, side, 1))
    background = ndi.uniform_filter(values * weights, (side, side, 1))
    heights = values - background / np.maximum(share, _MIN_BACKGROUND)
    has_background = share[..., 0] > _MIN_BACKGROUND
    objects, rest = heights[inside & has_background], heights[~inside & has_background]
    if not (len(objects) and len(rest)):
        return 0.0
    level = np.median(rest, axis=0)
    variation = _DEVIATIONS_PER_MEDIAN * np.median(abs(rest - level), axis=0)
    contrast = abs(objects.mean(axis=0) - level)
    return float((contrast / np.maximum(variation, _MIN_VARIATION)).max())


def min_strength(of_examples: float, one_object: bool) -> float:
    """Return the strength below which objects are not those that a model was trained on."""
    least = min(_MIN_STRENGTH_SHARE * of_examples, _SIGNIFICANT_STRENGTH)
    return _SINGLE_OBJECT_FACTOR * least if one_object else least
