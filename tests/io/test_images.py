import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import disc_labels, discs, iou

from topotrace import Calibration, FileError, segment, to_labels
from topotrace.curves.plane import Plane
from topotrace.io.images import open_image, read_image
from topotrace.io.masks import read_labels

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
    assert (image.shape, image.read(Plane.at([4])).shape) == ((5, 20, 30), (20, 30, 2))
    assert image.calibration(Plane.at([4])) == Calibration((0.5, 0.25), "micrometer")
    assert (image.axes, image.channels, image.rgb) == ("ZYX", ("channel 1", "channel 2"), False)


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


def test_the_file_says_whether_channels_are_colour_and_what_they_are_called(tmp_path):
    names = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP", "actin"]}}
    tifffile.imwrite(
        tmp_path / "a.ome.tif", np.moveaxis(RGB, 2, 0), photometric="minisblack", metadata=names
    )
    tifffile.imwrite(tmp_path / "deep.tif", RGB.astype(np.uint16) * 257, photometric="rgb")
    pillow("RGBA")(tmp_path / "a.png")
    stains, deep, picture = (open_image(tmp_path / n) for n in ("a.ome.tif", "deep.tif", "a.png"))
    assert (stains.rgb, stains.channels) == (False, ("DAPI", "GFP", "actin"))
    assert (deep.rgb, picture.rgb, picture.channels) == (True, True, ("red", "green", "blue"))
    assert [read_image(tmp_path / name).rgb for name in ("a.ome.tif", "deep.tif")] == [False, True]
    assert picture.read(Plane(), np.s_[:0, :0]).shape == (0, 0, 3)
    assert picture.fingerprint() == open_image(tmp_path / "a.png").fingerprint()
    assert picture.fingerprint() != deep.fingerprint()
