import csv
import json

import numpy as np
import pytest
import tifffile
from scenes import square

from topotrace import Recipe, Region, read_regions, to_labels, write_regions
from topotrace.errors import TopoTraceError
from topotrace.io.exports import export, export_paths
from topotrace.io.images import ImageFile
from topotrace.io.pairs import paired
from topotrace.io.regions import read_found
from topotrace.metrics.measurements import measure_source


def box(corner, side, z=0):
    low, high = corner, corner + side
    ring = [[low, low], [high, low], [high, high], [low, high], [low, low]]
    return {"type": "Polygon", "coordinates": [ring], "plane": {"z": z}}


def feature(kind, geometry, children=(), **more):
    properties = {"objectType": kind, "childObjects": list(children)}
    return {"type": "Feature", "geometry": geometry, "properties": properties} | more


def cell(corner):
    return feature("cell", box(corner, 10), nucleusGeometry=box(corner + 2, 4), id=str(corner))


def read(tmp_path, features):
    """Return each object's area, its group and its parent's area, and the count of the rest."""
    (path := tmp_path / "a.geojson").write_text(json.dumps({"features": features}))
    found = read_found(path)
    areas = {region.label: region.area for region in found.regions()}
    return [(r.area, r.group, areas.get(r.parent)) for r in found.regions()], found.skipped


CELL = [(100, "cells", 3600), (16, "nuclei", 100)]


@pytest.mark.parametrize(
    "features",
    [
        [feature("annotation", box(0, 60)), cell(5), cell(25)],
        [feature("annotation", box(0, 60), [cell(5), cell(25)])],
        [feature("annotation", box(0, 60), [cell(5), cell(25)]), cell(5), cell(25)],
        [feature("root", None, [feature("annotation", box(0, 60), [cell(5), cell(25)])])],
    ],
)
def test_qupaths_hierarchy_is_read_whole_however_it_was_exported(tmp_path, features):
    assert read(tmp_path, features) == ([(3600, None, None), *CELL, *CELL], 0)


def test_nested_annotations_go_to_further_groups_on_their_own_plane_only(tmp_path):
    boxes = [box(10, 5), box(0, 60), box(5, 20), box(58, 10), box(10, 5, z=1)]
    assert read(tmp_path, [feature("annotation", each) for each in boxes])[0] == [
        (25, "annotations 3", 400),
        (3600, None, None),
        (400, "annotations 2", 3600),
        (100, None, None),
        (25, None, None),
    ]


def test_without_annotations_the_outermost_kind_is_the_main_group(tmp_path):
    assert read(tmp_path, [feature("detection", box(0, 5))])[0] == [(25, None, None)]
    assert read(tmp_path, [cell(0)])[0] == [(100, None, None), (16, "nuclei", 100)]


def test_the_children_of_a_skipped_object_are_kept(tmp_path):
    point = {"type": "Point", "coordinates": [1, 1]}
    children = [feature("detection", box(5, 3)), feature("detection", point)]
    features = [feature("annotation", box(0, 60), [feature("annotation", point, children)])]
    assert read(tmp_path, features) == ([(3600, None, None), (9, "detections", 3600)], 2)


NESTED = [
    Region(square(2, 2, 20), label=4),
    Region(square(4, 4, 10), label=9, group="=cells/é", parent=4),
    Region(square(6, 6, 3), label=2, group="=Cells:é", parent=9),
]


@pytest.mark.parametrize("suffix", [".geojson", ".zip", ".csv"])
def test_groups_and_parents_come_back(tmp_path, suffix):
    write_regions(tmp_path / f"a{suffix}", NESTED)
    back = read_regions(tmp_path / f"a{suffix}")
    assert [(r.label, r.group, r.parent) for r in back] == [
        (r.label, r.group, r.parent) for r in NESTED
    ]


@pytest.mark.parametrize("suffix", [".geojson", ".zip", ".csv"])
def test_a_daughter_keeps_both_her_mother_and_her_parent(tmp_path, suffix):
    regions = [
        Region(square(4, 4, 6), label=1, group="nuclei", plane=0),
        Region(square(2, 2, 20), label=2, plane=1),
        Region(square(4, 4, 4), label=3, group="nuclei", plane=1, parent=2, mother=1),
        # Earlier versions wrote a mother like this.
        Region(square(30, 4, 4), label=4, group="nuclei", plane=1, parent=1),
    ]
    write_regions(tmp_path / f"a{suffix}", regions)
    back = {r.label: (r.parent, r.mother) for r in read_regions(tmp_path / f"a{suffix}")}
    assert back == {1: (None, None), 2: (None, None), 3: (2, 1), 4: (None, 1)}


@pytest.mark.parametrize("suffix", [".geojson", ".zip", ".csv", ".tif"])
def test_groups_that_share_a_label_are_not_written_as_one_object(tmp_path, suffix):
    with pytest.raises(TopoTraceError, match="label 1 is used in both"):
        write_regions(tmp_path / f"a{suffix}", [r.labelled(1) for r in NESTED], shape=(30, 30))
    assert not list(tmp_path.iterdir())


def test_an_export_has_a_label_image_for_each_group(tmp_path):
    source = ImageFile.of_array("a.tif", np.full((30, 30), 7))
    export(tmp_path / "a", source, NESTED, measure_source(NESTED, source), Recipe())
    expected = export_paths(tmp_path / "a", Recipe(), [region.group for region in NESTED])
    assert sorted(tmp_path.iterdir()) == sorted(expected)
    names = ["a.labels.tif", "a._cells_é_2.labels.tif", "a._Cells_é.labels.tif"]
    for name, region in zip(names, NESTED, strict=True):
        assert np.array_equal(tifffile.imread(tmp_path / name), to_labels([region], (30, 30)))
    with (tmp_path / "a.measurements.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["id"], row["group"], row["parent"]) for row in csv.DictReader(file)]
    assert rows == [("2", "'=Cells:é", "9"), ("4", "", ""), ("9", "'=cells/é", "4")]
    (tmp_path / "truth").mkdir()
    tifffile.imwrite(tmp_path / "truth/a.tif", np.zeros((30, 30), np.uint8))
    assert [found.name for found, _ in paired(tmp_path, tmp_path / "truth")] == ["a.labels.tif"]
