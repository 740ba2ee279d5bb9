"""Rings that only their topology made are marked, stay marked, and stay out of the averages."""

import numpy as np
import pytest
import shapely

import topotrace as tt
from topotrace.curves.calibration import Calibration
from topotrace.generators import run_to_end
from topotrace.imaging.grid import Grid
from topotrace.interactive.repairing import iter_repair
from topotrace.metrics.tracks import averages
from topotrace.parameters import Recipe
from topotrace.topology.walls import with_wall_checked
from topotrace.workspace import edits
from topotrace.workspace.work import Work

ROWS, COLUMNS = np.indices((80, 80)) - 40
RADIUS, ANGLE = np.hypot(ROWS, COLUMNS), abs(np.arctan2(ROWS, COLUMNS))
WALL = (RADIUS > 15) & (RADIUS < 25)


def ring(inner=15, outer=25, centre=(40, 40), **attributes):
    circles = [shapely.Point(centre).buffer(r, 32).exterior.coords for r in (outer, inner)]
    return tt.Region(circles[0], circles[1:], **attributes)


@pytest.mark.parametrize(
    ("shown", "invented"),
    [
        (WALL, False),
        (WALL & (ANGLE > 0.05), False),
        (WALL & (ANGLE > 0.3), True),
        (RADIUS < 25, True),
    ],
)
def test_a_ring_is_marked_if_the_image_lacks_its_wall_or_its_hole(shown, invented):
    log_odds = np.where(shown, 3, -3).astype(np.float32)
    assert with_wall_checked(ring(), log_odds, Grid.of(shown)).invented_wall is invented


@pytest.mark.parametrize("gap", [0, 0.4])
def test_topocut_marks_the_ring_that_it_closes(gap):
    probability = np.where(WALL & (gap <= ANGLE), 0.95, 0.05)
    recipe = Recipe().with_options(components=1, holes=1, exact=True)
    (found,) = run_to_end(iter_repair(probability, recipe, None, hole_seeds=RADIUS < 2)).regions()
    assert len(found.holes) == 1 and found.invented_wall is bool(gap)


def test_diameters_are_those_of_the_two_circles():
    (row,) = tt.measure([ring()], None, Calibration((0.1, 0.1)))
    assert [row["axon_diameter"], row["fibre_diameter"]] == pytest.approx([3, 5], rel=1e-3)


def test_an_invented_wall_is_counted_but_not_averaged():
    rows = tt.measure([ring(), ring(24, centre=(40, 100), invented_wall=True)])
    assert [row["invented_wall"] for row in rows] == [0, 1]
    (summary,) = tt.summarise(rows)
    assert (summary["count"], summary["invented_walls"]) == (2, 1)
    assert summary["average_g_ratio"] == averages(rows)["g_ratio"] == pytest.approx(0.6)
    assert averages(rows[1:])["invented_wall"] == 1


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
def test_files_keep_the_mark(tmp_path, suffix):
    path = tmp_path / f"rings{suffix}"
    tt.write_regions(path, [ring(), ring(centre=(40, 100), invented_wall=True)])
    assert [region.invented_wall for region in tt.read_regions(path)] == [False, True]


def test_accepting_keeps_the_mark_and_a_correction_clears_it():
    work = Work().accept([ring(invented_wall=True)])
    (marked,) = work.accepted
    assert marked.invented_wall
    for corrected in (
        edits.reshape(work, marked, ring(12), None).work,
        work.reshape({marked: [ring(12)]}),
    ):
        assert [region.invented_wall for region in corrected.accepted] == [False]
