"""Learning a model from examples."""

from collections.abc import Generator, Iterable, Sequence
from typing import Any

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.channels import on_chosen_channels
from topotrace.learning.examples import Example
from topotrace.learning.training_progress import TrainingProgress
from topotrace.learning.training_run import TrainingRun
from topotrace.models.model import Model
from topotrace.parameters import ImageSettings, Recipe, TrainSettings
from topotrace.segmentation.options import check_pixel_unit, check_train_options

__all__ = ["TrainingProgress", "iter_train", "require_continuable", "train"]


def train(
    images: Iterable[np.ndarray],
    labels: Iterable[np.ndarray],
    *,
    partial: bool = False,
    rgb: bool | None = None,
    channel_names: Sequence[str] = (),
    pixel_size: float | None = None,
    pixel_unit: str = "micrometer",
    model: Model | None = None,
    longer: bool = False,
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
    pixel_size : float, optional
        The side of the images' pixels, in `pixel_unit`. The model then follows the `pixel_size`
        of the images that it is used on.
    pixel_unit : str
        A unit of length, such as "nanometer".
    model : Model, optional
        Go on from this model's network, and not from the shipped one. Shape and topology are
        learnt anew, so give the earlier examples too.
    longer : bool
        Train the network four times as long.
    **options
        The fields of `TrainSettings`: `learner` and `bandwidth`. By default the shipped network
        is fine-tuned. `learner="densities"` is the paper's method, and takes a second.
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
    >>> model = tt.train([samples.blurred_donut()], [samples.donut_mask()], learner="densities")
    >>> print(model)
    1 object in 1 grey image
    >>> model.report.learner
    'densities'
    """
    settings = Recipe().with_options_for(["train"], options).train
    check_train_options(options | {"model": model, "longer": longer})
    check_pixel_unit(pixel_unit)
    reading = ImageSettings.of(pixel_size=pixel_size, pixel_unit=pixel_unit)
    rgb = model.rgb if model and rgb is None and model.channels > 1 else rgb
    normalised = [on_chosen_channels(image, reading, rgb) for image in images]
    masks = list(labels)
    if len(normalised) != len(masks):
        raise TopoTraceError(f"There are {len(normalised)} images but {len(masks)} label images.")
    if channel_names and any(each.layout.channels != len(channel_names) for each in normalised):
        raise TopoTraceError("channel_names needs one name for each channel of the images.")
    examples = [
        Example(image, mask, partial, f"image {number}", channel_names=tuple(channel_names))
        for number, (image, mask) in enumerate(zip(normalised, masks, strict=True), 1)
    ]
    require_continuable(model, examples)
    return run_to_end(iter_train(examples, settings, model, longer=longer, may_download=True))


def iter_train(
    examples: Sequence[Example],
    settings: TrainSettings,
    previous: Model | None = None,
    *,
    quick: bool = False,
    longer: bool = False,
    may_download: bool = False,
) -> Generator[TrainingProgress, None, Model]:
    """Train a model, going on from any `previous` one, and yield the progress as it goes.

    If `quick`, nothing is held out and the network's schedule is short.
    """
    return TrainingRun(settings, previous, may_download).learn(examples, quick, longer)


def require_continuable(model: Model | None, examples: Sequence[Example]) -> None:
    """Raise an error if training on these examples could not go on from a model that was given."""
    if model is None:
        return
    if model.network is None:
        raise TopoTraceError("That model has no network that can be trained further. Leave it out.")
    for example in examples:
        model.as_trained(example.image)
