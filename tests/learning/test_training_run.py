"""A training holds examples out, goes on from the last one, and shows its progress."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pytest
from scenes import disc_labels, discs
from typer.testing import CliRunner

import topotrace as tt
from topotrace.cli import app
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.models import digest, pack_model, unpack_model
from topotrace.io.recipes import unpack_recipe
from topotrace.learning import fine_tuning, training_run
from topotrace.learning.examples import Example
from topotrace.learning.training import iter_train
from topotrace.learning.validation import (
    ValidationCase,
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


@pytest.fixture
def trainings(monkeypatch):
    """List the trainings. Their ten steps learn nothing, and note the images that they get."""
    made = []

    class Training(fine_tuning.FineTuning):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.steps, self.given = 10, []
            made.append(self)

        def step(self, examples):
            self.given.append({each.name for each in examples})
            self.done += 1

    monkeypatch.setattr(training_run, "FineTuning", Training)
    return made


def trained_on(seeds, **options):
    labels = grid_labels(2, 3)
    return tt.train([pictured(labels, seed) for seed in seeds], [labels] * len(seeds), **options)


@functools.cache
def easy_model():
    return trained_on([0, 1], learner="densities")


@functools.cache
def network_model():
    return tt.train([discs()], [disc_labels()])


def test_only_an_image_of_two_values_keeps_its_densities(trainings):
    labels = grid_labels()
    model = tt.train([7 + 200 * (labels > 0)], [labels])
    held_out = model.report.held_out
    assert (model.report.learner, trainings) == ("densities", [])
    assert (held_out.score, held_out.images) == (1, 0) and 4 <= held_out.objects <= 10
    assert "a part of an image" in str(model.report) and "not needed" in str(model.report)
    assert trained_on([0]).report.learner == "network"


def test_two_values_that_do_not_tell_the_objects_get_the_network(trainings):
    labels = grid_labels(2, 3)
    grains = np.random.default_rng(0).random(labels.shape) < np.where(labels, 0.7, 0.3)
    assert tt.train([grains], [labels]).report.learner == "network"


def test_the_network_meets_the_held_out_image_only_after_it_was_scored(trainings):
    held_out = trained_on([0, 1, 2]).report.held_out
    assert [*map(len, trainings[0].given)] == [2] * 6 + [3] * 4
    assert (held_out.measure, held_out.objects, held_out.images) == ("f1", 6, 1)


def test_a_further_training_is_scored_only_on_an_image_that_no_earlier_one_met(trainings, tmp_path):
    tt.save_model(tmp_path / "m", first := trained_on([0, 1]))
    again = trained_on([1, 0], model=tt.load_model(tmp_path / "m"))
    assert all(len(given) == 2 for given in trainings[1].given)
    assert again.report.held_out == replace(first.report.held_out, is_earlier=True)
    assert "earlier training" in str(again.report)
    more = trained_on([2, 0, 1], model=again)
    assert trainings[2].given[0] == {"image 2", "image 3"} and not more.report.held_out.is_earlier


def test_an_image_is_known_whatever_the_order_of_its_channels():
    labels = grid_labels(2, 2)
    pixels = np.dstack([pictured(labels, 0), pictured(labels, 1)])
    own, swapped, other = (
        Example(NormalisedImage(each), labels) for each in (pixels, pixels[..., ::-1], pixels[::-1])
    )
    assert own.identity == swapped.identity == own.part(np.s_[:30, :]).identity != other.identity


def test_a_training_goes_on_from_the_weights_at_the_new_examples_scale(trainings):
    previous = replace(trained_on([0]), report=None)
    previous.network.weights["last"][-1] += 1
    labels = np.kron(grid_labels(2, 3), np.ones((2, 2), int))
    network = tt.train([pictured(labels)], [labels], model=previous, longer=True).network
    assert trainings[1].done == 40
    assert network.weights["last"] == pytest.approx(previous.network.weights["last"], abs=0.01)
    assert network.radius == pytest.approx(2 * previous.network.radius, rel=0.1)


def test_the_command_goes_on_from_the_model_that_it_replaces(trainings, tmp_path):
    labels = grid_labels(2, 3)
    iio.imwrite(tmp_path / "a.png", (255 * pictured(labels)).astype(np.uint8))
    iio.imwrite(tmp_path / "a_mask.png", labels.astype(np.uint8))
    path = str(tmp_path / "m.topomodel")
    for more in ([], ["--model", path, "--longer"]):
        done = CliRunner().invoke(app, ["train", str(tmp_path), "--out", path, *more])
    assert [each.done for each in trainings] == [10, 40] and "earlier training" in done.output


def test_a_model_that_cannot_be_trained_further_is_refused(trainings):
    with pytest.raises(tt.TopoTraceError, match="no network"):
        trained_on([0], model=easy_model())
    with pytest.raises(tt.TopoTraceError, match="channels differ"):
        tt.train([np.dstack([discs(), -discs()])], [disc_labels()], model=trained_on([0]))


def test_a_stray_piece_is_no_further_object():
    labels = grid_labels(1, 5)
    labels[0:2, 0:2], labels[24:30, 56:64] = 1, 2
    assert tt.train([pictured(labels)], [labels], partial=True, learner="densities").objects == 5
    mask = grid_labels(1, 5) > 0
    assert tt.train([mask], [mask]).objects == 5


@pytest.mark.parametrize(("old", "new"), [("classifier", "auto"), ("network", "network")])
def test_the_learner_of_a_released_recipe_is_migrated(old, new):
    wrapped = {"kind": "recipe", "format": 2, "recipe": {"train": {"learner": old}}}
    assert unpack_recipe(wrapped).train.learner == new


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


def test_a_stop_keeps_a_network_that_another_thread_can_use(tmp_path):
    steps = iter_train([example(grid_labels())], TrainSettings())
    shares = []
    for progress in steps:
        shares.append(progress.share)
        if progress.model:
            steps.close()
    assert shares == sorted(shares) and 0 < shares[-1] < 1
    with ThreadPoolExecutor(1) as thread:
        tt.save_model(tmp_path / "m", thread.submit(progress.model).result())
    model = tt.load_model(tmp_path / "m")
    assert model.network and model.learnt_from and "stopped early" in str(model.report)
    assert model.shape and np.isfinite(model.evidence(NormalisedImage(discs())).inside).all()


def test_the_same_input_gives_the_same_model():
    assert digest(tt.train([discs()], [disc_labels()])) == digest(network_model())


def test_a_saved_network_has_all_its_weights_in_half_precision():
    arrays, image = {}, NormalisedImage(discs())
    opened = unpack_model(pack_model(network_model(), arrays, "model"), arrays)
    halves = sum(each.size for each in arrays.values() if each.dtype == np.float16)
    assert halves == sum(each.size for each in network_model().network.weights.values())
    assert np.array_equal(opened.evidence(image).inside, network_model().evidence(image).inside)


@pytest.mark.parametrize(
    "damage", [lambda layer: layer[1:], lambda layer: layer.astype(float), lambda x: x * np.nan]
)
def test_a_network_with_a_damaged_layer_is_refused(damage):
    arrays = {}
    content = pack_model(network_model(), arrays, "model")
    name = content["model"]["appearance"]["weights"]["first"]
    with pytest.raises(ValueError, match="cannot be used"):
        unpack_model(content, arrays | {name: damage(arrays[name])})
