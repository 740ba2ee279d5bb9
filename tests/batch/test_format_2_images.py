"""Results that version 0.2.0 made of files whose series or planes are read otherwise now.

Each plane has one disc, in a place of its own, and one outline inside that disc.
"""

import csv
import shutil
from pathlib import Path

import pytest
from batches import InProcess, correct

import topotrace as tt
from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import run_batch

pytest.importorskip("liffile")
pytest.importorskip("pydicom")

FIXTURES = Path(__file__).parents[1] / "fixtures"
DISCS = {
    "twice_series1": [120],
    "twice_series2": [220],
    "scan_Region_position1": [120],
    "scan_Region_position2": [220],
    "shuffled": [1010, 2010, 3010],
    "dose": [1.01, 2.01, 3.01],
}


@pytest.fixture
def out(tmp_path):
    shutil.unpack_archive(FIXTURES / "format-2-images.results.zip", tmp_path)
    return tmp_path / "out"


def values_inside(result):
    image = result.image
    return [tt.measure([x], image.read(x.lies_in))[0]["mean"] for x in result.regions]


def means(out, stem):
    with (out / "measurements.csv").open(encoding="utf-8-sig") as file:
        return [float(row["mean"]) for row in csv.DictReader(file) if row["image"] == stem]


def run(out, name, **options):
    recipe = tt.load_recipe(out / "dose.recipe.json").with_options(**options)
    job = Job(Results(out), {None: tt.Group(recipe)})
    return list(run_batch([out.parent / "in" / name], job, InProcess()))


@pytest.mark.parametrize("stem", DISCS)
def test_a_result_opens_on_its_own_pixels_before_and_after_a_correction(out, stem):
    for _ in range(2):
        result = OpenResult(Results(out), stem)
        assert values_inside(result) == pytest.approx(DISCS[stem])
        correct(result, result.regions)
        assert means(out, stem) == pytest.approx(DISCS[stem])


@pytest.mark.parametrize("stem", ["shuffled", "dose"])
def test_a_scan_resumes_in_todays_units_and_a_new_job_keeps_a_corrections_planes(out, stem):
    assert "already done" in run(out, f"{stem}.dcm")[0].words
    assert means(out, stem) == pytest.approx(DISCS[stem])
    result = OpenResult(Results(out), stem)
    correct(result, result.regions)
    assert "corrected by hand" in run(out, f"{stem}.dcm", count=2)[0].words
    assert means(out, stem) == pytest.approx(DISCS[stem])


def test_the_first_multiscales_resumes_as_the_image_and_the_second_still_opens(out):
    first, second = run(out, "twice.zarr")
    assert first.words == "1 object, already done" and "second copy" in second.words
    assert values_inside(OpenResult(Results(out), "twice")) == pytest.approx([120])
    assert values_inside(OpenResult(Results(out), "twice_series2")) == pytest.approx([220])
