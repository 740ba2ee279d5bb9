"""Objects are sought, and counted, within regions."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.curves.calibration import Step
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
