"""Formulas, filters and several thresholds, typed and picked in the Measure dock."""

import csv

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import topotrace as tt


def type_in(app, box, text):
    box.selectAll()
    QTest.keyClick(box, Qt.Key.Key_Delete)
    QTest.keyClicks(box, text)
    if box.completer():
        box.completer().popup().hide()
    QTest.keyClick(box, Qt.Key.Key_Return)
    app.wait()
    app.dock.refresh()


def test_a_formula_a_filter_and_grades_give_the_numbers_of_the_export(start, choose_file, tmp_path):
    labels = np.zeros((60, 200), int)
    for label, left in enumerate(range(0, 200, 40), 1):
        labels[20 : 30 + label, left : left + 10] = label
    app = start(10.0 * labels)
    app.accept(*tt.from_labels(labels))
    app.open("Measure")
    app.wait()
    boxes, panel = app.dock.formulas, app.dock.classes
    app.press("Formulas")

    def classes():
        return [row["class"] for row in app.dock.measure_tool.rows().values()]

    type_in(app, boxes.formulas, "half = mean / two")
    assert "needs the column two" in app.status and boxes.formulas.text() == "half = mean / two"
    type_in(app, boxes.formulas, "half = mean / 2")
    type_in(app, boxes.filters, "touches_frame")
    assert boxes.left_out.text() == "Left out: 1 of 5 objects."
    assert "half" in app.dock.table.measured.columns

    app.press("Classes")
    app.pick(panel.column, "half")
    app.pick(panel.second, "and area px²")
    type_in(app, panel.value, "12")
    type_in(app, panel.second_value, "145")
    assert classes() == ["half- area-", "half+ area-", "half+ area-", "half+ area+"]
    app.pick(panel.second, "into two classes")
    assert classes() == ["negative", "positive", "positive", "positive"]
    app.pick(panel.second, "into grades, 1+ to 3+")
    type_in(app, panel.value, "12, 17, 18")
    assert (classes(), panel.score.text()) == (["0", "1+", "3+", "3+"], "H-score: 175 of 300")
    type_in(app, boxes.formulas, "")
    assert "still uses half" in app.status

    choose_file(tmp_path / "a")
    app.press("Export")
    with (tmp_path / "a.summary.csv").open(encoding="utf-8-sig") as file:
        whole = next(csv.DictReader(file))
    assert (whole["count"], whole["h_score"], whole["average_half"]) == ("4", "175.0", "17.5")
    assert len(tt.read_regions(tmp_path / "a.geojson")) == 5
