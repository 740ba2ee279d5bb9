import csv

import numpy as np
import pytest
import tifffile
from driver import CONTROL, LEFT, PLAIN, RIGHT, SHIFT
from qtpy.QtTest import QTest
from scenes import CENTRES, RADII, circle, disc_labels, discs, iou, plate, radial_error

from topotrace import Picker, read_regions, samples, segment, to_labels
from topotrace.curves.paths import to_path


def test_propose_accept_refine_export_by_clicks(start, choose_file, tmp_path):
    app = start(discs(), scale=(0.5, 0.5), translate=(10, -20), units="µm")
    assert not app.dock.buttons["Refine"].isEnabled()
    app.press("Propose")
    assert app.viewer.layers["cells candidates"].nshapes == 4
    for centre in CENTRES[:3]:
        app.click(np.multiply(centre, 0.5) + np.array([10, -20]))
    assert app.dock.buttons["Refine"].text() == "Refine 3"
    app.press("Refine")
    assert app.status == "3 objects refined."
    choose_file(tmp_path / "out.geojson")
    app.press("Export")
    regions = read_regions(tmp_path / "out.geojson")
    assert len(regions) == 3
    assert max(map(radial_error, regions, CENTRES, RADII)) < 0.2
    labels = tifffile.imread(tmp_path / "out.labels.tif")
    assert all(iou(labels == i, disc_labels() == i) > 0.97 for i in (1, 2, 3))
    with (tmp_path / "out.measurements.csv").open(encoding="utf-8-sig") as table:
        first = next(csv.DictReader(table))
    assert float(first["area"]) == pytest.approx(np.pi * 11**2, rel=0.02)
    assert first["unit"] == "micrometer"
    app.press("To labels")
    assert np.array_equal(app.viewer.layers["cells labels"].data, labels)


def test_the_dock_and_segment_agree(start_model):
    app = start_model(samples.two_part_lesion())
    for button in ("Propose", "Accept all", "Refine"):
        app.press(button)
    expected = to_labels(segment(samples.two_part_lesion()), (480, 640))
    assert np.array_equal(to_labels(app.accepted, (480, 640)), expected)


@pytest.mark.parametrize("evidence", ["network", "image"])
def test_clicks_in_the_dock_and_the_picker_agree(start_model, evidence):
    image = discs(0.2)
    app = start_model(image)
    app.set("propose", evidence=evidence)
    picker = Picker(image, recipe=app.recipe)
    row, column = CENTRES[0]
    clicks = [(row, column, True), (row + 4 - RADII[0], column, False)]
    for count, click in enumerate(clicks, 1):
        app.dock.toolbar.pointer.click(click[:2])
        app.wait()
        (clicked,) = app.accepted
        assert clicked.polygon.symmetric_difference(picker.outline(clicks[:count]).polygon).area < 1


def test_review_by_keys_table_and_clicks(start):
    app = start(discs())
    app.press("Propose")
    app.key("Down")
    app.key("A")
    app.key("R")
    assert (len(app.accepted), len(app.document.candidates)) == (1, 2)
    app.key("Z", CONTROL)
    assert len(app.document.candidates) == 3
    app.key("Z", CONTROL | SHIFT)
    app.click(CENTRES[3], RIGHT)
    assert len(app.document.candidates) == 1
    app.press("Undo")
    table = app.dock.table
    table.horizontalHeader().setSortIndicator(1, table.horizontalHeader().sortIndicatorOrder())
    QTest.mouseClick(
        table.viewport(), LEFT, PLAIN, table.visualRect(table.rows.index(0, 1)).center()
    )
    (smallest,) = app.document.selection
    assert radial_error(smallest, CENTRES[3], RADII[3]) < 1
    app.click(CENTRES[0], modifier=SHIFT)
    assert sorted(index.row() for index in table.selectionModel().selectedRows()) == [0, 2]


def test_grow_shrink_and_replace(start):
    app = start(samples.blurred_donut())
    app.press("Propose")
    app.click((192, 165), modifier=SHIFT)
    (fetched,) = app.document.selection
    app.press("Shrink")
    assert app.document.selection[0].area < fetched.area
    app.press("Accept")
    small = app.accepted[0].area
    app.document.commit(app.document.work.keep([fetched]))
    app.document.select([fetched])
    app.press("Accept")
    app.press("Replace")
    assert [region.area for region in app.accepted] == [fetched.area] != [small]
    app.click((192, 165))
    app.key("BracketLeft")
    app.key("BracketRight")
    assert app.accepted[0].area > small


def test_a_dragged_vertex_survives_sliders_and_deletion_undoes(start):
    app = start(discs())
    app.press("Propose")
    layer = app.viewer.layers["cells candidates"]
    layer.mode = "direct"
    app.click(CENTRES[0])
    vertex = max(layer.data[next(iter(layer.selected_data))], key=lambda point: point[0])
    app.drag(vertex, (70, 40), (80, 40))
    slider = app.dock.scales.rows["threshold"].slider
    for share in np.linspace(0.45, 0.58, 6):
        slider.setValue(share)
    app.wait()
    assert app.dock.propose_tool.last.settings.threshold == app.recipe.propose.threshold
    layer.mode = "pan_zoom"
    app.click(CENTRES[0])
    (edited,) = app.accepted
    assert edited.bounds[2] == pytest.approx(80, abs=0.5)
    accepted = app.viewer.layers.selection.active = app.viewer.layers["cells objects"]
    accepted.mode = "select"
    app.click(CENTRES[0])
    app.key("3")
    assert app.accepted == ()
    app.key("Z", CONTROL)
    assert app.accepted == (edited,)
    assert accepted.features["id"].tolist() == [1]


def test_a_shape_with_holes_keeps_them_when_drawn_and_edited(start_model):
    app = start_model(discs())
    app.press("Propose")
    app.press("Accept all")
    app.press("Undo")
    layer = app.viewer.layers["cells objects"]
    layer.add_polygons([to_path(plate())])
    app.wait()
    assert [region.area for region in app.accepted] == [1400]
    path = layer.data[0].copy()
    path[0] += np.sign(path[0] - 25)
    layer.data = [path]
    app.wait()
    assert [(region.area, len(region.holes)) for region in app.accepted] == [(1440, 2)]


@pytest.mark.parametrize("kind", ["shapes", "labels"])
def test_someone_elses_layer_is_refined_and_left_unchanged(start, kind):
    app = start(discs(), scale=(2, 2))
    if kind == "shapes":
        layer = app.viewer.add_shapes([circle((80, 80), 54)], shape_type="polygon")
    else:
        layer = app.viewer.add_labels(7 * (disc_labels() == 1), scale=(2, 2), translate=(6, 0))
    before = np.copy(layer.data)
    app.press("Refine")
    assert radial_error(*app.accepted, CENTRES[0], RADII[0]) < 0.2
    assert app.accepted[0].label == (1 if kind == "shapes" else 7)
    assert np.array_equal(layer.data, before)


def start_endless_run(app):
    app.set("refine", tolerance=0, max_steps=10**9)
    app.press("Propose")
    app.press("Accept all")
    app.press("Refine", wait=False)
    app.until(lambda: app.session.view.live.showing)


def test_weights_act_mid_run_and_stop_keeps_what_is_shown(start_model):
    app = start_model(discs())
    start_endless_run(app)
    guides = app.session.view.guides.parts
    app.dock.weights.rows["lambda_image"].slider.setValue(0)
    app.until(lambda: guides["live"].sides[:, 0, 0].min() > 25)
    shown = {tuple(point) for point in guides["live"].sides[:, 0].astype(np.float32)}
    app.dock.buttons["Stop"].click()
    app.wait()
    assert {tuple(p) for region in app.accepted for p in region.outline.astype(np.float32)} == shown
    assert len(app.dock.energy.curve.getData()[0]) > 1
    app.press("Undo")
    assert max(region.area for region in app.accepted) > 1000


@pytest.mark.parametrize("what", ["image", "dock", "accepted"])
def test_removing_things_mid_run_loses_nothing(start, what):
    app = start(discs())
    start_endless_run(app)
    document = app.document
    if what == "dock":
        app.viewer.window.remove_dock_widget(app.frame)
        assert app.dock.refine_tool.runner.busy
        app.open("Trace")
        app.press("Stop")
    else:
        app.viewer.layers.remove("cells" if what == "image" else "cells objects")
        if what == "accepted":
            app.press("Stop")
    app.wait()
    assert len(document.work.accepted) == app.viewer.layers["cells objects"].nshapes == 4


def test_results_land_on_the_plane_in_view_with_rolled_axes_and_mixed_units(start_model):
    stack = np.zeros((160, 6, 180), np.uint16)
    stack[:, 3] = 1000 * discs() + 500
    app = start_model(stack, scale=(1, 2, 1), units="µm")
    app.viewer.add_points(ndim=3, units="nm")
    app.viewer.layers.selection.active = app.viewer.layers["cells"]
    app.viewer.dims.order = (1, 0, 2)
    step = app.viewer.dims.range[1].stop / 5
    app.viewer.dims.set_point(1, 3 * step)
    app.dock.boundaries.click()
    app.press("Propose")
    app.press("Accept all")
    app.press("Refine", wait=False)
    app.viewer.dims.set_point(1, 5 * step)
    app.wait()
    labels = to_labels(app.accepted, stack.shape)
    assert iou(labels[:, 3] > 0, disc_labels() > 0) > 0.97
    assert np.count_nonzero(labels) == np.count_nonzero(labels[:, 3])
    assert app.viewer.layers["cells boundaries"].translate[1] == 6


@pytest.mark.parametrize(
    ("image", "words"),
    [(np.ones((30, 30)), "Nothing"), (np.eye(2), "Nothing"), (np.full((9, 9), np.nan), "finite")],
)
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_an_empty_image_gets_a_plain_message(start_model, image, words):
    app = start_model(image)
    app.press("Propose")
    assert words in app.status


def test_every_sample_opens(start):
    app = start()
    assert app.dock.buttons["Propose"].toolTip() == "Open an image first."
    for sample in ("blurred_donut", "speckled_donut", "lesion", "coins", "cell"):
        (layer,) = app.viewer.open_sample("topotrace", sample)
        assert app.session.view.image is layer
