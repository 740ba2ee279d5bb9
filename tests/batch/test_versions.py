"""A batch says so when its results were outlined by different versions."""

import csv
import shutil
from pathlib import Path

import pytest
from batches import InProcess, correct, run, save_discs

import topotrace as tt
from topotrace.batch import versions
from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch

FIXTURES = Path(__file__).parents[1] / "fixtures"


def notes(out):
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        return {row["image"]: row.get("note", "") for row in csv.DictReader(file)}


def report_tells_of_a_mix(out):
    return versions.MIXED in (out / "report.html").read_text("utf-8")


def run_job(folder, groups):
    job = Job(Results(folder / "out"), groups)
    return [each.words for each in run_batch(find_inputs([folder / "in"]), job, InProcess())]


@pytest.fixture
def released(tmp_path):
    """The job of a folder from version 0.2.0, where `b` was corrected and `a` was not."""
    shutil.unpack_archive(FIXTURES / "format-2.results.zip", tmp_path)
    return tt.load_job(tmp_path / "job.recipe.json")


def test_an_image_added_to_earlier_results_is_told_apart(tmp_path, released):
    out = tmp_path / "out"
    run_job(tmp_path, released)
    assert not any(notes(out).values()) and not report_tells_of_a_mix(out)
    save_discs(tmp_path / "in/c.png", 2)
    assert [versions.MIXED in line for line in run_job(tmp_path, released)] == [False, False, True]
    earlier = {stem: "an earlier TopoTrace (0.2.0)" in note for stem, note in notes(out).items()}
    assert earlier == {"a": True, "b": True, "c": False}
    assert versions.weights_digest() in notes(out)["c"] and report_tells_of_a_mix(out)


def test_a_correction_keeps_its_version_when_the_rest_is_made_anew(tmp_path, released):
    out = tmp_path / "out"
    result = OpenResult(Results(out), "b")
    correct(result, result.regions)
    rule = {"column": "mean", "value": 100, "above": "bright", "below": "dim"}
    job = released | {"nuclei": tt.Group(tt.Recipe(classes={"rule": rule}))}
    run_job(tmp_path, job)
    assert "earlier" in notes(out)["b"] and "earlier" not in notes(out)["a"]
    run_job(tmp_path, job | {"spots": tt.Group()})
    assert "earlier" in notes(out)["b"] and versions.weights_digest() in notes(out)["b"]


@pytest.mark.parametrize(("evidence", "is_mixed"), [("network", True), ("image", False)])
def test_other_weights_matter_if_the_job_uses_them(tmp_path, monkeypatch, evidence, is_mixed):
    out = tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(versions, "weights_digest", lambda: "0ther")
        run(save_discs(tmp_path / "a.png", 1), out, evidence=evidence)
    (report,) = run(save_discs(tmp_path / "b.png", 2), out, evidence=evidence)
    assert (versions.MIXED in report.words) == report_tells_of_a_mix(out) == is_mixed
    assert ("network 0ther" in notes(out)["a"]) == is_mixed
