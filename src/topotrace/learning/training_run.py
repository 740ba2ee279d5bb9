"""One training: the learners compete on held-out examples, and the winner is finished on all."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from topotrace.errors import TopoTraceError
from topotrace.evidence.evidence import EvidenceSource
from topotrace.learning.encoder_training import EncoderTraining
from topotrace.learning.examples import Example
from topotrace.learning.holding_out import (
    Split,
    hold_nothing_out,
    hold_out,
    in_tiles,
    spread_sample,
)
from topotrace.learning.learners import LEARNERS, learn_densities
from topotrace.learning.model_parts import first_model, read_alike, with_ranking, with_shapes
from topotrace.learning.network_training import NetworkTraining
from topotrace.learning.training_progress import ProgressMeter, TrainingProgress
from topotrace.learning.validation import Marks, examine, measure_for
from topotrace.models.familiarity import Familiarity
from topotrace.models.model import Model
from topotrace.models.report import HeldOutScore, LearnerName, TrainingReport
from topotrace.parameters import TrainSettings
from topotrace.pretrained.encoders import DINO, load

Result = TypeVar("Result")
Stage = Generator[TrainingProgress, None, Result]

# Each stage reads at most so many examples, and so many tiles' worth of pixels.
_LEARNT_FROM = (48, 24)
_FITTED_ON = (12, 4)  # by the classifier and the ranker, whose time grows with the pixels
_RANKED_IN_TRIAL = (4, 2)
_TILES_IN_EXAMS = 1.5
_SHAPES_IN_TRIAL = 8

_NETWORKS = ("network", "pretrained")  # the learners that are trained a step at a time
_FEW_OBJECTS = 20  # in partly outlined images, so many get the quick schedule and no exam
# The share of pixels beside the outlines that the densities get wrong:
_DENSITIES_MAY_SUFFICE = 0.08
_DENSITIES_MAY_WIN = 0.15

# Shares of the network's schedule:
_FIRST_SHOWN = 0.05  # before this, a Stop keeps the best of the other learners
_EXAMINED_AT = 0.6

# Shares of the progress bar:
_SMALL_STEP = 0.02
_ENCODING = 0.2
_NETWORK_ENDS = 0.93


@dataclass(frozen=True)
class _Trial:
    """A learner's model of the studied examples, and its marks on the others if there are any."""

    learner: LearnerName
    model: Model
    marks: Marks


class TrainingRun:
    """The state of one training. Call `learn` once."""

    _given: Sequence[Example]
    _examples: list[Example]  # those that are learnt from: all, unless they are very many
    _tile_area: int
    _split: Split
    _base: Model  # all that does not depend on the learner
    _studied_base: Model  # the same, without the held-out examples

    def __init__(self, settings: TrainSettings, may_download: bool = False) -> None:
        self._settings = settings
        self._may_download = may_download
        self._meter = ProgressMeter()
        self._seen_marks: dict[LearnerName, Marks] = {}

    def learn(self, examples: Sequence[Example], hurry: bool = False) -> Stage[Model]:
        """Train a model. In a `hurry`, nothing is held out and the network's schedule is quick."""
        meter, asked = self._meter, self._settings.learner
        examples = yield from meter.during(partial(read_alike, examples))
        if asked == "pretrained":
            yield from meter.during(partial(load, DINO, may_download=self._may_download))
        density_error = yield from meter.during(partial(self._begin, examples), _SMALL_STEP)
        meter.offer(self._base, TrainingReport("densities"))
        self._base = yield from meter.during(partial(with_shapes, self._base, examples))
        meter.offer(self._base, TrainingReport("densities"))
        is_partial = all(example.partial for example in examples)
        hurry = hurry or (is_partial and self._base.objects <= _FEW_OBJECTS)
        yield from meter.during(partial(self._divide, hurry), _SMALL_STEP)

        rivals = self._rivals(density_error, hurry)
        best = yield from self._best_of(rivals)
        if asked in _NETWORKS or (asked == "auto" and not self._suffices(best)):
            learner: LearnerName = "network" if asked == "auto" else asked
            best, network = yield from self._train_network(learner, best, hurry)
            if network:
                return (yield from self._finish(learner, network, best))
        learner = best.learner if best else rivals[0]
        if best and not self._split.withheld:
            appearance = best.model.appearance
        else:
            fit = partial(LEARNERS[learner], self._sample(self._examples, _FITTED_ON), self._base)
            appearance = yield from meter.during(fit, _SMALL_STEP)
        return (yield from self._finish(learner, appearance, best))

    def _begin(self, examples: Sequence[Example]) -> float:
        """Learn the objects' sizes and densities, and return the densities' error."""
        self._given = examples
        tiles, self._tile_area = in_tiles(examples)
        self._examples = self._sample(tiles, _LEARNT_FROM)
        model, error = first_model(examples, self._examples, self._settings.bandwidth)
        images = [example.image for example in self._examples if example.regions]
        self._base = replace(model, familiarity=Familiarity.of(images, model.size))
        return error

    def _divide(self, hurry: bool) -> None:
        """Set examples aside, and learn what is common to all learners from the rest."""
        self._split, self._studied_base = hold_nothing_out(self._examples), self._base
        split = hold_out(self._examples, int(_TILES_IN_EXAMS * self._tile_area))
        if hurry or not split.withheld:
            return
        try:
            densities, _ = learn_densities(split.studied, self._base.size, self._settings.bandwidth)
        except TopoTraceError:  # only the withheld examples show any background
            return
        base = replace(self._base, value_densities=densities, appearance=densities)
        self._split, self._studied_base = split, with_shapes(base, split.studied, _SHAPES_IN_TRIAL)

    def _sample(self, examples: Sequence[Example], limits: tuple[int, int]) -> list[Example]:
        most, tiles = limits
        return spread_sample(examples, most, tiles * self._tile_area)

    def _rivals(self, density_error: float, hurry: bool) -> list[LearnerName]:
        """Return the learners other than the networks that are worth trying, cheapest first."""
        asked = self._settings.learner
        if asked != "auto":
            return [] if asked in _NETWORKS else [asked]
        if hurry:
            return ["densities"] if density_error <= _DENSITIES_MAY_SUFFICE else []
        return (
            ["densities", "classifier"] if density_error <= _DENSITIES_MAY_WIN else ["classifier"]
        )

    def _best_of(self, learners: Sequence[LearnerName]) -> Stage[_Trial | None]:
        """Try the learners in turn, until one suffices."""
        if self._settings.learner != "auto" and not self._split.withheld:
            return None  # there is nothing to choose, and no figure to report
        best = None
        for learner in learners:
            trial = yield from self._meter.during(partial(self._try, learner), 2 * _SMALL_STEP)
            if trial and (
                not best or trial.marks.score > best.marks.score or self._suffices(trial)
            ):
                best = trial
                self._offer(learner, trial.model)
            if self._suffices(best):
                break
        return best

    def _try(self, learner: LearnerName) -> _Trial | None:
        """Return None if the learner cannot learn from the studied examples."""
        examples = self._sample(self._split.studied, _FITTED_ON)
        try:
            appearance = LEARNERS[learner](examples, self._studied_base)
        except TopoTraceError:
            return None
        trial = self._examine(learner, appearance)
        if trial.marks.is_nearly_perfect:  # one easy image must not decide
            self._marks_on_seen(trial)
        return trial

    def _examine(self, learner: LearnerName, appearance: EvidenceSource) -> _Trial:
        examples = self._sample(self._split.studied, _RANKED_IN_TRIAL)
        model = with_ranking(replace(self._studied_base, appearance=appearance), examples)
        exams = self._split.unseen_exams or self._split.seen_exams
        return _Trial(learner, model, examine(model, exams, measure_for(exams, model)))

    def _marks_on_seen(self, trial: _Trial) -> Marks:
        if not self._split.withheld:
            return trial.marks
        if trial.learner not in self._seen_marks:
            exams = self._split.seen_exams
            measure = measure_for([*exams, *self._split.unseen_exams], trial.model)
            self._seen_marks[trial.learner] = examine(trial.model, exams, measure)
        return self._seen_marks[trial.learner]

    def _suffices(self, trial: _Trial | None) -> bool:
        if trial is None or not trial.marks.is_nearly_perfect:
            return False
        return self._marks_on_seen(trial).is_nearly_perfect

    def _offer(self, learner: LearnerName, model: Model) -> None:
        """Let a Stop keep a model, with the shapes of all the examples."""
        self._meter.offer(replace(model, shape=self._base.shape), TrainingReport(learner))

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
        self, learner: LearnerName, rival: _Trial | None, quick: bool
    ) -> Stage[tuple[_Trial | None, EvidenceSource | None]]:
        """Return the winner's trial, and the finished network unless the rival clearly beat it.

        There is no time to train twice, so the held-out examples join in once they have been used.
        """
        meter, split = self._meter, self._split
        examples = [*split.studied, *split.withheld]
        training = yield from self._prepare_network(learner, examples, quick)
        shown, trial = self._base, None
        first_share = meter.share
        while training.done < training.steps:
            is_withheld = split.withheld and not trial
            if training.done == 0:  # the first step may have to compile
                yield from meter.during(partial(training.step, split.studied))
            else:
                training.step(split.studied if is_withheld else examples)
            done = training.done / training.steps
            meter.share = first_share + done * (_NETWORK_ENDS - first_share)
            if is_withheld and done >= _EXAMINED_AT:
                trial = yield from meter.during(partial(self._examine, learner, training.network()))
                if rival and rival.marks.clearly_beats(trial.marks):
                    self._offer(rival.learner, rival.model)
                    return rival, None
                shown = trial.model
            if done >= _FIRST_SHOWN:
                self._offer(learner, replace(shown, appearance=training.network()))
            yield meter.frame()
        return trial, training.network()

    def _finish(
        self, learner: LearnerName, appearance: EvidenceSource, trial: _Trial | None
    ) -> Stage[Model]:
        meter, model = self._meter, replace(self._base, appearance=appearance)
        self._offer(learner, replace(trial.model, appearance=appearance) if trial else model)
        examples = self._sample(self._examples, _FITTED_ON)
        model = yield from meter.during(partial(with_ranking, model, examples), 2 * _SMALL_STEP)
        self._offer(learner, model)
        held_out = yield from meter.during(partial(self._held_out_score, trial))
        model = replace(model, report=TrainingReport(learner, held_out))
        yield TrainingProgress(1.0, lambda: model)
        return model

    def _held_out_score(self, trial: _Trial | None) -> HeldOutScore | None:
        if trial is None or not self._split.withheld:
            return None
        marks = trial.marks
        images = sum(example in self._given for example in self._split.withheld)
        seen_score = self._marks_on_seen(trial).score
        return HeldOutScore(marks.measure, marks.score, marks.objects, images, seen_score)
