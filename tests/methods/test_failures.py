import numpy as np
import pytest
import shapely
from scenes import circle, disc, disc_labels, discs, iou, square

import topotrace as tt
from topotrace.methods.active_contour.evolution import Outcome
from topotrace.methods.active_contour.failures import has_collapsed, has_run_away


def noisy(image, seed=0):
    return image + np.random.default_rng(seed).normal(0, 0.05, image.shape)


def test_a_tree_of_lines_has_collapsed_but_a_cross_has_not():
    start = tt.Region(square(0, 0, 40))
    lines = shapely.MultiLineString([[(0, 20), (39, 20)], [(20, 0), (20, 39)]])
    tree, cross = (start.shaped(lines.buffer(width)) for width in (0.6, 2))
    assert tree.area > 0.05 * start.area
    assert has_collapsed(start, tree, 1.5) and not has_collapsed(start, cross, 1.5)
    assert not has_collapsed(tree, tree, 1.5)


@pytest.mark.parametrize(
    ("centre", "radius", "support", "expected"),
    [(50, 30, 2, False), (50, 30, 0.1, True), (50, 12, 0.1, False), (80, 10, 2, True)],
)
def test_an_outline_runs_away_by_leaving_or_by_growing_over_nothing(
    centre, radius, support, expected
):
    start, result = tt.Region(circle((50, 50), 10)), tt.Region(circle((50, centre), radius))
    assert has_run_away(start, result, (100, 100), lambda at: np.full(len(at), support)) == expected


@pytest.mark.parametrize("size", [20, 45])
def test_an_outline_on_bare_background_goes_back(size):
    model = tt.train([discs()], [disc_labels()], learner="densities")
    start = tt.Region(square(90, 10, size), name="kept")
    with pytest.warns(UserWarning, match=r"\[0\] collapsed, and went back"):
        (found,) = tt.refine(noisy(disc((160, 180), (30, 140), 18)), [start], model=model)
    assert np.array_equal(found.outline, start.outline) and found.name == "kept"


def test_an_outline_that_floods_the_background_goes_back():
    hole = disc((70, 70), (35, 35), 20)
    model = tt.train([1 - hole], [hole < 0.5], learner="densities")
    start = tt.Region(circle((12, 12), 6))
    with pytest.warns(UserWarning, match=r"\[0\] ran away"):
        (found,) = tt.refine(-noisy(disc((70, 70), (35, 35), 10)), [start], model=model)
    assert np.array_equal(found.outline, start.outline)


def test_a_neighbour_gives_back_the_room_of_a_collapsed_outline():
    image = noisy(disc((80, 80), (40, 40), 30))
    starts = [tt.Region(circle((40, 28), 14)), tt.Region(circle((40, 56), 7))]
    weights = {"lambda_image": [1, 0], "lambda_smooth": [0.3, 1]}
    *_, state = tt.evolve(image, starts, **weights)
    grown, restored = state.regions
    assert state.outcomes[1] is Outcome.COLLAPSED and restored is starts[1]
    assert grown.is_valid and grown.area > 2000 and grown.polygon.disjoint(restored.polygon)
    length = np.linalg.norm(np.diff(state.sides(), axis=1), axis=2).sum()
    assert length == pytest.approx(grown.perimeter + restored.perimeter) and state.energy < 0


@pytest.mark.parametrize(
    ("radius", "start"),
    [(15, square(20, 20, 60)), (30, circle((50, 50), 10)), (54, circle((50, 50), 42))],
)
def test_long_moves_to_an_object_are_kept(radius, start):
    truth = disc((100, 100), (50, 50), radius)
    found = tt.refine(noisy(truth), [tt.Region(start)])
    assert iou(tt.to_labels(found, truth.shape) > 0, truth > 0.5) > 0.95
    assert found[0].perimeter < 1.05 * 2 * np.pi * radius  # a box's corners leave no spurs


def test_a_false_hole_does_not_undo_a_good_outline():
    start = tt.Region(circle((40, 40), 27), [circle((40, 40), 3)])
    state = tt.evolve(discs(), [start]).finish()
    assert state.outcomes == (Outcome.HOLE_SHRANK,)
    assert state.regions[0].area == pytest.approx(np.pi * 22**2, rel=0.03)


def test_segment_keeps_a_candidate_whose_refinement_fails():
    found = tt.segment(discs(), lambda_image=0, lambda_smooth=3)
    assert tt.evaluate(tt.to_labels(found, (160, 180)), disc_labels())["f1"] == 1


def test_an_object_is_carried_through_a_slice_where_one_channel_is_empty():
    stack = np.stack([np.dstack([discs(), discs(0.05)])] * 3)
    stack[1, ..., 1] = 0
    slices = tt.propagate(stack, tt.from_labels(disc_labels()), 0)
    assert [len(regions) for regions in slices] == [4, 4, 4]
