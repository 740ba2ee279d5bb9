"""Learning a model from examples."""

from collections.abc import Generator, Iterable, Sequence

import numpy as np

from topotrace.appearance.densities import fit_densities
from topotrace.appearance.log_ratio import thinned
from topotrace.errors import TopoTraceError
from topotrace.imaging.picture import Picture
from topotrace.learning.examples import Example
from topotrace.learning.model import Model, working_factor
from topotrace.parameters import TrainSettings
from topotrace.rounds import finish
from topotrace.shape.statistics import ShapePrior


def train(
    images: Iterable[np.ndarray],
    labels: Iterable[np.ndarray],
    *,
    partial: bool = False,
    bandwidth: float | None = None,
) -> Model:
    """Learn appearance and shape from images and their label images.

    Parameters
    ----------
    images : iterable of (H, W) or (H, W, channels) arrays
    labels : iterable of (H, W) arrays
        0 is background. Booleans and 0/255 masks work.
    partial : bool
        Only some objects are outlined, so the rest of each image is not taken for background.
    bandwidth : float, optional
        Of the densities, in percent of an image's range.
    """
    pictures, masks = [Picture.of(image) for image in images], list(labels)
    if len(pictures) != len(masks):
        raise TopoTraceError(f"There are {len(pictures)} images but {len(masks)} label images.")
    examples = [
        Example(picture, mask, partial, f"image {number}")
        for number, (picture, mask) in enumerate(zip(pictures, masks, strict=True), 1)
    ]
    return finish(training(examples, TrainSettings.of(bandwidth=bandwidth)))


def training(examples: Sequence[Example], settings: TrainSettings) -> Generator[float, None, Model]:
    """Yield the share that is done."""
    regions = [region for example in examples for region in example.regions]
    if not regions:
        raise TopoTraceError("There is no outlined object to train on.")
    channels = examples[0].picture.channels
    for example in examples:
        if example.picture.channels != channels:
            raise TopoTraceError(
                f"The channels of {example.name} differ from {examples[0].name}'s."
            )
    whole = [region for example in examples for region in example.whole_regions()]
    thickness = float(
        np.median([2 * region.area / region.perimeter for region in whole or regions])
    )
    yield 0.1
    axis, densities = _densities(examples, thickness, settings.bandwidth)
    yield 0.3
    outline_prior = ShapePrior.fit([region.outline for region in whole]) if whole else None
    yield 0.7
    holes = [hole for region in whole for hole in region.holes if len(hole) >= 12]
    hole_prior = ShapePrior.fit(holes) if holes else None
    return Model(
        channels, thickness, axis, densities, outline_prior, hole_prior, len(examples), len(regions)
    )


def _densities(
    examples: Sequence[Example], thickness: float, bandwidth: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """From bands beside the outlines: both sides then weigh alike, and the rest may be unknown."""
    factor, inside, outside = working_factor(thickness), [], []
    for example in examples:
        values = example.picture.denoised(factor)
        inner, outer = example.bands(factor, max(thickness / 3, 3))
        inside.append(thinned(values[inner], 20_000))
        outside.append(thinned(values[outer], 20_000))
    samples = [np.concatenate(side).astype(float) for side in (inside, outside)]
    if not all(map(len, samples)):
        raise TopoTraceError("The examples show no background beside their objects; 0 marks it.")
    binary = len(np.unique(np.concatenate(samples))) <= 2  # then a histogram, as in the paper
    return fit_densities(samples[0], samples[1], bandwidth or (0.1 if binary else 0.0))
