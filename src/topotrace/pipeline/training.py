"""Learning a model from examples."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from topotrace.appearance.evidence import ObjectSize
from topotrace.candidates.learnt_ranking import correctness, ranking_features
from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import GREY, Layout, NormalisedImage
from topotrace.learning.examples import Example
from topotrace.learning.learners import learn_appearance, learn_densities
from topotrace.learning.model import Model
from topotrace.learning.ranker import LogisticRanker
from topotrace.learning.shapes import ElasticShapes
from topotrace.parameters import ProposeSettings, Recipe, TrainSettings
from topotrace.pipeline.options import check_train_options
from topotrace.pipeline.proposing import CandidatePool

# What reaches into a photograph from its side, as a marker does, is not what it was taken of.
# Few sets of examples show that, so the weight is given: halfway out, it costs three in log odds.
_SIDE_WEIGHT = -25.0
# Nor is the background beside an object one, though it has the same clear edge.
_INSIDE_OUT_WEIGHT = -8.0


def train(
    images: Iterable[np.ndarray],
    labels: Iterable[np.ndarray],
    *,
    partial: bool = False,
    rgb: bool | None = None,
    **options: Any,
) -> Model:
    """Learn appearance and shape from images and their label images.

    Parameters
    ----------
    images : iterable of (H, W) or (H, W, channels) arrays
        They must all have the same channels.
    labels : iterable of (H, W) arrays
        0 is background. Booleans and 0/255 masks work.
    partial : bool
        Only some objects are outlined, so the rest of each image is not taken for background.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are if, in every image,
        they are 8-bit or lie between 0 and 1.
    **options
        The fields of `TrainSettings`: `learner` and `bandwidth`.

    Returns
    -------
    model : Model
        Give it to `segment`, `propose`, `refine` or `cut`, or keep it with `save_model`.

    Examples
    --------
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> model = tt.train([samples.blurred_donut()], [samples.donut_mask()])
    >>> print(model)
    1 object in 1 grey image
    """
    settings = Recipe().with_options_for(["train"], options).train
    check_train_options(options, partial)
    normalised = [NormalisedImage.of(image, rgb=rgb) for image in images]
    masks = list(labels)
    if len(normalised) != len(masks):
        raise TopoTraceError(f"There are {len(normalised)} images but {len(masks)} label images.")
    examples = [
        Example(image, mask, partial, f"image {number}")
        for number, (image, mask) in enumerate(zip(normalised, masks, strict=True), 1)
    ]
    return run_to_end(iter_train(examples, settings))


def iter_train(
    examples: Sequence[Example], settings: TrainSettings
) -> Generator[float, None, Model]:
    """Train a model, and yield the share of the work that is done along the way."""
    examples = [example.cropped() for example in examples]
    regions = [region for example in examples for region in example.regions]
    if not regions:
        raise TopoTraceError("There is no outlined object to train on.")
    whole = [region for example in examples for region in example.whole_regions()]
    layout = _common_layout(examples)
    examples = [replace(each, image=each.image.with_layout(*layout)) for each in examples]
    size = ObjectSize(
        thickness=float(np.median([2 * each.area / each.perimeter for each in whole or regions])),
        frame=float(np.median([np.sqrt(example.labels.size) for example in examples])),
    )
    densities, density_error = learn_densities(examples, size, settings.bandwidth)
    model = Model(
        channels=layout.channels,
        rgb=layout.rgb,
        images=len(examples),
        objects=len(regions),
        thickness=size.thickness,
        frame=size.frame,
        value_densities=densities,
        appearance=densities,
    )
    yield 0.2
    appearance = learn_appearance(examples, model, settings.learner, density_error)
    model = replace(model, appearance=appearance)
    strengths = [model.strength_in(example.image) for example in examples if example.regions]
    model = replace(model, strength=float(np.median(strengths)))
    yield 0.6
    model = replace(model, ranker=_learn_ranker(examples, model))
    yield 0.8
    return replace(model, shape=ElasticShapes.fit(whole) if whole else None)


def _common_layout(examples: Sequence[Example]) -> Layout:
    """Return the channels that all the examples can be read with, or raise if there are none."""
    if all(example.image.channels == 1 for example in examples):
        return GREY
    first = examples[0]
    for example in examples:
        if example.image.layout.channels != first.image.layout.channels:
            raise TopoTraceError(f"The channels of {example.name} differ from {first.name}'s.")
    return Layout(first.image.layout.channels, all(example.image.rgb for example in examples))


def _learn_ranker(examples: Sequence[Example], model: Model) -> LogisticRanker | None:
    """Learn from the fully outlined images, since only they show which candidates are wrong."""
    features, answers = [], []
    if model.expects_one_object:  # close-ups teach it that an object may fill the frame
        examples = [*examples, *(example.close_up() for example in examples if example.regions)]
    for example in examples:
        if not example.partial:
            pool = CandidatePool(example.image, ProposeSettings(), model)
            table = pool.at(None).table
            features.append(ranking_features(table, pool.radius))
            answers.append(correctness(table, example.regions))
    if not features:
        return None
    joined = {name: np.concatenate([each[name] for each in features]) for name in features[0]}
    ranker = LogisticRanker.fit(joined, np.concatenate(answers))
    if ranker is None:
        return None
    ranker = ranker.with_weight("inside_out", _INSIDE_OUT_WEIGHT)
    return ranker.with_weight("at_the_side", _SIDE_WEIGHT) if model.expects_one_object else ranker
