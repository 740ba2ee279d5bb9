"""Files that hold several images."""

import json

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from batches import InProcess, counts, run, save_discs
from typer.testing import CliRunner

from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import run_batch
from topotrace.cli import app
from topotrace.io.images import open_image
from topotrace.jobs.groups import Group

ALL = {"a_left": 1, "a_middle": 2, "a_right": 3}


@pytest.fixture
def plate(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=True) as writer:
        for stem, count in ALL.items():
            pixels = iio.imread(save_discs(tmp_path / "discs.png", count))
            writer.write(pixels, metadata={"Name": stem.removeprefix("a_")})
    return tmp_path / "a.tif"


def test_each_series_is_done_corrected_and_resumed_under_its_own_name(plate, tmp_path):
    out = tmp_path / "out"
    reports = run(plate, out)
    assert counts(out) == ALL and (reports[1].name, reports[1].total) == ("a.tif middle", 3)
    result = OpenResult(Results(out), "a_right")
    assert result.image.series == "right"
    result.correct(result.regions[:1])
    words = [report.words for report in run(plate.rename(tmp_path / "b.tif"), out)]
    assert words == [
        "1 object, already done",
        "2 objects, already done",
        "1 object, corrected by hand",
    ]
    assert counts(out) == {"b_left": 1, "b_middle": 2, "b_right": 1}


def test_each_series_can_be_tiled(plate, tmp_path):
    list(run_batch([plate], Job(Results(tmp_path / "out"), {None: Group()}, tile=48), InProcess()))
    assert counts(tmp_path / "out") == ALL


def test_a_record_that_names_no_series_is_of_the_first(plate, tmp_path, monkeypatch):
    results = Results(tmp_path / "out")
    with monkeypatch.context() as first_only:
        first_only.setattr("topotrace.io.images._named", lambda found: {None: found[0]})
        run(plate, results.folder)
    assert OpenResult(results, "a").image.series == "left"
    assert "already done" in run(plate, results.folder)[0].words
    assert counts(results.folder) == {"a": 1, "a_middle": 2, "a_right": 3}
    assert json.loads(results.record_path("a").read_text().splitlines()[0])["series"] == "left"


def test_cut_does_not_take_the_first_series(plate, tmp_path):
    done = CliRunner().invoke(app, ["cut", str(plate), "--labels", "--out", str(tmp_path / "out")])
    assert done.exit_code == 1 and "holds 3 images" in done.output


def test_a_repair_keeps_the_files_pixel_size(tmp_path):
    mask = np.pad(np.ones((40, 40), np.uint8), 5)
    path, out = tmp_path / "a.tif", tmp_path / "out"
    tifffile.imwrite(path, mask, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    done = CliRunner().invoke(app, ["cut", str(path), "--labels", "--out", str(out)])
    assert done.exit_code == 0, done.output
    assert open_image(out / "a.labels.tif").scale == (0.25, 0.25)


def test_a_mask_in_colour_can_be_repaired(tmp_path):
    picture = np.zeros((30, 60, 3), np.uint8)
    picture[5:25, 5:25, 0] = picture[5:25, 35:55, 1] = 200
    iio.imwrite(path := tmp_path / "a.png", picture)
    done = CliRunner().invoke(app, ["cut", str(path), "--labels", "--out", str(tmp_path / "out")])
    assert done.exit_code == 0, done.output
    assert tifffile.imread(tmp_path / "out/a.labels.tif").max() == 2
