"""The outlines of solids and tracks are one piece in pixels, and stay within what was found."""

import numpy as np
import pytest
import shapely
from scenes import circle

import topotrace as tt
from topotrace.stacks import frame_candidates, linked_solids
from topotrace.topology.betti import betti


def with_speck(region):
    """Return the region with a tail that passes between pixels' centres and then holds one."""
    row, column = np.round(region.polygon.centroid.coords[0])
    end = np.ceil(region.bounds[3]) + 3
    tail = shapely.box(row + 0.2, column, row + 0.6, end)
    return region.shaped(
        region.polygon | tail | shapely.box(row - 0.3, end - 0.4, row + 0.6, end + 0.4)
    )


@pytest.mark.parametrize("axis", ["Z", "T"])
def test_a_speck_is_cut_off_and_no_area_is_added(monkeypatch, axis):
    given = []

    def disjoint(regions):
        given.extend(pieces := [with_speck(region) for region in regions])
        return [[piece] for piece in pieces]

    monkeypatch.setattr(linked_solids, "disjoint", disjoint)
    monkeypatch.setattr(frame_candidates, "refine_chosen", lambda _, found, __: disjoint(found))
    disc = tt.to_labels([tt.Region(circle((24, 24), 9))], (48, 48))
    stack = 100.0 * disc + np.random.default_rng(0).normal(20, 2, (4, 48, 48))
    regions = tt.segment_stack(stack, axis=axis)
    assert len(regions) == len(given) == 4
    for region, found in zip(regions, given, strict=True):
        assert betti(tt.to_labels([found], (48, 48)) > 0) == (2, 0)
        assert betti(tt.to_labels([region], (48, 48)) > 0) == (1, 0)
        assert region.polygon.difference(found.polygon).area < 1e-9
