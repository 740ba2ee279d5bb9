"""Learning a model from examples."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning import appearance
from topotrace.learning.examples import Example
from topotrace.learning.model import Model
from topotrace.methods.top.teaching import fit_ranking
from topotrace.parameters import Recipe, TrainSettings
from topotrace.pipeline.options import check_train_options
from topotrace.shape.statistics import ShapePrior

_DENSITIES_SUFFICE = 0.08  # the share of pixels beside the outlines that they may get wrong


def train(
    images: Iterable[np.ndarray],
    labels: Iterable[np.ndarray],
    *,
    partial: bool = False,
    **options: Any,
) -> Model:
    """Learn appearance and shape from images and their label images.

    Parameters
    ----------
    images : iterable of (H, W) or (H, W, channels) arrays
    labels : iterable of (H, W) arrays
        0 is background. Booleans and 0/255 masks work.
    partial : bool
        Only some objects are outlined, so the rest of each image is not taken for background.
    **options
        The fields of `TrainSettings`: `learner` and `bandwidth`.
    """
    settings = Recipe().with_options_for(["train"], options).train
    check_train_options(options, partial)
    pictures, masks = [NormalisedImage.of(image) for image in images], list(labels)
    if len(pictures) != len(masks):
        raise TopoTraceError(f"There are {len(pictures)} images but {len(masks)} label images.")
    examples = [
        Example(picture, mask, partial, f"image {number}")
        for number, (picture, mask) in enumerate(zip(pictures, masks, strict=True), 1)
    ]
    return run_to_end(iter_train(examples, settings))


def iter_train(
    examples: Sequence[Example], settings: TrainSettings
) -> Generator[float, None, Model]:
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
    frame = float(np.median([np.sqrt(example.labels.size) for example in examples]))
    axis, densities, error = appearance.densities(examples, thickness, settings.bandwidth)
    model = Model(channels, len(examples), len(regions), thickness, frame, axis, densities)
    yield 0.2
    if settings.learner == "classifier" or (
        settings.learner == "auto" and error > _DENSITIES_SUFFICE
    ):
        model = replace(model, classifier=appearance.classifier(examples, model))
    if settings.learner == "classifier" and model.classifier is None:
        raise TopoTraceError("The objects are too thin for a classifier; learn densities instead.")
    yield 0.6
    model = replace(model, ranking=fit_ranking(examples, model))
    yield 0.8
    holes = [hole for region in whole for hole in region.holes if len(hole) >= 12]
    return replace(
        model,
        outline_prior=ShapePrior.fit([region.outline for region in whole]) if whole else None,
        hole_prior=ShapePrior.fit(holes) if holes else None,
    )
