"""Cells and parents of whole solids."""

import numpy as np
import pytest
from balls import balls, best_ious, imaged
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.imaging.arrays import stack_of
from topotrace.jobs.driver import find_groups
from topotrace.metrics.relations import related

SHAPE = (30, 48, 72)
CENTRES = [(16, 22, 20), (42, 24, 21), (28, 24, 52)]  # the first two cells touch along z
NUCLEI, CELLS = (balls(SHAPE, CENTRES, radius) for radius in (6.5, 13.5))


def grown(stain, **expand):
    job = {None: tt.Group(), "cells": tt.Group(tt.Recipe(expand={"enabled": True, **expand}))}
    source = stack_of(stain, "Z", (2, 1, 1))
    return tt.to_labels(
        find_groups(lambda: source, job, given={None: tt.from_labels(NUCLEI)}), SHAPE
    )


@pytest.mark.parametrize("look", ["filled", "dark nuclei", "inverted", "membranes"])
def test_a_stained_cell_reaches_above_and_below_its_nucleus(look):
    stain = {
        "dark nuclei": CELLS * (NUCLEI == 0),
        "membranes": sum(balls(SHAPE, [at], 14.5) - balls(SHAPE, [at], 12.5) for at in CENTRES),
    }.get(look, CELLS)
    stack = imaged(stain, z_blur=1)
    found = grown(200 - stack if look == "inverted" else stack)
    assert min(best_ious(found, CELLS)) > 0.75
    assert all(ndi.label(found == label)[1] == 1 for label in (1, 2, 3))
    assert np.array_equal(found[NUCLEI > 0], NUCLEI[NUCLEI > 0])


def test_a_distance_holds_along_all_three_axes():
    assert min(best_ious(grown(imaged(CELLS), distance=7), CELLS)) > 0.9


def test_a_solid_has_one_parent_even_on_a_slice_that_sticks_out():
    cell = [each.replace(group="cells") for each in tt.from_labels(9 * (CELLS[:10] == 1))]
    regions = related([*tt.from_labels(NUCLEI == 1), *cell], depth_axis=0)
    assert max(each.plane[0] for each in regions if each.label != 9) >= 10
    assert {each.parent for each in regions if each.label != 9} == {9}
