import csv
import subprocess
import sys
from importlib import resources
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scenes import disc_labels, discs
from typer.testing import CliRunner

from topotrace import read_regions, segment, to_labels
from topotrace.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_segment_writes_outlines_and_labels_that_agree(tmp_path):
    iio.imwrite(
        path := tmp_path / "a.b é.png", np.clip(200 * discs() + 20, 0, 255).astype(np.uint8)
    )
    assert run("segment", path, "--out", tmp_path / "out", "--count", 3).exit_code == 0
    labels = iio.imread(tmp_path / "out/a.b é.labels.tif")
    assert labels.max() == 3
    assert np.array_equal(
        to_labels(read_regions(tmp_path / "out/a.b é.geojson"), labels.shape), labels
    )


def test_evidence_chooses_between_the_network_and_the_pixels(tmp_path):
    iio.imwrite(path := tmp_path / "a.png", pixels := (200 * discs().clip(0, 1)).astype(np.uint8))
    assert run("segment", path, "--out", tmp_path / "out", "--evidence", "image").exit_code == 0
    found = sum(region.area for region in read_regions(tmp_path / "out/a.geojson"))
    from_pixels, from_network = (
        sum(region.area for region in segment(pixels, evidence=each))
        for each in ("image", "network")
    )
    assert abs(found - from_pixels) < abs(found - from_network)
    assert "from the pixels alone" in (tmp_path / "out/report.html").read_text("utf-8")


def test_evidence_is_refused_where_it_would_be_ignored(tmp_path):
    iio.imwrite(path := tmp_path / "a.png", np.zeros((8, 8), np.uint8))
    model = Path(__file__).parents[1] / "fixtures/format-3.topomodel"
    for options in (("image", "--model", model), ("network", "--paper-units")):
        result = run("segment", path, "--out", tmp_path / "out", "--evidence", *options)
        assert result.exit_code == 1 and "evidence has no effect" in result.output


def test_a_missing_image_is_a_plain_error(tmp_path):
    result = run("segment", tmp_path / "absent.png", "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "absent.png" in result.output


def test_the_api_and_the_command_load_neither_qt_nor_napari():
    code = (
        "import sys, topotrace, topotrace.cli; assert 'numba' not in sys.modules;"
        "[getattr(topotrace, name) for name in topotrace.__all__];"
        "print(sorted({'napari', 'qtpy', 'PyQt6', 'PySide6'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_installed_manifest_is_current():
    installed = resources.files("topotrace_manifest") / "napari.yaml"
    assert installed.read_bytes() == (Path(__file__).parents[2] / "napari.yaml").read_bytes()


def test_cut_takes_a_box_or_repairs_a_probability_map(tmp_path):
    iio.imwrite(path := tmp_path / "p.png", np.clip(255 * discs(), 0, 255).astype(np.uint8))
    for options, count in [(("--box", 10, 10, 70, 70), 1), (("--probability", "--any-pieces"), 4)]:
        result = run("cut", path, "--out", tmp_path, "--holes", 0, *options)
        assert f"→ {count}. Holes" in result.output
        assert len(read_regions(tmp_path / "p.geojson")) == count


def test_train_segment_and_evaluate_chain(tmp_path):
    for folder, pixels in [
        ("images", np.clip(200 * discs() + 20, 0, 255)),
        ("masks", disc_labels()),
    ]:
        (tmp_path / folder).mkdir()
        iio.imwrite(tmp_path / folder / "a.png", pixels.astype(np.uint8))
    model = tmp_path / "m.topomodel"
    printed = run("train", tmp_path, "--out", model, "--learner", "densities").output
    assert "4 objects" in printed and "Learnt with the densities." in printed
    run("segment", tmp_path / "images/a.png", "--out", tmp_path / "out", "--model", model)
    (row,) = csv.DictReader(
        run("evaluate", tmp_path / "out", tmp_path / "masks").stdout.splitlines()
    )
    assert row["f1"] == "1" and float(row["dice"]) > 0.98
