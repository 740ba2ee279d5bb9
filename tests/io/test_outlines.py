import json
from xml.etree import ElementTree

import numpy as np
import pytest
from scenes import plate, square

from topotrace import FileError, Region, read_regions, to_labels, write_regions
from topotrace.io.files import replacing


def test_geojson_has_qupaths_axes_and_comes_back_whole(tmp_path):
    regions = [Region(square(2, 7, 3), label=9, plane=(4,), score=0.5), plate()]
    write_regions(path := tmp_path / "ré gions.GeoJSON", regions)
    geometry = json.loads(path.read_text())["features"][0]["geometry"]
    assert np.min(geometry["coordinates"][0], axis=0).tolist() == [7, 2]
    assert geometry["plane"]["z"] == 4
    back = read_regions(path)
    assert [(r.label, r.plane, r.score) for r in back] == [(9, (4,), 0.5), (1, (0,), None)]
    assert all(a.polygon.equals(b.polygon) for a, b in zip(back, regions, strict=True))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "kept.txt").write_text("old")
    with pytest.raises(FileError, match=r"kept\.txt"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("disk full")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("kept.txt", "old")]


def test_a_damaged_file_is_named(tmp_path):
    (path := tmp_path / "cut.geojson").write_text('{"type": "Feat')
    with pytest.raises(FileError, match=r"cut\.geojson"):
        read_regions(path)


@pytest.mark.parametrize("suffix", [".geojson", ".zip", ".csv", ".tif"])
def test_ids_planes_and_holes_survive_and_a_second_write_replaces_the_first(tmp_path, suffix):
    regions = [
        plate().replace(label=70_000, plane=(2,), name="=é <&>", category="Tumor"),
        *(Region(square(top, 0, 3), label=300, plane=(0,)) for top in (0, 9)),
    ]
    path, shape = tmp_path / f"out{suffix}", (3, 50, 50)
    write_regions(path, [Region(square(40, 40, 5), plane=(1,))], shape=shape)
    write_regions(path, regions, shape=shape)
    back = read_regions(path)
    assert np.array_equal(to_labels(back, shape), to_labels(regions, shape))
    assert sum(region.area for region in back) == 1418
    assert suffix == ".tif" or (back[0].name, back[0].category) == ("=é <&>", "Tumor")
    assert suffix != ".csv" or ",'=é" in path.read_text("utf-8")


def test_all_of_qupaths_forms_are_read_and_lines_are_counted(tmp_path):
    ring = [[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]]
    polygon = {"type": "Polygon", "coordinates": [ring]}
    features = [
        {
            "type": "Feature",
            "geometry": polygon | {"plane": {"z": 2}},
            "properties": {"classification": {"names": ["A", "B"]}},
        },
        {
            "type": "Feature",
            "geometry": {"type": "LineString", "coordinates": ring},
            "properties": None,
        },
        {"type": "GeometryCollection", "geometries": [polygon]},
    ]
    (path := tmp_path / "old.geojson").write_text(json.dumps(features), "utf-16")
    with pytest.warns(UserWarning, match="skipped 1"):
        regions = read_regions(path)
    assert [(r.area, r.plane, r.category) for r in regions] == [
        (16, (2,), "A: B"),
        (16, (0,), None),
    ]


def test_a_csv_saved_again_by_a_spreadsheet(tmp_path):
    rows = [
        f"0;polygon;{i};{r};{c}"
        for i, (r, c) in enumerate([("0,5", 0), (4, 0), (4, 2), ("0,5", 2)])
    ]
    text = "\r\n".join(["index;shape-type;vertex-index;axis-0;axis-1", *rows, ";;;;"])
    (path := tmp_path / "shapes.csv").write_text(text, "utf-8-sig")
    assert [region.area for region in read_regions(path)] == [7]


def test_coco_uses_run_lengths_for_holes_and_svg_keeps_names_as_text(tmp_path):
    regions = [plate().replace(name="<script>\x00"), Region(square(0, 47, 3))]
    for name in ("out.json", "out.svg"):
        write_regions(tmp_path / name, regions, shape=(46, 50))
    holed, plain = json.loads((tmp_path / "out.json").read_text())["annotations"]
    counts = holed["segmentation"]["counts"]
    mask = np.repeat(np.arange(len(counts)) % 2, counts).reshape(50, 46).T
    assert np.array_equal(mask, to_labels(regions[:1], (46, 50)))
    assert plain["bbox"] == [47, 0, 3, 3]
    assert ElementTree.parse(tmp_path / "out.svg").find(".//{*}title").text == "1 <script> "
