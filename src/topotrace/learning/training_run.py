"""One training: it is scored on held-out examples, which then join the others."""

import logging
import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from topotrace.errors import TopoTraceError
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.densities import has_two_values, learn_densities, with_opposites_rejected
from topotrace.learning.encoder_training import EncoderTraining
from topotrace.learning.examples import Example
from topotrace.learning.fine_tuning import FineTuning
from topotrace.learning.model_parts import (
    first_model,
    with_common_channels,
    with_shapes,
    with_strength,
)
from topotrace.learning.network_scale import starting_network
from topotrace.learning.training_progress import ProgressMeter, TrainingProgress
from topotrace.learning.validation import (
    DataSplit,
    held_out_score,
    hold_nothing_out,
    hold_out,
    in_tiles,
    spread_sample,
)
from topotrace.models.familiarity import Familiarity
from topotrace.models.model import Model
from topotrace.models.report import HeldOutScore, LearnerName, TrainingReport
from topotrace.parameters import TrainSettings
from topotrace.pretrained.encoders import DINO, load

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Stage = Generator[TrainingProgress, None, Result]

# Each stage reads at most so many examples, and so many tiles' worth of pixels.
_TRAINING_LIMITS = (48, 24)
_STRENGTH_LIMITS = (1, 1)
_VALIDATION_TILES = 1.5
_SHAPES, _SHAPES_IN_VALIDATION = 24, 4

_FEW_OBJECTS = 20  # in partly outlined images, so many get the quick schedule and no validation
_LONGER = 4  # times the steps
# The share of the pixels beside the outlines that densities get wrong:
_TELLING_DENSITY_ERROR = 0.08  # up to this, they tell which way the objects' contrast goes
_SUFFICIENT_DENSITY_ERROR = 0.02  # and they are all that an image of two values needs

_VALIDATED_AT = 0.6  # the share of the network's steps
_STEPS_BETWEEN_CHECKPOINTS = 10  # each copies all the weights

# Shares of the progress bar:
_SMALL_STEP = 0.02
_ENCODING = 0.2
_NETWORK_ENDS = 0.93


class TrainingRun:
    """The state of one training. Call `learn` once.

    A network goes on from that of the `previous` model, if that has one for the same channels.
    """

    _whole_images: list[NormalisedImage]
    _examples: list[Example]  # those that are learnt from: all, unless they are very many
    _tile_area: int
    _model: Model  # as far as it is learnt

    def __init__(
        self, settings: TrainSettings, previous: Model | None = None, may_download: bool = False
    ) -> None:
        self._settings = settings
        self._previous = previous if previous and previous.network else None
        self._may_download = may_download
        self._meter = ProgressMeter()

    def learn(
        self, examples: Sequence[Example], quick: bool = False, longer: bool = False
    ) -> Stage[Model]:
        """Train a model. If `quick`, nothing is held out and the network's schedule is short."""
        meter, asked = self._meter, self._settings.learner
        names = self._previous.channel_names if self._previous else ()
        examples = yield from meter.during(partial(with_common_channels, examples, names))
        if asked == "pretrained":
            yield from meter.during(partial(load, DINO, may_download=self._may_download))
        learner = yield from meter.during(partial(self._begin, examples), _SMALL_STEP)
        self._model = yield from meter.during(partial(with_shapes, self._model, examples, _SHAPES))
        is_partial = all(example.partial for example in examples)
        quick = quick or (is_partial and self._model.objects <= _FEW_OBJECTS)
        if learner == "densities":
            meter.checkpoint(self._model, TrainingReport(learner))
            score = yield from meter.during(partial(self._score_densities, quick), _SMALL_STEP)
        else:
            score = yield from self._train_network(learner, quick, longer)

        report = TrainingReport(learner, score)
        meter.checkpoint(self._model, report)
        sample = self._sample(self._examples, _STRENGTH_LIMITS)
        model = yield from meter.during(partial(with_strength, self._model, sample), _SMALL_STEP)
        model = replace(model, report=report)
        yield TrainingProgress(1.0, lambda: model)
        return model

    def _begin(self, examples: Sequence[Example]) -> LearnerName:
        """Learn the objects' sizes and densities, and return the learner."""
        self._whole_images = [example.image for example in examples]
        tiles, self._tile_area = in_tiles(examples)
        self._examples = self._sample(tiles, _TRAINING_LIMITS)
        model, error = first_model(examples, self._examples, self._settings.bandwidth)
        images = [example.image for example in self._examples if example.regions]
        self._model = replace(model, familiarity=Familiarity.of(images, model.size))
        # A ring's hole may well have the opposite contrast, and belongs to its object.
        if error <= _TELLING_DENSITY_ERROR and model.expected_topology.holes == 0:
            self._examples = [
                with_opposites_rejected(each, model) if each.partial else each
                for each in self._examples
            ]
        learner = self._settings.learner
        if learner == "auto":
            is_binary = error <= _SUFFICIENT_DENSITY_ERROR and has_two_values(self._examples)
            learner = "densities" if is_binary else "network"
        logger.info("The model uses the learner %r.", learner)
        return learner

    def _sample(self, examples: Sequence[Example], limits: tuple[int, int]) -> list[Example]:
        max_count, tiles = limits
        return spread_sample(examples, max_count, tiles * self._tile_area)

    def _split(self, quick: bool, seen: Sequence[str] = ()) -> DataSplit:
        if quick:
            return hold_nothing_out(self._examples)
        return hold_out(self._examples, int(_VALIDATION_TILES * self._tile_area), seen)

    def _score(self, model: Model, split: DataSplit) -> HeldOutScore:
        """Score an appearance that was learnt from the training set, with that set's shapes."""
        model = with_shapes(model, split.training_set, _SHAPES_IN_VALIDATION)
        images = sum(example.image in self._whole_images for example in split.validation_set)
        return held_out_score(replace(model, fixed_zoom=1.0), split, images)

    def _score_densities(self, quick: bool) -> HeldOutScore | None:
        split, model = self._split(quick), self._model
        if not split.validation_set:
            return None
        try:
            densities, _ = learn_densities(split.training_set, model.size, self._settings.bandwidth)
        except TopoTraceError:  # only the validation set shows any background
            return None
        return self._score(replace(model, value_densities=densities, appearance=densities), split)

    def _train_network(
        self, learner: LearnerName, quick: bool, longer: bool
    ) -> Stage[HeldOutScore | None]:
        """Give the model its network, and return that network's score, or else its forerunner's.

        There is no time to train twice, so the held-out examples join in once they have been used.
        """
        meter = self._meter
        previous = self._previous
        if previous and previous.layout != self._model.layout:
            logger.info("The last model has other channels, so the shipped network is the start.")
            previous = None
        seen = previous.learnt_from if previous else ()
        split = yield from meter.during(partial(self._split, quick, seen))
        examples = [*split.training_set, *split.validation_set]
        training = yield from self._prepare(learner, split, quick, previous)
        if longer:
            training.steps *= _LONGER
        identities = sorted({*seen, *(example.identity for example in examples)})
        self._model = replace(self._model, learnt_from=tuple(identities))

        score, first_share = None, meter.share
        while training.done < training.steps:
            is_holding_out = bool(split.validation_set) and score is None
            step = partial(training.step, split.training_set if is_holding_out else examples)
            if training.done == 0:  # the first step may have to compile
                yield from meter.during(step)
            else:
                step()
            done = training.done / training.steps
            meter.share = first_share + done * (_NETWORK_ENDS - first_share)
            is_score_due = is_holding_out and done >= _VALIDATED_AT
            if is_score_due or training.done % _STEPS_BETWEEN_CHECKPOINTS == 0 or done == 1:
                self._model = replace(self._model, appearance=training.network())
                meter.checkpoint(self._model, TrainingReport(learner))
            if is_score_due:
                score = yield from meter.during(partial(self._score, self._model, split))
            yield meter.frame()
        earlier = previous and previous.report and previous.report.held_out
        return score or (replace(earlier, is_earlier=True) if earlier else None)

    def _prepare(
        self, learner: LearnerName, split: DataSplit, quick: bool, previous: Model | None
    ) -> Stage[FineTuning | EncoderTraining]:
        meter, examples = self._meter, [*split.training_set, *split.validation_set]
        # The parts of an image say nothing of where in a picture its objects lie.
        model = replace(self._model, frame=math.inf) if split.within_image else self._model
        start = yield from meter.during(partial(_network_to_start_from, examples, model, previous))
        tuning = yield from meter.during(partial(FineTuning, examples, model, quick, start))
        if learner == "network":
            return tuning
        training = EncoderTraining(tuning)
        encodings = training.encodings()
        for encode in encodings:
            yield from meter.during(encode, _ENCODING / len(encodings))
        return training


def _network_to_start_from(
    examples: Sequence[Example], model: Model, previous: Model | None
) -> FineTunedNetwork:
    """Return the previous model's weights, or the shipped ones, at the scale of these examples."""
    shipped, last = starting_network(examples, model), previous and previous.network
    if not last:
        return shipped
    if last.side is None and shipped.side is None:
        return replace(shipped, weights=last.weights)
    # Partly outlined images cannot show that the objects have left their place.
    if last.side and (shipped.side or all(example.partial for example in examples)):
        return last
    logger.info("The examples call for another view, so the shipped network is the start.")
    return shipped
