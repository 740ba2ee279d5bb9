"""Against real ImageJ."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scenes import circle, plate, square

from topotrace import Region, read_regions, to_labels, write_regions

JAR = Path("/usr/share/java/ij.jar")
pytestmark = pytest.mark.skipif(not (JAR.exists() and shutil.which("javac")), reason="needs ImageJ")


def filled_by_imagej(path, *arguments):
    command = [
        "java",
        "-Djava.awt.headless=true",
        "-cp",
        JAR,
        Path(__file__).with_name("Fill.java"),
        path,
    ]
    for line in subprocess.check_output([*command, *arguments], text=True).splitlines():
        name, position, pixels = line.split("|")
        mask = np.zeros((100, 100), bool)
        mask[tuple(np.array(pixels.split(), int).reshape(-1, 2).T)] = True
        yield name, int(position), mask


def test_imagej_finds_the_same_pixels_in_our_rois(tmp_path):
    objects = [
        [plate().replace(label=70_000)],
        [Region(circle((30.3, 40.7), 17.2), label=2, name="cell")],
        [Region(circle((50.2, 50.4), 30.3), [circle((48.1, 55), 11.6)], label=3)],
        [Region(square(1, 1, 3), label=4), Region(circle((70, 20), 6.4), label=4)],
    ]
    regions = [piece.replace(plane=(4,)) for pieces in objects for piece in pieces]
    write_regions(path := tmp_path / "RoiSet.zip", regions)
    names, positions, masks = zip(*filled_by_imagej(path), strict=True)
    assert (names, positions) == (("70000", "2 cell", "3", "4"), (5,) * 4)
    assert [
        (mask != (to_labels(p, mask.shape) > 0)).sum()
        for p, mask in zip(objects, masks, strict=True)
    ] == [0] * 4


def test_we_find_imagejs_pixels_in_its_own_rois(tmp_path):
    masks = [mask for *_, mask in filled_by_imagej(tmp_path / "theirs.zip", "write")]
    ours = [to_labels([region], (100, 100)) > 0 for region in read_regions(tmp_path / "theirs.zip")]
    wrong = [round((a != b).sum() / b.sum(), 3) for a, b in zip(ours, masks, strict=True)]
    assert max(wrong) < 0.01, wrong
