"""Sequences in which one gesture could undo or confuse the work of an earlier one."""

import threading

import imageio.v3 as iio
import numpy as np
from scenes import CENTRES, circle, discs, plate

import topotrace as tt
from topotrace.curves.plane import Plane
from topotrace.gui.tools.carrying import _with_carried
from topotrace.gui.tools.cutting import jobs
from topotrace.gui.tools.cutting.requests import from_strokes
from topotrace.workspace.marks import Marks
from topotrace.workspace.work import Work


def test_next_object_during_a_cut_keeps_that_cut_for_good(start_model, monkeypatch):
    app, go = start_model(discs(), "TopoCut"), threading.Event()
    traced = jobs.from_labels
    monkeypatch.setattr(jobs, "from_labels", lambda *a, **k: go.wait() and traced(*a, **k))
    for centre in CENTRES[:2]:
        box = tt.Region(circle(centre, 28))
        marks = app.document.work.marks
        app.document.commit(app.document.work.with_marks(Marks(boxes=(box,), result=marks.result)))
        app.press("Cut", wait=False)
        app.press("Next object", wait=False)
        go.set()
        app.wait()
    assert list(app.document.work.objects) == [1, 2]


def test_a_3d_cut_does_not_replace_that_of_another_time_point(start_model):
    app = start_model(np.zeros((2, 3, *discs().shape)), rgb=False)
    app.accept(*(plate().placed(Plane.at((0, z))).labelled(1) for z in range(3)))
    marks = Marks(boxes=(plate().placed(Plane.at((0, 1))),), result=app.accepted)
    app.document.commit(app.document.work.with_marks(marks))
    for time, count in ((0, 3), (1, 0)):
        app.viewer.dims.set_point(0, time)
        assert len(from_strokes(app.session, in_3d=True).earlier_result()) == count


def test_a_slice_that_is_rejected_during_carry_stays_so():
    before = Work().accept([plate().replace(label=1, plane=(z,), carried=z > 0) for z in range(3)])
    first, *stale = before.accepted
    found = {region.lies_in: [region] for region in stale}
    work = _with_carried(before.reject(stale[:1]), before, found, set(stale), first.lies_in)
    assert [region.plane for region in work.accepted] == [(0,), (2,)]


def test_an_example_follows_its_image_when_that_is_located(start_model, choose_file, tmp_path):
    iio.imwrite(tmp_path / "a.png", (discs() > 0.5).astype(np.uint8))
    app = start_model(dock="Train")
    app.viewer.open(tmp_path / "a.png")
    app.accept(plate())
    app.press("Add accepted")
    app.dock.save_tool.save(tmp_path / "p.topotrace")
    app.wait()
    choose_file((tmp_path / "a.png").rename(tmp_path / "moved.png"))
    later = start_model(dock="Train")
    later.dock.save_tool.open(tmp_path / "p.topotrace")
    later.press("Locate…")
    assert later.dock.tool.listed_views == [later.session.view]


def test_outlines_past_the_last_slice_are_refused(start_model, choose_file, tmp_path):
    app = start_model(np.stack([discs()] * 2), rgb=False)
    choose_file(tmp_path / "a.geojson")
    for last, count in ((2, 0), (1, 2)):
        tt.write_regions(tmp_path / "a.geojson", [plate().replace(plane=(z,)) for z in (0, last)])
        app.press("Import")
        assert len(app.accepted) == count and ("lacks" in app.status) == (not count)
