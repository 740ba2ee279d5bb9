"""Pseudo-labels for a partly outlined image: the shipped network's objects that are alike.

A few outlines say what is wanted, but show little background and few neighbours. Without more,
fine-tuning forgets what the network knew of those.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.curves.raster import to_labels
from topotrace.learning.examples import Example
from topotrace.learning.flooding import best_overlaps
from topotrace.segmentation.objects import segment

_AGREEING_IOU = 0.5
_MIN_AGREEMENT = 0.4  # the share of the user's objects that the shipped network must find itself

# Objects of one kind differ at least so much, however alike a few examples are:
_LOG_AREA_DEVIATION = 0.5
_LOG_ELONGATION_DEVIATION = 0.25
_VALUE_DEVIATION = 0.1  # in spreads
_VALUE_SHARE = 0.2  # of the examples' contrast, likewise
# In such deviations:
_ALIKE, _UNLIKE = 3.0, 4.0


def with_pseudo_labels(example: Example, radius: float) -> Example | None:
    """Return the example as the shipped network would label it, or None if it sees other objects.

    Objects that are unlike the user's become background, and those in between stay unknown.
    """
    outlined = measure.label(example.labels)
    if not outlined.any():
        return None
    regions = segment(example.image, diameter=2 * radius, skip_refine=True)
    found = to_labels(regions, outlined.shape).astype(int)
    overlaps, _ = best_overlaps(outlined, found)
    if np.mean(overlaps[1:] > _AGREEING_IOU) < _MIN_AGREEMENT:
        return None
    distances = _distances(found, outlined, example.image.standardised())
    rejected = np.zeros(found.shape, bool) if example.rejected is None else example.rejected != 0
    # Where the user has spoken, the network's objects do not count.
    decided = ndi.mean((outlined > 0) | rejected, found, np.arange(len(distances))) > 0.2
    is_kept, is_unlike = (distances < _ALIKE) & ~decided, (distances > _UNLIKE) & ~decided
    labels = np.where(outlined, outlined, is_kept[found] * (found + outlined.max()) * (found > 0))
    return replace(example, labels=labels, rejected=rejected | (found == 0) | is_unlike[found])


def _distances(found: np.ndarray, outlined: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return by label how many deviations a found object's most unusual feature is from theirs."""
    _, wanted = _features(outlined, values)
    labels, features = _features(found, values)
    middle = wanted.mean(axis=0)
    value_deviation = _VALUE_DEVIATION + _VALUE_SHARE * abs(middle[2:])
    least = [_LOG_AREA_DEVIATION, _LOG_ELONGATION_DEVIATION, *value_deviation]
    distances = np.full(found.max() + 1, np.inf)
    distances[labels] = (abs(features - middle) / np.hypot(wanted.std(axis=0), least)).max(axis=1)
    return distances


def _features(labels: np.ndarray, values: np.ndarray) -> tuple[list[int], np.ndarray]:
    objects = measure.regionprops(labels, values)
    rows = [
        [
            np.log(each.area),
            np.log((each.axis_major_length + 1) / (each.axis_minor_length + 1)),
            *np.atleast_1d(each.intensity_mean),
        ]
        for each in objects
    ]
    return [each.label for each in objects], np.array(rows)
