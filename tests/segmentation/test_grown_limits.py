"""The limits of a group that Expand grows hold on its cells."""

import numpy as np
import pytest

import topotrace as tt
from topotrace.imaging.arrays import stack_of
from topotrace.io.images import ImageFile
from topotrace.jobs.driver import find_and_measure

ROWS, COLUMNS = np.indices((90, 150))
DISCS = [(14, 25, 8), (50, 65, 8), (50, 115, 12)]  # the first one's cell reaches the frame
IMAGE = sum(100.0 * (np.hypot(ROWS - y, COLUMNS - x) < radius) for y, x, radius in DISCS)
WAYS = {
    "whole": lambda job: find_and_measure(lambda: ImageFile.of_array("a", IMAGE), job),
    "tiles": lambda job: find_and_measure(lambda: ImageFile.of_array("a", IMAGE), job, 50),
    "solids": lambda job: find_and_measure(lambda: stack_of(np.stack([IMAGE] * 3), "Z"), job),
    "tracks": lambda job: find_and_measure(lambda: stack_of(np.stack([IMAGE] * 3), "T"), job),
}


@pytest.mark.parametrize("way", WAYS)
def test_limits_drop_cells_and_leave_their_nuclei(way):
    limits = {"drop_on_frame": True, "max_area": 1250}
    cells = tt.Recipe(expand={"enabled": True, "distance": 10}, choose=limits)
    rows = WAYS[way]({None: tt.Group(), "cells": tt.Group(cells)}).rows
    assert {round(row["centre_column"]) for row in rows if row["group"]} == {65}
    assert len({row["id"] for row in rows if not row["group"]}) == 3
