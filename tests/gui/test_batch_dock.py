import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest
from driver import RIGHT
from qtpy.QtGui import QDesktopServices
from qtpy.QtTest import QTest

import topotrace as tt

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1.results.zip"
FIRST_DISC = (30, 22)


def show_result(start_model, choose_file, tmp_path):
    """Show `a` of folder A, which has three objects. Folder B is a copy, and `b` has two."""
    for name in "AB":
        shutil.unpack_archive(FIXTURE, tmp_path / name)
    app = start_model(dock="Batch")
    choose_file(tmp_path / "A/in")
    app.press("Images…")
    choose_file(tmp_path / "A/out")
    app.press("Results…")
    app.press("▶")
    return app


def counts(out):
    with (out / "measurements.csv").open(encoding="utf-8-sig") as file:
        rows = Counter(row["image"] for row in csv.DictReader(file))
    assert rows == {stem: len(tt.read_regions(out / f"{stem}.geojson")) for stem in "ab"}
    return [rows[stem] for stem in "ab"]


def keep_one(app):
    app.document.commit(app.document.work.without(app.accepted[1:]))


def test_a_correction_goes_where_its_result_came_from(start_model, choose_file, tmp_path):
    app = show_result(start_model, choose_file, tmp_path)
    (tmp_path / "A/in/b.png").unlink()
    app.press("▶")
    assert "b.png" in app.status
    choose_file(tmp_path / "B/out")
    app.press("Results…")
    QTest.keyClicks(app.dock.axes, "CYX")
    app.click(FIRST_DISC, RIGHT)
    assert counts(tmp_path / "A/out") == [2, 2] and counts(tmp_path / "B/out") == [3, 2]
    app.dock.tool.set_fields(axes="ZYX")
    app.dock.refresh()
    assert app.dock.axes.text() == "ZYX"


def test_a_correction_and_steps_during_a_run_stop_nothing_and_stay(
    start_model, choose_file, tmp_path
):
    app = show_result(start_model, choose_file, tmp_path)
    app.set("choose", count=2)
    app.press("Run", wait=False)
    keep_one(app)
    for _ in range(2):
        app.press("▶", wait=False)
    app.wait()
    assert "The batch is done" in app.status
    assert len(app.accepted) == 1 and counts(tmp_path / "A/out") == [1, 2]


@pytest.mark.parametrize(
    "leave", [lambda app: app.viewer.layers.clear(), lambda app: app.frame.close()]
)
def test_a_waiting_correction_is_written_on_leaving(start_model, choose_file, tmp_path, leave):
    app = show_result(start_model, choose_file, tmp_path)
    keep_one(app)
    leave(app)
    assert len(tt.read_regions(tmp_path / "A/out/a.geojson")) == 1
    app.wait()  # the tables follow in the background
    assert counts(tmp_path / "A/out") == [1, 2]


def test_log_and_list_count_alike_and_the_report_has_the_last_correction(
    start_model, choose_file, tmp_path, monkeypatch
):
    shutil.unpack_archive(FIXTURE.with_name("format-2.results.zip"), tmp_path)
    app = start_model(dock="Batch")
    app.dock.tool.set_fields(images=tmp_path / "in", out=tmp_path / "out")
    choose_file(tmp_path / "job.recipe.json")
    for button in ("Load recipe", "Run", "▶"):
        app.press(button)
    assert "a.png: 3 nuclei, 3 cells, already done" in app.dock.log.toPlainText()
    assert app.dock.results.item(0).text() == "a: 3 nuclei (3 positive), 3 cells"
    pages = []
    monkeypatch.setattr(
        QDesktopServices, "openUrl", lambda url: pages.append(Path(url.toLocalFile()).read_bytes())
    )
    keep_one(app)
    app.press("Report")
    assert len(pages) == 1 and b"2 of them corrected" in pages[0]
    app.press("Undo")
    app.pick(app.dock.group, "cells")
    app.click(app.accepted[0].outline.mean(axis=0), RIGHT)
    app.dock.refresh()
    app.wait()
    assert app.dock.results.item(0).text().startswith("a: 2 nuclei (2 positive), 2 cells")


def test_a_deleted_id_is_not_given_again_after_stepping_away(start_model, choose_file, tmp_path):
    app = show_result(start_model, choose_file, tmp_path)
    keep_one(app)
    for button in ("▶", "◀"):
        app.press(button)
    app.accept(tt.Region([(0, 0), (0, 5), (5, 0)]))
    assert list(app.document.work.objects) == [1, 4]
