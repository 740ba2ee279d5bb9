"""Values, axes, units and series of the formats that need no extra."""

import sys

import imagecodecs
import numpy as np
import pint
import pytest
import tifffile
import zarr
from PIL import Image, ImageOps

from topotrace import FileError
from topotrace.curves.plane import Plane
from topotrace.io.images import open_array, open_image, open_images, read_array, read_stored
from topotrace.io.orientation import fit_to_photo, orientation_note
from topotrace.io.readers import tiff, units

RAMP = np.arange(20 * 30, dtype=np.uint16).reshape(20, 30)
BYTES = (RAMP % 200).astype(np.uint8)


@pytest.fixture(params=["eager", "lazy"])
def either_way(request, monkeypatch):
    if request.param == "lazy":
        monkeypatch.setattr(tiff, "LAZY_FROM", 0)
    return request.param


def values(path):
    return open_image(path).read_all().squeeze()


def test_pint_knows_every_unit_and_agrees_on_its_length():
    registry = pint.UnitRegistry()
    for word in units._NAMES:
        step = units.step_of(1, word)
        quantity = registry.Quantity(1, step.unit)
        if step.is_length:
            assert step.size_in("meter") == pytest.approx(quantity.m_as("meter"))
        else:
            assert quantity.check("[time]")


def test_imagej_gives_each_axis_its_own_unit(tmp_path):
    about = {"axes": "TZYX", "unit": "\\u00C5", "yunit": "nm", "zunit": "\\u00B5m", "spacing": 3}
    about |= {"finterval": 1.5, "tunit": "min"}
    stack = np.zeros((2, 3, 20, 30), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 2), metadata=about)
    for image in (open_image(tmp_path / "a.tif"), open_array(tmp_path / "a.tif")):
        assert image.axes == "TZYX" and image.scale == pytest.approx((1.5, 3, 5, 0.25))
        assert image.units == ("minute", "micrometer", "angstrom", "angstrom")


def test_imagejs_signed_values_are_signed(tmp_path, either_way):
    signed = RAMP.astype(np.int32) - 1000
    about = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "a.tif", (signed + 32768).astype("u2"), imagej=True, metadata=about)
    assert np.array_equal(values(tmp_path / "a.tif"), signed)


def test_each_ome_series_has_its_own_name_size_and_pixels(tmp_path, either_way):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for n, name in enumerate(["well A/1", "well B"], 1):
            about = {"Name": name, "PhysicalSizeX": n, "PhysicalSizeY": 500}
            about["PhysicalSizeYUnit"] = "nm"
            writer.write(RAMP * n, metadata=about, compression="zlib" if n == 2 else None)
    images = open_images(tmp_path / "a.ome.tif")
    assert [image.series for image in images] == ["well_A_1", "well_B"]
    for n, image in enumerate(images, 1):
        assert image.scale == pytest.approx((0.5, n))
        assert np.array_equal(image.read(Plane())[..., 0], RAMP * n)
        assert (type(image.data) is np.ndarray) == (either_way == "eager")
    for read in (open_image, read_array):
        with pytest.raises(FileError, match="holds 2 images"):
            read(tmp_path / "a.ome.tif")


def test_like_pages_are_a_stack_and_unlike_ones_are_series(tmp_path, either_way):
    for n in range(3):
        tifffile.imwrite(tmp_path / "a.tif", RAMP + n, append=True)
        tifffile.imwrite(tmp_path / "b.tif", RAMP[n:], append=True)
    assert np.array_equal(values(tmp_path / "a.tif"), [RAMP, RAMP + 1, RAMP + 2])
    found = [(image.series, image.shape[0]) for image in open_images(tmp_path / "b.tif")]
    assert found == [("series1", 20), ("series2", 19), ("series3", 18)]


def test_positions_along_an_axis_are_series(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([RAMP, RAMP + 1]), metadata={"axes": "RYX"})
    found = {image.series: image.data.min() for image in open_images(tmp_path / "a.tif")}
    assert found == {"position1": 0, "position2": 1}


def test_a_slide_gives_its_pixel_size_and_levels_but_not_its_label(tmp_path, either_way):
    slide = np.random.default_rng(0).integers(0, 255, (128, 192, 3), np.uint8)
    title = "Aperio Image Library v12\r\n"
    about = {"description": title + "192x128|AppMag = 20|MPP = 0.499", "metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.svs") as writer:
        writer.write(slide, tile=(32, 32), compression="zlib", **about)
        writer.write(slide[::8, ::8], **about)
        writer.write(slide[::2, ::2], tile=(32, 32), compression="zlib", **about)
        writer.write(slide[:9, :9], subfiletype=1, description=title + "label 9x9", metadata=None)
    image = open_image(tmp_path / "a.svs")
    assert (image.scale, image.units, image.rgb) == ((0.499,) * 2, ("micrometer",) * 2, True)
    assert len(image.levels) == 2 and np.array_equal(np.asarray(image.levels[1]), slide[::2, ::2])


GREYS = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))
DEEP = np.dstack([RAMP, RAMP * 2, RAMP * 3])
STAINS = np.dstack([BYTES, BYTES // 2, BYTES // 3, BYTES + 55])
AS_STORED = {
    "12.pgm": (RAMP, lambda p: p.write_bytes(b"P5 30 20 4095\n" + RAMP.astype(">u2").tobytes())),
    "12.ppm": (DEEP, lambda p: p.write_bytes(b"P6 30 20 4095\n" + DEEP.astype(">u2").tobytes())),
    "16.png": (DEEP, lambda p: p.write_bytes(imagecodecs.png_encode(DEEP))),
    "grey palette.tif": (BYTES, lambda p: tifffile.imwrite(p, BYTES, colormap=GREYS)),
    "inverted.tif": (BYTES, lambda p: tifffile.imwrite(p, BYTES, colormap=GREYS[:, ::-1])),
    "four.tif": (STAINS, lambda p: tifffile.imwrite(p, STAINS)),
    "four deep.tif": (STAINS, lambda p: tifffile.imwrite(p, STAINS.astype("u2"))),
    "big-endian.tif": (RAMP, lambda p: tifffile.imwrite(p, RAMP, byteorder=">")),
}


@pytest.mark.parametrize("name", AS_STORED)
def test_values_are_read_as_stored(tmp_path, name, either_way):
    expected, save = AS_STORED[name]
    save(tmp_path / name)
    found = values(tmp_path / name)
    assert np.array_equal(found, expected) and found.dtype.isnative


def test_real_opacity_is_applied(tmp_path, either_way):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([BYTES] * 3 + [(RAMP > 99) * np.uint8(255)]))
    assert np.array_equal(values(tmp_path / "a.tif")[..., 0], BYTES * (RAMP > 99))
    assert read_stored(tmp_path / "a.tif").alpha


def test_a_colour_palette_gives_colours_to_images_and_indices_to_masks(tmp_path, either_way):
    colours = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", BYTES, colormap=colours.T * 257)
    assert np.array_equal(values(tmp_path / "a.tif"), colours[BYTES])
    assert np.array_equal(read_array(tmp_path / "a.tif"), BYTES)


def test_every_frame_of_an_animated_png_is_read(tmp_path):
    first, second = Image.fromarray(BYTES), Image.fromarray(BYTES + 1)
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    assert np.array_equal(values(tmp_path / "a.png"), [BYTES, BYTES + 1])


@pytest.mark.parametrize("side", [13_000, 14_000])  # either side of Pillow's own limit
def test_a_huge_png_is_told_the_limit(tmp_path, side):
    Image.new("1", (side, side)).save(tmp_path / "a.png", compress_level=1)
    with pytest.raises(FileError, match="150,000,000 pixels; save it as a tiled TIFF"):
        open_image(tmp_path / "a.png")


def test_a_zarr_arrays_dimension_names_are_its_axes(tmp_path):
    data = np.stack([RAMP.T, RAMP.T + 1])
    zarr.create_array(tmp_path / "a.zarr", data=data, dimension_names=["channel", "x", "y"])
    assert np.array_equal(values(tmp_path / "a.zarr"), np.dstack([RAMP, RAMP + 1]))


@pytest.mark.parametrize("version", [2, 3])
def test_every_field_of_an_ome_zarr_plate_is_read(tmp_path, version):
    plate = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    levels = [
        {"path": f"{n}", "coordinateTransformations": [{"type": "scale", "scale": [5, n, n]}]}
        for n in (2, 4)
    ]
    about = {"multiscales": [{"axes": axes, "datasets": levels}]}
    for well in ("A/1/0", "A/2/0"):
        field = plate.create_group(well, attributes={"ome": about} if version == 3 else about)
        field.create_array("2", data=np.stack([RAMP, RAMP]))
        field.create_array("4", data=np.stack([RAMP, RAMP])[:, ::2, ::2])
        field.create_array("labels/cells/0", data=RAMP)
    first, second = open_images(tmp_path / "a.zarr")
    assert (first.series, second.series) == ("A_1_0", "A_2_0")
    assert (first.axes, first.scale, first.units) == ("ZYX", (5, 2, 2), ("nanometer",) * 3)
    assert [level.shape for level in first.levels] == [(2, 20, 30, 1), (2, 10, 15, 1)]


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_mask_painted_on_a_turned_photo_fits_or_the_message_says_why(tmp_path, orientation):
    photo, mask, exif = tmp_path / "a.png", tmp_path / "mask.tif", Image.Exif()
    exif[274] = orientation
    Image.fromarray(BYTES).save(photo, exif=exif)
    with Image.open(photo) as stored:
        shown = np.array(ImageOps.exif_transpose(stored))
    assert np.array_equal(values(photo), BYTES)
    assert f"EXIF orientation {orientation}" in orientation_note(photo)
    assert fit_to_photo(BYTES, tmp_path / "a.labels.tif", photo) is BYTES
    if shown.shape == BYTES.shape:
        with pytest.raises(FileError, match=f"EXIF orientation {orientation}"):
            fit_to_photo(shown, mask, photo)
    else:
        assert all(np.array_equal(fit_to_photo(m, mask, photo), BYTES) for m in (shown, BYTES))


def test_a_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    monkeypatch.delitem(sys.modules, "topotrace.io.readers.nikon", raising=False)
    with pytest.raises(FileError, match=r"pip install .*\[formats\]"):
        open_image(tmp_path / "a.nd2")
