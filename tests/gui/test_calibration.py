"""The dock reads and measures a file as the command does."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scenes import disc_labels, discs, plate

import topotrace as tt
from topotrace.curves.plane import Plane
from topotrace.gui.plugins.files import read_image_layers
from topotrace.io.images import open_images
from topotrace.metrics.measurements import measure_source

IMAGE = (1000 * discs() + 500).astype(np.uint16)
FORMATS = Path(__file__).parents[3] / "shared/data/formats"


def write(path, pixels, axes):
    about = {"axes": axes, "unit": "um"}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata=about)
    return path


def exported_row(app, choose_file, stem):
    choose_file(stem)
    app.press("Export")
    with Path(f"{stem}.measurements.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    return row


def test_the_files_pixel_size_is_used_and_a_typed_one_is_saved(start_model, choose_file, tmp_path):
    app = start_model()
    (layer,) = app.viewer.open(write(tmp_path / "a.tif", IMAGE, "YX"))
    app.accept(plate())
    row = exported_row(app, choose_file, tmp_path / "file")
    assert (float(row["area"]), row["unit"], *layer.scale) == (350, "micrometer", 1, 1)
    assert app.dock.table.rows.headerData(1, Qt.Orientation.Horizontal) == "area µm²"
    app.dock.pixel_size.box.selectAll()
    QTest.keyClicks(app.dock.pixel_size.box, "0,1")
    QTest.keyClick(app.dock.pixel_size.box, Qt.Key.Key_Return)
    app.press("Save")
    app.viewer.layers.clear()
    choose_file(tmp_path / "file.topotrace")
    app.press("Open")
    assert float(exported_row(app, choose_file, tmp_path / "typed")["area"]) == pytest.approx(14)


def test_channels_that_napari_shows_as_slices_become_channels(start_model, choose_file, tmp_path):
    app = start_model()
    stack = np.stack([IMAGE, np.full_like(IMAGE, 7)])[None].repeat(3, axis=0)
    app.viewer.open(write(tmp_path / "a.tif", stack, "TCYX"))
    app.wait()
    source = app.session.view.source
    assert (source.axes, source.shape, len(source.channels)) == ("TYX", (3, 160, 180), 2)
    app.accept(plate().replace(plane=(1,)))
    row = exported_row(app, choose_file, tmp_path / "out")
    assert (float(row["area"]), float(row["mean_2"])) == (350, 7)
    app.press("Save")
    app.viewer.layers.clear()
    choose_file(tmp_path / "out.topotrace")
    app.press("Open")
    assert np.array_equal(app.session.view.source.layers[0].data, stack[:, 0])


def test_a_layer_that_was_edited_is_not_opened_again(start_model, tmp_path):
    app = start_model()
    (layer,) = app.viewer.open(write(tmp_path / "a.tif", np.stack([IMAGE] * 2), "CYX"))
    layer.data[0, 0, 0] = 1
    app.wait()
    assert app.images == [layer]


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*")), ids=lambda path: path.name)
def test_an_instruments_file_is_measured_alike_in_the_dock(start_model, path):
    app = start_model()
    for data, options, _ in read_image_layers(str(path)):
        app.viewer.add_image(data, **options)
    for view, file in zip(app.session.images.views, open_images(path), strict=True):
        region = tt.Region(plate().outline / 2).placed(Plane.at((0,) * (len(file.shape) - 2)))
        (ours,), (theirs,) = (measure_source([region], each) for each in (view.source, file))
        assert ours == pytest.approx(theirs) and view.source.axes == file.axes


def test_dropped_outlines_lie_on_a_scaled_image_and_layers_save_truly(start, tmp_path):
    app = start(IMAGE, scale=(0.5, 0.5), translate=(3, 4))
    tt.write_regions(tmp_path / "in.geojson", [plate()])
    (shapes,) = app.viewer.open(tmp_path / "in.geojson", plugin="topotrace")
    assert (*shapes.scale, *shapes.translate) == (0.5, 0.5, 3, 4)
    shapes.features = {"class": [np.nan]}
    shapes.save(str(tmp_path / "shapes.geojson"), plugin="topotrace")
    assert "NaN" not in (tmp_path / "shapes.geojson").read_text()
    labels = app.viewer.add_labels([disc_labels(), disc_labels()[::2, ::2]])
    labels.save(str(tmp_path / "labels.geojson"), plugin="topotrace")
    found = tt.to_labels(tt.read_regions(tmp_path / "labels.geojson"), IMAGE.shape)
    assert np.array_equal(found, disc_labels())
