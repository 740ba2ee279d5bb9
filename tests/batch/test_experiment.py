"""Subfolders, patterns, plates and plate maps."""

import csv
import shutil
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
import zarr
from batches import correct, counts, run, save_discs
from typer.testing import CliRunner

import topotrace as tt
from topotrace.batch.corrections import OpenResult
from topotrace.batch.experiment import arrange
from topotrace.batch.inputs import Input, InputImage, images_in
from topotrace.batch.patterns import Pattern
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, passed_over
from topotrace.batch.suggesting import suggest_for, suggest_pattern
from topotrace.cli import app
from topotrace.errors import TopoTraceError

PATTERN = "{condition}/{well}_w{channel}.png"


def table(path, *columns):
    with path.open(encoding="utf-8-sig") as file:
        return {tuple(row[name] for name in columns) for row in csv.DictReader(file)}


def named(*names):
    return [InputImage(Input(Path("/data", name))) for name in names]


def found_in(folder):
    return [image for path in find_inputs([folder]) for image in images_in(path)]


def opened(folder, pattern):
    (image,) = arrange(found_in(folder), pattern).images
    return image.file.file_set.open(image.path)


@pytest.fixture
def folders(tmp_path):
    for condition, count in (("control", 1), ("treated", 2)):
        save_discs(tmp_path / "in" / condition / "A01_w1.png", count)
        iio.imwrite(tmp_path / "in" / condition / "A01_w2.png", np.full((64, 168), count, np.uint8))
    return tmp_path / "in"


def test_subfolders_are_searched_but_not_results_masks_or_loops(tmp_path, symlinks):
    for count, folder in enumerate(["day1/control", "day2/control", "masks"], 1):
        save_discs(tmp_path / folder / "a.png", count)
    (tmp_path / "day1/back").symlink_to(tmp_path)
    reports = run(tmp_path, tmp_path / "out")
    assert [report.name for report in reports] == ["day1/control/a.png", "day2/control/a.png"]
    assert table(tmp_path / "out/summary.csv", "image", "folder", "count") == {
        ("day1_control_a_png", "day1/control", "1"),
        ("day2_control_a_png", "day2/control", "2"),
    }
    assert len(find_inputs([tmp_path])) == 2 and "masks, out." in passed_over([tmp_path])[0]


def test_columns_and_joined_files_outlast_a_correction_a_move_and_a_new_name(folders, tmp_path):
    out, columns = tmp_path / "out", ("image", "condition", "well", "median_2")
    expected = {("control_A01", "control", "A01", "1.0"), ("treated_A01", "treated", "A01", "2.0")}
    run(folders, out, pattern=PATTERN, channels="1")
    assert table(out / "measurements.csv", *columns) == expected
    result = OpenResult(Results(out), "treated_A01")
    correct(result, result.regions[:1])
    assert table(out / "measurements.csv", *columns) == expected
    moved = shutil.move(folders, tmp_path / "moved")
    reports = run(moved, out, pattern=PATTERN.replace("condition", "drug"), channels="1")
    assert "already done" in reports[0].words and "corrected" in reports[1].words
    assert table(out / "summary.csv", "drug", "count") == {("control", "1"), ("treated", "1")}
    iio.imwrite(moved / "control/A01_w2.png", np.full((64, 168), 9, np.uint8))
    run(moved, out, pattern=PATTERN, channels="1")
    assert ("control_A01", "9.0") in table(out / "measurements.csv", "image", "median_2")


def test_a_script_joins_the_files_of_the_image_that_it_is_given(folders):
    recipe = tt.Recipe().with_options(pattern=PATTERN, channels="1")
    rows = tt.run_job(folders / "treated/A01_w2.png", recipe)[1]
    assert [(row["condition"], row["median_2"]) for row in rows] == [("treated", 2)] * 2


def test_a_file_that_a_pattern_now_joins_is_not_counted_twice(tmp_path):
    for count in (1, 2):
        save_discs(tmp_path / f"in/a_w{count}.png", count)
    run(tmp_path / "in", tmp_path / "out", channels="1")
    run(tmp_path / "in", tmp_path / "out", channels="1", pattern="{sample}_w{channel}")
    assert counts(tmp_path / "out") == {"a": 1}


def test_an_image_that_lacks_a_channel_fails_alone(folders, tmp_path):
    (folders / "control/A01_w1.png").unlink()
    lacking, whole = run(folders, tmp_path / "out", pattern=PATTERN, channels="1")
    assert lacking.failed and "no file for channel 1" in lacking.words and not whole.failed


@pytest.mark.parametrize("lazy_from", [0, 10**8])
def test_files_are_joined_in_the_order_of_their_numbers(tmp_path, monkeypatch, lazy_from):
    monkeypatch.setattr("topotrace.io.file_sets.LAZY_FROM", lazy_from)
    whole = np.random.default_rng(0).integers(0, 999, (2, 3, 10, 12, 2), np.uint16)
    for t, z, c in np.ndindex(2, 3, 2):
        path = tmp_path / f"{['DAPI', 'GFP'][c]}_z{z + 9}_t{t}.tif"
        tifffile.imwrite(
            path, whole[t, z, ..., c], imagej=True, resolution=(4, 4), metadata={"unit": "um"}
        )
    image = opened(tmp_path, "{channel}_z{z}_t{t}.tif")
    assert (image.axes, image.channels, image.scale[-1]) == ("TZYX", ("DAPI", "GFP"), 0.25)
    assert np.array_equal(image.read_all(), whole)
    for path in tmp_path.glob("*_z11_*"):
        path.rename(str(path).replace("_z11_", "_z12_"))
    with pytest.raises(TopoTraceError, match="no file for slice 11"):
        opened(tmp_path, "{channel}_z{z}_t{t}.tif")


def test_channels_saved_in_colour_are_joined_and_unlike_files_are_not(tmp_path):
    for channel in (0, 1):
        iio.imwrite(
            tmp_path / f"a_ch0{channel}.png",
            np.tile(np.roll(np.uint8([7 + channel, 0, 0]), channel), (9, 9, 1)),
        )
    assert opened(tmp_path, "a_ch{channel}").read_all()[0, 0].tolist() == [7, 8]
    iio.imwrite(tmp_path / "a_ch02.png", np.zeros((5, 9), np.uint8))
    with pytest.raises(TopoTraceError, match=r"a_ch02.png .* cannot be joined"):
        opened(tmp_path, "a_ch{channel}")
    assert suggest_for(found_in(tmp_path)) is None


@pytest.mark.parametrize(
    ("pattern", "name", "values"),
    [
        ("{drug}_{well}.tif", "x/drug_a (1)_A01.TIF", ["drug_a (1)", "A01"]),
        ("{drug}\\{well}", "x/a+b/B2.ome.tif", ["a+b", "B2"]),
        ("*_{well}_w{channel}*.tif", "p_1_A01_w2034F-9.tif", ["A01", "2"]),
        ("{well}/{well}_{site}", "A01/A02_1.tif", None),
    ],
)
def test_a_pattern_is_plain_text_with_fields(pattern, name, values):
    found = Pattern(pattern).match(Path(name))
    assert (found and list(found.values())) == values


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("{well", "needs a }"),
        ("{}.tif", "needs a name"),
        ("{a}{b}.tif", "where .a. ends"),
        ("{area}.tif", "column area already"),
        ("{well}.png", "No file fits"),
        ("*_w{channel}.tif", "same part of one image"),
    ],
)
def test_a_wrong_pattern_is_explained(pattern, words):
    with pytest.raises(TopoTraceError, match=words):
        arrange(named("a_w1.tif", "b_w1.tif"), pattern)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("ctl/A01_w1.tif ctl/A01_w2.tif drug/B02_w1.tif", "{condition}/{well}_w{channel}.tif"),
        ("ctl/one.tif drug/another_one.png", "{condition}/{part}"),
        ("wt_s1_DAPI.tif wt_s1_GFP.tif ko_s2_DAPI.tif", "{condition}_s{field}_{channel}.tif"),
        ("a_z1.tif a_z2.tif a_z3.tif", "a_z{z}.tif"),
        ("a_t0.tif a_t24.tif a_t48.tif", "a_t{timepoint}.tif"),
        ("a.png b.png", None),
        ("a.png", None),
    ],
)
def test_a_pattern_is_suggested(names, pattern):
    assert suggest_pattern([Path("/data", name) for name in names.split()]) == pattern


@pytest.mark.parametrize(
    "text",
    [
        "Well,dose\na1,0\nB2,1.5\n",
        "\ufeffwell;dose\r\nA01;0\r\nB02;1.5\r\n;\r\n",
        "dose,1,2\nA,0,\nB,,1.5",
    ],
)
def test_a_plate_map_is_a_list_or_a_grid(tmp_path, text):
    (path := tmp_path / "map.csv").write_bytes(text.encode())
    found = arrange(named("A01.tif", "B02.tif", "C03.tif"), "{well}", path)
    assert [image.columns["dose"] for image in found.images] == ["0", "1.5", ""]
    assert found.notes == ["map.csv has no row for C03."]


def test_a_map_finds_images_by_name_and_refuses_what_is_unclear(tmp_path):
    (path := tmp_path / "map.csv").write_text("image,group\na.tif,sham\n")
    assert arrange(named("a.tif"), None, path).images[0].columns == {"map_group": "sham"}
    for text, words in [("image,x\na,1\na,2", "two different rows"), ("well,x\nA1,1", "needs one")]:
        path.write_text(text)
        with pytest.raises(TopoTraceError, match=words):
            arrange(named("a.tif"), None, path)


def test_the_command_lists_and_tabulates_a_plates_wells(tmp_path):
    plate = zarr.open_group(tmp_path / "p.ome.zarr", mode="w", attributes={"ome": {"plate": {}}})
    pyramid = {"axes": ["y", "x"], "datasets": [{"path": "0"}]}
    for count, place in enumerate(["A/1/0", "B/12/0"], 1):
        field = plate.create_group(place, attributes={"ome": {"multiscales": [pyramid]}})
        field["0"] = iio.imread(save_discs(tmp_path / "discs.png", count))
    (tmp_path / "map.csv").write_text("well,drug\nA1,none\nB12,=taxol\n")
    words = [
        tmp_path / "p.ome.zarr",
        "--out",
        tmp_path / "out",
        "--plate-map",
        tmp_path / "map.csv",
    ]
    done = CliRunner().invoke(app, ["segment", *map(str, words), "--workers", "1"])
    assert done.exit_code == 0 and "Found 2 images.\nplate: p\nwell: A01, B12" in done.output
    assert table(tmp_path / "out/summary.csv", "well", "field", "drug", "count") == {
        ("A01", "0", "none", "1"),
        ("B12", "0", "'=taxol", "2"),
    }
