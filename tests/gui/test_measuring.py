"""Channels, groups, cells round nuclei, classes and the table, and the same job as a batch."""

import csv

import numpy as np
import pytest
import tifffile
from driver import CONTROL, LEFT, PLAIN
from qtpy.QtCore import QPointF
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QInputDialog, QScrollArea
from scenes import CENTRES, RADII, circle, discs

import topotrace as tt
from topotrace import samples

MARKER = "cytoplasm_mean_marker"


def read_table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def shown_counts(app):
    return {row.name.text(): row.count.text().split()[0] for row in app.dock.classes.rows[:2]}


def test_the_whole_job_gives_known_numbers_in_dock_batch_and_script(
    start, choose_file, tmp_path, monkeypatch
):
    sample, folder = samples.two_channel_cells(), tmp_path / "images"
    folder.mkdir()
    tifffile.imwrite(
        folder / "a.tif", np.moveaxis(sample.image, 2, 0), imagej=True, metadata={"axes": "CYX"}
    )
    app = start()
    app.viewer.open(folder / "a.tif")
    app.wait()
    for layer, name in zip(app.session.view.source.layers, ("DAPI", "marker"), strict=True):
        layer.name = name
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("nuclei", True))
    app.pick(app.dock.group, "New group…")
    app.tick(app.dock.channels.menu(), "DAPI")
    for button in ("Propose", "Accept all", "Refine"):
        app.press(button)
    app.open("Measure")
    app.wait()
    assert app.dock.next_action() == "Expand"
    assert app.dock.table.measured.columns == ["id", "area", "mean_DAPI", "mean_marker"]
    app.press("Expand")
    app.pick(app.dock.classes.column, MARKER)
    assert app.dock.next_action() == "Export" and app.dock.count.text().endswith(" cells")
    assert app.dock.findChild(QScrollArea).verticalScrollBar().maximum() == 0
    total, positive = sample.nuclei.max(), len(sample.positive)
    assert shown_counts(app) == {"positive": str(positive), "negative": str(total - positive)}

    choose_file(tmp_path / "dock")
    app.press("Export")
    app.open("Batch")
    choose_file(tmp_path / "job.recipe.json")
    app.press("Save recipe")
    choose_file(folder)
    app.press("Images…")
    app.press("Run")
    tables = [
        read_table(tmp_path / "dock.measurements.csv"),
        read_table(folder / "topotrace/measurements.csv"),
        tt.run_job(folder / "a.tif", tt.load_job(tmp_path / "job.recipe.json"))[1],
    ]
    numbers = []
    for table in tables:
        cells = [row for row in table if row["group"] == "cells"]
        middles = [[round(float(row[f"centre_{x}"])) for x in ("row", "column")] for row in cells]
        true = {sample.cells[tuple(at)]: row for at, row in zip(middles, cells, strict=True)}
        assert len(true) == total and len(table) == 2 * total
        assert {i for i, row in true.items() if row["class"] == "positive"} == sample.positive
        means = [float(true[i][MARKER]) for i in sorted(true)]
        levels = [sample.marker[i] for i in sorted(true)]
        assert means == pytest.approx(levels, rel=0.1)  # a cell's edge is blurred
        medians = [float(true[i]["cytoplasm_median_marker"]) for i in sorted(true)]
        assert medians == pytest.approx(levels, rel=0.04)
        numbers.append([*means, *(float(true[i]["area"]) for i in sorted(true))])
    assert numbers[0] == pytest.approx(numbers[1]) and numbers[1] == pytest.approx(numbers[2])
    app.press("▶")
    assert app.session.view.source.channels == ("DAPI", "marker")
    assert set(app.document.work.groups) == {"nuclei", "cells"}
    colours = app.viewer.layers["a cells"].edge_color.copy()
    app.session.workspace.replace_groups({None: tt.Group()})  # as in a fresh window
    app.wait()
    assert np.array_equal(app.viewer.layers["a cells"].edge_color, colours)


def test_classes_by_dragging_by_key_and_by_example_and_the_table_copies(start):
    app = start(discs(), "Measure")
    assert app.dock.next_action() == "Trace" and not app.dock.cells.isVisible()
    app.accept(*(tt.Region(circle(*pair)) for pair in zip(CENTRES, RADII, strict=True)))
    assert app.dock.next_action() == "Export" and not app.dock.buttons["Trace"].isVisible()
    assert app.dock.classes.column.findData("solidity") < 0
    app.pick(app.dock.classes.column, "More measurements…")
    app.pick(app.dock.classes.column, "solidity")
    assert app.recipe.classes.rule.column == "solidity"
    app.pick(app.dock.classes.column, "area")
    plot = app.dock.classes.histogram

    def on_plot(area):
        box = plot.getViewBox()
        return plot.mapFromScene(box.mapViewToScene(QPointF(area, box.viewRect().center().y())))

    places = [on_plot(area) for area in np.linspace(app.recipe.classes.rule.value, 550, 5)]
    QTest.mouseMove(plot.viewport(), places[0])
    QTest.qWait(30)
    QTest.mousePress(plot.viewport(), LEFT, PLAIN, places[0])
    for place in places[1:]:
        QTest.qWait(20)
        QTest.mouseMove(plot.viewport(), place)
    QTest.mouseRelease(plot.viewport(), LEFT, PLAIN, places[-1])
    app.wait()
    assert shown_counts(app) == {"positive": "3", "negative": "1"}
    colours = app.viewer.layers["cells objects"].edge_color
    assert len(np.unique(colours[:3], axis=0)) == 1 and len(np.unique(colours, axis=0)) == 2

    app.click(CENTRES[0])
    app.key("2")
    assert shown_counts(app) == {"positive": "2", "negative": "2"}
    app.click(CENTRES[3])
    app.key("1")
    app.press("Learn classes")
    assert [row["class"][0] for row in app.dock.measure_tool.rows().values()] == list("nnpp")
    app.key("Z", CONTROL)
    assert app.recipe.classes.rule.column == "area"

    name = app.dock.classes.rows[0].name
    name.setText("=big")
    name.editingFinished.emit()
    app.dock.table.menu.aboutToShow.emit()
    sections = {each.text(): each.menu() for each in app.dock.table.menu.actions()}
    app.tick(sections["Size and shape"], "solidity")
    app.press("Copy")
    copied = list(csv.DictReader(QApplication.clipboard().text().splitlines(), delimiter="\t"))
    assert [row["class"] for row in copied] == ["negative", "'=big", "'=big", "'=big"]
    assert float(copied[0]["area px²"]) == pytest.approx(app.accepted[0].area)
    assert float(copied[0]["solidity"]) == pytest.approx(1, abs=0.01)
    app.dock.colours.ids.click()
    app.wait()
    assert sorted(app.viewer.layers["cells objects"].text.values) == list("1234")


def test_expanding_again_keeps_ids_and_corrected_cells(start_model):
    app = start_model(discs(), "Measure", scale=(0.5, 0.5), units="µm")
    app.accept(*(tt.Region(circle(centre, 8)) for centre in CENTRES))
    app.pick(app.dock.extent, "by a distance")
    app.dock.distance.setText("2")
    app.press("Expand")
    first, *_ = app.document.work.accepted_in("cells")
    assert first.area == pytest.approx(np.pi * 12**2, rel=0.05)
    app.document.commit(app.document.work.reshape({first: [tt.Region(circle(CENTRES[0], 10))]}))
    app.dock.distance.setText("3,5")
    app.press("Expand")
    areas = {cell.label: cell.area / np.pi for cell in app.document.work.accepted_in("cells")}
    assert areas == pytest.approx({5: 10**2, 6: 15**2, 7: 15**2, 8: 15**2}, rel=0.05)


def test_expanding_follows_the_model_of_the_cells(start_model):
    radius = np.hypot(*np.ogrid[-48:48, -48:48])
    image = 100.0 * (radius < 20) + 100 * (radius < 36)
    image += np.random.default_rng(0).normal(0, 3, image.shape)
    app = start_model(image, "Measure")
    app.accept(tt.Region(circle((48, 48), 8)))
    for model, reach in ((None, 36), (tt.train([image], [radius < 20], learner="densities"), 20)):
        if model:
            app.session.workspace.set_model(model, "cells")
        app.press("Expand")
        (cell,) = app.document.work.accepted_in("cells")
        assert cell.area == pytest.approx(np.pi * reach**2, rel=0.1)
