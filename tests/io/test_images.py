import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import disc_labels, discs, iou

from topotrace import FileError, segment, to_labels
from topotrace.io.images import open_image, read_image, read_labels

GREY = np.clip(200 * discs() + 20, 0, 255).astype(np.uint8)
RGB = (GREY[..., None] * (1, 0.7, 0.4)).astype(np.uint8)


def pillow(mode):
    return lambda path: (
        Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE).save(path)
    )


SAVED = {
    "é 1.PNG": pillow("RGBA"),
    "palette.png": pillow("P"),
    "alpha.png": pillow("LA"),
    "palette.tif": pillow("P"),
    "cmyk.JPG": pillow("CMYK"),
    "plain.bmp": pillow("RGB"),
    "plain.ppm": pillow("RGB"),
    "bits.png": lambda path: Image.fromarray(GREY > 120).save(path),
    "deep.png": lambda path: Image.fromarray(GREY.astype(np.uint16) * 16).save(path),
    "float.TIFF": lambda path: tifffile.imwrite(path, GREY / 255, compression="lzw"),
    "planar.tif": lambda path: tifffile.imwrite(
        path, np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"
    ),
    "channels.tif": lambda path: tifffile.imwrite(path, np.stack([GREY, GREY // 2]), imagej=True),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_the_same_objects_are_found(tmp_path, name):
    SAVED[name](tmp_path / name)
    found = to_labels(segment(read_image(tmp_path / name)), GREY.shape)
    assert found.max() == 4 and iou(found > 0, disc_labels() > 0) > 0.96


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (4, 2), "metadata": {"axes": "ZCYX", "unit": "um"}},
        {"ome": True, "metadata": {"axes": "ZCYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}},
    ],
)
def test_axes_and_pixel_size_come_from_the_file(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 2, 20, 30), np.uint16), **options)
    image = open_image(tmp_path / "a.tif")
    assert (image.shape, image.plane((4,)).shape) == ((5, 20, 30), (20, 30, 2))
    assert (image.calibration.spacing, image.calibration.unit) == ((0.5, 0.25), "micrometer")


def test_ambiguous_axes_name_the_option_that_settles_them(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.zeros((2, 20, 30), np.uint8))
    with pytest.raises(FileError, match="--axes"):
        open_image(path)
    assert [open_image(path, axes).shape for axes in ("cyx", "ZYX")] == [(20, 30), (2, 20, 30)]


def test_a_palette_of_labels_gives_its_indices(tmp_path):
    image = Image.fromarray(disc_labels().astype(np.uint8))
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255, 9, 9, 9])
    image.save(tmp_path / "labels.png")
    assert np.array_equal(read_labels(tmp_path / "labels.png"), disc_labels())
