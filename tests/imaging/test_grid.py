import numpy as np
import pytest
from scipy import ndimage as ndi

from topotrace.imaging.filters import shrink
from topotrace.imaging.grid import Grid

GRIDS = [
    Grid.covering((40, 50), 3, origin=(5, -2)),
    Grid.covering((12, 9), 0.5),
    Grid.over(np.s_[4:30, 7:20], (8, 32)),
]


def ramp(rows, columns):
    return 2 * rows[:, None] - 3 * columns


@pytest.mark.parametrize("grid", GRIDS)
def test_a_grid_begins_at_the_corner_of_its_origin_and_points_come_back(grid):
    np.testing.assert_allclose(grid.to_image(np.full(2, -0.5)), np.subtract(grid.origin, 0.5))
    points = np.random.default_rng(0).uniform(-9, 60, (20, 2))
    np.testing.assert_allclose(grid.to_image(grid.from_image(points)), points)


def test_a_cell_lies_at_the_middle_of_the_pixels_that_shrink_averages():
    grid, places = Grid.covering((12, 18), 3), np.dstack(np.indices((12, 18), np.float32))
    np.testing.assert_allclose(grid.to_image(np.dstack(np.indices(grid.shape))), shrink(places, 3))
    assert (
        Grid.covering((13, 17), 3).shape == shrink(np.zeros((13, 17, 1), np.float32), 3).shape[:2]
    )


@pytest.mark.parametrize("grid", GRIDS)
def test_sampling_agrees_with_scipy(grid):
    rng = np.random.default_rng(1)
    values, places = rng.random(grid.shape), rng.uniform(-3, 35, (5, 9, 2))
    expected = ndi.map_coordinates(values, np.moveaxis(places, 2, 0), order=1, mode="nearest")
    np.testing.assert_allclose(grid.sample(values, grid.to_image(places)), expected, atol=1e-6)


@pytest.mark.parametrize("onto", [Grid((9, 8), (step, step), (4, 5)) for step in (0.4, 1, 2, 6.5)])
def test_resampling_keeps_a_ramp_in_place(onto):
    grid = Grid.covering((60, 60), 1.5)
    resampled = grid.resample(ramp(*grid.centres()), onto)
    np.testing.assert_allclose(resampled, ramp(*onto.centres()), atol=1e-4)


def test_resampling_onto_larger_cells_does_not_alias():
    stripes = np.tile([1, 0, 0], (9, 3))
    np.testing.assert_allclose(Grid.of(stripes).resample(stripes, Grid.covering((9, 9), 3)), 1 / 3)


def test_what_lies_beyond_a_grid_is_filled():
    ones = np.ones((2, 3, 2))
    grid, whole = Grid.of(ones, 2, origin=(1, 3)), Grid.covering((8, 12))
    expected = np.full((8, 12, 2), -7)
    expected[1:5, 3:9] = 1
    np.testing.assert_array_equal(grid.resample(ones, whole, fill=-7), expected)
    pixels = np.dstack(np.indices(whole.shape))
    np.testing.assert_array_equal(grid.sample(ones, pixels, fill=-7), expected)
