"""One training: the learner is selected on a validation set, and then finished on all examples."""

import logging
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from topotrace.errors import TopoTraceError
from topotrace.evidence.evidence import EvidenceSource
from topotrace.learning.encoder_training import EncoderTraining
from topotrace.learning.examples import Example
from topotrace.learning.learners import LEARNERS, learn_densities
from topotrace.learning.model_parts import (
    first_model,
    with_common_channels,
    with_shapes,
    with_strength,
)
from topotrace.learning.network_training import NetworkTraining
from topotrace.learning.training_progress import ProgressMeter, TrainingProgress
from topotrace.learning.validation import (
    DataSplit,
    ValidationScores,
    hold_nothing_out,
    hold_out,
    in_tiles,
    measure_for,
    spread_sample,
    validate,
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
_FITTING_LIMITS = (12, 4)  # by the classifier, whose time grows with the pixels
_TRIAL_RANKING_LIMITS = (4, 2)
_VALIDATION_TILES = 1.5
_SHAPES_IN_TRIAL = 8

_NETWORKS = ("network", "pretrained")  # the learners that are trained a step at a time
_FEW_OBJECTS = 20  # in partly outlined images, so many get the quick schedule and no validation
# The share of pixels beside the outlines that the densities get wrong:
_DENSITIES_MAY_SUFFICE = 0.08
_DENSITIES_MAY_WIN = 0.15

# Shares of the network's schedule:
_FIRST_SHOWN = 0.05  # before this, a Stop keeps the best of the other learners
_VALIDATED_AT = 0.6

# Shares of the progress bar:
_SMALL_STEP = 0.02
_ENCODING = 0.2
_NETWORK_ENDS = 0.93


@dataclass(frozen=True)
class _Trial:
    """A learner's model of the training set, and its scores on the validation set, if any."""

    learner: LearnerName
    model: Model
    scores: ValidationScores


class TrainingRun:
    """The state of one training. Call `learn` once."""

    _given: Sequence[Example]
    _examples: list[Example]  # those that are learnt from: all, unless they are very many
    _tile_area: int
    _split: DataSplit
    _base: Model  # all that does not depend on the learner
    _training_base: Model  # the same, without the held-out examples

    def __init__(self, settings: TrainSettings, may_download: bool = False) -> None:
        self._settings = settings
        self._may_download = may_download
        self._meter = ProgressMeter()
        self._scores_on_training_set: dict[LearnerName, ValidationScores] = {}

    def learn(self, examples: Sequence[Example], quick: bool = False) -> Stage[Model]:
        """Train a model. If `quick`, nothing is held out and the network's schedule is short."""
        meter, asked = self._meter, self._settings.learner
        examples = yield from meter.during(partial(with_common_channels, examples))
        if asked == "pretrained":
            yield from meter.during(partial(load, DINO, may_download=self._may_download))
        density_error = yield from meter.during(partial(self._begin, examples), _SMALL_STEP)
        meter.checkpoint(self._base, TrainingReport("densities"))
        self._base = yield from meter.during(partial(with_shapes, self._base, examples))
        meter.checkpoint(self._base, TrainingReport("densities"))
        is_partial = all(example.partial for example in examples)
        quick = quick or (is_partial and self._base.objects <= _FEW_OBJECTS)
        yield from meter.during(partial(self._split_examples, quick), _SMALL_STEP)

        baselines = self._baselines(density_error, quick)
        best = yield from self._best_of(baselines)
        if asked in _NETWORKS or (asked == "auto" and not self._suffices(best)):
            learner: LearnerName = "network" if asked == "auto" else asked
            best, network = yield from self._train_network(learner, best, quick)
            if network:
                return (yield from self._finish(learner, network, best))
        learner = best.learner if best else baselines[0]
        if best and not self._split.validation_set:
            appearance = best.model.appearance
        else:
            fit = partial(
                LEARNERS[learner], self._sample(self._examples, _FITTING_LIMITS), self._base
            )
            appearance = yield from meter.during(fit, _SMALL_STEP)
        return (yield from self._finish(learner, appearance, best))

    def _begin(self, examples: Sequence[Example]) -> float:
        """Learn the objects' sizes and densities, and return the densities' error."""
        self._given = examples
        tiles, self._tile_area = in_tiles(examples)
        self._examples = self._sample(tiles, _TRAINING_LIMITS)
        model, error = first_model(examples, self._examples, self._settings.bandwidth)
        images = [example.image for example in self._examples if example.regions]
        self._base = replace(model, familiarity=Familiarity.of(images, model.size))
        return error

    def _split_examples(self, quick: bool) -> None:
        """Set examples aside, and learn what is common to all learners from the rest."""
        self._split, self._training_base = hold_nothing_out(self._examples), self._base
        split = hold_out(self._examples, int(_VALIDATION_TILES * self._tile_area))
        if quick or not split.validation_set:
            return
        try:
            densities, _ = learn_densities(
                split.training_set, self._base.size, self._settings.bandwidth
            )
        except TopoTraceError:  # only the validation set shows any background
            return
        base = replace(self._base, value_densities=densities, appearance=densities)
        self._split = split
        self._training_base = with_shapes(base, split.training_set, _SHAPES_IN_TRIAL)

    def _sample(self, examples: Sequence[Example], limits: tuple[int, int]) -> list[Example]:
        max_count, tiles = limits
        return spread_sample(examples, max_count, tiles * self._tile_area)

    def _baselines(self, density_error: float, quick: bool) -> list[LearnerName]:
        """Return the learners other than the networks that are worth trying, cheapest first."""
        asked = self._settings.learner
        if asked != "auto":
            return [] if asked in _NETWORKS else [asked]
        if quick:
            return ["densities"] if density_error <= _DENSITIES_MAY_SUFFICE else []
        return (
            ["densities", "classifier"] if density_error <= _DENSITIES_MAY_WIN else ["classifier"]
        )

    def _best_of(self, learners: Sequence[LearnerName]) -> Stage[_Trial | None]:
        """Try the learners in turn, until one suffices."""
        if self._settings.learner != "auto" and not self._split.validation_set:
            return None  # there is nothing to choose, and no figure to report
        best = None
        for learner in learners:
            trial = yield from self._meter.during(partial(self._try, learner), 2 * _SMALL_STEP)
            if trial and (
                not best or trial.scores.score > best.scores.score or self._suffices(trial)
            ):
                best = trial
                self._checkpoint(learner, trial.model)
            if self._suffices(best):
                break
        return best

    def _try(self, learner: LearnerName) -> _Trial | None:
        """Return None if the learner cannot learn from the training set."""
        examples = self._sample(self._split.training_set, _FITTING_LIMITS)
        try:
            appearance = LEARNERS[learner](examples, self._training_base)
        except TopoTraceError:
            return None
        trial = self._validate(learner, appearance)
        if trial.scores.is_nearly_perfect:  # one easy image must not decide
            self._training_scores(trial)
        return trial

    def _validate(self, learner: LearnerName, appearance: EvidenceSource) -> _Trial:
        examples = self._sample(self._split.training_set, _TRIAL_RANKING_LIMITS)
        model = with_strength(replace(self._training_base, appearance=appearance), examples)
        cases = self._split.validation_cases or self._split.training_cases
        scores = validate(model, cases, measure_for(cases, model))
        logger.info("The learner %r scored %.3f by %s.", learner, scores.score, scores.measure)
        return _Trial(learner, model, scores)

    def _training_scores(self, trial: _Trial) -> ValidationScores:
        if not self._split.validation_set:
            return trial.scores
        if trial.learner not in self._scores_on_training_set:
            cases = self._split.training_cases
            measure = measure_for([*cases, *self._split.validation_cases], trial.model)
            self._scores_on_training_set[trial.learner] = validate(trial.model, cases, measure)
        return self._scores_on_training_set[trial.learner]

    def _suffices(self, trial: _Trial | None) -> bool:
        if trial is None or not trial.scores.is_nearly_perfect:
            return False
        return self._training_scores(trial).is_nearly_perfect

    def _checkpoint(self, learner: LearnerName, model: Model) -> None:
        """Let a Stop keep a model, with the shapes of all the examples."""
        self._meter.checkpoint(replace(model, shape=self._base.shape), TrainingReport(learner))

    def _prepare_network(
        self, learner: LearnerName, examples: Sequence[Example], quick: bool
    ) -> Stage[NetworkTraining | EncoderTraining]:
        meter = self._meter
        # The parts of an image say nothing of where in a picture its objects lie.
        base = replace(self._base, frame=math.inf) if self._split.within_image else self._base
        if learner == "network":
            return (yield from meter.during(partial(NetworkTraining, examples, base, quick)))
        training = yield from meter.during(partial(EncoderTraining, examples, base, quick))
        encodings = training.encodings()
        for encode in encodings:
            yield from meter.during(encode, _ENCODING / len(encodings))
        return training

    def _train_network(
        self, learner: LearnerName, baseline: _Trial | None, quick: bool
    ) -> Stage[tuple[_Trial | None, EvidenceSource | None]]:
        """Return the winner's trial, and the finished network unless the baseline is better.

        There is no time to train twice, so the held-out examples join in once they have been used.
        """
        meter, split = self._meter, self._split
        examples = [*split.training_set, *split.validation_set]
        training = yield from self._prepare_network(learner, examples, quick)
        shown, trial = self._base, None
        first_share = meter.share
        while training.done < training.steps:
            is_holding_out = split.validation_set and not trial
            if training.done == 0:  # the first step may have to compile
                yield from meter.during(partial(training.step, split.training_set))
            else:
                training.step(split.training_set if is_holding_out else examples)
            done = training.done / training.steps
            meter.share = first_share + done * (_NETWORK_ENDS - first_share)
            if is_holding_out and done >= _VALIDATED_AT:
                trial = yield from meter.during(
                    partial(self._validate, learner, training.network())
                )
                if baseline and baseline.scores.clearly_beats(trial.scores):
                    self._checkpoint(baseline.learner, baseline.model)
                    return baseline, None
                shown = trial.model
            if done >= _FIRST_SHOWN:
                self._checkpoint(learner, replace(shown, appearance=training.network()))
            yield meter.frame()
        return trial, training.network()

    def _finish(
        self, learner: LearnerName, appearance: EvidenceSource, trial: _Trial | None
    ) -> Stage[Model]:
        logger.info("The model uses the learner %r.", learner)
        meter, model = self._meter, replace(self._base, appearance=appearance)
        self._checkpoint(learner, replace(trial.model, appearance=appearance) if trial else model)
        examples = self._sample(self._examples, _FITTING_LIMITS)
        model = yield from meter.during(partial(with_strength, model, examples), 2 * _SMALL_STEP)
        self._checkpoint(learner, model)
        held_out = yield from meter.during(partial(self._held_out_score, trial))
        model = replace(model, report=TrainingReport(learner, held_out))
        yield TrainingProgress(1.0, lambda: model)
        return model

    def _held_out_score(self, trial: _Trial | None) -> HeldOutScore | None:
        if trial is None or not self._split.validation_set:
            return None
        scores = trial.scores
        images = sum(example in self._given for example in self._split.validation_set)
        seen_score = self._training_scores(trial).score
        return HeldOutScore(scores.measure, scores.score, scores.objects, images, seen_score)
