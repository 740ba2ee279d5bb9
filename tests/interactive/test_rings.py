"""One gesture takes one ring out of a crowd of rings that touch."""

from functools import cache

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.parameters import Recipe

ROWS, COLUMNS = np.indices((200, 200))
RADIUS = np.hypot(ROWS - 100, COLUMNS - 100)
ANGLE = abs(np.arctan2(ROWS - 100, COLUMNS - 100))
SHEATH = (RADIUS >= 9) & (RADIUS < 14.5)
RINGS = Recipe().with_options_for(["choose"], {"holes": 1, "exact": True})


def nerve(gap=0.0):
    """Bright sheaths on a grid, the middle one with a gap of so many radians each way."""
    radius = np.hypot((ROWS - 86) % 28 - 14, (COLUMNS - 86) % 28 - 14)
    walls = (radius >= 9) & (radius < 14.5) & ~((RADIUS < 19) & (gap > ANGLE))
    noise = np.random.default_rng(0).normal(0, 0.04, walls.shape)
    return ndi.gaussian_filter(0.2 + 0.6 * walls, 0.8) + noise


@cache
def picker(asked):
    return tt.Picker(nerve(), recipe=RINGS if asked else None)


def assert_is_the_sheath(mask):
    assert (mask & SHEATH).sum() / (mask | SHEATH).sum() > 0.75
    (row,) = tt.measure(tt.from_labels(mask))
    assert row["holes"] == 1 and row["g_ratio"] == pytest.approx(9 / 14.5, abs=0.06)


def mask_of(region):
    return tt.to_labels([region], RADIUS.shape) > 0


@pytest.mark.parametrize("left_out", [0, 1])
@pytest.mark.parametrize("seen_by_network", [True, False])
def test_a_stroke_along_a_wall_takes_one_fibre(monkeypatch, left_out, seen_by_network):
    if not seen_by_network:
        monkeypatch.setattr("topotrace.interactive.rings.RingFinder._best", lambda *_: None)
    stroke = (abs(RADIUS - 11.7) < 2) & (left_out <= ANGLE)
    assert_is_the_sheath(tt.cut(nerve(), 2 * stroke, holes=1, exact=True) > 0)


def test_a_box_in_topocut_takes_one_fibre():
    beyond = np.maximum(abs(ROWS - 100), abs(COLUMNS - 100)) > 17
    assert_is_the_sheath(tt.cut(nerve(), 1 * beyond, holes=1, exact=True) > 0)


@pytest.mark.parametrize("asked", [False, True])
def test_a_click_in_an_axon_or_a_box_round_its_fibre_gives_the_sheath(asked):
    clicked = picker(asked).outline([(102, 97, True)])
    for region in (clicked, picker(asked).outline([], (84, 84, 116, 116))):
        assert_is_the_sheath(mask_of(region))
        assert not region.invented_wall


def test_a_later_click_corrects_the_sheath_and_leaves_the_axon_out():
    clicks = [(100, 100, True), (100, 117, True)]
    first = picker(True).outline(clicks[:1])
    for region in (picker(True).outline(clicks), picker(True).correct(first, clicks)):
        assert mask_of(region)[100, 117] and not mask_of(region)[RADIUS < 7].any()


def test_a_click_obeys_a_wish_for_solid_objects():
    solid = Recipe().with_options_for(["propose"], {"interior": "solid"})
    assert mask_of(tt.Picker(nerve(), recipe=solid).outline([(100, 100, True)]))[100, 100]


def test_a_ring_with_a_gap_is_closed_and_marked_by_a_click_and_by_segment():
    image = nerve(gap=0.6)
    clicked = tt.Picker(image, recipe=RINGS).outline([(100, 98, True)])
    assert len(clicked.holes) == 1 and clicked.invented_wall
    found = tt.segment(image, holes=1, exact=True)
    marked = [region for region in found if region.invented_wall]
    assert any(mask_of(region)[100, 88] for region in marked) and len(marked) < 0.2 * len(found)


def test_a_click_where_no_ring_shows_gives_no_unmarked_ring():
    image = np.where(COLUMNS < 100, nerve(), nerve()[100, 100])
    try:
        region = tt.Picker(image, recipe=RINGS).outline([(100, 160, True)])
    except tt.TopoTraceError as error:
        assert "No ring shows here" in str(error)
    else:
        assert region.invented_wall or not region.holes


def arc_on_donut(degrees):
    """Return a noisy, thick ring, its mask, and a thin stroke along some of its wall."""
    rows, columns = np.indices((200, 200)) - 100
    radius, angle = np.hypot(rows, columns), np.degrees(np.arctan2(rows, columns))
    wall = (radius > 40) & (radius < 80)
    stroke = (abs(radius - 60) < 1) & (abs(angle) < degrees / 2)
    return wall + np.random.default_rng(0).normal(0, 0.3, wall.shape), wall, 2 * stroke


@pytest.mark.parametrize(
    ("degrees", "wrong"), [(10, 0.05), (50, 0.05), (90, 0.05), (130, 0.05), (200, 0.07)]
)
def test_an_arc_of_any_length_on_a_thick_wall_gives_the_whole_ring(degrees, wrong):
    image, wall, seeds = arc_on_donut(degrees)
    found = tt.cut(image, seeds, holes=1, exact=True) > 0
    assert (found ^ wall).sum() < wrong * wall.sum()


def test_a_hole_seed_far_from_the_previous_result_gives_the_ring_round_it():
    image, wall, seeds = arc_on_donut(50)
    hole = np.zeros(wall.shape, bool)
    hole[97:103, 97:103] = True
    previous = ndi.binary_dilation(seeds, iterations=5)
    found = tt.cut(image, seeds, holes=1, exact=True, hole_seeds=hole, previous=previous) > 0
    assert (found ^ wall).sum() < 0.05 * wall.sum()
