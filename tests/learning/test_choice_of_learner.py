"""The learners compete on held-out examples, and a training shows its progress."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from scenes import disc_labels, discs

import topotrace as tt
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.models import digest
from topotrace.learning import training_run
from topotrace.learning.examples import Example
from topotrace.learning.learners import LEARNERS, ObjectsTooThin
from topotrace.learning.network_training import NetworkTraining
from topotrace.learning.training import iter_train, learn_from_decisions
from topotrace.learning.validation import (
    ValidationCase,
    ValidationScores,
    hold_out,
    in_tiles,
    spread_sample,
    validate,
)
from topotrace.models.report import HeldOutScore
from topotrace.parameters import TrainSettings

ANY_SIZE = 10**9


def grid_labels(rows=4, columns=5):
    """Discs of radius 9, 30 pixels apart, numbered along the rows."""
    y, x = np.indices((30 * rows, 30 * columns))
    is_inside = np.hypot(y % 30 - 15, x % 30 - 15) < 9
    return is_inside * (y // 30 * columns + x // 30 + 1)


def pictured(labels, seed=0):
    return 0.3 + 0.4 * (labels > 0) + np.random.default_rng(seed).normal(0, 0.03, labels.shape)


def example(labels, seed=0, **options):
    return Example(NormalisedImage(pictured(labels, seed)), labels, **options)


def hard_examples():
    """One disc in five is no object, though it looks the same, so no learner is perfect."""
    labels = grid_labels()
    return [
        replace(example(labels, seed), labels=labels * (labels % 5 != seed)) for seed in range(3)
    ]


@pytest.fixture
def network(monkeypatch):
    """Stand in for the network's training, and keep what each step was given."""

    class Training:
        steps, done = 10, 0
        given: ClassVar = []
        schedules: ClassVar = []

        def __init__(self, examples, model, quick=False):
            self.model = model
            self.schedules.append("quick" if quick else "full")

        def step(self, examples):
            self.given.append(len(examples))
            self.done += 1

        def network(self):
            return self.model.value_densities

    def too_thin(examples, model):
        raise ObjectsTooThin

    monkeypatch.setattr(training_run, "NetworkTraining", Training)
    monkeypatch.setitem(LEARNERS, "classifier", too_thin)
    return Training


@functools.cache
def easy_model():
    return tt.train([pictured(grid_labels(), seed) for seed in range(2)], [grid_labels()] * 2)


def test_an_easy_kind_needs_no_network(network):
    model = tt.train([pictured(grid_labels())], [grid_labels()])
    held_out = model.report.held_out
    assert (model.report.learner, network.schedules) == ("densities", [])
    assert (held_out.score, held_out.images) == (1, 0) and 4 <= held_out.objects <= 10
    assert "a part of an image" in str(model.report) and "not needed" in str(model.report)


def test_the_network_wins_a_tie_and_meets_the_held_out_image_only_after_validation(network):
    model = run_to_end(iter_train(hard_examples(), TrainSettings()))
    held_out = model.report.held_out
    assert model.report.learner == "network" and network.given == [2] * 6 + [3] * 4
    assert (held_out.measure, held_out.objects, held_out.images) == ("f1", 16, 1)
    assert 0.6 < held_out.score < 0.95


def test_a_clearly_better_learner_ends_the_networks_training(network, monkeypatch):
    def validate_harshly(model, *arguments):
        scores = validate(model, *arguments)
        return replace(scores, score=scores.score - 0.3) if network.given else scores

    monkeypatch.setattr(training_run, "validate", validate_harshly)
    model = run_to_end(iter_train(hard_examples(), TrainSettings()))
    assert model.report.learner == "densities" and len(network.given) == 6
    alone = run_to_end(iter_train(hard_examples(), TrainSettings(learner="densities")))
    assert digest(replace(model, report=None)) == digest(replace(alone, report=None))


def test_a_lead_must_be_larger_the_fewer_objects_it_rests_on():
    def beats(objects):
        return ValidationScores("f1", 0.8, objects, 1, 0).clearly_beats(
            ValidationScores("f1", 0.7, objects, 1, 0)
        )

    assert beats(400) and not beats(10)


def test_a_rejected_object_that_densities_find_calls_for_the_quick_network(network):
    labels = grid_labels()
    decided = replace(example(labels), labels=labels * (labels < 4))
    assert run_to_end(learn_from_decisions(decided, TrainSettings())).report.learner == "densities"
    decided = replace(decided, rejected=labels == 9)
    model = run_to_end(learn_from_decisions(decided, TrainSettings()))
    assert (model.report.learner, model.report.held_out) == ("network", None)
    assert network.schedules == ["quick"]


def test_the_score_is_that_of_evaluate():
    labels = grid_labels()
    truth = np.where(labels == 1, 0, labels)
    truth[27:33, 27:33] = 30  # nothing shows here
    case = replace(example(labels, 5), labels=truth)
    found = tt.to_labels(tt.segment(case.image, model=easy_model()), truth.shape)
    scores = validate(easy_model(), [ValidationCase(case)], "f1")
    assert scores.score == tt.evaluate(found, truth)["f1"] == 2 * 19 / 40
    assert validate(easy_model(), [ValidationCase(case, np.s_[60:, :])], "f1").score == 1
    assert validate(easy_model(), [ValidationCase(case)], "recall").score == 19 / 20


@pytest.mark.parametrize(("count", "held_out"), [(2, 1), (5, 1), (9, 2), (30, 3)])
def test_held_out_images_are_never_trained_on(count, held_out):
    examples = [example(grid_labels(2, 2), seed) for seed in range(count)]
    split = hold_out(examples, ANY_SIZE)
    assert len(split.validation_set) == held_out
    assert sorted(map(id, split.training_set + split.validation_set)) == sorted(map(id, examples))
    assert all(case.example in split.training_set for case in split.training_cases)


def test_a_lone_image_is_cut_between_its_objects():
    split = hold_out([example(grid_labels())], ANY_SIZE)
    training_set, validation_set = (
        set(np.unique(x[0].labels)) - {0} for x in (split.training_set, split.validation_set)
    )
    assert (
        len(training_set) >= len(validation_set) > 0
        and len(training_set) + len(validation_set) == 20
    )


def test_a_large_image_is_read_in_a_bounded_number_of_tiles():
    labels = np.kron(np.ones((4, 4), bool), np.pad(grid_labels(1, 1) > 0, 305))
    tiles, area = in_tiles([example(labels)])
    assert len(tiles) == 16 and sum(tile.labels.size for tile in tiles) == labels.size
    assert len(spread_sample(tiles, 12, 4 * area)) == 4


@pytest.mark.parametrize(
    ("score", "seen", "words"),
    [(0.6, 0.8, "would probably help."), (0.6, 0.61, "help little."), (0.97, 1, "not needed.")],
)
def test_the_advice_follows_the_gap_to_the_seen_examples(score, seen, words):
    assert str(HeldOutScore("f1", score, 50, 1, seen)).endswith(words)


def test_the_report_is_saved(tmp_path):
    tt.save_model(tmp_path / "m", easy_model())
    assert tt.load_model(tmp_path / "m").report == easy_model().report


@pytest.fixture
def short_schedule(monkeypatch):
    def shortened(*arguments):
        training = NetworkTraining(*arguments)
        training.steps = 10
        return training

    monkeypatch.setattr(training_run, "NetworkTraining", shortened)


def test_a_stop_keeps_a_network_that_another_thread_can_use(short_schedule, tmp_path):
    steps = iter_train([example(grid_labels())], TrainSettings(learner="network"))
    shares = []
    for progress in steps:
        shares.append(progress.share)
        if progress.model and progress.model().report.learner == "network":
            steps.close()
    assert shares == sorted(shares) and 0 < shares[-1] < 1
    with ThreadPoolExecutor(1) as thread:
        tt.save_model(tmp_path / "m", thread.submit(progress.model).result())
    model = tt.load_model(tmp_path / "m")
    assert model.appearance.kind == "unet" and "stopped early" in str(model.report)
    assert model.shape and np.isfinite(model.evidence(NormalisedImage(discs())).inside).all()


def test_the_same_input_gives_the_same_model(short_schedule):
    first, second = (tt.train([discs()], [disc_labels()], learner="network") for _ in range(2))
    assert digest(first) == digest(second)
