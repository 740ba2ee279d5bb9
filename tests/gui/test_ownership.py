"""A gesture changes only the jobs, regions and files that it is aimed at."""

import threading

import numpy as np
from app_model.types import KeyBinding, KeyCode, KeyMod
from driver import RIGHT
from scenes import CENTRES, circle, disc, discs, drifting_ring, plate

import topotrace as tt
from topotrace.gui.session.jobs import JobRunner
from topotrace.gui.tools.bindings import Bindings
from topotrace.gui.tools.cutting import jobs
from topotrace.workspace.marks import Start


def endless():
    while True:
        threading.Event().wait(0.01)
        yield


def test_a_displaced_job_cleans_up(qtbot):
    runner, calls = JobRunner(), []
    runner.start(endless, calls.append, clean_up=lambda: calls.append("cleaned"))
    runner.start(lambda: "second", calls.append)
    qtbot.waitUntil(lambda: not runner.busy)
    assert calls == ["cleaned", "second"]


def test_a_job_outlives_other_images_docks_stops_and_imports(start_model, choose_file, tmp_path):
    app = start_model(discs(), "Train")
    training = app.dock.tool.runner
    training.start(endless, print)
    app.open("Trace")
    app.accept(tt.Region(circle(CENTRES[3], 9)), wait=False)
    app.set("refine", tolerance=0, max_steps=10**9)
    app.dock.refresh()
    app.press("Refine", wait=False)
    view, refining = app.session.view, app.dock.refine_tool.runner
    tt.write_regions(tmp_path / "a.geojson", [plate()])
    choose_file(tmp_path / "a.geojson")
    app.press("Import", wait=False)
    app.until(lambda: len(app.accepted) == 2 and view.live.showing)
    app.viewer.layers.remove(app.viewer.add_image(discs()))
    app.open("TopoCut")
    app.frame.close()
    assert refining.busy
    app.open("Trace").refresh()
    app.press("Stop", wait=False)
    assert not view.live.showing and sorted(r.area > 400 for r in app.accepted) == [True, True]
    app.viewer.layers.clear()
    assert training.busy


def test_export_asks_once_about_every_file(start_model, choose_file, answer, tmp_path):
    app = start_model(discs())
    app.accept(plate())
    own = [tmp_path / name for name in ("a.labels.tif", "a.recipe.json")]
    for path in own:
        path.write_text("mine")
    choose_file(tmp_path / "a.geojson")
    asked = answer("No")
    app.press("Export")
    assert len(asked) == 1 and all(path.name in asked[0] for path in own)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(own, "mine")
    answer("Yes")
    app.press("Export")
    assert tt.read_regions(own[0])[0].area == 1400


def test_a_dab_trims_the_region_under_it_and_revives_nothing(start):
    shape = (160, 180)
    image = disc(shape, (80, 70), 40) + disc(shape, (80, 150), 12)
    app = start(image + np.random.default_rng(0).normal(0, 0.03, shape))
    app.press("Propose")
    app.press("Accept all")
    app.click((80, 150), RIGHT)
    (before,) = app.accepted
    app.open("TopoCut")
    app.press("Background")
    app.drag((76, 34), (80, 34), (84, 34))
    app.press("Cut")
    (after,) = app.accepted
    assert after.label == before.label and abs(after.area / before.area - 1) < 0.05
    assert not tt.to_labels([after], shape)[80, 34]


def test_what_is_rejected_or_undone_during_a_cut_stays_so(start_model, monkeypatch):
    app, go = start_model(discs(), "TopoCut"), threading.Event()
    traced = jobs.from_labels
    monkeypatch.setattr(jobs, "from_labels", lambda *a, **k: go.wait() and traced(*a, **k))
    app.accept(tt.Region(circle(CENTRES[0], 20)), tt.Region(circle(CENTRES[1], 16)))
    before = app.accepted
    app.pick(app.dock.start, str(Start.REGIONS))
    app.press("Cut", wait=False)
    app.press("Undo", wait=False)
    assert app.accepted == before
    app.press("Cut", wait=False)
    app.document.commit(app.document.work.reject(before[:1]))
    go.set()
    app.wait()
    assert [(region.label, region in before) for region in app.accepted] == [(2, False)]


def test_an_example_counts_once_and_only_while_it_has_regions(start_model):
    app = start_model(discs(), "Train")
    app.accept(tt.Region(circle(CENTRES[0], 22)))
    app.set("train", learner="densities")
    app.press("Train")
    app.viewer.layers["cells"].name = "renamed"
    app.press("Train")
    assert app.session.workspace.model.images == 1
    app.document.commit(app.document.work.reject(app.accepted))
    assert app.dock.tool.examples == []


def test_new_pixels_end_what_was_found_in_the_old(start_model):
    app = start_model(discs())
    app.press("Propose")
    app.click(CENTRES[0])
    app.viewer.layers["cells"].data = discs() + 5
    app.wait()
    assert app.document.candidates == [] and app.dock.propose_tool.last is None
    assert len(app.accepted) == 1


def test_carry_goes_on_in_the_3d_view(start):
    app = start(drifting_ring()[0], rgb=False)
    for button in ("Propose", "Accept all"):
        app.press(button)
    app.press("Carry", wait=False)
    app.viewer.dims.ndisplay = 3
    app.wait()
    assert len(app.accepted) == 7


def test_the_keys_are_the_systems_own(start):
    """`CtrlCmd` is Cmd on a Mac, whose delete key is Backspace."""
    app = start(discs())
    app.press("Propose")
    assert KeyMod.CtrlCmd | KeyCode.KeyZ in app.session.tool(Bindings).undo_keys
    keymap = app.viewer.layers["cells candidates"].keymap
    assert KeyBinding.from_int(KeyMod.CtrlCmd | KeyCode.KeyZ) in keymap
    app.key("Down")
    app.key("Backspace")
    assert len(app.document.work.rejected) == 1
