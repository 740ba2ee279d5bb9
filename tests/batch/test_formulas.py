"""Formulas and filters in the command."""

import csv

import numpy as np
import tifffile
from typer.testing import CliRunner

from topotrace.cli import app


def test_the_command_adds_a_column_and_says_what_it_left_out(tmp_path):
    labels = np.zeros((40, 60), np.uint16)
    labels[:10, 5:15], labels[20:32, 30:50] = 1, 2
    for folder in ("in", "masks"):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "a.tif", labels)
    words = [tmp_path / "in", "--masks", tmp_path / "masks", "--out", tmp_path / "out"]
    words += ["--workers", 1, "--filter-out", "touches_frame", "--formula"]

    def run(formula):
        return CliRunner().invoke(app, ["segment", *map(str, words), formula])

    assert "Cannot read the formula" in run("twice = 2 *").output
    assert "Filters left out 1 object." in run("twice = 2 * area").output
    with (tmp_path / "out/measurements.csv").open(encoding="utf-8-sig") as file:
        assert [(row["id"], row["twice"]) for row in csv.DictReader(file)] == [("2", "480.0")]
    assert "Filters left out 1 object." in (tmp_path / "out/summary.csv").read_text("utf-8-sig")
    assert np.array_equal(tifffile.imread(tmp_path / "out/a.labels.tif"), labels)
