"""What goes with a deleted cell or nucleus."""

import topotrace as tt
from topotrace.workspace.cells import orphaned
from topotrace.workspace.work import Work


def box(left, right, label, group, plane=()):
    corners = [(0, left), (0, right), (10, right), (10, left)]
    return tt.Region(corners, label=label, group=group, plane=plane)


def left_after(regions, deleted):
    work = Work.of(regions)
    gone = [region for region in work.accepted if deleted(region)]
    work = work.without(gone)
    work = work.without(orphaned(work, gone, {"cells": "nuclei", "rings": "nuclei"}))
    return sorted((region.label, *region.plane) for region in work.accepted)


def test_a_cell_stays_while_it_has_a_nucleus_and_other_groups_always_do():
    nuclei = [box(2, 6, 1, "nuclei"), box(10, 14, 2, "nuclei"), box(15, 17, 2, "nuclei")]
    regions = [*nuclei, box(0, 20, 3, "cells"), box(3, 4, 4, "spots"), box(1, 7, 5, "rings")]
    assert left_after(regions, lambda x: x.label == 1) == [(2,), (2,), (3,), (4,)]
    assert left_after(regions, lambda x: x.group == "nuclei") == [(4,)]
    assert left_after(regions, lambda x: x.label == 3) == [(4,)]
    assert len(left_after(regions, lambda x: x.label == 4)) == 5
    assert len(left_after(regions[1:4], lambda x: x.bounds[1] == 15)) == 2


def test_in_a_stack_a_cell_goes_on_the_same_planes_or_whole():
    regions = [box(2, 6, 1, "nuclei", z) for z in (0, 1)]
    regions += [box(0, 9, 2, "cells", z) for z in range(3)]
    left = left_after(regions, lambda x: (x.label, x.plane) == (1, (0,)))
    assert left == [(1, 1), (2, 1), (2, 2)]
    assert left_after(regions, lambda x: x.label == 1) == []
