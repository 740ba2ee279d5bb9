import numpy as np
import pytest

pytest.importorskip("cv2")

from topotrace.learning.flooding import best_overlaps, flood
from training.targets import DEPTH, EDGE, FILLED, INSIDE, LABELS, LOG_RADIUS, WEIGHT, make_targets

FROM_MIDDLE = np.hypot(*(np.indices((129, 129)) - 64))


@pytest.mark.parametrize("radius", [6.5, 12.5, 24.5])
def test_a_discs_depth_is_a_cone_and_its_size_is_its_radius(radius):
    disc = radius > FROM_MIDDLE
    targets = make_targets(disc.astype(int), disc)
    cone = np.maximum(1 - FROM_MIDDLE / radius, 0)
    assert np.abs(targets[..., DEPTH] - cone).max() < 1 / radius + 0.02
    assert targets[64, 64, DEPTH] == 1
    assert 2 ** targets[disc, LOG_RADIUS] == pytest.approx(radius, abs=1)
    assert not targets[~disc][:, [INSIDE, FILLED, DEPTH, EDGE, LABELS]].any()


def test_touching_stripes_have_a_valley_and_an_edge_between_them_but_none_along_the_frame():
    labels = np.tile(np.repeat([0, 7, 90, 0], [3, 5, 9, 3]), (30, 1))
    targets = make_targets(labels, labels > 0)
    assert (targets == targets[0]).all()
    row = targets[0, 3:17]
    narrow, wide = np.array([1, 3, 5, 3, 1]) / 5, np.array([1, 3, 5, 7, 9, 7, 5, 3, 1]) / 9
    assert row[:, DEPTH] == pytest.approx([*narrow, *wide])
    assert row[:, EDGE].tolist() == [1, 0.75, 0, 0.75, 1, 1, 0.75, 0, 0, 0, 0, 0, 0.75, 1]
    assert 2 ** row[:, LOG_RADIUS] == pytest.approx([2.5] * 5 + [4.5] * 9)
    assert row[:, LABELS].tolist() == [1] * 5 + [2] * 9


def test_a_ring_differs_from_its_disc_only_in_what_is_inside():
    disc, wall = FROM_MIDDLE < 20, (FROM_MIDDLE < 20) & (FROM_MIDDLE > 12)
    ring, solid = make_targets(disc.astype(int), wall), make_targets(disc.astype(int), disc)
    assert (ring[..., INSIDE] == wall).all()
    assert (np.delete(ring, INSIDE, 2) == np.delete(solid, INSIDE, 2)).all()


def test_objects_far_outside_the_networks_sizes_count_less():
    discs = [radius > FROM_MIDDLE for radius in (1.2, 8, 60)]
    tiny, usual, huge = (make_targets(1 * disc, disc)[64, 64, WEIGHT] for disc in discs)
    assert max(tiny, huge) < 0.6 * usual


def test_an_object_that_fills_the_picture_is_not_background():
    labels = np.full((20, 20), 5)
    targets = make_targets(labels, labels > 0)
    assert np.isfinite(targets).all()
    assert (targets[..., LABELS] == 1).all()


def test_flooding_the_true_depth_gives_back_touching_objects():
    labels = np.pad(np.kron([[1, 2], [3, 4]], np.ones((15, 15), int)), 4)
    found = flood(make_targets(labels, labels > 0)[..., DEPTH], labels > 0)
    overlaps, areas = best_overlaps(found, labels)
    assert np.count_nonzero(areas[1:]) == 4
    assert overlaps[1:][areas[1:] > 0].min() > 0.85


def test_each_found_object_gets_its_best_iou():
    found, true = np.array([[1, 1, 1, 1, 2, 2, 3]]), np.array([[1, 2, 2, 2, 2, 0, 0]])
    overlaps, areas = best_overlaps(found, true)
    assert overlaps[1:] == pytest.approx([3 / 5, 1 / 5, 0])
    assert areas[1:].tolist() == [4, 2, 1]
