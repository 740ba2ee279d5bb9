import numpy as np
import pytest
from scenes import circle

from topotrace import Group, Recipe, Region, TopoTraceError, measure
from topotrace.imaging.white import white_of
from topotrace.io.images import ImageFile
from topotrace.jobs.analysis import analyse

# QuPath's H-DAB vectors, as it prints them: haematoxylin, DAB and the residual.
H_DAB = np.array([[0.651, 0.701, 0.290], [0.269, 0.568, 0.778], [0.633, -0.713, 0.302]])
NUCLEUS = Region(circle((32, 32), 7))


def section(glass, amounts=(0.2, 0.5, 0)):
    inside = np.hypot(*np.indices((64, 64)) - 32) < 10
    noise = np.random.default_rng(0).normal(1, 0.005, (64, 64, 3))
    return glass * 10 ** -(inside[..., None] * (amounts @ H_DAB)) * noise


def stains(image, **options):
    (row,) = measure([NUCLEUS], image, rgb=True, **options)
    return row["mean_haematoxylin"], row["mean_DAB"]


def test_a_residual_colour_is_neither_stain():
    assert stains(section(1, (0.3, 0.4, 0.1))) == pytest.approx((0.3, 0.4), abs=0.005)


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_picture_has_the_same_densities_at_every_bit_depth(bits, dtype):
    expected = stains(section(240).round().astype(np.uint8))
    deeper = section(240 / 255 * (2**bits - 1)).round().astype(dtype)
    deeper[0, 0] = 65535  # a hot pixel
    assert stains(deeper) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("glass", [0.6, 100, 3000, 40_000, 1e6])
def test_dim_glass_is_white(glass):
    image = section(glass)
    image[:8], image[8] = 0, np.nan
    assert stains(image) == pytest.approx((0.2, 0.5), abs=0.01)


def test_white_can_be_given():
    image = section(180).round().astype(np.uint8)
    assert stains(image, white=180) == pytest.approx((0.2, 0.5), abs=0.01)
    with pytest.raises(TopoTraceError, match="above 0"):
        stains(image, white=0)


def test_planes_without_glass_share_the_white_of_the_others():
    tissue = np.broadcast_to(section(3000)[32, 32], (64, 64, 3))
    stack = ImageFile("stack", np.stack([tissue, tissue, section(3000)]), "ZYX", rgb=True)
    assert white_of(stack) == pytest.approx(3000, rel=0.01)


def test_a_slide_is_only_sampled():
    pixels = np.broadcast_to(np.uint16(3000), (200_000, 200_000, 3))
    assert white_of(ImageFile("slide", pixels, "YX", rgb=True)) == 3000


def test_a_recipe_gives_white():
    image = section(180).round().astype(np.uint8)
    source, job = ImageFile("a", image, "YX", rgb=True), {None: Group(Recipe(image={"white": 180}))}
    (row,) = analyse([NUCLEUS], source, job).rows
    assert (row["mean_haematoxylin"], row["mean_DAB"]) == pytest.approx((0.2, 0.5), abs=0.01)
