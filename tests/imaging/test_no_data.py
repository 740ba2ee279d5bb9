import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage import transform

from topotrace.imaging.noise import equivalent_white_noise
from topotrace.imaging.normalised import NormalisedImage
from topotrace.parameters import ImageSettings

ROWS, COLUMNS = np.mgrid[:200, :200]
DISCS = np.hypot(ROWS % 50 - 25, COLUMNS % 50 - 25) < 12
RADIUS = np.hypot(ROWS - 100, COLUMNS - 100)
NOISE = np.random.default_rng(0).normal(size=(200, 200))
CELLS = 100 + 80 * ndi.gaussian_filter(1.0 * DISCS, 1) + 3 * NOISE


@pytest.mark.parametrize("fill", [0, 255, 140, np.nan])
@pytest.mark.parametrize("bars", [((30, 30), (0, 0)), ((0, 9), (40, 0)), ((150, 150), (150, 150))])
def test_bars_leave_the_very_same_picture(fill, bars):
    image = NormalisedImage(np.pad(CELLS, bars, constant_values=fill))
    assert np.array_equal(image.valid, np.pad(np.ones(CELLS.shape, bool), bars))
    assert np.array_equal(image.cropped().values(), NormalisedImage(CELLS).values())


def test_lettering_on_a_bar_is_no_data_either():
    image = np.pad(CELLS, ((0, 40), (0, 0)))
    image[215:220, 20:70] = 255
    assert NormalisedImage(image).cropped().shape == CELLS.shape


def test_bars_are_told_from_a_flat_background_beside_them():
    clipped = np.maximum(CELLS, 120)
    assert NormalisedImage(np.pad(clipped, ((20, 0), (0, 0)))).cropped().shape == clipped.shape


@pytest.mark.parametrize(
    "kept",
    [
        RADIUS < 98,
        (ROWS < 120) | (COLUMNS < 90),
        (abs(ROWS - 100) > 25) | (abs(COLUMNS - 100) > 25),
    ],
    ids=["eyepiece", "mosaic's corner", "missing tile"],
)
def test_masks_are_no_data(kept):
    valid = NormalisedImage(CELLS * kept).valid
    assert not valid[~kept].any() and valid[ndi.binary_erosion(kept, iterations=5)].all()


def test_a_small_mask_is_no_data_if_its_objects_stand_out_more_than_it_does():
    kept = RADIUS < 75
    assert np.array_equal(NormalisedImage((CELLS + 200 * DISCS) * kept).valid[:10], kept[:10])
    assert NormalisedImage(CELLS * kept).valid.all()


def test_the_user_overrules_the_search_for_padding():
    present, none = ImageSettings(padding="present"), ImageSettings(padding="none")
    assert not NormalisedImage(CELLS * (RADIUS < 75), None, present).valid[RADIUS > 75].any()
    assert NormalisedImage(np.pad(CELLS, 20), None, none).valid.all()


@pytest.mark.parametrize("order", [0, 1, 3])
def test_the_fringe_of_a_rotation_sets_no_range(order):
    turned = transform.rotate(CELLS + 1000, 12, resize=True, order=order, clip=False)
    image = NormalisedImage(turned)
    assert turned[image.valid].min() > 1070 and image.valid.sum() > 0.9 * CELLS.size
    assert image.value_range.span == pytest.approx(NormalisedImage(CELLS).value_range.span, rel=0.1)


def test_compressed_bars_are_no_data():
    barred = np.pad(np.dstack([CELLS, CELLS / 2, CELLS]), ((27, 27), (0, 0), (0, 0)))
    stored = iio.imwrite("<bytes>", barred.astype(np.uint8), extension=".jpg", quality=75)
    rows, _ = NormalisedImage(iio.imread(stored)).data_box
    assert 27 <= rows.start <= 32 and 222 <= rows.stop <= 227


SQUARE = np.pad(np.ones((100, 100)), 50)
FLAT_BACKGROUNDS = {
    "mask": DISCS,
    "square": SQUARE,
    "blurred square": ndi.gaussian_filter(SQUARE, 2),
    "labels": ndi.label(DISCS)[0],
    "clipped": np.maximum(CELLS - 110, 0),
    "masked cells": CELLS * DISCS,
    "one masked cell": (100 + NOISE) * (RADIUS < 70),
    "a textured square": (100 + 20 * NOISE) * SQUARE,
    "a textured square in a corner": (100 + 20 * NOISE) * (np.maximum(ROWS, COLUMNS) < 90),
    "white glass": np.minimum(400 - CELLS, 255),
    "a saturated cell at the frame": np.where(np.hypot(ROWS, COLUMNS - 100) < 60, 255, CELLS),
}


@pytest.mark.parametrize("kind", FLAT_BACKGROUNDS)
def test_a_flat_background_is_data(kind):
    assert NormalisedImage(FLAT_BACKGROUNDS[kind]).valid.all()


def test_lone_missing_values_are_bridged():
    assert NormalisedImage(np.where(NOISE > 2, np.nan, CELLS)).valid.all()


@pytest.mark.parametrize("extreme", [60000, -60000])
@pytest.mark.parametrize("where", [RADIUS < 4, NOISE > 2.6], ids=["speck", "hot pixels"])
def test_a_few_extreme_pixels_set_no_range(where, extreme):
    span = NormalisedImage(np.where(where, extreme, CELLS)).value_range.span
    assert span == pytest.approx(NormalisedImage(CELLS).value_range.span, rel=0.3)


def test_a_lone_small_object_sets_the_range():
    span = NormalisedImage(NOISE + 500 * (RADIUS < 5)).value_range.span
    assert span == pytest.approx(500, rel=0.05)


def test_a_channel_of_noise_is_not_stretched():
    values = NormalisedImage(np.dstack([CELLS, 50 * NOISE.T])).values()
    assert values[..., 1].std() < 2 and values[..., 0].std() > 20


@pytest.mark.parametrize("grain", [0, 0.7, 1.5])
def test_smearing_noise_does_not_hide_it(grain):
    noise = ndi.gaussian_filter(np.random.default_rng(0).normal(0, 5, (400, 400)), grain)
    assert 2.5 < equivalent_white_noise(noise[..., None].astype(np.float32))[0] < 6


def test_a_piece_takes_the_range_of_the_whole():
    whole = NormalisedImage(CELLS)
    piece = NormalisedImage(CELLS[:10]).with_range(whole.value_range)
    assert np.allclose(piece.values(), whole.values()[:10], atol=0.01)
