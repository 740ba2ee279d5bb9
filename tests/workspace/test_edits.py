"""The edits by hand: their rules for ids, and what holds after any of them."""

from contextlib import suppress

import numpy as np
import pytest
import shapely
from scenes import circle, plate, square
from scipy import ndimage as ndi

from topotrace import Region, TopoTraceError, to_labels
from topotrace.curves.plane import Plane
from topotrace.interactive.splitting import split_at_neck
from topotrace.workspace import edits
from topotrace.workspace.work import Work

LINE = np.array([(0, 15), (40, 15)])


def box(top, left, size=20, **attributes):
    return Region(square(top, left, size), **attributes)


def test_the_largest_part_keeps_the_id_name_mother_and_other_planes():
    cell = {"label": 2, "name": "Ann", "category": "round", "mother": 1}
    work = Work.of(
        [
            box(0, 0, 90, label=1, group="tissue", plane=0),
            box(10, 10, plane=0, score=0.5, carried=True, **cell),
            box(10, 2, 4, plane=0, **cell),
            box(10, 10, plane=1, **cell),
            box(12, 11, 3, label=3, group="nuclei", plane=0),
        ]
    )
    after, made = edits.split_along(work, [work.accepted[1]], LINE, "another group")
    large, small = after.objects[2], after.objects[4]
    assert (large.name, small.name, large.mother) == ("Ann", None, 1)
    assert (small.category, small.mother, small.group) == ("round", None, None)
    assert sorted((r.plane, round(r.area, -1)) for r in large.regions) == [((0,), 290), ((1,), 400)]
    assert [round(region.area) for region in small.regions] == [110, 16]
    assert len(made) == 3 and all(map(after.is_accepted, made))
    assert {(region.score, region.carried, region.plane) for region in made} == {
        (None, False, (0,))
    }


def test_a_candidate_that_is_edited_is_accepted_and_no_longer_kept():
    first, second = box(10, 10, holes=[square(15, 20, 5)], score=1.0), box(10, 32)
    work = Work().keep([first, second])
    for after, made in (
        edits.split_along(work, [first], LINE, "cells"),
        edits.merge(work, [first, second], "cells"),
        edits.nudge(work, first, [(12, 12), (5, 12)], 2, "cells"),
        edits.fill_holes(work, [first], "cells"),
        edits.reshape(work, first, box(0, 0), "cells"),
    ):
        assert first not in after.kept and made == list(after.accepted)
        assert {(region.group, region.score) for region in made} == {("cells", None)}
        assert sorted(after.objects) == list(range(1, len(made) + 1))


def test_one_line_splits_all_that_it_crosses_and_loses_no_pixel():
    work = Work.of([box(0, 10, 10, label=1), box(20, 10, 10, label=2), box(0, 50, label=3)])
    after, made = edits.split_along(work, work.accepted, LINE, None)
    assert sorted(region.label for region in made) == [1, 2, 4, 5]
    assert after.objects[3] is work.objects[3]
    before, now = (to_labels(each.accepted, (80, 80)) > 0 for each in (work, after))
    assert np.array_equal(before, now)


def test_the_lowest_id_survives_a_merge_and_other_planes_stay():
    work = Work.of(
        [
            box(0, 21, label=5, name="late", plane=0),
            box(0, 21, label=5, name="late", plane=1),
            box(0, 0, label=2, name="early", category="round", plane=0),
            box(50, 50, 5, label=5, name="late", plane=0),
        ]
    )
    after, (made, piece) = edits.merge(work, [work.accepted[0], work.accepted[3]], None)
    assert (made.label, made.name, made.category, made.holes) == (2, "early", "round", ())
    assert made.area == pytest.approx(820, abs=1)
    assert (piece.label, piece.area) == (2, 25)
    assert [(r.plane, r.name, r.area) for r in after.objects[5].regions] == [((1,), "late", 400)]


@pytest.mark.parametrize(("between", "pieces"), [([], 1), ([box(-5, 24, 30)], 2)])
def test_objects_apart_are_bridged_unless_another_is_in_the_way(between, pieces):
    work = Work().accept([box(0, 0), box(0, 60), *between])
    after, made = edits.merge(work, work.accepted[:2], None)
    assert [region.label for region in made] == [1] * pieces
    assert ndi.label(to_labels(after.accepted, (40, 90)) == 1)[1] == pieces


def test_the_brush_stops_at_a_neighbour_of_its_own_group_only():
    work = Work().accept([box(10, 10), box(10, 35, 20), box(10, 30, 4, group="nuclei")])
    after, (made,) = edits.nudge(work, work.accepted[0], [(14, 20), (14, 70)], 3, None)
    assert made.bounds[3] == pytest.approx(34.5, abs=0.05)
    assert made.area == pytest.approx(430, abs=1.5) and after.objects[2] is work.objects[2]


def test_holes_are_filled_round_another_object_and_over_an_island_of_its_own():
    work = Work().accept([plate().labelled(1), box(30, 30, 4, label=1), box(12, 12, 5)])
    after, (made,) = edits.fill_holes(work, work.accepted, None)
    assert made.area == pytest.approx(1575, abs=1) and len(made.holes) == 1
    assert after.objects[1].regions == (made,)
    with pytest.raises(TopoTraceError, match="Other objects fill"):
        edits.fill_holes(after, [made], None)


def test_a_drawn_object_is_one_piece_clear_of_the_others_on_its_plane():
    plane = Plane((0, 2), (3,))
    wall = Region([(-5, 10), (-5, 12), (50, 12), (50, 10)], group="cells")
    work = Work().accept([wall.placed(plane), box(0, 20, plane=3, group="cells")])
    _, (made,) = edits.draw(work, square(0, 0, 40), plane, "cells")
    assert (made.label, made.group, made.lies_in) == (3, "cells", plane)
    assert made.area == pytest.approx(40 * 27.5, abs=1)


def test_a_reshaped_region_keeps_its_id_and_plane():
    work = Work.of([box(0, 0, label=4, name="Ann", plane=2, score=0.3)])
    _, (made,) = edits.reshape(work, work.accepted[0], box(5, 5, 30, label=9), None)
    assert (made.label, made.name, made.plane, made.score, made.area) == (4, "Ann", (2,), None, 900)


def test_an_edit_that_cannot_be_made_says_what_to_do():
    ring = Region(circle((60, 60), 20), [circle((60, 60), 10)])
    work = Work().accept([box(0, 0), ring, box(0, 0, group="nuclei"), box(0, 0, plane=1)])
    solid, ring, nucleus, elsewhere = work.accepted
    for message, edit, *arguments in [
        ("right across", edits.split_along, [solid], [(0, 50), (9, 50)]),
        ("both its walls", edits.split_along, [ring], [(60, 30), (60, 60)]),
        ("right across", edits.split_into, solid, [solid]),
        ("two or more", edits.merge, [solid, solid]),
        ("different groups", edits.merge, [solid, nucleus]),
        ("different slices", edits.merge, [solid, elsewhere]),
        ("moved nothing", edits.nudge, solid, [(10, 10)], 2),
        ("no hole", edits.fill_holes, [solid]),
        ("too small", edits.draw, [(30, 30)], Plane()),
        ("too small", edits.draw, [(30, 0), (30, 20), (30.5, 10)], Plane()),
        ("already cover", edits.draw, square(5, 5, 8), Plane()),
        ("already cover", edits.reshape, ring, box(5, 5, 8)),
    ]:
        with pytest.raises(TopoTraceError, match=message):
            edit(work, *arguments, None)


def random_edit(work, rng):
    region, other = (work.accepted[i] for i in rng.integers(len(work.accepted), size=2))
    point = region.outline[rng.integers(len(region.outline))] + rng.normal(0, 2, 2)
    path = point + np.cumsum(rng.normal(0, 9, (6, 2)), axis=0)
    choices = [
        lambda: edits.split_along(work, work.accepted, path, None),
        lambda: edits.split_into(work, region, split_at_neck(region, point), None),
        lambda: edits.merge(work, [region, other], None),
        lambda: edits.nudge(work, region, [point, *path], rng.uniform(1, 8), None),
        lambda: edits.fill_holes(work, work.accepted, None),
        lambda: edits.draw(work, path, Plane(), None),
        lambda: edits.reshape(work, region, Region(circle(point, 12)), None),
    ]
    return choices[rng.integers(len(choices))]()


@pytest.mark.parametrize("seed", range(8))
def test_after_any_edits_the_regions_are_valid_and_apart(seed):
    rng = np.random.default_rng(seed)
    work = Work().accept([Region(circle(rng.uniform(10, 90, 2), 14)) for _ in range(10)])
    done = 0
    for _ in range(25):
        with suppress(TopoTraceError):
            work, made = random_edit(work, rng)
            assert made and all(map(work.is_accepted, made))
            done += 1
        polygons = [region.polygon for region in work.accepted]
        assert shapely.is_valid(polygons).all() and max(work.objects) < work.next_id
        assert shapely.union_all(polygons).area == pytest.approx(shapely.area(polygons).sum())
    assert done > 10
