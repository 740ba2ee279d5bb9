"""Learning a model from examples."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.examples import Example
from topotrace.learning.training_progress import TrainingProgress
from topotrace.learning.training_run import TrainingRun
from topotrace.models.model import Model
from topotrace.parameters import Recipe, TrainSettings
from topotrace.segmentation.options import check_train_options

__all__ = ["TrainingProgress", "iter_train", "learn_from_decisions", "train"]


def train(
    images: Iterable[np.ndarray],
    labels: Iterable[np.ndarray],
    *,
    partial: bool = False,
    rgb: bool | None = None,
    channel_names: Sequence[str] = (),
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
    channel_names : sequence of str, optional
        A name for each channel. The model then finds its channels by name, in any order.
    **options
        The fields of `TrainSettings`: `learner` and `bandwidth`. By default the learner is chosen
        on examples that are held out, which takes up to a minute and a half.
        `learner="pretrained"` needs the `pretrained` extra, and downloads DINOv2 (small; 88 MB,
        Apache 2.0) the first time.

    Returns
    -------
    model : Model
        Give it to `segment`, `propose`, `refine` or `cut`, or keep it with `save_model`. Its
        `report` says how good it is.

    Examples
    --------
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> model = tt.train([samples.blurred_donut()], [samples.donut_mask()])
    >>> print(model)
    1 object in 1 grey image
    >>> model.report.learner
    'densities'
    """
    settings = Recipe().with_options_for(["train"], options).train
    check_train_options(options, partial)
    normalised = [NormalisedImage.of(image, rgb=rgb) for image in images]
    masks = list(labels)
    if len(normalised) != len(masks):
        raise TopoTraceError(f"There are {len(normalised)} images but {len(masks)} label images.")
    if channel_names and any(each.layout.channels != len(channel_names) for each in normalised):
        raise TopoTraceError("channel_names needs one name for each channel of the images.")
    examples = [
        Example(image, mask, partial, f"image {number}", channel_names=tuple(channel_names))
        for number, (image, mask) in enumerate(zip(normalised, masks, strict=True), 1)
    ]
    return run_to_end(iter_train(examples, settings, may_download=True))


def iter_train(
    examples: Sequence[Example], settings: TrainSettings, *, may_download: bool = False
) -> Generator[TrainingProgress, None, Model]:
    """Train a model, and yield its progress several times a second."""
    return TrainingRun(settings, may_download).learn(examples)


def learn_from_decisions(
    example: Example, settings: TrainSettings
) -> Generator[TrainingProgress, None, Model]:
    """Learn from one image's accepted and rejected objects, on the quick schedule."""
    return TrainingRun(settings).learn([replace(example, partial=True)], quick=True)
