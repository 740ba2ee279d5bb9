"""Corrections of tracks change what they should, and outlast another run of the stack."""

import pytest
from scenes import square

from topotrace import Region
from topotrace.workspace import edits, stack_edits
from topotrace.workspace.stack_runs import with_found
from topotrace.workspace.work import Work


def track(label, frames, left, mother=None):
    return [Region(square(0, left, 10), label=label, plane=t, mother=mother) for t in frames]


def division(mother=None, labels=(1, 2, 3)):
    first, second, third = labels
    early = track(first, range(3), 10)
    return early + track(second, range(3, 6), 0, mother) + track(third, range(3, 6), 20, mother)


def table(work):
    return {
        each.id: (each.mother, sorted((*r.plane, round(r.area, -1)) for r in each.regions))
        for each in work.objects.values()
    }


def at(work, label, frame):
    return next(region for region in work.objects[label].regions if region.plane == (frame,))


@pytest.mark.parametrize("merged", [[2], [0], [0, 1, 2]])
def test_a_merge_changes_only_its_own_frame_and_outlasts_a_run(merged):
    found = track(1, range(4), 0) + track(2, range(4), 10)
    work = with_found(Work(), found, None)
    for frame in merged:
        work = edits.merge(work, [at(work, 2, frame), at(work, 1, frame)], None).work
    expected = {
        1: (None, [(t, 200 if t in merged else 100) for t in range(4)]),
        2: (None, [(t, 100) for t in range(4) if t not in merged]),
    }
    assert table(work) == table(with_found(work, found, None)) == expected


@pytest.mark.parametrize("found_again", [division(), division(labels=(3, 1, 2))])
def test_a_recorded_division_outlasts_a_run(found_again):
    work = stack_edits.divide(with_found(Work(), division(), None), [1, 2, 3], 0)
    again = with_found(work, found_again, None)
    assert table(again) == table(work)
    assert {key: x.mother for key, x in again.objects.items()} == {1: None, 2: 1, 3: 1}
    assert table(with_found(work, [], None)) == table(work)


@pytest.mark.parametrize(("label", "frame"), [(1, 0), (2, 4)])
def test_a_found_division_outlasts_the_correction_of_one_of_its_tracks(label, frame):
    work = with_found(Work(), division(mother=1), None)
    old = at(work, label, frame)
    work = edits.reshape(work, old, Region(old.outline + 1), None).work
    again = with_found(work, division(mother=3, labels=(3, 1, 2)), None)
    assert table(again) == table(work) and again.objects[3].mother == 1


def test_a_mother_who_was_joined_to_a_daughter_has_no_other():
    work = stack_edits.join(with_found(Work(), division(), None), [1, 2], 0).work
    again = with_found(work, division(mother=1), None)
    assert table(again) == table(work) and again.objects[3].mother is None


def test_each_part_of_a_broken_track_is_continued_at_its_own_end():
    work = with_found(Work(), track(1, range(1, 5), 0) + track(2, range(6), 30), None)
    work = stack_edits.break_at(work, 1, 0, 3).work
    again = with_found(work, track(1, range(6), 0) + track(2, range(6), 60), None)
    frames = {key: [t for t, _ in areas] for key, (_, areas) in table(again).items()}
    assert frames == {1: [0, 1, 2], 3: [3, 4, 5], 4: list(range(6))}


@pytest.mark.parametrize(("frames", "mother"), [(3, 1), (5, None)])
def test_daughters_pass_with_a_merge_to_a_track_that_ends_there(frames, mother):
    found = track(1, range(frames), 0) + track(2, [2], 10) + track(3, [3, 4], 20, mother=2)
    work = with_found(Work(), found, None)
    work = edits.merge(work, [at(work, 1, 2), at(work, 2, 2)], None).work
    assert with_found(work, found, None).objects[3].mother == mother
    assert (work.objects[3].mother == 1) == (mother == 1)
