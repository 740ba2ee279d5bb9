import numpy as np
import pytest
import shapely
from scenes import circle, plate, smooth_noise, square

from topotrace import Region, TopoTraceError, from_labels, measure, to_labels
from topotrace.curves.calibration import Calibration
from topotrace.curves.overlap import disjoint
from topotrace.curves.paths import from_path, to_path
from topotrace.topology.betti import betti
from topotrace.topology.simple_points import AROUND_COLUMNS, AROUND_ROWS, SIMPLE


@pytest.mark.parametrize("smooth", [False, True])
def test_labels_come_back_unchanged_from_valid_disjoint_regions(smooth):
    rng = np.random.default_rng(0)
    for size in [0, 0, 1, 2] * 5:
        labels = np.digitize(smooth_noise(rng, rng.integers(1, 30, 2), size), [-0.3, 0.5]) * 70_000
        regions = from_labels(labels, smooth=smooth)
        assert np.array_equal(to_labels(regions, labels.shape), labels)
        polygons = [region.polygon for region in regions]
        assert shapely.is_valid(polygons).all()
        assert shapely.union_all(polygons).area == pytest.approx(shapely.area(polygons).sum())
        for region in regions:
            assert betti(to_labels([region], labels.shape) > 0) == (1, len(region.holes))


def test_pixels_are_those_whose_centres_are_inside():
    rng = np.random.default_rng(1)
    for _ in range(20):
        region = Region(circle(rng.uniform(0, 40, 2), rng.uniform(3, 25, 30), 30))
        expected = shapely.contains_xy(region.polygon, *np.indices((40, 45)))
        assert np.array_equal(to_labels([region], (40, 45)) > 0, expected)


def test_the_earlier_region_wins_and_numbers_avoid_given_labels():
    labels = to_labels([Region(square(0, 0, 4)), Region(square(2, 2, 4), label=1)], (8, 8))
    assert (labels[3, 3], labels[5, 5]) == (2, 1)


def test_a_stack_keeps_its_planes():
    labels = np.zeros((3, 6, 7), int)
    labels[1, 2:4, 1:5] = 5
    (region,) = from_labels(labels)
    assert region.plane == (1,)
    assert np.array_equal(to_labels([region], labels.shape), labels)


def test_holes_survive_as_a_path_and_count_in_the_measurements():
    (back,) = from_path(to_path(plate()))
    assert (back.area, len(back.holes)) == (1400, 2)
    (row,) = measure([back], np.full((50, 50), 7), Calibration((2, 0.5), "micrometer"))
    assert (row["area"], row["perimeter"], row["holes"], row["mean"]) == (1400, 300, 2, 7)


def test_pieces_of_one_label_are_one_row():
    (row,) = measure([Region(square(0, 0, 2), label=3), Region(square(5, 5, 3), label=3)])
    assert (row["id"], row["pieces"], row["area"]) == (3, 2, 13)


def test_clipping_gives_contested_area_to_the_earlier():
    (first,), (second,) = disjoint([Region(square(0, 0, 10)), Region(square(0, 5, 10))])
    assert first.area == 100
    assert second.area == pytest.approx(50, abs=0.5)


def test_simple_points_are_exactly_those_that_change_no_count():
    for code in range(256):
        patch = np.zeros((3, 3), bool)
        patch[1 + AROUND_ROWS, 1 + AROUND_COLUMNS] = [code >> k & 1 for k in range(8)]
        without = betti(patch)
        patch[1, 1] = True
        assert SIMPLE[code] == (betti(patch) == without)


@pytest.mark.parametrize("outline", [[[0, 0], [1, 1]], [[0, 0], [1, np.nan], [2, 0]], [1, 2, 3]])
def test_a_bad_outline_is_refused(outline):
    with pytest.raises(TopoTraceError, match="outline"):
        Region(outline)
