"""Learning what objects look like: the paper's densities, a classifier or a network."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi
from skimage import measure, segmentation

from topotrace.errors import TopoTraceError
from topotrace.evidence.adapter import WIDEST_RIM
from topotrace.evidence.classifier import CORE, OUTSIDE, RIM, PixelClassifier
from topotrace.evidence.densities import fit_densities
from topotrace.evidence.evidence import EvidenceSource, ObjectSize
from topotrace.evidence.log_ratio import by_table, thinned
from topotrace.evidence.value_densities import ValueDensities
from topotrace.imaging.grid import Grid
from topotrace.learning.examples import Example
from topotrace.learning.network_training import learn_network
from topotrace.learning.variants import View, variants
from topotrace.models.model import Model

# A learner gets the examples and a model whose appearance is still the densities.
Learner = Callable[[Sequence[Example], Model], EvidenceSource]

_DENSITY_SAMPLES = 20_000  # from each side of each image's outlines
_BANDS_PER_THICKNESS = 3
_MIN_BAND = 3  # in pixels
_HISTOGRAM_BANDWIDTH = 0.1

_MIN_SEPARATION = 1.0  # of a framed object's values from its background's, in their deviations

_CLASSIFIER_SAMPLES = 150_000
_KNOWN_WINDOW = 5  # in partly outlined images, pixels this near an object are known
_NEAR_WINDOW = 9  # half of the samples are drawn this near an object
_SURELY_BACKGROUND = -1  # a log ratio
_RIM_SHARE = 0.3  # of an object's greatest depth


class ObjectsTooThin(TopoTraceError):
    """The examples have no cores for a classifier to learn."""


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


def learn_classifier(examples: Sequence[Example], model: Model) -> PixelClassifier:
    """Train a classifier. In a partly outlined image, `model` says what is surely background."""
    rng = np.random.default_rng(0)
    direction = _direction_of_objects(examples, model.size) if model.expects_one_object else None
    views = [_view_of(example, model) for example in examples]
    if direction is not None:
        views += [variant for view in views for variant in variants(view)]
        views += [_view_of(example.close_up(), model) for example in examples if example.regions]
    samples, targets = [], []
    for values, labels, known in views:
        classes = _classify_pixels(labels)
        features = PixelClassifier.describe(values, direction)
        near = ndi.maximum_filter(labels > 0, _NEAR_WINDOW)
        for pixels in (np.flatnonzero(known), np.flatnonzero(known & near)):
            chosen = rng.permutation(pixels)[: _CLASSIFIER_SAMPLES // (2 * len(views))]
            samples.append(np.column_stack([plane.flat[chosen] for plane in features.values()]))
            targets.append(classes.ravel()[chosen])
    if set(np.unique(np.concatenate(targets))) != {OUTSIDE, RIM, CORE}:
        raise ObjectsTooThin("The objects are too thin for a classifier; learn densities instead.")
    fitted = PixelClassifier.fit(tuple(features), np.concatenate(samples), np.concatenate(targets))
    return replace(fitted, direction=direction)


def _view_of(example: Example, model: Model) -> View:
    factor = PixelClassifier.shrink_factor(model.size.thickness_in(example.image))
    labels = example.shrunk_labels(factor)
    known = np.ones(labels.shape, bool)
    if example.partial:
        log_ratios = model.evidence(example.image).inside_on(Grid.of(labels, factor))
        background = ndi.maximum_filter(log_ratios, _KNOWN_WINDOW) < _SURELY_BACKGROUND
        known = ndi.maximum_filter(labels > 0, _KNOWN_WINDOW) | background
    return View(example.image.values(factor), labels, known & example.image.valid_blocks(factor))


def _direction_of_objects(examples: Sequence[Example], size: ObjectSize) -> np.ndarray | None:
    """Return the unit step in values from background to object, if the examples agree on one."""
    sides = []
    for example in examples:
        factor = PixelClassifier.shrink_factor(size.thickness_in(example.image))
        values = example.image.values(factor)
        inner_band, outer_band = example.bands(factor, size.thickness)
        if inner_band.any() and outer_band.any():
            sides.append((values[inner_band], values[outer_band]))
    steps = [np.median(inside, axis=0) - np.median(outside, axis=0) for inside, outside in sides]
    if not np.any(total := np.sum(steps, axis=0)):
        return None
    direction = total / np.linalg.norm(total)
    separations = np.array(
        [
            step @ direction / ((inside @ direction).std() + 1e-6)
            for step, (inside, _) in zip(steps, sides, strict=True)
        ]
    )
    agree = separations.min() > 0 and np.median(separations) > _MIN_SEPARATION
    return direction if agree else None


# The keys are choices of `TrainSettings.learner`. "pretrained" is an `EncoderTraining`.
LEARNERS: dict[str, Learner] = {
    "densities": lambda examples, model: model.value_densities,
    "classifier": learn_classifier,
    "network": learn_network,
}


def _classify_pixels(labels: np.ndarray) -> np.ndarray:
    pieces = measure.label(labels, connectivity=1)
    interior = (pieces > 0) & ~segmentation.find_boundaries(pieces, mode="inner")
    depth = ndi.distance_transform_edt(interior)
    deepest = np.zeros(pieces.max() + 1)
    np.maximum.at(deepest, pieces, depth)
    core = depth > np.minimum(_RIM_SHARE * deepest[pieces], WIDEST_RIM)
    return np.where(pieces == 0, OUTSIDE, np.where(core, CORE, RIM))
