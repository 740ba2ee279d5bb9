import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage as ndi

from topotrace import FileError
from topotrace.io.masks import read_labels, read_seeds

ROWS, COLUMNS = np.ogrid[:90, :120]
CENTRES = [(22, 25), (25.4, 80.3), (64, 40.5), (66, 95)]
IDS = sum(n * (np.hypot(ROWS - r, COLUMNS - c) < 13) for n, (r, c) in enumerate(CENTRES, 1))
ONE = np.minimum(IDS, 1)
PAINTS = [(128, 0, 0), (0, 128, 0), (128, 128, 0), (0, 0, 128)]


def painted(ids, background, paints):
    return np.array([background, *paints], np.uint8)[ids]


def assert_same_objects(found, ids, wrong=0):
    assert len(np.unique(found)) == len(np.unique(ids))
    renamed = np.array([np.bincount(ids[found == n]).argmax() for n in range(found.max() + 1)])
    assert renamed[0] == 0 and np.count_nonzero(renamed[found] != ids) <= wrong


KINDS = {
    "colours on black": (IDS, (0, 0, 0), PAINTS),
    "colours on white": (IDS, (255, 255, 255), [(0, 0, 0), *PAINTS[1:]]),
    "colours on purple": (IDS, (68, 1, 84), PAINTS),
    "red on black": (ONE, (0, 0, 0), [(255, 0, 0)]),
    "black on white": (ONE, 255, [0]),
    "greys on white": (IDS, 255, [0, 20, 40, 60]),
    "black on nothing": (ONE, (0, 0, 0, 0), [(0, 0, 0, 255)]),
    "faint red on nothing": (ONE, (255, 0, 0, 0), [(255, 0, 0, 100)]),
    "colours on nothing": (IDS, (0, 0, 0, 0), [(*paint, 255) for paint in PAINTS]),
    "opaque": (ONE, (0, 0, 0, 255), [(0, 200, 0, 255)]),
}


@pytest.mark.parametrize("blur", [0, 0.6, 1.5])
@pytest.mark.parametrize("kind", KINDS)
def test_a_painted_mask_gives_its_objects(tmp_path, kind, blur):
    ids, background, paints = KINDS[kind]
    pixels = ndi.gaussian_filter(painted(ids, background, paints) * 1.0, blur, axes=(0, 1))
    iio.imwrite(tmp_path / "a.png", np.rint(pixels).astype(np.uint8))
    assert_same_objects(read_labels(tmp_path / "a.png"), ids, 0.1 * blur * ONE.sum())


@pytest.mark.parametrize("blur", [0.5, 1, 3])
def test_a_soft_edge_ends_at_half_strength(tmp_path, blur):
    soft = ndi.gaussian_filter(255 * ONE.astype(np.uint8), blur)
    iio.imwrite(tmp_path / "a.png", soft)
    assert_same_objects(read_labels(tmp_path / "a.png"), 1 * (soft > 127), wrong=20)


@pytest.mark.parametrize("kind", ["colours on black", "colours on white", "black on nothing"])
def test_a_palette_that_a_paint_program_chose_counts_by_its_colours(tmp_path, kind):
    ids, background, paints = KINDS[kind]
    image = Image.fromarray((ids.max() - ids).astype(np.uint8))
    mode = "RGBA"[: len(background)]
    image.putpalette(np.array([background, *paints], np.uint8)[::-1].tobytes(), mode)
    image.save(tmp_path / "a.png")
    assert_same_objects(read_labels(tmp_path / "a.png"), ids)


EXACT = {
    "0 and 255": 255 * ONE,
    "classes": np.array([0, 64, 128, 192, 255])[IDS],
    "a thin band of doubt": 128 * ndi.binary_dilation(ONE) + 127 * ONE,
    "a tissue": 255 * ((ROWS % 20 != 9) & (COLUMNS % 20 != 9)),
    "an object that overfills the frame": 255 * (np.hypot(ROWS - 45, COLUMNS - 60) < 70),
    "an id in each pixel": np.pad(np.arange(256).reshape(16, 16), 9),
    "dots": np.where((ROWS % 3 == 0) & (COLUMNS % 3 == 0), (ROWS * 7 + COLUMNS) % 256, 0),
    "empty": 0 * ONE,
}


@pytest.mark.parametrize("kind", EXACT)
@pytest.mark.parametrize("name", ["a.png", "rgb.png", "a.tif"])
def test_label_images_come_through_exactly(tmp_path, kind, name):
    labels = EXACT[kind].astype(np.uint8)
    iio.imwrite(tmp_path / name, np.dstack([labels] * 3) if "rgb" in name else labels)
    assert np.array_equal(read_labels(tmp_path / name), labels)


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_a_stack_of_large_ids_comes_through_exactly(tmp_path, dtype):
    labels = np.stack([IDS * 1000 + ONE * plane for plane in range(5)])
    tifffile.imwrite(tmp_path / "a.tif", labels.astype(dtype))
    assert np.array_equal(read_labels(tmp_path / "a.tif"), labels)


def test_a_photograph_is_no_mask_and_colours_are_no_seeds(tmp_path):
    iio.imwrite(tmp_path / "a.png", np.random.default_rng(0).integers(0, 256, (40, 40, 3), "u1"))
    with pytest.raises(FileError, match="photograph"):
        read_labels(tmp_path / "a.png")
    iio.imwrite(tmp_path / "b.png", painted(*KINDS["colours on black"]))
    with pytest.raises(FileError, match="colour"):
        read_seeds(tmp_path / "b.png")
