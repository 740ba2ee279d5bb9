import numpy as np
import pytest
import shapely
from scenes import square

from topotrace import Region
from topotrace.workspace.objects import Change
from topotrace.workspace.overlaps import matched_changes
from topotrace.workspace.work import Work

A, B, C = (Region(square(0, left, 10)) for left in (0, 20, 40))


def test_accepting_clips_within_a_group_and_a_plane_only():
    shifted = Region(square(0, 4, 10))
    work = Work().accept([A, shifted, shifted.replace(plane=(1,))]).accept([shifted], "nuclei")
    assert [round(region.area) for region in work.accepted] == [100, 40, 100, 100]
    assert [region.label for region in work.covered_by([Region(square(0, 0, 9))])] == [1]


def test_indexes_that_are_passed_through_edits_equal_new_ones():
    rng, work = np.random.default_rng(0), Work()
    for step in range(150):
        group, plane = rng.choice([None, "cells"]), (int(step > 75 and rng.integers(2)),)
        new = Region(square(*rng.integers(200, size=2), 10), plane=plane)
        old = [work.accepted[rng.integers(len(work.accepted))]] if work.objects else []
        match rng.integers(6) if old else 0:
            case 0 | 1:
                work = work.accept([new], group)
            case 2:
                work = work.reject(old).keep([new])
            case 3:
                work = work.apply([Change([new], old)])
            case _:
                work = work.apply([Change([new], id=old[0].label)])
        fresh = Work(work.objects)
        assert list(work.counts.items()) == list(fresh.counts.items())
        for name in (None, "cells"):
            assert work.accepted_in(name) == [r for r in work.accepted if r.group == name]
            assert np.array_equal(work.index(name).bounds, fresh.index(name).bounds)
            assert work.accepted_in(name, new.lies_in) == fresh.accepted_in(name, new.lies_in)


def test_the_highest_id_is_not_freed_by_deleting_it():
    work = Work().accept([A, B])
    assert list(work.reject(work.objects[2].regions).accept([C]).objects) == [1, 3]


def test_reshaping_a_region_into_another_loses_neither():
    work = Work().accept([A, B])
    first, second = work.accepted
    assert work.reshape({first: [second]}).accepted == work.accepted


def test_a_change_keeps_the_id_name_class_and_other_planes():
    named = [A.replace(label=5, name="n", category="Tumor", plane=(z,)) for z in range(2)]
    work = Work().accept(named)
    found = [Region(square(1, 1, 10), label=2, plane=(1,))]
    (changed,) = work.apply(matched_changes(found, work.accepted[1:])).objects.values()
    assert [(r.label, r.name, r.category, r.bounds[0]) for r in changed.regions] == [
        (5, "n", "Tumor", -0.5),
        (5, "n", "Tumor", 0.5),
    ]


def test_daughters_follow_a_mother_that_is_renumbered():
    family = [A.replace(label=1), A.replace(label=2, group="nuclei", mother=1)]
    work = Work().accept([B, C]).accept(family)
    assert [(each.id, each.mother) for each in work.objects.values()][2:] == [(3, None), (4, 3)]


@pytest.mark.parametrize("seed", range(5))
def test_random_changes_keep_groups_disjoint_and_never_reuse_an_id(seed):
    rng, work, ended = np.random.default_rng(seed), Work(), set()

    def region():
        label = int(rng.integers(1, 60)) if rng.random() < 0.3 else None
        return Region(square(*rng.integers(0, 30, 2), rng.integers(3, 14)), label=label)

    for _ in range(60):
        before, some = work, [r for r in work.accepted if rng.random() < 0.2]
        match rng.integers(3):
            case 0:
                work = work.accept([region(), region()], rng.choice([None, "cells"]))
            case 1:
                work = work.reject(some)
            case 2:
                work = work.apply(Change([region()], [old]) for old in some)
                assert work.objects.keys() == before.objects.keys()
        ended |= before.objects.keys() - work.objects.keys()
        assert ended.isdisjoint(work.objects)
        for group in work.groups:
            areas = [region.polygon for region in work.accepted_in(group)]
            assert shapely.union_all(areas).area == pytest.approx(shapely.area(areas).sum())
