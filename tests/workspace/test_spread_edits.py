"""An edit on one plane is repeated on an object's other planes."""

import numpy as np
import pytest

import topotrace as tt
from topotrace.curves.plane import Plane
from topotrace.workspace import edits, spread_edits
from topotrace.workspace.spread_edits import Scope
from topotrace.workspace.work import Work

Y, X = np.indices((80, 140))


def disc(row, column, radius):
    return np.hypot(Y - row, X - column) < radius


def work_of(labels, mothers=None):
    regions = tt.from_labels(np.asarray(labels, int), smooth=True)
    return Work.of(r.with_attributes(mother=(mothers or {}).get(r.label)) for r in regions)


def labels_of(work, shape):
    return tt.to_labels(work.accepted, shape)


def split(work, scope, line):
    here = edits.split_along(work, work.accepted_in(None, scope.plane), np.array(line), None)
    return spread_edits.spread_split(work, here, scope).work


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def onward(frame):
    return Scope(Plane.at([frame]), "onward", time=0)


def test_a_fused_pair_that_travels_and_turns_is_split_in_every_later_frame():
    turns = [9.5 * np.array([np.sin(0.2 * t), np.cos(0.2 * t)]) for t in range(10)]
    large = np.array([disc(*((40, 25 + 9 * t) - way), 12) for t, way in enumerate(turns)])
    small = np.array([disc(*np.add((40, 25 + 9 * t), way), 10) for t, way in enumerate(turns)])
    work = split(work_of(large | small), onward(0), [(20, 26.0), (60, 26.0)])
    found = labels_of(work, large.shape)
    assert sorted(work.objects) == [1, 2]
    for t in range(10):
        assert iou(found[t] == 1, large[t]) > 0.88 and iou(found[t] == 2, small[t]) > 0.85


def test_a_part_that_leaves_is_not_cut_out_of_the_other_which_keeps_the_daughters():
    film = np.zeros((6, 80, 140), int)
    film[:3, disc(40, 30, 12)] = film[:5, disc(40, 50, 10)] = 1
    film[5, disc(30, 50, 6)], film[5, disc(50, 50, 6)] = 2, 3
    work = split(work_of(film, {2: 1, 3: 1}), onward(1), [(20, 41.0), (60, 41.0)])
    frames = {i: sorted(r.plane[0] for r in each.regions) for i, each in work.objects.items()}
    assert frames == {1: [0, 1, 2], 2: [5], 3: [5], 4: [1, 2, 3, 4]}
    assert work.objects[2].mother == work.objects[3].mother == 4


def test_parts_that_come_apart_and_meet_again_keep_their_ids():
    ways = [(0, 20), (0, 32), (-14, 15), (-28, 0)]
    still = np.array([disc(55, 50, 12)] * 4)
    moving = np.array([disc(55 + down, 50 + across, 10) for down, across in ways])
    work = split(work_of(still | moving), onward(0), [(35, 61.0), (75, 61.0)])
    found = labels_of(work, still.shape)
    assert iou(found == 1, still) > 0.95 and iou(found == 2, moving) > 0.93


def balls():
    z, y, x = np.indices((24, 60, 70))
    return [
        np.hypot(1.5 * (z - at), np.hypot(y - 30, x - column)) < radius
        for at, column, radius in ((10, 24, 13), (13, 43, 10))
    ]


def test_fused_balls_are_split_above_and_below_and_merged_again():
    large, small = balls()
    scope = Scope(Plane.at([12]), "solid", depth=0)
    work = split(work_of(large | small), scope, [(10, 35.0), (50, 35.0)])
    found = labels_of(work, large.shape)
    assert iou(found == 1, large) > 0.95 and iou(found == 2, small) > 0.92
    pair = work.accepted_in(None, scope.plane)
    work = spread_edits.spread_merge(work, pair, edits.merge(work, pair, None), scope).work
    assert (
        list(work.objects) == [1] and iou(labels_of(work, large.shape) == 1, large | small) > 0.97
    )
    assert all(len(work.accepted_in(None, Plane.at([z]))) == 1 for z in range(10, 15))


@pytest.mark.parametrize(("extent", "frames"), [("solid", [1]), ("onward", [1, 2])])
def test_a_film_of_volumes_is_split_in_one_frame_or_onward(extent, frames):
    large, small = (np.array([np.roll(x, 4 * t, 1) for t in range(3)]) for x in balls())
    scope = Scope(Plane.at([1, 12]), extent, time=0, depth=1)
    found = labels_of(split(work_of(large | small), scope, [(5, 35.0), (55, 35.0)]), large.shape)
    assert [t for t in range(3) if (found[t] == 2).any()] == frames
    assert iou(found[frames] == 2, small[frames]) > 0.9


def test_merging_and_filling_leave_earlier_frames_alone():
    ring = disc(40, 40, 14) & ~disc(40, 33, 3)
    film = np.array([ring * np.where(X < 42, 1, 2)] * 4)
    work, scope = work_of(film), onward(2)
    pair = work.accepted_in(None, scope.plane)
    work = spread_edits.spread_merge(work, pair, edits.merge(work, pair, None), scope).work
    work = spread_edits.fill_holes(work, work.accepted_in(None, scope.plane), None, scope).work
    assert [r.plane for r in work.objects[2].regions] == [(0,), (1,)]
    holes = sorted((r.plane[0], len(r.holes)) for r in work.objects[1].regions)
    assert holes == [(0, 1), (1, 1), (2, 0), (3, 0)]


@pytest.mark.parametrize(
    ("plane", "column", "radius", "label"),
    [(3, 40, 6, 1), (3, 70, 6, 2), (4, 40, 6, 2), (3, 40, 25, 2)],
)
def test_a_new_outline_joins_only_the_solid_that_it_continues(plane, column, radius, label):
    work = work_of([disc(40, 40, 10)] * 3)
    angles = np.linspace(0, 2 * np.pi, 40)
    loop = (40, column) + radius * np.column_stack([np.sin(angles), np.cos(angles)])
    drawn = edits.draw(work, loop, Plane.at([plane]), None)
    edited = spread_edits.joined_to_neighbour(drawn, Scope(Plane.at([plane]), depth=0), 1)
    assert [r.label for r in edited.regions] == [label] and len(edited.work.objects) == label
