import csv
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import psutil
import pytest
import tifffile
import zarr
from scenes import discs
from typer.testing import CliRunner

import topotrace as tt
from topotrace import samples
from topotrace.batch.runner import Runner
from topotrace.cli import app

IMAGE = np.clip(200 * discs() + 20, 0, 255).astype(np.uint8)


def segment(*arguments):
    return CliRunner().invoke(app, ["segment", *map(str, arguments)])


def table(folder):
    with (folder / "measurements.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_folder_with_twins_and_a_bad_file_resumes_and_notices_new_settings(tmp_path):
    iio.imwrite(tmp_path / "a.png", IMAGE)
    tifffile.imwrite(
        tmp_path / "A.tif", IMAGE[:80], imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    (tmp_path / "bad.png").write_text("not an image")
    first = segment(tmp_path, "--out", tmp_path)
    assert first.exit_code == 1 and "bad.png: failed" in first.output
    rows = table(tmp_path)
    assert sorted(row["unit"] for row in rows) == ["micrometer"] * 2 + ["pixel"] * 4
    assert len(list(tmp_path.glob("*.overlay.png"))) == 2
    (tmp_path / "bad.png").unlink()
    again = segment(tmp_path, "--out", tmp_path)
    assert (
        again.exit_code == 0 and again.output.count("already done") == again.output.count("\n") == 2
    )
    tt.save_recipe(tmp_path / "r.json", tt.Recipe().with_options(count=1))
    assert (
        "already"
        not in segment(tmp_path, "--out", tmp_path, "--recipe", tmp_path / "r.json").output
    )
    assert len(table(tmp_path)) == 2


def test_a_killed_batch_keeps_what_was_finished_and_leaves_no_worker(tmp_path):
    for number in range(12):
        iio.imwrite(tmp_path / f"{number}.png", IMAGE)
    command = [sys.executable, "-m", "topotrace", "segment", tmp_path, "--out", tmp_path / "out"]
    command += ["--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        finished = [process.stdout.readline().split()[1] for _ in range(2)]
        workers = psutil.Process(process.pid).children()
        process.kill()
        process.stdout.read()  # ends only when every worker has let go of the pipe
    assert workers
    output = segment(tmp_path, "--out", tmp_path / "out").output
    assert all(f" {name} 4 objects, already done" in output for name in finished)
    assert len(table(tmp_path / "out")) == 48


@pytest.mark.skipif(sys.platform == "win32", reason="there, a process ends at once")
def test_a_terminated_batch_writes_the_tables_of_what_it_finished(tmp_path):
    for number in range(40):
        iio.imwrite(tmp_path / f"{number}.png", IMAGE)
    out = tmp_path / "out"
    command = [sys.executable, "-m", "topotrace", "segment", tmp_path, "--out", out]
    with subprocess.Popen([*command, "--workers", "1"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == 130 and 4 <= len(table(out)) < 160
    assert "The last run stopped" in (out / "TABLES_INCOMPLETE.txt").read_text()


def test_a_task_that_kills_its_worker_fails_alone():
    tasks = ["1", "__import__('os')._exit(1)", "1 / 0", "4", "5"]
    with Runner(2) as runner:
        outcomes = dict(runner.map(eval, tasks))
    assert [outcomes[task] for task in ("1", "4", "5")] == [1, 4, 5]
    assert "died" in str(outcomes[tasks[1]]) and isinstance(outcomes["1 / 0"], ZeroDivisionError)


def test_a_dask_cluster_gives_the_same(tmp_path):
    distributed = pytest.importorskip("distributed")
    iio.imwrite(tmp_path / "a.png", IMAGE)
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        result = segment(
            tmp_path, "--out", tmp_path / "out", "--scheduler", cluster.scheduler_address
        )
    assert result.exit_code == 0, result.output
    expected = tt.to_labels(tt.segment(IMAGE), IMAGE.shape)
    assert np.array_equal(tifffile.imread(tmp_path / "out/a.labels.tif"), expected)


def test_tiles_give_each_object_once_and_whole_and_planes_can_stay_apart(tmp_path):
    field = np.tile(IMAGE, (1, 4))
    tifffile.imwrite(tmp_path / "field.tif", field, tile=(64, 64), compression="zlib")
    zarr.save_array(tmp_path / "chunks.zarr", field)
    tifffile.imwrite(
        tmp_path / "stack.tif",
        np.stack([IMAGE, IMAGE[::-1]]),
        imagej=True,
        metadata={"axes": "ZYX"},
    )
    options = ("--tile", 128, "--link", "apart")
    assert segment(tmp_path, "--out", tmp_path / "out", *options).exit_code == 0
    whole = tt.to_labels(tt.segment(field), field.shape)
    for name in ("field", "chunks"):
        scores = tt.evaluate(tifffile.imread(tmp_path / f"out/{name}.labels.tif"), whole)
        assert scores["f1"] == 1 and scores["dice"] > 0.99
    stack = tifffile.imread(tmp_path / "out/stack.labels.tif")
    assert [np.unique(plane)[1:].tolist() for plane in stack] == [[1, 2, 3, 4], [5, 6, 7, 8]]
    row = next(
        row for row in table(tmp_path / "out") if row["image"] == "field" and row["id"] == "14"
    )
    centre = tuple(round(float(row[f"centre_{axis}"])) for axis in ("row", "column"))
    assert tifffile.imread(tmp_path / "out/field.labels.tif")[centre] == 14


def test_an_object_that_fills_a_large_picture_is_not_tiled(tmp_path):
    image, mask = samples.blurred_donut(), samples.donut_mask()
    tt.save_model(model := tmp_path / "m", tt.train([image], [mask], learner="densities"))
    iio.imwrite(tmp_path / "a.png", image)
    segment(tmp_path / "a.png", "--out", tmp_path / "out", "--model", model, "--tile", 128)
    assert [row["holes"] for row in table(tmp_path / "out")] == ["1"]
