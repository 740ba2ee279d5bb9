import functools
import zipfile
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
from scenes import CENTRES, circle, disc, disc_labels, discs, iou

import topotrace as tt
from topotrace.topology.betti import betti

SHAPE = (140, 140)
PAPER = Path(__file__).parents[3] / "shared/data/paper"


def clover(turn, size=40):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    outline = circle((70, 70), size * (1 + 0.35 * np.cos(3 * (angles - turn))), 200)
    return tt.to_labels([tt.Region(outline)], SHAPE) > 0


def pictured(mask, seed=0):
    return 0.3 + 0.4 * mask + np.random.default_rng(seed).normal(0, 0.05, mask.shape)


@functools.cache
def clover_model(count=3):
    masks = [clover(i, 36 + 3 * i) for i in range(count)]
    images = [pictured(mask, i) for i, mask in enumerate(masks)]
    return tt.train(images, [255 * mask for mask in masks], learner="densities")


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("turn", [0.5, 2.0])
def test_the_prior_regrows_a_hidden_leaf_and_spares_what_is_seen(count, turn):
    truth = clover(turn)
    hidden = disc(SHAPE, 70 + 52 * np.array([np.sin(turn), np.cos(turn)]), 26) > 0
    image, start = pictured(np.where(hidden, 0.5, truth)), tt.from_labels(truth & ~hidden)
    with_prior, without = (
        tt.to_labels(tt.refine(image, start, model=clover_model(count), lambda_prior=weight), SHAPE)
        > 0
        for weight in (None, 0)
    )
    assert iou(with_prior & hidden, truth & hidden) > 0.8 > iou(without & hidden, truth & hidden)
    assert iou(with_prior & ~hidden, truth & ~hidden) > 0.98


def test_a_hole_has_its_own_prior():
    ring = (disc(SHAPE, (70, 70), 66) > 0.5) & ~clover(0, 32)
    hidden = disc(SHAPE, (70, 108), 17) > 0
    model = tt.train([pictured(ring)], [ring], learner="densities")
    found = tt.refine(
        pictured(np.where(hidden, 0.5, ring)), tt.from_labels(ring | hidden), model=model
    )
    assert iou((tt.to_labels(found, SHAPE) == 0) & hidden, ~ring & hidden) > 0.75


@pytest.mark.filterwarnings("ignore:The regions")
def test_no_weight_of_the_prior_breaks_a_guarantee():
    starts = [
        tt.Region(circle((70, 45), 24), [circle((70, 45), 20)]),
        tt.Region(circle((70, 95), 24)),
    ]
    ring, blob = tt.refine(pictured(clover(0)), starts, model=clover_model(), lambda_prior=[50, 3])
    assert (
        ring.polygon.is_valid
        and blob.polygon.is_valid
        and not ring.polygon.intersects(blob.polygon)
    )
    assert betti(tt.to_labels([ring], SHAPE) > 0) == (1, 1)


def test_a_model_of_partial_labels_picks_its_own_kind_of_object():
    image = discs() - disc((160, 180), (80, 90), 16)
    model = tt.train([image], [disc_labels() == 2], partial=True)
    assert (
        tt.evaluate(tt.to_labels(tt.segment(image, model=model), image.shape), disc_labels())["f1"]
        == 1
    )
    assert disc_labels()[tuple(tt.propose(image, model=model)[0].outline.mean(0).astype(int))]
    seeds = np.ones(image.shape, int)
    seeds[18:102, 66:145] = 0
    assert iou(tt.cut(image, seeds, model=model) > 0, disc_labels() == 2) > 0.9


def test_objects_are_chosen_by_their_likeness_to_a_shape():
    image = pictured(np.hstack([clover(0), disc(SHAPE, (70, 70), 25) > 0.5]))
    pattern = tt.from_labels(clover(1))[0]
    for like, column in [("circle", 210), (pattern, 70), ("trained mean", 70)]:
        (found,) = tt.segment(image, count=1, like=like, model=clover_model())
        assert found.outline[:, 1].mean() == pytest.approx(column, abs=5)


def test_a_saved_model_does_the_same_and_holds_no_pickle(tmp_path):
    tt.save_model(path := tmp_path / "m.topomodel", clover_model())
    image = pictured(clover(0.3))
    (ours,), (loaded,) = (tt.segment(image, model=m) for m in (clover_model(), tt.load_model(path)))
    assert np.array_equal(ours.outline, loaded.outline)
    with zipfile.ZipFile(path, "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(tt.FileError, match=r"m\.topomodel"):
        tt.load_model(path)


def test_what_does_not_fit_is_refused_by_name():
    with pytest.raises(tt.TopoTraceError, match=r"grey.*colour"):
        tt.segment(np.random.default_rng(0).random((40, 40, 3)), model=clover_model())
    with pytest.raises(tt.TopoTraceError, match="image 1"):
        tt.train([discs()], [np.ones((5, 5), int)])
    with pytest.raises(tt.TopoTraceError, match="no outlined object"):
        tt.train([discs()], [0 * disc_labels()])
    assert len(CENTRES) == tt.train([disc_labels() > 0], [disc_labels()]).objects


@pytest.mark.skipif(not PAPER.exists(), reason="needs Luo and Strait's images")
def test_the_papers_blurred_donut():
    images, masks = (
        [*map(iio.imread, sorted((PAPER / "train" / d).iterdir()))] for d in ("images", "truth")
    )
    image, truth = (
        iio.imread(PAPER / "test" / d / "donut-blurred.png") for d in ("images", "truth")
    )
    model = tt.train(images, masks, learner="densities")
    for lambda_prior in (None, 0):
        found = tt.segment(image, model=model, lambda_prior=lambda_prior)
        scores = tt.evaluate(tt.to_labels(found, truth.shape), truth)
        assert scores["pm"] <= 0.025 and scores["holes_error"] == scores["pieces_error"] == 0


def test_the_network_finds_objects_that_only_their_texture_tells(tmp_path):
    def textured(labels, seed):
        return np.random.default_rng(seed).normal(0, np.where(labels, 3, 1))

    truth = disc_labels()
    images = [textured(truth, seed) for seed in (0, 1)]
    tt.save_model(path := tmp_path / "m", tt.train(images, [truth] * 2))
    model, turned = tt.load_model(path), truth[::-1, ::-1]
    found = tt.to_labels(tt.segment(textured(turned, 2), model=model), truth.shape)
    assert model.network and tt.evaluate(found, turned)["f1"] == 1
