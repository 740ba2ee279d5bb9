"""The formats of the `formats` extra, on files that their own libraries write."""

import numpy as np
import pytest
from batches import contents, counts, run
from scenes import discs

from topotrace.io.images import open_image, open_images

VOLUME = np.arange(3 * 20 * 30, dtype=np.int16).reshape(3, 20, 30)


def save_ct(path, stored):
    pydicom = pytest.importorskip("pydicom")
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.PatientName = pydicom.uid.CTImageStorage, "CONFIDENTIAL"
    scan.SeriesDescription = scan.PatientID = "CONFIDENTIAL"
    scan.set_pixel_data(stored, "MONOCHROME2", 16)
    scan.RescaleSlope, scan.RescaleIntercept = 2, -1024
    scan.PixelSpacing, scan.SliceThickness = [0.5, 0.25], 3
    scan.save_as(path, enforce_file_format=True)
    return path


def test_ct_is_in_hounsfield_units_and_millimetres(tmp_path):
    image = open_image(save_ct(tmp_path / "a.dcm", VOLUME))
    assert np.array_equal(image.read_all()[..., 0], 2 * VOLUME - 1024)
    assert (image.axes, image.scale, image.units) == ("ZYX", (3, 0.5, 0.25), ("millimeter",) * 3)


def test_nothing_about_the_patient_reaches_a_result(tmp_path):
    run(save_ct(tmp_path / "a.dcm", (500 * discs()).astype(np.int16)), tmp_path / "out")
    assert counts(tmp_path / "out") == {"a": 4}
    written = contents(tmp_path / "out") | contents(tmp_path / "out/.topotrace")
    assert not any(b"CONFIDENTIAL" in content for content in written.values())


@pytest.mark.parametrize(("name", "lazy_from"), [("a.nii", 0), ("a.nii.gz", 10**9)])
def test_nifti_is_scaled_and_has_x_last(tmp_path, monkeypatch, name, lazy_from):
    nibabel = pytest.importorskip("nibabel")
    monkeypatch.setattr("topotrace.io.readers.nifti.LAZY_FROM", lazy_from)
    scan = nibabel.Nifti1Image(VOLUME.T, np.diag([0.25, 0.5, 3, 1]))
    scan.header.set_xyzt_units("mm")
    scan.header.set_slope_inter(0.5, -10)
    scan.to_filename(tmp_path / name)
    image = open_image(tmp_path / name)
    assert np.array_equal(image.read_all()[..., 0], VOLUME / 2 - 10)
    assert (image.axes, image.scale, image.units) == ("ZYX", (3, 0.5, 0.25), ("millimeter",) * 3)


def test_each_czi_scene_is_a_series_with_its_tiles_joined(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    colours = (np.moveaxis(VOLUME, 0, 2) % 251).astype(np.uint8)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for scene, left in ((0, 0), (1, 100), (1, 130)):
            file.write(colours[..., ::-1].copy(), location=(left, 7), scene=scene)
        file.write_metadata(scale_x=2e-7, scale_y=2e-7)
    first, second = open_images(tmp_path / "a.czi")
    assert first.rgb and first.scale == pytest.approx((0.2, 0.2))
    assert np.array_equal(first.read_all(), colours)
    assert np.array_equal(second.read_all(), np.hstack([colours, colours]))


def test_nifti_without_a_unit_is_in_widths_of_a_pixel(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    nibabel.Nifti1Image(VOLUME.T, np.diag([0.25, 0.5, 3, 1])).to_filename(tmp_path / "a.nii")
    image = open_image(tmp_path / "a.nii")
    assert image.scale == image.voxel_size() == (12, 2, 1)
    assert image.units == ("pixel",) * 3


def test_czi_channels_in_colour_keep_their_names(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for channel, blue_first in enumerate([(3, 2, 1), (6, 5, 4)]):
            file.write(np.full((8, 8, 3), blue_first, np.uint8), plane={"C": channel})
        file.write_metadata(channel_names={0: "Bright", 1: "Pol"})
    image = open_image(tmp_path / "a.czi")
    values = dict(zip(image.channels, image.read_all()[0, 0], strict=True))
    assert (values["Bright red"], values["Bright blue"], values["Pol green"]) == (1, 3, 5)


def test_a_large_czi_mosaic_has_a_pyramid(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for value, left in ((1, -50), (2, 8950)):
            file.write(np.full((67, 83), value, np.uint8), location=(left, 7))
    levels = open_image(tmp_path / "a.czi").levels
    assert [level.shape[:2] for level in levels] == [(67, 9083), (33, 4541), (16, 2270), (8, 1135)]
    for factor, level in zip((1, 2, 4, 8), levels, strict=True):
        row = np.asarray(level)[4, :, 0]
        assert [row[x // factor] for x in (0, 70, 100, 8980, 9010, 9070)] == [1, 1, 0, 0, 2, 2]
