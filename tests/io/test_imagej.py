"""Against real ImageJ."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scenes import circle, plate, square
from stack_scenes import exported, stack

from topotrace import Region, read_regions, to_labels, write_regions
from topotrace.io.regions import read_found

JAR = Path("/usr/share/java/ij.jar")
pytestmark = pytest.mark.skipif(not (JAR.exists() and shutil.which("javac")), reason="needs ImageJ")


def run_java(program, *arguments):
    source = Path(__file__).with_name(program)
    command = ["java", "-Djava.awt.headless=true", "-cp", JAR, source, *arguments]
    return subprocess.check_output(command, text=True).splitlines()


def filled_by_imagej(path, *arguments):
    for line in run_java("Fill.java", path, *arguments):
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


@pytest.mark.parametrize("label", [300, 70_000])
def test_a_calibrated_hyperstack_goes_to_imagej_and_back(tmp_path, label):
    units = ("minute", "nanometer", "micrometer", "micrometer")
    source = stack("TZYX", (4, 5, 30, 40), (2.5, 700, 0.5, 0.25), units)
    texts = {"name": 'good 👍 "µ"', "category": '𠮷 "a\\b" 5%41', "group": "é", "parent": 7}
    regions = [Region(square(2, 3, 5), label=label, plane=(2, z), **texts) for z in (1, 3)]
    exported(tmp_path, source, regions)
    files = [tmp_path / name for name in ("a.é.labels.tif", "a.rois.zip", "again.zip")]
    files[0] = files[0].rename(tmp_path / "labels.tif")  # Java's file names depend on the locale
    assert run_java("Hyperstack.java", *files) == [
        "c=1 z=5 t=4",
        "0.25 micron 0.5 micron 700.0 nm 2.5 min",
        f"z=2 t=3 mean={label}",
        f"z=4 t=3 mean={label}",
    ]
    *ours, far = read_found(files[2]).regions_on(source)
    assert [(r.label, r.plane) for r in ours] == [(label, (2, 1)), (label, (0, 4))]
    assert [{key: getattr(r, key) for key in texts} for r in ours] == [texts] * 2
    assert far.bounds == (61_999.5, 139_999.5, 62_019.5, 209_999.5)
