import numpy as np
import pytest
from scenes import disc_labels, discs
from scipy import ndimage as ndi
from skimage import color

from topotrace import TopoTraceError, segment, train
from topotrace.imaging.colour import to_lab
from topotrace.imaging.filters import blur, noise_level, shrink
from topotrace.imaging.normalised import NormalisedImage

RGB = np.random.default_rng(0).random((21, 30, 3)).astype(np.float32)


def test_filters_agree_with_the_libraries():
    assert np.allclose(to_lab(RGB), color.rgb2lab(RGB), atol=0.05)
    assert np.allclose(blur(RGB, 9), ndi.gaussian_filter(RGB, (9, 9, 0), truncate=3), atol=1e-5)
    assert np.allclose(shrink(RGB, 3), RGB.reshape(7, 3, 10, 3, 3).mean((1, 3)), atol=1e-6)


def test_noise_is_measured():
    noise = np.random.default_rng(0).normal(0, 2, (200, 200, 1)).astype(np.float32)
    assert noise_level(noise) == pytest.approx(2, rel=0.03)


def test_range_and_layout_do_not_matter():
    grey = discs()
    for other in (grey * 1e-6, grey + 1e9, np.dstack([grey] * 3 + [np.ones_like(grey)])):
        assert np.allclose(
            NormalisedImage(other).values(), NormalisedImage(grey).values(), atol=0.01
        )


def test_a_hot_pixel_does_not_flatten_the_rest():
    image = discs()
    image[80, 90] = 1e6
    assert NormalisedImage(image).values()[40, 40, 0] > 80


@pytest.mark.parametrize(
    "image", [np.zeros(5), np.zeros((0, 4)), np.full((4, 4), np.nan), np.zeros((4, 4), complex)]
)
def test_what_is_no_image_is_refused(image):
    with pytest.raises(TopoTraceError, match="image"):
        NormalisedImage(image)


@pytest.mark.parametrize(
    ("image", "layout"),
    [
        (RGB, (3, True)),
        ((255 * RGB).astype(np.uint8), (3, True)),
        (np.zeros((4, 4, 4), np.uint8), (3, True)),
        (np.zeros((4, 4, 3), np.uint16), (3, False)),
        (255 * RGB, (3, False)),
        (np.zeros((4, 4, 2)), (2, False)),
        (np.zeros((4, 4)), (1, False)),
    ],
)
def test_the_default_layout(image, layout):
    assert NormalisedImage(image).layout == layout


def test_the_keyword_decides_what_is_colour():
    colour = NormalisedImage(RGB)
    assert np.allclose(NormalisedImage(4000 * RGB, rgb=True).values(), colour.values(), atol=0.01)
    apart = colour.as_rgb(False)
    for k in range(3):
        assert np.allclose(
            apart.values()[..., [k]], NormalisedImage(RGB[..., k]).values(), atol=0.01
        )
    assert apart is NormalisedImage.of(colour, rgb=False) and colour.as_rgb(True) is colour


def test_a_constant_channel_changes_nothing():
    grey = discs()
    padded = NormalisedImage(np.dstack([0 * grey + 900, grey, 0 * grey]))
    assert np.array_equal(padded.values(), NormalisedImage(grey).values())


def test_a_models_layout_is_given_whatever_the_values():
    grey = (255 * RGB[..., 0]).astype(np.uint8)
    as_rgb = NormalisedImage(np.dstack([grey] * 3))
    assert np.array_equal(as_rgb.with_layout(1, False).values(), NormalisedImage(grey).values())
    assert as_rgb.with_layout(3, True) is as_rgb.with_layout(3, True)
    assert np.allclose(as_rgb.with_layout(3, True).values()[..., 1:], 0, atol=0.1)
    blank = NormalisedImage(np.zeros((9, 9, 3), np.uint8))
    assert np.array_equal(blank.with_layout(3, True).values(), np.zeros((9, 9, 3)))
    half_empty = NormalisedImage(np.dstack([grey, 0 * grey]))
    whole = half_empty.with_layout(2, False).values()
    assert np.array_equal(whole, np.dstack([NormalisedImage(grey).values(), 0 * grey]))
    part = half_empty.part(np.s_[:5, :5]).with_layout(2, False)
    assert np.array_equal(part.values(), whole[:5, :5])
    deep = NormalisedImage(4000 * RGB).with_layout(3, True)
    assert np.allclose(deep.values(), NormalisedImage(RGB).values(), atol=0.01)


@pytest.mark.parametrize(
    ("image", "layout"), [(RGB, (1, False)), (RGB, (2, False)), (RGB[..., 0], (3, True))]
)
def test_another_layout_is_refused(image, layout):
    with pytest.raises(TopoTraceError, match="channels differ"):
        NormalisedImage(image).with_layout(*layout)


def test_models_take_images_whose_values_hide_their_layout():
    grey = np.clip(200 * discs() + 20, 0, 255).astype(np.uint8)
    as_rgb = np.dstack([grey] * 3)
    tinted = (as_rgb * (1, 0.9, 0.8)).astype(np.uint8)
    noise = np.random.default_rng(0).integers(0, 9, grey.shape, np.uint8)
    for trained_on, given in [
        (as_rgb, grey),
        (grey, as_rgb),
        (tinted, as_rgb),
        (np.dstack([grey, noise]), np.dstack([grey, 0 * grey])),
    ]:
        model = train([trained_on], [disc_labels()], learner="densities")
        assert len(segment(given, model=model)) == 4
        assert segment(0 * given, model=model) == []
