"""Results of colour images from earlier versions never share a table with today's scale."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from batches import InProcess, correct

import topotrace as tt
from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch
from topotrace.io.images import open_image

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def out(tmp_path):
    shutil.unpack_archive(FIXTURES / "format-2-stains.results.zip", tmp_path)
    return tmp_path / "out"


def run(out):
    job = Job(Results(out), tt.load_job(out / "a.recipe.json"))
    return list(run_batch(find_inputs([out.parent / "in"]), job, InProcess()))


def haematoxylin(out):
    with (out / "measurements.csv").open(encoding="utf-8-sig") as file:
        return {row["image"]: float(row["mean_haematoxylin"]) for row in csv.DictReader(file)}


def todays(out):
    pixels = open_image(out.parent / "in/a.tif").read_all()
    (row,) = tt.measure(tt.read_regions(out / "a.geojson"), pixels, rgb=True)
    return pytest.approx(row["mean_haematoxylin"], abs=1e-4)


def test_stains_are_measured_anew_once_in_the_same_outlines(out):
    (before,) = tt.read_regions(out / "a.geojson")
    assert haematoxylin(out)["a"] != todays(out)
    (report,) = run(out)
    assert "already done" in report.words and "measured anew" in report.words
    assert haematoxylin(out) == {"a": todays(out)}
    assert np.array_equal(tt.read_regions(out / "a.geojson")[0].outline, before.outline)
    assert [report.words for report in run(out)] == ["1 object, already done"]


def test_a_correction_brings_the_other_results_to_its_scale(out):
    for name in ("a.geojson", ".topotrace/a.json", ".topotrace/written/segment/a.json"):
        text = (out / name).read_bytes()
        (out / name.replace("a.", "b.")).write_bytes(text.replace(b'"a.', b'"b.'))
    result = OpenResult(Results(out), "b")
    correct(result, result.regions)
    assert haematoxylin(out) == {"a": todays(out), "b": todays(out)}


def test_a_result_that_cannot_be_measured_anew_stays_out_of_a_table_of_new_ones(out):
    shutil.copy(out.parent / "in/a.tif", out.parent / "in/b.tif")
    (out / "a.geojson").write_bytes(edited := (out / "a.geojson").read_bytes() + b" ")
    assert [report.name for report in run(out) if report.failed] == ["a.tif"]
    assert list(haematoxylin(out)) == ["b"] and (out / "a.geojson").read_bytes() == edited
