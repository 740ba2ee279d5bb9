"""A folder that version 0.1.0 made: `a` has three objects, and `b` was corrected to two."""

import json
import os
import shutil
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
from batches import contents, correct, counts, run, save_discs
from typer.testing import CliRunner

import topotrace as tt
from topotrace.batch.corrections import OpenResult
from topotrace.batch.records import read_rows
from topotrace.batch.results import Results
from topotrace.cli import app
from topotrace.io import formats

FIXTURES = Path(__file__).parents[1] / "fixtures"
MADE = 1_700_000_000  # the images' time, which their fingerprints hold
RESUMED = ["3 objects, already done", "2 objects, corrected by hand"]


@pytest.fixture
def study(tmp_path):
    shutil.unpack_archive(FIXTURES / "format-1.results.zip", tmp_path)
    for path in tmp_path.rglob("*"):
        os.utime(path, (MADE, MADE))
    return tmp_path


def rewrite(path, old, new):
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize("name", ["in", "renamed"])
def test_it_resumes_under_a_later_version_and_changes_no_file(study, monkeypatch, name):
    monkeypatch.setattr(formats, "version", lambda _: "9.0")
    source, before = (study / "in").rename(study / name), contents(study / "out")
    for _ in range(2):
        assert [report.words for report in run(source, study / "out")] == RESUMED
    assert contents(study / "out") == before
    run(source, study / "out", count=1)
    assert counts(study / "out") == {"a": 1, "b": 2}


def test_it_resumes_with_its_model(study):
    model = FIXTURES / "format-1.topomodel"
    words = ["segment", study / "in/a.png", "--out", study / "trained", "--model", model]
    assert "already done" in CliRunner().invoke(app, list(map(str, words))).output


def test_a_setting_that_a_record_lacks_takes_its_default(study):
    run(study / "in", study / "out")
    rewrite(study / "out/.topotrace/a.json", '"sigma_value": null, ', "")
    assert [report.words for report in run(study / "in", study / "out")] == RESUMED


def test_a_copy_that_lost_its_times_counts_nothing_twice(study):
    source = (study / "in").rename(study / "copy")
    for path in source.iterdir():
        path.touch()
    assert not any(report.failed for report in run(source, study / "out"))
    assert counts(study / "out") == {"a": 3, "b": 2}


def test_another_image_of_the_same_name_gets_no_correction(study):
    shutil.rmtree(study / "in")
    run(save_discs(study / "other/b.png", 4), study / "out")
    assert counts(study / "out") == {"other_b_png": 4}
    assert len(tt.read_regions(study / "out/b.geojson")) == 2


def test_records_from_windows_open_and_lose_their_backslashes(study):
    rewrite(record := study / "out/.topotrace/a.json", "../in/a.png", r"..\\in\\a.png")
    (study / "out/.topotrace/._a.json").write_bytes(b"\0\5\26\7")  # by way of a Mac
    result = OpenResult(Results(study / "out"), "a")
    assert correct(result, result.regions[:1]) == []
    assert counts(study / "out") == {"a": 1, "b": 2}
    assert json.loads(record.read_text().splitlines()[0])["source"] == "../in/a.png"


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("a.geojson", lambda path: tt.write_regions(path, tt.read_regions(path))),
        ("a.geojson", lambda path: rewrite(path, '"name": "1"', '"name": "mine"')),
        ("a.rois.zip", lambda path: tt.write_regions(path, tt.read_regions(path)[:1])),
        ("a.recipe.json", lambda path: rewrite(path, '"count": null', '"count": 7')),
    ],
)
def test_an_edited_file_is_kept_even_if_its_time_does_not_tell(study, name, edit):
    edit(path := study / "out" / name)
    os.utime(path, (MADE, MADE))
    edited = path.read_bytes()
    report = run(study / "in", study / "out", count=1)[0]
    assert report.failed and f"Kept {name} in" in report.words and path.read_bytes() == edited


def test_an_edited_table_is_kept(study):
    rewrite(table := study / "out/measurements.csv", "pixel", "px")
    with pytest.raises(tt.TopoTraceError, match=r"Kept measurements\.csv"):
        run(study / "in", study / "out")
    assert "px" in table.read_text("utf-8")


def test_a_record_of_a_later_format_is_refused(study):
    rewrite(study / "out/.topotrace/a.json", '{"source"', '{"format": 99, "source"')
    before = contents(study / "out")
    with pytest.raises(tt.TopoTraceError, match="newer TopoTrace"):
        run(study / "in", study / "out")
    assert contents(study / "out") == before


def test_a_result_of_a_colour_image_gets_todays_stains_in_the_same_outlines(study):
    iio.imwrite(study / "in/b.png", np.dstack([iio.imread(study / "in/b.png")] * 3))
    rewrite(record := study / "out/.topotrace/b.json", '"mean":', '"mean_3": 0, "mean":')
    (study / "out/measurements.csv").unlink()
    before = [region.area for region in tt.read_regions(study / "out/b.geojson")]
    assert "corrected by hand" in run(study / "in", study / "out")[1].words
    assert [row["area"] for row in read_rows(record)] == pytest.approx(before)
    assert all(row["mean_DAB"] > 0 for row in read_rows(record))
