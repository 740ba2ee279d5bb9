"""The columns that look beyond one outline and one channel, against closed forms."""

import numpy as np
import pytest
import shapely
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.curves.calibration import Calibration
from topotrace.imaging.arrays import stack_of
from topotrace.metrics.measurements import Measurer


def box(top, left, height, width, **attributes):
    corners = (
        np.array([(0, 0), (0, width), (height, width), (height, 0)]) + np.array([top, left]) - 0.5
    )
    return tt.Region(corners, **attributes)


def tube(line, radius):
    return shapely.get_coordinates(shapely.LineString(line).buffer(radius))[:-1]


def test_a_cell_has_the_values_of_all_its_nuclei():
    image = np.dstack([np.ones((40, 80)), np.full((40, 80), 10.0)])
    image[10:14, 10:15, 1], image[10:12, 50:55, 1], image[20:26, 50:55, 1] = 30, 20, 60
    cells = [box(5, 5, 30, 30, label=1, group="cells"), box(5, 45, 30, 30, label=2, group="cells")]
    places = {3: (10, 10, 4, 5), 4: (10, 50, 2, 5), 5: (20, 50, 6, 5)}
    nuclei = [box(*place, label=label, group="nuclei") for label, place in places.items()]
    one, two, nucleus, *_ = tt.measure(cells + nuclei, image, Calibration((2, 2), "micrometer"))
    assert (one["nucleus_area"], one["nucleus_mean_2"], one["cytoplasm_mean_2"]) == (80, 30, 10)
    assert (two["nucleus_area"], two["nucleus_mean_2"], two["nucleus_min_2"]) == (160, 50, 20)
    assert nucleus["nucleus_area"] is None
    assert nucleus["background_2"] == 10  # the cell that it lies in is its background


def test_a_solid_has_its_nucleus_and_its_nearest_neighbour():
    stack = np.ones((6, 30, 30))
    stack[1:5, 6:10, 6:10] = 9
    cell = [box(2, 2, 12, 12, label=1, group="cells", plane=(z,)) for z in range(4)]
    nucleus = [box(6, 6, 4, 4, label=2, group="nuclei", plane=(z,)) for z in range(1, 5)]
    other = [box(2, 17, 12, 12, label=3, group="cells", plane=(z,)) for z in range(4, 6)]
    row, *_ = tt.measure_stack(cell + nucleus + other, stack, axis="Z", spacing=(2, 1, 1))
    assert (row["nucleus_volume"], row["nucleus_sum"], row["cytoplasm_max"]) == (128, 9 * 64, 1)
    assert row["nearest_neighbour"] == pytest.approx(np.hypot(6, 15))


def test_neighbours_are_those_of_the_same_group():
    regions = [box(0, 0, 10, 10), box(0, 10, 10, 10), box(10, 0, 10, 10), box(0, 21, 10, 10)]
    regions.append(box(10, 10, 4, 4, group="spots"))
    rows = tt.measure(regions, calibration=Calibration((0.5, 0.5), "micrometer"))
    assert [row["touching_neighbours"] for row in rows] == [2, 2, 2, 0, 0]
    assert [row["nearest_neighbour"] for row in rows] == [5, 5, 5, 5.5, None]


def test_the_background_is_local_and_follows_the_neighbours():
    image = np.tile(np.where(np.arange(120) < 60, 5.0, 50.0), (40, 1))
    image[:, :18] = image[:, 26:45] = image[15:21, 19:25] = image[15:21, 90:96] = 200
    left, right = box(15, 19, 6, 6, label=1), box(15, 90, 6, 6, label=2)
    crowd = [box(0, 0, 40, 18, label=3), box(0, 26, 40, 19, label=4)]
    measurer = Measurer(stack_of(image[None], "Z"))
    left, right, *crowd = (x.with_attributes(plane=(0,)) for x in (left, right, *crowd))
    assert [row["background"] for row in measurer.rows([left, right])] == [200, 50]
    assert [row["background"] for row in measurer.rows([left, right, *crowd])[:2]] == [5, 50]


def test_the_background_is_the_median_of_a_band_that_is_clear_of_objects():
    image = np.random.default_rng(0).normal(size=(40, 50))
    labels = np.zeros(image.shape, int)
    labels[1:9, 3:9] = labels[8:20, 6:12] = 1
    labels[22:30, 14:20], labels[5:9, 21:49] = 2, 3
    clear = ~ndi.maximum_filter(labels > 0, 5)
    for row in tt.measure(tt.from_labels(labels), image):
        band = ndi.maximum_filter(labels == row["id"], 17) & clear
        assert row["background"] == np.median(image[band])


def test_the_correlation_is_pearsons_and_needs_two_channels_that_vary():
    image = np.random.default_rng(0).normal(size=(20, 20, 3))
    image[..., 1] += image[..., 0]
    image[..., 2] = 0.1
    (row,) = tt.measure([box(2, 3, 10, 12)], image, channels=["GFP", "RFP", "flat"])
    expected = np.corrcoef(image[2:12, 3:15, :2].reshape(-1, 2).T)[0, 1]
    assert row["correlation_GFP_RFP"] == pytest.approx(expected)
    assert row["correlation_GFP_flat"] is None


ALONG = np.linspace(0, 1, 200)
LINES = {
    "rod": [(30, 30), (60, 85)],
    "short rod": [(30, 30), (35, 40)],
    "hook": 60 + 40 * np.column_stack([np.cos(4.7 * ALONG), np.sin(4.7 * ALONG)]),
    "worm": np.column_stack([60 + 20 * np.sin(4 * np.pi * ALONG), 20 + 200 * ALONG]),
}


@pytest.mark.parametrize("name", LINES)
@pytest.mark.parametrize("is_stepped", [False, True])
def test_the_midline_follows_a_bent_object(name, is_stepped):
    regions = [tt.Region(tube(LINES[name], 5))]
    if is_stepped:
        regions = tt.from_labels(tt.to_labels(regions, (120, 240)))
    (row,) = tt.measure(regions, calibration=Calibration((2, 2), "micrometer"))
    expected = 2 * (shapely.LineString(LINES[name]).length + 10)
    assert row["midline_length"] == pytest.approx(expected, rel=0.03)


def test_a_branched_object_has_no_midline():
    arms = shapely.MultiLineString([[(50, 50), end] for end in [(10, 50), (80, 15), (80, 85)]])
    (row,) = tt.measure([tt.Region(shapely.get_coordinates(arms.buffer(3))[:-1])])
    assert row["midline_length"] is None


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize(("radius", "stretch"), [(7.5, 1), (9, 1), (9, 1.2), (15, 1)])
def test_the_midline_of_a_round_object_is_its_diameter_in_either_direction(radius, stretch, smooth):
    rows, columns = np.indices((80, 80)) - 40
    mask = np.hypot(rows, columns / stretch) < radius
    (region,) = tt.from_labels(mask, smooth=smooth)
    one, other = (
        tt.measure([tt.Region(outline)], mask)[0]["midline_length"]
        for outline in (region.outline, region.outline[::-1])
    )
    assert one == pytest.approx(2 * radius * stretch, rel=0.08)
    assert one == pytest.approx(other)
