import numpy as np
import pytest
from scenes import discs
from scipy import ndimage as ndi
from skimage import color

from topotrace import TopoTraceError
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
