"""The parts of a model that are learnt alike, whichever learner weighs its pixels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topotrace.curves.region import by_label
from topotrace.errors import TopoTraceError
from topotrace.evidence.evidence import ObjectSize
from topotrace.imaging.channels import names_to_learn, order_like
from topotrace.imaging.layout import GREY, Layout
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.densities import learn_densities
from topotrace.learning.examples import Example
from topotrace.models.model import Model
from topotrace.models.object_topology import MIN_PIECE_SHARE, ObjectTopology
from topotrace.models.shapes import ElasticShapes

_PIXEL_SIZE_TOLERANCE = 1.25  # the largest over the smallest


def with_common_channels(examples: Sequence[Example], names: Sequence[str] = ()) -> list[Example]:
    """Return the examples without their bars, and all with the same channels.

    Those are in the order of any `names`, or else in that of the first example that names them.
    """
    if not all(len(example.channel_names) == len(names) > 0 for example in examples):
        names = _common_names(examples)
    examples = [_in_order(example, names).cropped() for example in examples]
    if not any(example.labels.any() for example in examples):
        raise TopoTraceError("There is no outlined object to train on.")
    layout = _common_layout(examples)
    return [replace(each, image=each.image.with_layout(*layout)) for each in examples]


def first_model(
    examples: Sequence[Example], sample: Sequence[Example], bandwidth: float | None
) -> tuple[Model, float]:
    """Return a model of the examples' sizes and the sample's densities, and the latter's error."""
    regions = [region for example in examples for region in example.regions]
    whole = [region for example in examples for region in example.whole_regions()]
    size = ObjectSize(
        thickness=float(np.median([2 * each.area / each.perimeter for each in whole or regions])),
        frame=float(np.median([np.sqrt(example.labels.size) for example in examples])),
    )
    layout = _common_layout(examples)
    names = _common_names(examples)
    densities, error = learn_densities(sample, size, bandwidth)
    topology = ObjectTopology.fit(examples)
    model = Model(
        channels=layout.channels,
        channel_names=names if len(names) == layout.channels else (),
        rgb=layout.rgb,
        images=len(examples),
        objects=sum(_count_objects(example, topology) for example in examples),
        thickness=size.thickness,
        frame=size.frame,
        value_densities=densities,
        appearance=densities,
        topology=topology,
        pixel_size=_common_pixel_size(examples),
    )
    return model, error


def with_shapes(model: Model, examples: Sequence[Example], max_count: int) -> Model:
    """Add the shape priors of the examples' whole objects, or of `max_count` of them."""
    whole = [region for example in examples for region in example.whole_regions()]
    places = np.linspace(0, len(whole) - 1, min(len(whole), max_count)).round().astype(int)
    return replace(model, shape=ElasticShapes.fit([whole[at] for at in places]) if whole else None)


def with_strength(model: Model, examples: Sequence[Example]) -> Model:
    """Add how strongly the objects that the model finds in the examples stand out."""
    at_own_size = replace(model, fixed_zoom=1.0)
    strengths = [at_own_size.strength_in(example.image) for example in examples if example.regions]
    return replace(model, strength=float(np.median(strengths)))


def _count_objects(example: Example, topology: ObjectTopology) -> int:
    """Count the labels where each is one object, and the pieces where they share their labels."""
    areas = [np.array([x.area for x in pieces]) for pieces in by_label(example.regions).values()]
    counts = [int((each > MIN_PIECE_SHARE * each.max()).sum()) for each in areas]
    is_one_each = 2 * counts.count(1) > len(counts)
    return len(counts) if is_one_each or topology.pieces > 1 else sum(counts)


def _common_pixel_size(examples: Sequence[Example]) -> float | None:
    """Return the examples' pixel size, unless one lacks it or they differ."""
    sizes = [example.image.pixel_size or 0.0 for example in examples]
    agree = 0 < max(sizes) <= _PIXEL_SIZE_TOLERANCE * min(sizes)
    return float(np.median(sizes)) if agree else None


def _common_names(examples: Sequence[Example]) -> tuple[str, ...]:
    """Return the channels' names in the first example that has any. Colours need none."""
    names = (names_to_learn(each.channel_names) for each in examples if not each.image.rgb)
    return next(filter(None, names), ())


def _in_order(example: Example, names: Sequence[str]) -> Example:
    """Return an example with its channels in the order of their namesakes among the names."""
    own = example.channel_names
    if len(own) != len(names) or (order := order_like(names, own)) == sorted(order):
        return example
    settings = example.image.settings.replace(colour="channels")
    image = NormalisedImage(example.image.raw[..., order], settings=settings)
    return replace(example, image=image, channel_names=tuple(own[at] for at in order))


def _common_layout(examples: Sequence[Example]) -> Layout:
    """Return the channels that all the examples can be read with, or raise if there are none."""
    if all(example.image.channels == 1 for example in examples):
        return GREY
    first = examples[0]
    for example in examples:
        if example.image.layout.channels != first.image.layout.channels:
            raise TopoTraceError(f"The channels of {example.name} differ from {first.name}'s.")
    return Layout(first.image.layout.channels, all(example.image.rgb for example in examples))
