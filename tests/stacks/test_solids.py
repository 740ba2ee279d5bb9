import numpy as np
import pytest
from balls import balls, best_ious, imaged
from scipy import ndimage as ndi

import topotrace as tt

SHAPE = (24, 48, 64)
APART = balls(SHAPE, [(14, 16, 16), (32, 30, 46)], [8, 10])
STACKED = balls(SHAPE, [(14, 24, 30), (32, 24, 31)], 9)
TOUCHING = balls(SHAPE, [(22, 24, 22), (24, 24, 39)], 9)
OBLIQUE = balls(SHAPE, [(16, 24, 26), (30, 24, 35)], 9)


def solids(stack, step=2.0, **options):
    regions = tt.segment_stack(stack, axis="Z", spacing=(step, 1, 1), **options)
    return tt.to_labels(regions, stack.shape[:3])


def assert_matches(found, truth, least=0.75):
    assert found.max() == truth.max()
    assert min(best_ious(found, truth)) > least
    assert all(ndi.label(found == label)[1] == 1 for label in range(1, found.max() + 1))


@pytest.mark.parametrize(
    "truth", [STACKED, TOUCHING, OBLIQUE], ids=["stacked", "touching", "oblique"]
)
def test_balls_that_meet_stay_apart(truth):
    assert_matches(solids(imaged(truth)), truth)


def test_solids_end_at_their_poles_despite_blur_and_depth():
    assert_matches(solids(imaged(APART, z_blur=4, deepest=0.4)), APART, least=0.7)


def test_dark_solids_in_colour_on_thick_slices():
    truth = APART[::3]
    stack = (230 - imaged(truth, step=6)[..., None] * [1.2, 1.5, 0.6]).astype(np.uint8)
    assert_matches(solids(stack, step=6, look="darker"), truth)


def test_a_tube_that_dims_with_depth_is_whole_and_hollow():
    radius = np.hypot(*np.ogrid[-24:24, -24:24])
    truth = np.stack([(radius > 7) & (radius < 14)] * 16).astype(int)
    found = solids(imaged(truth, step=6, noise=2, deepest=0.4), step=6)
    assert_matches(found, truth)
    assert not found[:, 24, 24].any()


def test_blank_stacks_have_no_solids_and_a_single_slice_has_its_objects():
    assert not solids(np.zeros((3, 32, 32))).any()
    assert not solids(imaged(np.zeros((4, 48, 48)))).any()
    assert_matches(solids(imaged(APART)[16:17]), APART[16:17] // 2)


def test_a_model_chooses_the_solids_and_ends_what_is_carried():
    truth, dark = (balls((14, 48, 64), [(14, 24, column)], 9) for column in (16, 46))
    stack = imaged(truth) - imaged(dark, noise=0)
    model = tt.train([stack[7], stack[8]], [truth[7], truth[8]], learner="densities")
    assert_matches(solids(stack, model=model), truth, least=0.7)
    carried = tt.propagate(stack, tt.from_labels(truth[7]), 7, model=model)
    assert best_ious(np.stack([tt.to_labels(s, SHAPE[1:]) for s in carried]), truth)[0] > 0.7


@pytest.mark.parametrize("start", [4, 7])
def test_a_carried_ball_does_not_run_into_the_one_below(start):
    carried = tt.propagate(imaged(STACKED), tt.from_labels(STACKED[start]), start)
    found = np.stack([tt.to_labels(regions, SHAPE[1:]) for regions in carried])
    assert best_ious(found, STACKED)[0] > 0.75
    assert not found[14:].any()


def test_a_carried_object_outlasts_bleaching():
    film = imaged(np.stack([APART[7]] * 30), z_blur=0, noise=1, deepest=0.35)
    assert all(tt.propagate(film, tt.from_labels(APART[7]), 0))
