import numpy as np
import pytest
from balls import balls, best_ious, imaged
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.methods.top.volumes import VolumeBasins
from topotrace.stacks import disk_array, views
from topotrace.topology.betti import betti
from topotrace.topology.tunnels import count_tunnels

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
    for depth in (4, 24):
        assert not solids(imaged(np.zeros((depth, 48, 48)))).any()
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


def topology(mask):
    return *betti(mask), count_tunnels(mask)


@pytest.mark.parametrize("options", [{}, {"evidence": "image"}], ids=["views", "linked"])
@pytest.mark.parametrize(("lost", "light"), [([7], 0), ([16, 17], 0.3), ([7, 16], np.nan)])
def test_a_lost_or_dim_slice_cuts_nothing_in_two(lost, light, options):
    stack = imaged(APART)
    stack[lost] *= light
    assert_matches(solids(stack, **options), APART)


def test_blank_slices_at_the_ends_and_bars_at_the_side_hold_nothing():
    stack = np.pad(imaged(APART), ((3, 0), (0, 0), (0, 12)))
    stack[1] = np.nan
    assert_matches(solids(stack), np.pad(APART, ((3, 0), (0, 0), (0, 12))))


def test_noisy_solids_are_balls_of_the_true_volume_however_the_work_is_divided(monkeypatch):
    stack = imaged(TOUCHING, noise=40)
    found = solids(stack)
    assert [topology(found == label) for label in (1, 2)] == [(1, 0, 0)] * 2
    assert np.count_nonzero(found) == pytest.approx(np.count_nonzero(TOUCHING), rel=0.15)
    for module in (disk_array, views):
        monkeypatch.setattr(module, "BATCH", 10_000)
    assert min(best_ious(solids(stack), found)) > 0.97


def test_a_higher_threshold_merges_solids():
    merging = balls(SHAPE, [(22, 24, 25), (24, 24, 39)], 9)
    assert [solids(imaged(merging), threshold=t).max() for t in (None, 3)] == [2, 1]


def test_a_shell_keeps_its_cavity_unless_it_is_to_be_solid():
    outer, inner = (balls(SHAPE, [(24, 24, 30)], radius) for radius in (15, 9))
    stack = imaged(outer - inner, z_blur=1)
    assert topology(solids(stack) == 1) == (1, 1, 0)
    filled = solids(stack, interior="solid")
    assert topology(filled == 1) == (1, 0, 0)
    assert_matches(filled, outer)


def test_a_rod_through_all_thin_slices_is_one_solid():
    truth = np.stack([APART[7]] * 40)
    assert_matches(solids(imaged(truth)), truth)


@pytest.mark.parametrize("options", [{}, {"evidence": "image"}], ids=["views", "linked"])
def test_a_smallest_area_takes_no_pole_from_a_solid(options):
    whole, limited = (solids(imaged(APART), min_area=area, **options) for area in (0, 250))
    assert np.array_equal(limited > 0, whole == 2)


def test_basins_merge_at_their_prominence_across_slabs():
    heights = np.array([0, 1, 5, 2, 4, 3.5, 3.8, 0, 1])[:, None, None] * np.ones((1, 2, 2))
    basins = VolumeBasins()
    leaves = np.concatenate([basins.add(slab) for slab in np.array_split(heights, 4)])
    assert [basins.merged(level).max() for level in (0.1, 1, 3)] == [4, 3, 2]
    assert basins.merged(3)[leaves[:, 0, 0]].tolist() == [0, 1, 1, 1, 1, 1, 1, 0, 2]


def test_colour_stacks_and_fine_tuned_models_are_seen_from_three_sides(caplog):
    stack = (230 - imaged(STACKED)[..., None] * [1.2, 1.5, 0.6]).astype(np.uint8)
    examples = np.vstack([np.hstack([stack[z]] * 2) for z in (7, 5, 14)])
    labels = np.vstack([np.hstack([STACKED[z]] * 2) for z in (7, 5, 14)])
    model = tt.train([examples], [labels > 0])
    with caplog.at_level("INFO", "topotrace"):
        assert_matches(solids(stack, look="darker"), STACKED)
        assert_matches(solids(stack, model=model), STACKED)
    assert caplog.text.count("Three views show 2 solids") == 2
