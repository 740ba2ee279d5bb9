"""The white of stain densities in the Measure dock."""

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scenes import circle

import topotrace as tt


def test_the_dock_shows_the_white_of_the_glass_and_measures_with_a_typed_one(start):
    inside = np.hypot(*np.indices((64, 64)) - 32) < 10
    pixels = 3005 * 10 ** -(0.5 * inside[..., None] * [0.269, 0.568, 0.778])
    app = start(pixels.round().astype(np.uint16), "Measure", rgb=True)
    app.accept(tt.Region(circle((32, 32), 7)))
    box = app.dock.white.rows["white"].box

    def density():
        (row,) = app.dock.measure_tool.rows().values()
        return row["mean_DAB"]

    app.until(lambda: box.placeholderText() == "auto 3005" and app.dock.measure_tool.rows())
    assert density() == pytest.approx(0.5, abs=0.005)
    box.selectAll()
    QTest.keyClicks(box, "4095")
    QTest.keyClick(box, Qt.Key.Key_Return)
    app.until(lambda: density() > 0.55)
    assert (app.recipe.image.white, box.text()) == (4095, "4095")
