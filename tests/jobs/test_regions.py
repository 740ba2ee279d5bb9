"""Objects are sought, and counted, within regions."""

import csv

import numpy as np
import pytest
import tifffile
from scipy import ndimage as ndi
from typer.testing import CliRunner

import topotrace as tt
from topotrace.cli import app
from topotrace.curves.calibration import Calibration, Step
from topotrace.imaging.arrays import ArraySource, source_of
from topotrace.jobs.driver import find_groups


def dots(rows=4, columns=4):
    """Discs of radius 10, whose centres are 60 apart and start at 30."""
    offsets = np.indices((60 * rows, 60 * columns)) % 60 - 30
    light = ndi.gaussian_filter(1.0 * (np.hypot(*offsets) <= 10), 1)
    return np.random.default_rng(0).poisson(100 + 2000 * light).astype(np.uint16)


def box(top, left, bottom, right, **attributes):
    return tt.Region([(top, left), (top, right), (bottom, right), (bottom, left)], **attributes)


def middles(regions):
    return sorted(tuple(np.round(x.polygon.centroid.coords[0]).astype(int)) for x in regions)


def test_an_object_is_kept_whole_if_its_middle_is_inside():
    found = tt.segment(dots(), within=[box(0, 0, 93, 87)], without=[box(0, 0, 50, 50)])
    assert middles(found) == [(90, 30)] and found[0].label == 1
    assert found[0].area == pytest.approx(np.pi * 100, rel=0.1)


def test_a_count_is_made_up_inside_the_region():
    image = dots()
    image[120:] //= 2
    assert [
        row for row, _ in middles(tt.segment(image, within=[box(180, 0, 239, 239)], count=3))
    ] == [210] * 3


def test_candidates_lie_in_the_region_and_an_empty_list_holds_none():
    places = np.array(middles(tt.propose(dots(), within=[box(60, 120, 120, 180)])))
    assert (np.abs(places - (90, 150)) <= 31).all() and (places == (90, 150)).all(axis=1).any()
    assert tt.segment(dots(), within=[]) == []
    with pytest.raises(tt.TopoTraceError, match="within takes regions"):
        tt.segment(dots(), within=np.ones((240, 240), bool))


def test_only_the_tiles_of_a_region_are_read(monkeypatch):
    source, windows, read = source_of(dots(6, 30), "YX", [Step()] * 2, False), [], ArraySource.read

    def spy(self, plane, window=np.s_[:, :]):
        windows.append(window)
        return read(self, plane, window)

    monkeypatch.setattr(ArraySource, "read", spy)
    job = {
        None: tt.Group(tt.Recipe(region={"within": "tumour"})),
        "tumour": tt.Group(tt.Recipe(region={"region_source": "drawn"})),
    }
    drawn = {"tumour": [box(0, 180, 120, 360, label=1)]}
    found = find_groups(lambda: source, job, 256, drawn=drawn)
    objects = [x for x in found if x.group is None]
    assert middles(objects) == [(row, column) for row in (30, 90) for column in (210, 270, 330)]
    assert max(columns.stop or np.inf for _, columns in windows) <= 2 * 256 + 128


def stained():
    """The dots, with a marker in those of the top row."""
    marker = np.where(np.arange(240)[:, None] < 60, dots(), 100)
    return np.dstack([dots(), marker])


def test_each_region_gets_its_counts_shares_and_density(tmp_path):
    tt.write_regions(tmp_path / "in.geojson", [box(0, 0, 120, 120), box(125, -90, 185, 199.5)])
    tt.write_regions(tmp_path / "out.geojson", [box(60, 60, 120, 120)])
    rule = {"column": "mean_2", "value": 500, "above": "positive", "below": "negative"}
    job = {
        name: tt.Group(tt.Recipe(region={"region_source": "drawn", "region_files": str(path)}))
        for name, path in [("tumour", tmp_path / "in.geojson"), ("fold", tmp_path / "out.geojson")]
    }
    region = {"within": "tumour", "without": "fold"}
    job["nuclei"] = tt.Group(
        tt.Recipe(image={"channels": 1}, region=region, classes={"rule": rule})
    )
    job["cells"] = tt.Group(tt.Recipe(expand={"enabled": True, "around": "nuclei", "distance": 4}))
    _, rows = tt.run_job(stained(), job, calibration=Calibration((2, 2), "micrometer"))
    first, second = (row for row in rows if row["group"] == "tumour")
    assert [(x["count_nuclei"], x["count_cells"]) for x in (first, second)] == [(3, 3), (3, 3)]
    assert (first["share_nuclei_positive"], second["share_nuclei_positive"]) == (2 / 3, 0)
    # The fold was not searched, so it is no part of the area.
    assert first["density_nuclei_per_mm2"] == pytest.approx(3 / (0.24**2 - 0.12**2))
    assert first["density_cells_per_mm2"] == first["density_nuclei_per_mm2"]
    assert second["area"] == pytest.approx(120 * 400)  # as far as the frame
    nuclei = [row for row in rows if row["group"] == "nuclei"]
    assert (
        sorted(x["in_tumour"] for x in nuclei) == [str(first["id"])] * 3 + [str(second["id"])] * 3
    )
    assert {row["parent"] for row in rows if row["group"] == "cells"} == {None}


def thresholded(**settings):
    return {
        None: tt.Group(tt.Recipe(image={"channels": 1}, region={"within": "tissue"}, **settings)),
        "tissue": tt.Group(tt.Recipe(image={"channels": 2}, region={"region_source": "threshold"})),
    }


def test_a_threshold_gives_the_region_on_each_slice():
    tissue = np.broadcast_to(np.where(np.arange(120) < 60, 900, 100), (120, 120))
    stack = np.stack([np.dstack([dots(2, 2), tissue])] * 3)
    for image, job in [(stack[0], thresholded()), (stack, thresholded(stack={"link": "Z"}))]:
        regions, rows = tt.run_job(image, job)
        backgrounds = [row["background_1"] for row in rows if row["group"] is None]
        assert backgrounds == pytest.approx([100] * len(backgrounds), abs=5)
        assert set(middles(x for x in regions if x.group is None)) == {(30, 30), (90, 30)}
        for row in (row for row in rows if row["group"] == "tissue"):
            assert row["area"] == pytest.approx(120 * 60, rel=0.02) and row["count_objects"] == 2


def test_a_job_that_names_no_group_of_regions_is_refused():
    with pytest.raises(tt.TopoTraceError, match="confined by tumour"):
        tt.run_job(dots(), tt.Recipe(region={"within": "tumour"}))


def test_each_image_of_a_batch_has_its_own_regions_and_a_changed_one_is_done_anew(tmp_path):
    for name, right in [("control", 60), ("treated", 120), ("lost", None)]:
        for folder in ("in", "regions"):
            (tmp_path / folder / name).mkdir(parents=True)
        tifffile.imwrite(tmp_path / "in" / name / "a.tif", dots(2, 2))
        if right:
            tt.write_regions(tmp_path / "regions" / name / "a.zip", [box(0, 0, 119, right)])

    def run():
        words = ["segment", tmp_path / "in", "--out", tmp_path / "out", "--workers", 1]
        done = CliRunner().invoke(app, list(map(str, [*words, "--within", tmp_path / "regions"])))
        assert done.exit_code == 1 and "There is no a.geojson" in done.output, done.output
        with (tmp_path / "out/measurements.csv").open(encoding="utf-8-sig") as file:
            rows = [row for row in csv.DictReader(file) if row["group"] == "regions"]
        return {row["folder"]: row["count_objects"] for row in rows}, done.output.count(
            "already done"
        )

    assert run() == ({"control": "2", "treated": "4"}, 0)
    tt.write_regions(tmp_path / "regions/control/a.zip", [box(0, 0, 60, 60)])
    assert run() == ({"control": "1", "treated": "4"}, 1)
