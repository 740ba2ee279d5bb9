"""Files that are cut short, too large or of the wrong kind, and writers that are killed."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from scenes import circle, square
from scipy import ndimage as ndi

from topotrace import FileError, Region, read_regions, to_labels, write_regions
from topotrace.io import geojson
from topotrace.io.files import replacing


def test_a_csv_that_is_cut_anywhere_is_refused(tmp_path):
    write_regions(path := tmp_path / "a.csv", [Region(square(0, 9 * i, 5)) for i in range(3)])
    whole = path.read_bytes().rstrip()
    for length in range(whole.index(b"\r"), len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(FileError, match=r"a\.csv"):
            read_regions(path)
    lines = whole.splitlines()
    path.write_bytes(b"\n".join([lines[0], *lines[:4:-1]]))  # sorted, and without the first shape
    assert [region.label for region in read_regions(path)] == [2, 3]
    write_regions(path, [])
    assert read_regions(path) == []


def test_a_gzip_that_unpacks_to_too_much_is_refused_from_its_start(tmp_path, monkeypatch):
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(b" " * 10**7) * 500)
    with pytest.raises(FileError, match="limit of 2 GB"):
        read_regions(path)
    monkeypatch.setattr(geojson, "_SMALL_FILE_BYTES", 0)
    path.write_bytes(gzip.compress(b" " * 10**7))
    with pytest.raises(FileError, match="times its size"):
        read_regions(path)


@pytest.mark.parametrize(("dtype", "noise"), [(np.uint16, 30), (np.uint8, 2), (np.uint8, 0.4)])
def test_intensities_are_not_read_as_labels(tmp_path, dtype, noise):
    cells = to_labels([Region(circle((40, 40 + 50 * i), 15)) for i in range(3)], (128, 200)) > 0
    image = ndi.gaussian_filter(cells * 100.0, 2) + 130
    image += np.random.default_rng(0).normal(0, noise, cells.shape)
    tifffile.imwrite(tmp_path / "a.tif", image.round().astype(dtype))
    with pytest.raises(FileError, match="from a camera"):
        read_regions(tmp_path / "a.tif")


def test_a_speckled_picture_on_black_is_refused_and_a_soft_mask_is_read(tmp_path):
    field = to_labels([Region(circle((100, 100), 70))], (200, 200)) > 0
    speckle = ndi.gaussian_filter(np.random.default_rng(0).normal(0, 200, field.shape), 1) + 120
    tifffile.imwrite(tmp_path / "a.tif", (field * speckle).clip(0, 255).astype(np.uint8))
    with pytest.raises(FileError, match="from a camera"):
        read_regions(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", ndi.gaussian_filter(255 * field.astype(np.uint8), 3))
    assert [r.area for r in read_regions(tmp_path / "a.tif")] == pytest.approx(
        [field.sum()], rel=0.02
    )


@pytest.mark.parametrize("kind", ["packed", "spots"])
def test_small_objects_are_read_as_labels(tmp_path, kind):
    ids = np.arange(1, 901, dtype=np.uint16).reshape(30, 30)
    cell = np.ones((3, 3), np.uint16) if kind == "packed" else np.array([[1, 0], [0, 0]], np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", np.kron(ids, cell))
    assert len(read_regions(tmp_path / "a.tif")) == 900


def test_the_next_run_removes_what_a_killed_writer_left_and_not_a_live_writers_file(tmp_path):
    killed = (
        "import os, sys; from topotrace.io.files import replacing\n"
        "with replacing(sys.argv[1]) as partial: partial.write_text('half'); os._exit(1)"
    )
    with replacing(tmp_path / "live") as live:
        live.write_text("whole")
        seen = set()
        for _ in range(2):
            subprocess.run([sys.executable, "-c", killed, tmp_path / "a"], check=False)
            (left,) = set(tmp_path.iterdir()) - {live}
            seen.add(left)
    assert len(seen) == 2 and (tmp_path / "live").read_text() == "whole"


def test_an_outline_finer_than_qupaths_grid_keeps_its_pixels_unless_edited_there(tmp_path):
    neck = [(0, -0.003), (5, 4.499), (9, -0.003), (9, 9.003), (5, 4.501), (0, 9.003)]
    region = Region([*neck[:3], (20, -0.003), (20, 9.003), *neck[3:]]).shifted((1, 2))
    region = region.replace(outline=[*region.outline, (0.5, 6)])
    write_regions(path := tmp_path / "a.geojson", [region])
    content = json.loads(path.read_text())
    geometry = content["features"][0]["geometry"]
    (ring,) = np.round(geometry["coordinates"], 2)
    for points, offset in ((ring[::-1], 0), (ring + 1, 1)):
        geometry["coordinates"] = [points.tolist()]
        path.write_text(json.dumps(content))
        (back,) = read_regions(path)
        assert back.polygon.equals(region.polygon) == (offset == 0)
        assert back.bounds == pytest.approx(np.add(region.bounds, offset), abs=0.03)
