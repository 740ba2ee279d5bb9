"""Learning the paper's densities of the values inside and outside the objects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError
from topotrace.evidence.densities import BINS, fit_densities
from topotrace.evidence.evidence import ObjectSize
from topotrace.evidence.log_ratio import by_table, thinned
from topotrace.evidence.value_densities import ValueDensities
from topotrace.learning.examples import Example
from topotrace.models.model import Model

_DENSITY_SAMPLES = 20_000  # from each side of each image's outlines
_BANDS_PER_THICKNESS = 3
_MIN_BAND = 3  # in pixels
_HISTOGRAM_BANDWIDTH = 0.1
_SURROUNDINGS = 6  # the side of the square that gives the local background, in thicknesses
_MIN_OPPOSITE_CONTRAST = 0.5  # as a share of the examples' own


def learn_densities(
    examples: Sequence[Example], size: ObjectSize, bandwidth: float | None
) -> tuple[ValueDensities, float]:
    """Return the densities, and the share of their own samples that they get wrong.

    Samples come from bands beside the outlines, so that both sides weigh alike.
    """
    factor = ValueDensities.shrink_factor(size.thickness)
    band = max(size.thickness / _BANDS_PER_THICKNESS, _MIN_BAND)
    inner_samples, outer_samples = [], []
    for example in examples:
        values = example.image.denoised(factor)
        inner_band, outer_band = example.bands(factor, band)
        inner_samples.append(thinned(values[inner_band], _DENSITY_SAMPLES))
        outer_samples.append(thinned(values[outer_band], _DENSITY_SAMPLES))
    inside = np.concatenate(inner_samples).astype(float)
    outside = np.concatenate(outer_samples).astype(float)
    if not (len(inside) and len(outside)):
        raise TopoTraceError("The examples show no background beside their objects; 0 marks it.")
    if bandwidth is None:  # a binary image gets a histogram, as in the paper; 0 is automatic
        binary = len(np.unique(np.concatenate([inside, outside]))) <= 2
        bandwidth = _HISTOGRAM_BANDWIDTH if binary else 0.0
    axis, densities = fit_densities(inside, outside, bandwidth)
    log_ratio = by_table(axis, densities)
    error = ((log_ratio(inside) <= 0).mean() + (log_ratio(outside) > 0).mean()) / 2
    return ValueDensities(axis, densities), float(error)


def with_opposites_rejected(example: Example, model: Model) -> Example:
    """Return a partly outlined example in which patches of the opposite contrast are rejected.

    The shipped network takes dark and bright objects alike, and no outline speaks against either.
    """
    factor = ValueDensities.shrink_factor(model.thickness)
    inside, outside = model.densities @ np.arange(BINS) / model.densities.sum(axis=1)
    bins = example.image.denoised(factor) @ model.axis[:-1] + model.axis[-1]
    contrast = (bins - outside) / (inside - outside)  # 0 in the background and 1 in the objects
    # In uneven light a true object may lie below the examples' background, but not below its own.
    local = contrast - ndi.uniform_filter(
        contrast, int(_SURROUNDINGS * model.thickness / factor) + 1
    )
    is_opposite = np.maximum(contrast, local) < -_MIN_OPPOSITE_CONTRAST
    rejected = is_opposite[np.ix_(*(np.arange(side) // factor for side in example.labels.shape))]
    if example.rejected is not None:
        rejected |= example.rejected != 0
    return replace(example, rejected=rejected)


def has_two_values(examples: Sequence[Example]) -> bool:
    """Return whether each channel of each image holds at most two values, as in a drawing."""
    for example in examples:
        pixels = np.atleast_3d(example.image.raw)[example.image.valid]
        if not ((pixels == pixels.min(axis=0)) | (pixels == pixels.max(axis=0))).all():
            return False
    return True
