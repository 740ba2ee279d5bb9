"""Against what QuPath's GeoJSON adapters read, keep and write."""

import gzip
import json
import zipfile

import numpy as np
import pytest
import shapely
from scenes import square
from stack_scenes import exported, stack

from topotrace import Region, read_regions, write_regions

KEPT = {"objectType", "name", "classification", "measurements", "metadata"}


def features_of(path):
    return json.loads(path.read_text())["features"]


def saved_again(features, kept):
    """QuPath lists children after their parents, and leaves out the first plane."""
    for feature in features:
        geometry, properties = dict(feature["geometry"]), feature["properties"]
        if geometry["plane"] == {"c": -1, "z": 0, "t": 0}:
            del geometry["plane"]
        yield feature | {
            "geometry": geometry,
            "properties": {key: properties[key] for key in kept & set(properties)},
        }
        yield from saved_again(properties.get("childObjects", ()), kept)


def test_qupath_gets_colours_children_and_measurements(tmp_path):
    cell = Region(square(0, 0, 9), label=4, category="Tumor", score=float("nan"))
    nucleus = Region(square(2, 2, 3), label=2, category="Stroma", group="nuclei", parent=4)
    exported(tmp_path, stack("YX", (20, 20)), [nucleus, cell])
    (outer,) = (feature["properties"] for feature in features_of(tmp_path / "a.geojson"))
    (inner,) = (feature["properties"] for feature in outer["childObjects"])
    assert [each["measurements"]["area (pixel^2)"] for each in (outer, inner)] == [81, 9]
    assert "score" not in outer["measurements"]
    first, second = (each["classification"]["color"] for each in (outer, inner))
    assert len(first) == 3 and first != second


@pytest.mark.parametrize("kept", [KEPT, KEPT - {"metadata"}])
def test_a_stacks_ids_survive_moves_and_copies(tmp_path, kept):
    regions = [Region(square(0, 0, 9), label=40, plane=(t,)) for t in (0, 1, 2)]
    regions += [Region(square(2, 2, 3), label=9, plane=(1,), name='"é👍"', group="n", parent=40)]
    write_regions(path := tmp_path / "a.geojson", regions, axes="TYX")
    features = list(saved_again(features_of(path), kept))
    features[-1]["geometry"]["plane"] = {"c": -1, "z": 0, "t": 5}
    copy = features[0] | {"geometry": shapely.box(20, 20, 25, 25).__geo_interface__}
    path.write_text(json.dumps([*features, copy]))
    assert [(r.label, r.plane, r.name, r.parent) for r in read_regions(path, axes="TYX")] == [
        (40, (0,), None, None),
        (40, (1,), None, None),
        (9, (1,), '"é👍"', 40),
        (40, (5,), None, None),
        (1, (0,), None, None),
    ]


@pytest.mark.parametrize("kind", ["neck", "gap", "wall"])
@pytest.mark.parametrize("middle", [4.999, 5.0, 5.002])
def test_fine_outlines_are_valid_once_rounded(tmp_path, kind, middle):
    low, high = middle - 0.001, middle + 0.001
    shapes = {
        "neck": [shapely.Polygon([(0, 0), (5, low), (9, 0), (9, 9), (5, high), (0, 9)])],
        "gap": [shapely.box(0, 0, 9, low), shapely.box(0, high, 9, 9)],
        "wall": [shapely.box(0, 0, 9, high) - shapely.box(2, 2, 7, low)],
    }[kind]
    regions = [Region(square(0, 0, 1), label=1).shaped(shape) for shape in shapes]
    write_regions(path := tmp_path / "a.geojson", regions)
    written = shapely.geometry.shape(features_of(path)[0]["geometry"])
    assert shapely.transform(written, lambda points: np.round(points, 2)).is_valid
    assert [len(r.holes) for r in read_regions(path)] == [len(r.holes) for r in regions]
    assert written.area == pytest.approx(sum(r.area for r in regions), rel=0.02)


def test_compressed_geojson_is_read(tmp_path):
    write_regions(path := tmp_path / "a.geojson", [Region(square(0, 0, 9), label=3)])
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(path.read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, path.name)
    for name in ("a.zip", "a.geojson.gz"):
        assert [(r.label, r.area) for r in read_regions(tmp_path / name)] == [(3, 81)]
