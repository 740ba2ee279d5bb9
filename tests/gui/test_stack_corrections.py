"""Tracks and solids are mended by real clicks, and found again from the plots."""

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QComboBox

import topotrace as tt


def picture(labels):
    return (labels > 0) + np.random.default_rng(0).normal(0, 0.05, labels.shape)


def switch_to(app, text):
    app.dock.refresh()
    app.pick(next(x for x in app.dock.findChildren(QComboBox) if x.findText(text) >= 0), text)


def planes(app):
    objects = app.document.work.objects
    return {i: sorted(region.plane[0] for region in each.regions) for i, each in objects.items()}


def click_plot(app, x, y):
    plot = app.dock.track_plot
    plot.canvas.draw()
    across, up = plot.lines.axes.transData.transform((x, y)) / plot.canvas.device_pixel_ratio
    place = QPoint(round(across), round(plot.canvas.height() - up))
    QTest.mouseClick(plot.canvas, Qt.MouseButton.LeftButton, pos=place)
    app.wait()


def test_a_fused_track_is_split_onward_and_cells_are_found_from_the_plots(start):
    t, y, x = np.indices((8, 100, 140))
    film = 1 * (np.hypot(abs(y - 30) - 9, x - 25 - 6 * t) < 11)
    film[(np.hypot(y - 75, x - 60) < 11) & (t < 4)] = 2
    for label, side in ((3, -1), (4, 1)):
        film[(np.hypot(y - 75, x - 60 - side * 3 * t) < 8) & (t >= 4)] = label
    options = {"axis_labels": tuple("TYX"), "scale": (1800, 1, 1), "units": ("s", "µm", "µm")}
    app = start(picture(film), **options)
    regions = tt.from_labels(film, smooth=True)
    app.accept(*(r.with_attributes(mother=2 if r.label == 3 else None, doubt=0.1) for r in regions))
    app.viewer.dims.set_point(0, 0)
    app.press("Next doubtful")
    assert app.status.startswith("Object 4 begins here, with no mother.")
    assert app.session.view.plane().position == (4,)

    app.viewer.dims.set_point(0, 0)
    app.viewer.reset_view()
    switch_to(app, "Edit from here on")
    app.press("Split")
    app.click((30, 25))
    assert planes(app)[1] == planes(app)[5] == list(range(8))
    assert app.status == "Split: objects 1, 5, from this frame on."
    app.press("Merge")
    app.drag((20, 25), (30, 25), (40, 25))
    assert planes(app)[1] == list(range(8)) and 5 not in planes(app)
    app.press("Undo")

    app.open("Measure")
    app.wait()
    plot, table = app.dock.track_plot, app.dock.table.measured
    assert table.heading("mean_speed")[0] == "mean speed µm/min"
    assert table.value(next(iter(table.rows)), "mean_speed") == pytest.approx(6 / 30, rel=0.05)
    app.press("Over time")
    assert plot.lines.axes.get_xlabel() == "time h"
    click_plot(app, 3, plot.lines.points[4][0, 1])
    assert {region.label for region in app.document.selection} == {4}
    assert app.session.view.plane().position == (6,)
    app.pick(plot.quantity, "area")
    click_plot(app, 0.5, np.pi * 11**2)
    assert {region.label for region in app.document.selection} == {2}
    assert app.session.view.plane().position == (1,)


def test_a_clicked_slice_joins_its_solid_which_3d_shows_without_contours(start):
    z, y, x = np.indices((14, 70, 110))
    volume = 1 * (np.hypot(2.5 * (z - 6), np.hypot(y - 35, x - 25)) < 14)
    volume[np.hypot(2.5 * (z - 7), np.hypot(y - 35, abs(x - 75) - 10)) < 13] = 2
    app = start(picture(volume), axis_labels=tuple("ZYX"), scale=(2.5, 1, 1))
    app.accept(*tt.from_labels(np.where((volume == 1) & (z > 9), 0, volume), smooth=True))
    app.viewer.dims.set_point(0, 25)
    app.click((35, 25))
    assert list(planes(app)) == [1, 2] and planes(app)[1] == list(range(1, 11))
    assert app.status.startswith("Joined to object 1.")
    app.viewer.dims.set_point(0, 17.5)
    switch_to(app, "Edit the whole solid")
    app.press("Split")
    app.drag((15, 75), (35, 75), (55, 75))
    assert planes(app)[2] == planes(app)[4] == list(range(2, 13))
    app.viewer.dims.ndisplay = 3
    app.wait()
    layers = app.viewer.layers
    assert layers["cells volume"].visible and not layers["cells objects"].visible
    app.viewer.dims.ndisplay = 2
    app.wait()
    assert layers["cells objects"].visible and "cells volume" not in layers
