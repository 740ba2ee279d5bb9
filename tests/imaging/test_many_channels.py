"""An image of many channels is searched in a few averages of them."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.imaging.looks import preprocessing_of, sought_in
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.images import ImageFile
from topotrace.jobs.driver import find_groups

ROWS, COLUMNS = np.indices((240, 240))
DISCS = np.hypot(ROWS % 40 - 20, COLUMNS % 40 - 20) < 9
KINDS = (ROWS // 40 + COLUMNS // 40) % 6


def markers(count):
    """Each channel shows one of six kinds of cell, with its own gain and a hot pixel."""
    rng = np.random.default_rng(0)
    light = [ndi.gaussian_filter(1000.0 * (DISCS & (k % 6 == KINDS)), 1) for k in range(count)]
    image = rng.normal(np.dstack(light) + 200, 30) * rng.uniform(0.2, 5, count)
    image[3, 3] = 60_000
    return image.astype(np.uint16)


def test_channels_that_show_the_same_cells_are_averaged_and_noise_is_left_out():
    noise = np.random.default_rng(1).poisson(500, (240, 240, 2)).astype(np.uint16)
    image = NormalisedImage(np.dstack([markers(12), noise]))
    groups = preprocessing_of(image, sought_in(image, "auto"), 9).searched_channels
    assert groups == tuple((k, k + 6) for k in range(6))


@pytest.mark.parametrize("side", [240, 100], ids=["whole", "tiled"])
def test_every_kind_of_cell_is_found(side):
    image = ImageFile("a", markers(18), "YX")
    regions = find_groups(lambda: image, {None: tt.Group()}, side)
    assert tt.evaluate(tt.to_labels(regions, DISCS.shape), ndi.label(DISCS)[0])["f1"] == 1


@pytest.mark.parametrize(("options", "most"), [({}, 300), ({"channels": 1}, 200)])
def test_memory_follows_the_channels_that_are_searched(options, most):
    image = np.tile(markers(40), (2, 2, 1))
    tt.segment(image[:80, :80], **options)
    tracemalloc.start()
    tt.segment(image, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / image[..., 0].size < most
