"""Stacks through the command and a script: linked ids, their tables, and the pixel size."""

import csv
import io
import json
import zipfile

import dask.array
import numpy as np
import pytest
import tifffile
from batches import InProcess, correct
from typer.testing import CliRunner

import topotrace as tt
from topotrace.batch import runner
from topotrace.batch.corrections import OpenResult
from topotrace.batch.results import Results
from topotrace.cli import app
from topotrace.io.exports import export, export_paths
from topotrace.io.images import ImageFile
from topotrace.jobs.analysis import analyse
from topotrace.jobs.groups import describe_job


def balls():
    """Return two balls of radius 8 and 11 pixels, on slices that are 2 pixels apart."""
    z, y, x = np.indices((14, 48, 80))
    small, large = ((2 * z - 13) ** 2 + (y - 24) ** 2 + (x - at) ** 2 for at in (20, 56))
    return (200 * ((small < 8**2) | (large < 11**2))).astype(np.uint8)


def film():
    """Return two discs that move down by 2 pixels a frame."""
    t, y, x = np.indices((4, 48, 80))
    return (200 * ((y - 18 - 2 * t) ** 2 + (x % 40 - 20) ** 2 < 8**2)).astype(np.uint8)


def save(path, stack, axes):
    metadata = {"axes": axes, "unit": "um", "spacing": 1, "finterval": 10}
    tifffile.imwrite(path, stack, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


def run(image, *options):
    arguments = ["segment", image, "--out", image.parent / "out", *options]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


def column(path, name):
    with path.open(encoding="utf-8-sig") as file:
        return [row[name] for row in csv.DictReader(file)]


def numbers(path, name):
    return sorted(float(cell) for cell in column(path, name) if cell)


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    monkeypatch.setattr(runner.Runner, "map", InProcess.map)


def test_solids_are_measured_classed_and_counted_once(tmp_path):
    image, out = save(tmp_path / "a.tif", balls(), "ZYX"), tmp_path / "out"
    recipe = tt.Recipe(classes={"rule": {"column": "volume", "value": 450}})
    tt.save_recipe(tmp_path / "r.json", recipe)
    assert "2 objects" in run(image, "--recipe", tmp_path / "r.json")
    volumes = [4 / 3 * np.pi * radius**3 for radius in (4, 5.5)]
    assert numbers(out / "objects.csv", "volume") == pytest.approx(volumes, rel=0.15)
    assert column(out / "summary.csv", "count") == ["2", "1", "1"]
    assert all(column(out / "measurements.csv", "doubt"))
    assert "n = 2," in (out / "report.html").read_text("utf-8")
    run(image, "--link", "apart")
    ids = column(out / "measurements.csv", "id")
    assert len(set(ids)) == len(ids) > 10 and not (out / "objects.csv").exists()


def test_unnamed_axes_stay_apart_until_they_are_named(tmp_path):
    frames = np.concatenate([film(), film()[::-1], film()[:1]])
    tifffile.imwrite(image := tmp_path / "a.tif", frames)
    assert "18 objects" in (output := run(image)) and "--link" in output
    assert "2 objects" in run(image, "--link", "T")
    assert OpenResult(Results(tmp_path / "out"), "a").image.axes == "TYX"


def test_tiled_planes_stay_apart_and_say_so(tmp_path):
    image = save(tmp_path / "a.tif", np.pad(film()[:2], ((0, 0), (0, 210), (0, 180))), "TYX")
    assert "4 objects. Each plane has its own ids, since planes" in run(image, "--tile", 128)


def test_a_result_from_before_linking_stands_and_says_so(tmp_path):
    image = save(tmp_path / "a.tif", film(), "TYX")
    run(image, "--link", "apart")
    path = Results(tmp_path / "out").record_path("a")
    header, *rows = path.read_text().splitlines()
    record = json.loads(header)
    del record["provenance"]["recipe"]["stack"]
    path.write_text("\n".join([json.dumps(record), *rows, ""]))
    assert "8 objects, already done. An earlier version" in run(image)
    assert run(image, "--link", "apart").strip().endswith("8 objects, already done")
    assert "2 objects" in run(image, "--link", "T")


def test_cells_follow_their_nuclei_and_a_correction_keeps_a_mother(tmp_path):
    image, out = save(tmp_path / "a.tif", film(), "TYX"), tmp_path / "out"
    assert "2 objects, 2 cells" in run(image, "--expand-by", 2)
    assert numbers(out / "objects.csv", "mean_speed") == pytest.approx([0.1] * 4, rel=0.05)
    assert sorted(column(out / "objects.csv", "parent")) == ["", "", "3", "4"]
    assert len(numbers(out / "measurements.csv", "speed")) == 12
    result = OpenResult(Results(out), "a")
    correct(
        result,
        [
            each.replace(label=9, mother=1) if each.label == 1 and each.plane > (1,) else each
            for each in result.regions
        ],
    )
    assert column(out / "objects.csv", "mother")[-1] == "1"


def test_solids_in_time_have_a_row_in_each_frame(tmp_path):
    stack = np.stack([np.roll(balls()[..., :40], 3 * t, axis=1) for t in range(2)])
    assert "1 object" in run(save(tmp_path / "a.tif", stack, "TZYX"), "--ctc")
    assert numbers(tmp_path / "out/frames.csv", "displacement") == pytest.approx([0, 1.5], abs=0.1)
    with zipfile.ZipFile(tmp_path / "out/a.ctc.zip") as archive:
        assert archive.read("res_track.txt") == b"1 0 1 0\n"
        mask = tifffile.imread(io.BytesIO(archive.read("mask001.tif")))
    assert np.array_equal(mask, tifffile.imread(tmp_path / "out/a.labels.tif")[1])


def test_the_challenge_gets_a_gap_and_a_division_as_parents(tmp_path):
    labels = np.zeros((5, 8, 12), np.uint16)
    labels[[0, 2], 2:5, 2:8], labels[3:, 2:5, 1:4], labels[3:, 2:5, 6:9] = 1, 2, 3
    found = [each.replace(mother=1 if each.label > 1 else None) for each in tt.from_labels(labels)]
    image, recipe = ImageFile("a", labels[..., None], "TYX"), tt.Recipe(export={"ctc": True})
    written = export(tmp_path / "a", image, *analyse(found, image, {})[:2], recipe)
    assert written == export_paths(tmp_path / "a", recipe, (), image, found)[:-1]
    assert column(tmp_path / "a.objects.csv", "mother") == ["", "1", "1"]
    with zipfile.ZipFile(tmp_path / "a.ctc.zip") as archive:
        lines = archive.read("res_track.txt").decode().splitlines()
        masks = [tifffile.imread(io.BytesIO(archive.read(f"mask00{t}.tif"))) for t in range(5)]
    assert lines == ["1 0 0 0", "2 3 4 4", "3 3 4 4", "4 2 2 1"]
    labels[2] *= 4
    assert np.array_equal(masks, labels) and masks[0].dtype == np.uint16


def test_a_typed_pixel_size_is_part_of_the_job(tmp_path):
    image = save(tmp_path / "a.tif", film()[0], "YX")
    run(image, "--pixel-size", 3, "--pixel-unit", "mm")
    areas = numbers(tmp_path / "out/measurements.csv", "area")
    assert areas == pytest.approx([np.pi * 24**2] * 2, rel=0.1)
    result = OpenResult(Results(tmp_path / "out"), "a")
    assert (result.image.scale, result.image.units) == ((3, 3), ("millimeter",) * 2)
    assert sorted(row["area"] for row in tt.run_job(image, result.groups)[1]) == areas
    assert describe_job(result.groups)[-1].startswith("pixels: 3 mm wide")


@pytest.mark.parametrize("z_step", [("--z-step", 0.004), ("--z-step", 4, "--z-unit", "um")])
def test_a_typed_z_step_gives_volumes(tmp_path, z_step):
    tifffile.imwrite(image := tmp_path / "a.tif", balls())
    run(image, "--link", "Z", "--pixel-size", 0.002, "--pixel-unit", "mm", *z_step)
    job = tt.load_job(next((tmp_path / "out").glob("*recipe.json")))
    assert any(line.startswith("slices: ") for line in describe_job(job))
    volumes = sorted(map(float, column(tmp_path / "out/objects.csv", "volume")))
    assert volumes == pytest.approx([4 / 3 * np.pi * r**3 for r in (0.016, 0.022)], rel=0.15)
    assert column(tmp_path / "out/objects.csv", "unit") == ["millimeter"] * 2


def test_a_z_step_needs_a_pixel_size_and_keeps_its_unit(tmp_path):
    tifffile.imwrite(image := tmp_path / "a.tif", balls())
    recipe = tt.Recipe().with_options(z_step=2, link="Z")
    with pytest.raises(tt.TopoTraceError, match="no volume"):
        tt.run_job(image, recipe)
    assert recipe.with_options(pixel_unit="nm").image.z_unit == "micrometer"


def test_a_typed_frame_interval_overrules_the_files(tmp_path):
    run(save(tmp_path / "a.tif", film(), "TYX"), "--frame-interval", 4, "--time-unit", "min")
    table = tmp_path / "out/objects.csv"
    assert (numbers(table, "duration"), column(table, "time_unit")) == ([12] * 2, ["minute"] * 2)
    assert numbers(table, "mean_speed") == pytest.approx([2 * 0.5 / 4] * 2, rel=0.05)


def test_a_lazy_film_gives_tracks():
    regions = tt.segment_stack(dask.array.from_array(film(), (1, 48, 80)), axis="T")
    assert sorted((each.label, *each.plane) for each in regions) == [
        (label, t) for label in (1, 2) for t in range(4)
    ]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"axis": "Y"}, "The axis is"),
        ({"axis": "TZ"}, "has shape"),
        ({"axis": "Z", "spacing": (1, 1)}, "each of Z, Y, X"),
        ({"axis": "Z", "link": "T"}, "no effect"),
    ],
)
def test_bad_arguments_are_named(given, words):
    with pytest.raises(tt.TopoTraceError, match=words):
        tt.segment_stack(film(), **given)
