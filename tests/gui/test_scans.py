"""A scan is shown as its file asks, and its labels lie on it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scenes import discs

import topotrace as tt

FIXTURES = Path(__file__).parents[1] / "fixtures"

pydicom = pytest.importorskip("pydicom")
nibabel = pytest.importorskip("nibabel")


def test_a_reopened_scan_is_still_inverted_and_exports_labels_in_its_place(
    start_model, choose_file, tmp_path
):
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.PixelSpacing = pydicom.uid.CTImageStorage, [0.5, 0.5]
    scan.ImagePositionPatient, scan.ImageOrientationPatient = [1, 2, 3], [1, 0, 0, 0, 1, 0]
    scan.set_pixel_data((500 * discs() + 500).astype(np.uint16), "MONOCHROME1", 16)
    scan.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    app = start_model()
    app.viewer.open(tmp_path / "a.dcm", plugin="topotrace")
    for button in ("Propose", "Accept all"):
        app.press(button)
    choose_file(tmp_path / "a.topotrace")
    app.press("Save")
    app.viewer.layers.clear()
    app.press("Open")
    assert app.session.view.image.colormap.map([0.0])[0] == pytest.approx([1, 1, 1, 1])
    choose_file(tmp_path / "out")
    app.press("Export")
    labels = nibabel.load(tmp_path / "out.labels.nii.gz")
    assert labels.get_fdata().max() == 4
    assert labels.affine @ [2, 4, 0, 1] == pytest.approx([-2, -4, 3, 1])


def test_a_project_of_format_2_opens_on_images_that_are_read_otherwise_now(
    start_model, choose_file, tmp_path
):
    """It has a dose map, a tile of a LIF, frames out of order and a second `multiscales`."""
    pytest.importorskip("liffile")
    shutil.unpack_archive(FIXTURES / "format-2-images.results.zip", tmp_path)
    app = start_model()
    choose_file(tmp_path / "all.topotrace")
    app.press("Open")
    inside = {
        view.image.name: [
            tt.measure([each], view.source.read(each.lies_in))[0]["mean"]
            for each in view.document.work.accepted
        ]
        for view in app.session.images.views
    }
    slices = [1010, 2010, 3010]
    assert inside == {"dose": slices, "scan": [220], "shuffled": slices, "twice": [220]}
