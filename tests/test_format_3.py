"""One file of each kind, as format 3 was first written. Every later version must open them."""

import csv
import shutil
from pathlib import Path

import numpy as np
from batches import InProcess, counts
from scenes import disc_labels, discs

import topotrace as tt
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch
from topotrace.io.models import digest
from topotrace.workspace.project_file import load_project

FIXTURES = Path(__file__).parent / "fixtures"


def test_the_recipe_keeps_its_steps_and_its_evidence():
    recipe = tt.load_recipe(FIXTURES / "format-3.recipe.json")
    image = recipe.image
    assert (image.z_step, image.z_unit, image.frame_interval) == (2, "micrometer", 30)
    assert (recipe.propose.evidence, recipe.propose.sigma_value) == ("network", 5)


def test_the_model_outlines_its_kind():
    model = tt.load_model(FIXTURES / "format-3.topomodel")
    assert (model.channel_names, model.images, model.objects) == (("DAPI", "actin"), 1, 4)
    regions = tt.segment(np.dstack([discs(), discs()[::-1, ::-1]]), model=model)
    scores = tt.evaluate(tt.to_labels(regions, disc_labels().shape), disc_labels())
    assert scores["f1"] == 1 and scores["dice"] > 0.95


def test_the_project_opens_whole():
    project = load_project(FIXTURES / "format-3.topotrace")
    (image,), nuclei = project.images, project.groups["nuclei"]
    objects = [(x.label, x.group, x.plane, x.mother, x.area) for x in image.work.accepted]
    assert objects == [
        (1, "nuclei", (0,), None, 100),
        (2, "nuclei", (1,), 1, 16),
        (3, "nuclei", (1,), 1, 16),
        (5, None, (0,), None, 396),
    ]
    assert (image.work.accepted[0].name, image.work.accepted[0].category) == ("first", "positive")
    assert (len(image.work.rejected), image.work.next_id, project.group) == (1, 9, "nuclei")
    assert (image.axes.names, image.axes.scale) == ("TYX", (30, 0.5, 0.5))
    assert np.array_equal(image.layers[0].pixels.ravel(), np.arange(2 * 24 * 24) % 251)
    assert project.groups[None].recipe.propose.evidence == "image"
    assert nuclei.recipe == tt.load_recipe(FIXTURES / "format-3.recipe.json")
    assert digest(nuclei.model) == digest(tt.load_model(FIXTURES / "format-3.topomodel"))


def test_the_batch_results_resume_with_their_correction(tmp_path):
    """`b` was corrected from four nuclei and cells to two."""
    shutil.unpack_archive(FIXTURES / "format-3.results.zip", tmp_path)
    out = tmp_path / "out"

    def table():
        with (out / "measurements.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    before, job = table(), Job(Results(out), tt.load_job(tmp_path / "job.recipe.json"))
    assert [x.words for x in run_batch(find_inputs([tmp_path / "in"]), job, InProcess())] == [
        "3 nuclei, 3 cells, already done",
        "2 nuclei, 2 cells, corrected by hand",
    ]
    assert table() == before and counts(out) == {"a": 6, "b": 4}
    assert "with network" in Results(out).record("a").outlined_by[0]


def test_an_experiment_resumes_with_its_region_formula_filter_and_classes(tmp_path, monkeypatch):
    """Of two and four discs, the fourth lies outside the region, and a filter drops the first."""
    shutil.unpack_archive(FIXTURES / "format-3-experiment.results.zip", tmp_path)
    monkeypatch.chdir(tmp_path)  # the job names its file of regions by a relative path
    out, groups = tmp_path / "out", tt.load_job(tmp_path / "job.recipe.json")
    figure = groups[None].recipe.figure
    assert figure.show_ids and [channel.visible for channel in figure.display] == [True, False]
    reports = run_batch(find_inputs([tmp_path / "in"]), Job(Results(out), groups), InProcess())
    assert ["already done" in report.words for report in reports] == [True, True]
    table = tt.to_dataframe(out / "measurements.csv").dropna(subset="ratio")
    assert list(table["condition"]) == ["control", "treated", "treated"]
    assert list(table["class"]) == ["middle", "high", "high"]
    assert np.allclose(table["ratio"] * [20, 40, 40], 213.5, atol=1)
