"""Find more like these, the live preview, and a Stop that keeps what was learnt."""

import numpy as np
import pytest
from scenes import circle, disc, discs

import topotrace as tt
from topotrace.gui.tools import training_job
from topotrace.gui.tools.calibrating import CalibrateTool
from topotrace.learning import fine_tuning, training_run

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
    assert len(app.accepted) == 5 and "5 objects" in app.dock.model_note.text()


def test_a_training_is_previewed_and_stop_keeps_what_was_learnt(start_model, monkeypatch):
    monkeypatch.setattr(training_job, "_PREVIEW_SECONDS", 0.5)
    monkeypatch.setattr(fine_tuning, "_STEPS", 2000)  # so that it cannot end before the Stop
    app = start_model(discs(), "Train")
    app.accept(*tt.segment(discs()))
    app.dock.complete.setChecked(True)
    app.set("train", learner="network")
    app.press("Train", wait=False)
    guides = app.session.view.guides.parts
    app.until(lambda: "learnt" in guides)

    def opacity_at(*point):
        _, pixels, grid = guides["learnt"]
        return pixels[tuple(grid.from_image(np.array(point)).round().astype(int))][3]

    app.until(lambda: opacity_at(40, 40) > 127 * training_job._PREVIEW_OPACITY > opacity_at(1, 1))
    app.press("Stop")
    assert app.session.workspace.model.objects == 4 and "learnt" not in guides
    assert "4 objects" in app.dock.summary.text()


def test_each_press_goes_on_from_the_last_and_train_longer_takes_more_steps(
    start_model, monkeypatch
):
    trainings = []

    class Training(fine_tuning.FineTuning):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.steps = 2
            trainings.append(self)

    monkeypatch.setattr(training_run, "FineTuning", Training)
    app = start_model(discs())
    app.accept(*tt.segment(discs())[:2])
    app.press("Find more like these")
    app.open("Train")
    for button in ("Train", "Train longer"):
        last = app.session.workspace.model.network
        app.press(button)
        assert trainings[-1].start.weights is last.weights
    assert [each.done for each in trainings] == [2, 2, 8]


def test_a_model_follows_the_pixel_size_that_is_typed(start_model):
    app = start_model(discs(), "Train")
    app.accept(*tt.segment(discs()))
    app.set("train", learner="densities")
    app.session.tool(CalibrateTool).set_pixel_size(0.5, "micrometer")
    app.press("Train")
    assert not app.dock.buttons["Train longer"].isEnabled()
    app.session.tool(CalibrateTool).set_pixel_size(400, "nanometer")
    app.open("Trace")
    app.press("Propose")
    image = app.dock.propose_tool.last.pool.image
    assert app.session.workspace.model.zoom_in(image) == pytest.approx(1.25)
