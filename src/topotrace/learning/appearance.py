"""Learning what objects look like: the paper's densities, or else a classifier."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage as ndi
from skimage import measure, segmentation

from topotrace.appearance.classifier import CORE, OUTSIDE, RIM, Classifier, pixel_features
from topotrace.appearance.densities import fit_densities
from topotrace.appearance.log_ratio import by_table, thinned
from topotrace.errors import TopoTraceError
from topotrace.learning.examples import Example
from topotrace.learning.model import Model

_SAMPLES = 150_000


def densities(
    examples: Sequence[Example], thickness: float, bandwidth: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """The axis, the densities, and the share of their samples that they get wrong.

    Samples come from bands beside the outlines, so both sides weigh alike.
    """
    factor, inside, outside = max(int(thickness / 40), 1), [], []
    for example in examples:
        values = example.picture.denoised(factor)
        inner, outer = example.bands(factor, max(thickness / 3, 3))
        inside.append(thinned(values[inner], 20_000))
        outside.append(thinned(values[outer], 20_000))
    samples = [np.concatenate(side).astype(float) for side in (inside, outside)]
    if not all(map(len, samples)):
        raise TopoTraceError("The examples show no background beside their objects; 0 marks it.")
    binary = len(np.unique(np.concatenate(samples))) <= 2  # then a histogram, as in the paper
    axis, found = fit_densities(samples[0], samples[1], bandwidth or (0.1 if binary else 0.0))
    sides = [by_table(axis, found)(side) > 0 for side in samples]
    return axis, found, float(1 - sides[0].mean() + sides[1].mean()) / 2


def classifier(examples: Sequence[Example], model: Model) -> Classifier | None:
    """`model` has densities, which say what of a partly outlined image is surely background."""
    rng, rows, answers = np.random.default_rng(0), [], []
    for example in examples:
        factor = model.classifier_factor(example.picture)
        labels = example.inside(factor)
        classes, known = _classes(labels), np.ones(labels.shape, bool)
        if example.partial:
            ratios = model.evidence(example.picture).on_grid(factor, labels.shape)
            known = ndi.maximum_filter(labels > 0, 5) | (ndi.maximum_filter(ratios, 5) < -1)
        features = pixel_features(example.picture.values(factor))
        near = ndi.maximum_filter(labels > 0, 9)
        for pixels in (np.flatnonzero(known), np.flatnonzero(known & near)):
            chosen = rng.permutation(pixels)[: _SAMPLES // (2 * len(examples))]
            rows.append(features.reshape(len(features), -1)[:, chosen].T)
            answers.append(classes.ravel()[chosen])
    if len(np.unique(np.concatenate(answers))) < 3:
        return None  # the objects are too thin to have cores
    return Classifier.fit(np.concatenate(rows), np.concatenate(answers))


def _classes(labels: np.ndarray) -> np.ndarray:
    pieces = measure.label(labels, connectivity=1)
    depth = ndi.distance_transform_edt(
        ~segmentation.find_boundaries(pieces, mode="inner") & (pieces > 0)
    )
    deepest = np.zeros(pieces.max() + 1)
    np.maximum.at(deepest, pieces, depth)
    core = depth > np.minimum(0.3 * deepest[pieces], 3.0)
    return np.where(pieces == 0, OUTSIDE, np.where(core, CORE, RIM))
