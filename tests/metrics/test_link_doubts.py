"""Wrong links are found from the outlines, and right ones are left in peace."""

import numpy as np
import pytest
from scenes import square

import topotrace as tt
from topotrace.imaging.arrays import stack_of
from topotrace.metrics.link_doubts import link_doubts


def doubts(boxes, axis="T"):
    regions = [
        tt.Region(square(row, column, side), label=label, plane=(index,))
        for label, index, row, column, side in boxes
    ]
    found = link_doubts(regions, stack_of(np.zeros((6, 200, 200)), axis))
    return {(x.region.label, x.region.plane[0]): x.reason for x in found}


def drifting():
    return [[label, t, 20 * label, 10 + 15 * t, 10] for label in range(1, 7) for t in range(6)]


def test_tracks_that_drift_together_are_not_doubted():
    assert doubts(drifting()) == {}


def test_swapped_tracks_are_doubted_where_they_swap():
    boxes = [[3 - x[0] if x[0] < 3 and x[1] > 2 else x[0], *x[1:]] for x in drifting()]
    assert set(doubts(boxes)) == {(1, 3), (2, 3)}


def test_a_broken_track_a_gap_and_a_fusion_are_doubted():
    boxes = [[9 if x[0] == 1 and x[1] > 2 else x[0], *x[1:]] for x in drifting()]
    boxes = [[*x[:4], 14 if x[:2] == [3, 5] else 10] for x in boxes if x[:2] != [2, 1]]
    assert doubts(boxes) == {
        (1, 2): "ends here, with no daughters",
        (9, 3): "begins here, with no mother",
        (2, 2): "was missing for 1 frame before this",
        (3, 5): "is 2.0 times its size a frame ago",
    }


@pytest.mark.parametrize(
    ("labels", "sides", "expected"),
    [
        ("111111", (6, 10, 12, 12, 10, 6), set()),
        ("111222", (6, 12, 6, 6, 12, 6), set()),
        ("111222", (6, 10, 12, 12, 10, 6), {(1, 2)}),
        ("111111", (6, 12, 6, 8, 12, 6), {(1, 2)}),
    ],
)
def test_a_solid_is_doubted_where_it_is_cut_or_has_a_waist(labels, sides, expected):
    boxes = [(int(labels[z]), z, 50 - s / 2, 50 - s / 2, s) for z, s in enumerate(sides)]
    assert set(doubts(boxes, "Z")) == expected
