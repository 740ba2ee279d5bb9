import json

import numpy as np
import pytest
from scenes import plate, square

from topotrace import FileError, Region, read_regions, write_regions
from topotrace.io.files import replacing


def test_geojson_has_qupaths_axes_and_comes_back_whole(tmp_path):
    regions = [Region(square(2, 7, 3), label=9, plane=(4,), score=0.5), plate()]
    write_regions(path := tmp_path / "ré gions.GeoJSON", regions)
    geometry = json.loads(path.read_text())["features"][0]["geometry"]
    assert np.min(geometry["coordinates"][0], axis=0).tolist() == [7, 2]
    assert geometry["plane"]["z"] == 4
    back = read_regions(path)
    assert [(r.label, r.plane, r.score) for r in back] == [(9, (4,), 0.5), (1, (), None)]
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
