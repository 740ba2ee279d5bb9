"""Find more like these, the live preview, and a Stop that keeps what was learnt."""

import numpy as np
from scenes import circle, disc, discs

import topotrace as tt
from topotrace.gui.tools import training_job

SHAPE = (200, 200)
PLACES = [(25 + 50 * row, 25 + 50 * column) for row, column in np.ndindex(4, 4)]


def test_five_dark_discs_find_the_other_dark_ones_and_no_bright_one(start_model):
    dark, bright = PLACES[::2], PLACES[1::2]
    image = sum(disc(SHAPE, at, 13) for at in bright) - sum(disc(SHAPE, at, 13) for at in dark)
    app = start_model(image + np.random.default_rng(0).normal(0, 0.1, SHAPE))
    assert not app.dock.buttons["Find more like these"].isEnabled()
    app.accept(*(tt.Region(circle(at, 13)) for at in dark[:5]))
    app.document.commit(app.document.work.reject([tt.Region(circle(bright[0], 13))]))
    app.press("Find more like these")
    middles = [region.polygon.centroid.coords[0] for region in app.document.candidates]
    assert sorted(map(tuple, np.round(np.divide(middles, 25)) * 25)) == dark[5:]
    assert len(app.accepted) == 5 and app.dock.model_note.isVisible()


def test_a_training_is_previewed_and_stop_keeps_what_was_learnt(start_model, monkeypatch):
    monkeypatch.setattr(training_job, "_PREVIEW_SECONDS", 0.5)
    app = start_model(discs(), "Train")
    app.accept(*tt.segment(discs()))
    app.dock.complete.setChecked(True)
    app.set("train", learner="network")
    app.press("Train", wait=False)
    app.until(lambda: "cells learnt" in app.viewer.layers)
    preview = app.viewer.layers["cells learnt"]
    app.until(lambda: preview.get_value((40, 40), world=True) > 0.5 > preview.data[0, 0])
    app.press("Stop")
    assert app.session.workspace.model.objects == 4 and not preview.visible
    assert "4 objects" in app.dock.summary.text()
