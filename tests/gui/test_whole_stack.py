"""Solids and tracks in the window, and correcting them."""

import numpy as np
import pytest
from driver import CONTROL, SHIFT
from qtpy.QtWidgets import QMessageBox
from scenes import disc


def spans(app):
    objects = app.document.work.objects.values()
    return {x.id: sorted(region.plane[0] for region in x.regions) for x in objects}


def test_solids_are_counted_measured_and_shown_in_3d(start_model, monkeypatch):
    z, y, x = np.indices((20, 60, 90))
    balls = [np.hypot(2 * (z - at), np.hypot(y - 30, x - 3 * at - 15)) < 11 for at in (6, 13)]
    volume = np.any(balls, axis=0) + np.random.default_rng(0).normal(0, 0.05, z.shape)
    app = start_model(volume, scale=(2, 1, 1), units="µm")

    def click_slices(box):
        next(button for button in box.buttons() if "(Z)" in button.text()).click()

    monkeypatch.setattr(QMessageBox, "exec", click_slices)
    app.press("Whole stack")
    assert app.status == "2 objects found as solids." and app.recipe.stack.link == "Z"
    app.open("Measure")
    app.wait()
    volumes = [row["volume"] for row in app.dock.measure_tool.rows().values()]
    assert volumes == pytest.approx([4 / 3 * np.pi * 11**3] * 2, rel=0.12)
    app.viewer.dims.ndisplay = 3
    app.wait()
    assert np.unique(app.viewer.layers["cells volume"].data).tolist() == [0, 1, 2]
    app.press("Undo")
    assert not app.viewer.layers["cells volume"].data.any()


def test_a_track_is_broken_joined_and_deleted_by_clicks(start):
    frames = [sum(disc((90, 120), (row, 20 + 4 * t), 9) for row in (25, 65)) for t in range(6)]
    film = np.stack(frames) + np.random.default_rng(0).normal(0, 0.05, (6, 90, 120))
    app = start(film, axis_labels=("T", "Y", "X"))
    app.press("Whole stack")
    whole = spans(app)
    assert list(whole.values()) == [list(range(6))] * 2
    assert len(app.viewer.layers["cells tracks"].data) == 12

    def click_at(frame, row, **options):
        app.viewer.dims.set_point(0, frame)
        app.click((row, 20 + 4 * frame), **options)

    click_at(4, 25)
    (label,) = {region.label for region in app.document.selection}
    assert len(app.document.selection) == 6
    app.press("Break here")
    assert (spans(app)[label], spans(app)[3]) == ([0, 1, 2, 3], [4, 5])
    app.press("Whole stack")  # the correction stays, and the other track is made again
    assert (spans(app)[label], spans(app)[3], len(spans(app))) == ([0, 1, 2, 3], [4, 5], 3)
    app.key("Escape")  # a click inside the selected track would cut into it
    click_at(4, 25)
    click_at(1, 25, modifier=SHIFT)
    app.press("Division")
    app.press("Whole stack")
    assert app.viewer.layers["cells tracks"].graph == {3: [label]}
    app.key("Escape")
    click_at(5, 25)
    click_at(0, 25, modifier=SHIFT)
    app.press("Join")
    assert spans(app) == whole and app.document.work.objects[label].mother is None
    app.viewer.dims.set_point(0, 2)
    app.press("Delete onward")
    app.press("Whole stack")
    assert spans(app)[label] == [0, 1] and len(spans(app)) == 2
    app.press("Undo")
    app.key("Z", CONTROL)
    assert spans(app) == whole
    click_at(3, 65)
    app.key("R")
    assert list(spans(app)) == [label]
    app.press("Whole stack")  # what was rejected does not come back
    assert list(spans(app).values()) == [list(range(6))]
