import functools

import numpy as np
import pytest
from scenes import disc_labels, discs, smooth_noise

import topotrace as tt

SHAPE = (160, 180)


def field(height, seed=0):
    return 500 + height * discs(0) + np.random.default_rng(seed).normal(0, 10, SHAPE)


@functools.cache
def trained(learner):
    return tt.train([field(2500)], [disc_labels()], learner=learner)


@pytest.mark.parametrize("learner", ["densities", "network"])
@pytest.mark.parametrize("size", [1, 6, 10])
def test_a_model_of_bright_cells_finds_none_in_random_patches(learner, size):
    image = field(0) + 15 * smooth_noise(np.random.default_rng(size), SHAPE, size)
    assert trained(learner).is_too_faint(tt.evolve(image, []).image)
    assert tt.segment(image, model=trained(learner)) == []


@pytest.mark.parametrize("learner", ["densities", "network"])
@pytest.mark.parametrize(
    "image", [field(100, 1), (field(2500, 1) / 16).astype("u1"), 1e-4 * field(600, 1) - 3]
)
def test_it_finds_them_at_another_exposure_gain_or_depth(learner, image):
    found = tt.to_labels(tt.segment(image, model=trained(learner)), SHAPE)
    assert tt.evaluate(found, disc_labels())["f1"] == 1


def test_a_count_still_fetches_what_is_faint():
    image = field(0) + 15 * smooth_noise(np.random.default_rng(0), SHAPE, 6)
    assert len(tt.segment(image, model=trained("densities"), count=1)) == 1


def test_the_strength_is_saved(tmp_path):
    tt.save_model(tmp_path / "m", trained("densities"))
    assert tt.load_model(tmp_path / "m").strength == trained("densities").strength > 20
