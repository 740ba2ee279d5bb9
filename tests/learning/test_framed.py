"""A model of one large, dark, mottled patch on skin, used on other kinds of photograph."""

import functools
from pathlib import Path

import numpy as np
import pytest
from scenes import iou, smooth_noise
from scipy import ndimage as ndi

import topotrace as tt

SHAPE = (120, 160)
ROWS, COLUMNS = np.indices(SHAPE) - np.reshape([60, 80], (2, 1, 1))
DISTANCE = np.hypot(ROWS, COLUMNS)


def photograph(seed, radius=38, depth=1.0):
    rng = np.random.default_rng(seed)
    mask = DISTANCE * (1 + 0.06 * smooth_noise(rng, SHAPE, 12)) < radius
    pigment = ndi.gaussian_filter(1.0 * mask, 2) * (1 + 0.2 * smooth_noise(rng, SHAPE, 3))
    skin = np.array([220, 180, 160]) + 2 * smooth_noise(rng, SHAPE, 6)[..., None]
    return skin - depth * pigment[..., None] * [70, 85, 85] + rng.normal(0, 1, (*SHAPE, 3)), mask


def stored(image):
    return np.clip(image, 0, 255).astype(np.uint8)


@functools.cache
def model():
    """The classifier that version 0.2.0 learnt from the photographs of seeds 0 to 3."""
    return tt.load_model(Path(__file__).parents[1] / "fixtures/format-2-framed.topomodel")


def through_an_eyepiece(image):
    return image * np.interp(DISTANCE, [0, 72, 80], [1, 0.93, 0.1])[..., None]


def under_hairs(image):
    return np.where(((ROWS + COLUMNS // 3) % 17 == 0)[..., None], 40, image)


def beside_a_marker(image):
    return np.where((np.hypot(ROWS, COLUMNS - 82) < 36)[..., None], [200, 170, 40], image)


@pytest.mark.parametrize(
    ("radius", "depth", "spoil"),
    [
        (82, 1, np.asarray),
        (14, 1, np.asarray),
        (38, 0.3, np.asarray),
        (38, 0.4, through_an_eyepiece),
        (38, 0.4, under_hairs),
        (24, 1, beside_a_marker),
    ],
)
def test_the_object_is_found_however_it_was_photographed(radius, depth, spoil):
    image, truth = photograph(9, radius, depth)
    found = tt.segment(stored(spoil(image)), model=model())
    assert iou(tt.to_labels(found[:1], SHAPE) > 0, truth) > 0.8


@pytest.mark.parametrize("image", [photograph(9, depth=0)[0], np.full((*SHAPE, 3), 200)])
def test_bare_skin_holds_nothing(image):
    assert tt.segment(stored(image), model=model()) == []


def test_the_saved_model_finds_the_same(tmp_path):
    tt.save_model(tmp_path / "m", model())
    image = stored(photograph(9)[0])
    (ours,), (loaded,) = (
        tt.segment(image, model=each) for each in (model(), tt.load_model(tmp_path / "m"))
    )
    assert np.array_equal(ours.outline, loaded.outline)


def test_the_network_sees_such_photographs_whole_and_goes_on_doing_so():
    images, masks = zip(*(photograph(seed, 32 + 4 * seed) for seed in range(4)), strict=True)
    trained = tt.train([*map(stored, images)], masks)
    image, truth = photograph(9)
    (found,) = tt.segment(stored(image), model=trained)
    assert trained.network.side and iou(tt.to_labels([found], SHAPE) > 0, truth) > 0.9
    further = tt.train([stored(image)], [truth], partial=True, model=trained)
    assert further.network.side == trained.network.side
