"""The dock reads and measures a file as the command does."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scenes import disc_labels, discs, plate, square

import topotrace as tt
from topotrace.curves.plane import Plane
from topotrace.gui.canvas.coordinates import visible_box
from topotrace.gui.plugins.files import read_image_layers
from topotrace.gui.tools.grouping import GroupTool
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
    app.dock.calibration.pixel.box.selectAll()
    QTest.keyClicks(app.dock.calibration.pixel.box, "0,1")
    QTest.keyClick(app.dock.calibration.pixel.box, Qt.Key.Key_Return)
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


def type_step(app, row, text):
    row.box.selectAll()
    QTest.keyClicks(row.box, text)
    QTest.keyClick(row.box, Qt.Key.Key_Return)
    app.wait()


def shown(app, column):
    rows = app.dock.table.measured
    return rows.heading(column)[0], rows.value(rows.regions[0], column)


def test_a_volume_and_a_speed_change_with_their_units(start_model, choose_file, tmp_path):
    app = start_model(np.zeros((2, 3, 40, 40)), "Measure", axis_labels=tuple("TZYX"))
    planes = np.ndindex(2, 3)
    app.accept(*(tt.Region(square(5, 5 + 5 * t, 10), label=1, plane=(t, z)) for t, z in planes))
    rows = app.dock.calibration
    type_step(app, rows.pixel, "0.8")
    assert shown(app, "volume") == ("volume px³", 300) and "Z step" in app.status
    type_step(app, rows.z_step, "2")
    assert shown(app, "volume") == ("volume µm³", pytest.approx(384))
    type_step(app, rows.interval, "8")
    app.pick(rows.interval.unit, "minute")
    assert shown(app, "mean_speed") == ("mean speed µm/min", pytest.approx(0.5))
    choose_file(tmp_path / "a.topotrace")
    app.open("Trace")
    app.press("Save")
    app.viewer.layers.clear()
    app.press("Open")
    (group,) = app.session.tool(GroupTool).job().values()
    typed = group.recipe.image.model_dump(include={"z_step", "frame_interval", "time_unit"})
    assert typed == {"z_step": 2, "frame_interval": 8, "time_unit": "minute"}


def test_the_distance_that_cells_were_grown_by_changes_with_its_unit(start_model):
    app = start_model(IMAGE, "Measure")
    app.accept(plate())
    app.pick(app.dock.extent, "by a distance")
    app.press("Expand")
    area = app.accepted[-1].area
    type_step(app, app.dock.calibration.pixel, "0.2")
    assert (app.dock.distance.text(), app.dock.unit.text()) == ("1", "µm")
    assert (app.recipe.expand.distance, app.recipe.expand.distance_unit) == (5, "pixel")
    app.press("Expand")
    assert app.accepted[-1].area == pytest.approx(area, rel=0.01)


def test_a_plane_across_slices_of_unknown_step_is_measured_in_pixels(start_model):
    app = start_model(np.zeros((20, 40, 40)), "Measure")
    source, across = app.session.view.source, Plane((0, 2), (5,))
    assert app.dock.calibration.interval.isHidden()
    type_step(app, app.dock.calibration.pixel, "0.5")
    assert source.calibration(across) == tt.Calibration()
    assert source.voxel_size(Plane.at([0])) == [1, 1, 1]
    type_step(app, app.dock.calibration.z_step, "2")
    assert source.calibration(across) == tt.Calibration((2, 0.5), "micrometer")


@pytest.mark.parametrize("is_shown_first", [True, False])
def test_the_scale_bar_gets_a_typed_size_and_masks_stay_on_the_image(start, is_shown_first):
    app = start(np.stack([IMAGE] * 3), "Measure", translate=(0, 3, 4))
    viewer, view = app.viewer, app.session.view
    mask = viewer.add_labels(disc_labels(), translate=(3, 4))
    viewer.layers.selection.active = view.image
    viewer.dims.set_point(0, 2)
    app.accept(plate().replace(plane=(2,)))
    in_sight = visible_box(viewer, view.image, view.plane())
    viewer.canvas.overlays.scale_bar.visible = is_shown_first
    type_step(app, app.dock.calibration.pixel, "0.065")
    type_step(app, app.dock.calibration.z_step, "0.3")
    viewer.canvas.overlays.scale_bar.visible = True
    app.wait()
    assert list(map(str, viewer.layers.units)) == ["micrometer"] * 3
    for layer in (mask, *view.layers):
        corner = layer.data_to_world((0, 7, 6)[-layer.ndim :])[-2:]
        assert corner == pytest.approx((0.65, 0.65))
    assert view.plane() == Plane.at([2])
    assert visible_box(viewer, view.image, view.plane()) == pytest.approx(in_sight, abs=2)
    assert shown(app, "area") == ("area µm²", pytest.approx(1400 * 0.065**2))
    assert app.session.tool(GroupTool).job()[None].recipe.image.pixel_size == 0.065


def test_the_scale_bar_follows_the_image_in_use_and_calibrates_no_other(start_model):
    app = start_model(IMAGE, "Measure")
    first = app.session.view
    app.viewer.add_image(IMAGE, name="other")
    app.wait()
    second = app.session.view
    app.viewer.canvas.overlays.scale_bar.visible = True
    type_step(app, app.dock.calibration.pixel, "0.5")
    for view, size, unit in [(first, 1, "pixel"), (second, 0.5, "micrometer")] * 2:
        app.viewer.layers.selection.active = view.image
        app.wait()
        assert (view.image.scale[-1], str(app.viewer.layers.units[-1])) == (size, unit)
        assert view.source.calibration(Plane()) == tt.Calibration((size, size), unit)
    assert app.session.tool(GroupTool).job()[None].recipe.image.pixel_size == 0.5


def test_undo_after_typing_a_pixel_size_keeps_the_distance_in_its_unit(start_model):
    app = start_model(IMAGE, "Measure")
    app.accept(plate())
    app.pick(app.dock.extent, "by a distance")
    for distance in ("5", "10"):
        app.dock.distance.setText(distance)
        app.press("Expand")
    type_step(app, app.dock.calibration.pixel, "0.2")
    workspace = app.session.workspace
    while app.recipe.expand.distance == 10:
        workspace.history.undo(workspace.in_sight(app.session.view.document))
    app.wait()
    assert (app.dock.distance.text(), app.dock.unit.text()) == ("1", "µm")


@pytest.mark.parametrize("has_unit", [True, False])
def test_classes_stay_when_a_pixel_size_is_typed(start_model, has_unit):
    app = start_model(IMAGE, "Measure")
    app.accept(tt.Region(square(5, 5, 10)), tt.Region(square(25, 25, 20)))
    panel = app.dock.classes
    app.pick(panel.column, "area")
    if not has_unit:
        classes = app.recipe.classes.replace(rule={"column": "area", "value": 250})
        app.session.workspace.set_settings("classes", classes)
    type_step(app, app.dock.calibration.pixel, "0.2")
    assert panel.tool.counts() == {"positive": 1, "negative": 1}
    assert panel.value.text() == "10"


def test_the_dock_says_why_a_rule_in_micrometres_gives_no_classes(start_model):
    app = start_model(IMAGE, "Measure")
    app.accept(tt.Region(square(5, 5, 10)))
    rule = {"column": "area", "value": 1, "unit": "micrometer"}
    app.session.workspace.set_settings("classes", app.recipe.classes.replace(rule=rule))
    app.wait()
    panel = app.dock.classes
    assert panel.tool.counts() == {None: 1} and "no pixel size" in panel.fault.text()
    type_step(app, app.dock.calibration.pixel, "0.2")
    assert panel.tool.counts() == {"positive": 1} and not panel.fault.text()


def test_expand_leaves_out_the_cells_beyond_their_limits(start_model):
    app = start_model(IMAGE, "Measure")
    app.accept(tt.Region(square(2, 2, 10)), tt.Region(square(25, 25, 10)))
    app.pick(app.dock.extent, "by a distance")
    app.press("Expand")
    app.session.workspace.set_settings("choose", app.recipe.choose.replace(drop_on_frame=True))
    app.press("Expand")
    assert len(app.session.view.document.work.accepted_in("cells")) == 1
    assert "Left out 1" in app.status


def test_the_chosen_nuclei_follow_their_group_s_name(start_model):
    app = start_model(IMAGE, "Measure")
    app.accept(plate())
    groups, workspace = app.session.tool(GroupTool), app.session.workspace
    for name in ("spots", "bodies"):
        groups.add(name)
    app.wait()
    app.pick(app.dock.classes.nuclei, "Cytoplasm leaves out: objects")
    workspace.use_group(None)
    groups.rename("DAPI")
    assert workspace.settings_of("bodies").recipe.classes.nuclei == "DAPI"
