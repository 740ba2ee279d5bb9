"""A model says when an image is unlike its examples."""

import functools
import warnings
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage import data
from typer.testing import CliRunner

import topotrace as tt
from topotrace.cli import app
from topotrace.models.familiarity import Familiarity, UnfamiliarImageWarning

PURPLE, GREEN = (0.7, 0.3, 1.0), (0.2, 1.0, 0.2)


def spots(seed, colour=None):
    """Return an 8-bit picture of scattered bright discs, and its mask."""
    rng = np.random.default_rng(seed)
    centres = np.zeros((160, 160), bool)
    centres[tuple(rng.integers(12, 148, (2, 9)))] = True
    mask = ndi.distance_transform_edt(~centres) < 8
    image = 40 + 120 * ndi.gaussian_filter(1.0 * mask, 1) + rng.normal(0, 4, mask.shape)
    return (image if colour is None else image[..., None] * colour).astype(np.uint8), mask


@functools.cache
def model_of(colour=None):
    images, masks = zip(*(spots(seed, colour) for seed in range(3)), strict=True)
    return tt.train(images, masks, learner="densities")


@pytest.mark.parametrize("colour", [None, PURPLE])
@pytest.mark.parametrize("seed", range(10, 14))
def test_it_is_silent_on_its_own_kind_at_any_exposure(colour, seed):
    image = spots(seed, colour)[0]
    for exposed in (image, image // 3, 200 * image.astype(np.uint16) + 500, image[::-1, :110]):
        assert model_of(colour).unfamiliar(exposed) is None


def test_it_names_what_differs():
    image = spots(10)[0]
    assert "light and dark" in model_of().unfamiliar(255 - image)
    assert "texture" in model_of().unfamiliar(
        np.random.default_rng(0).random((99, 99)) + image[:99, :99] / 999
    )
    assert model_of().unfamiliar(data.brick())
    assert "colours" in model_of(PURPLE).unfamiliar(spots(10, GREEN)[0])


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 900, 3), (50, 50, 3)])
def test_a_blank_or_tiny_image_is_unfamiliar(shape):
    assert model_of(PURPLE).unfamiliar(np.zeros(shape, np.uint8))


def test_segment_warns_only_of_an_unfamiliar_image():
    image = spots(10)[0]
    with warnings.catch_warnings(action="error", category=UnfamiliarImageWarning):
        assert tt.segment(image, model=model_of())
    with pytest.warns(UnfamiliarImageWarning, match="unlike the model's examples"):
        tt.segment(255 - image, model=model_of())


def test_a_batch_says_so_on_that_images_line(tmp_path):
    image = spots(10)[0]
    iio.imwrite(tmp_path / "like.png", image)
    iio.imwrite(tmp_path / "other.png", 255 - image)
    tt.save_model(model := tmp_path / "m.topomodel", model_of())
    arguments = ["segment", tmp_path, "--model", model, "--out", tmp_path / "out", "--workers", 1]
    lines = CliRunner().invoke(app, list(map(str, arguments))).output.splitlines()
    (line,) = (line for line in lines if "unlike the model's examples" in line)
    assert "other.png" in line


def test_statistics_that_do_not_fit_the_channels_are_refused(tmp_path):
    damaged = replace(model_of(), familiarity=Familiarity(np.zeros(3), np.ones(3)))
    with pytest.raises(ValueError, match="do not fit its channels"):
        tt.save_model(tmp_path / "m", damaged)
