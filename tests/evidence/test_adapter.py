"""Evidence from a source that only classifies pixels, and its way to objects."""

import numpy as np
import pytest
from scenes import disc_labels, discs, iou, smooth_noise
from scipy import ndimage as ndi
from skimage import morphology, segmentation

import topotrace as tt
from topotrace.evidence.adapter import (
    complete_evidence,
    inside_from_logits,
    inside_from_probability,
)
from topotrace.evidence.evidence import TRUSTED_QUALITY, ObjectPrior
from topotrace.evidence.value_densities import ValueDensities
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.parameters import ProposeSettings
from topotrace.segmentation.proposing import CandidatePool

SHAPE = (80, 100)
ROWS, COLUMNS = np.indices(SHAPE)


def disc(row, column, radius=14):
    return np.hypot(ROWS - row, COLUMNS - column) <= radius


def evidence_of(mask, thickness=14, **prior):
    return complete_evidence(Grid.of(mask), np.where(mask, 4, -4), ObjectPrior(thickness, **prior))


def summits(evidence):
    return ndi.label(evidence.depth > 0.5)[1]


@pytest.mark.parametrize("shape", [(1, 1), (2, 30), (25, 31)])
@pytest.mark.parametrize("share", [0, 0.3, 0.7, 1])
@pytest.mark.parametrize("prior", [{}, {"alone": True}, {"holes": 1}, {"convex": False}])
def test_every_map_is_filled_and_within_its_range(shape, share, prior):
    evidence = evidence_of(np.random.default_rng(0).random(shape) < share, 3, **prior)
    for values in (evidence.inside, evidence.filled, evidence.depth, evidence.quality):
        assert values.shape == shape and values.dtype == np.float32
    assert (evidence.filled >= evidence.inside).all()
    assert 0 <= evidence.depth.min() <= evidence.depth.max() <= 1
    assert 0 <= evidence.quality.min() <= evidence.quality.max() < TRUSTED_QUALITY
    assert not evidence.depth[evidence.filled <= 0].any()


def test_the_depth_of_a_disc_is_a_cone():
    cone = np.maximum(1 - np.hypot(ROWS - 40, COLUMNS - 50) / 20, 0)
    assert abs(evidence_of(disc(40, 50, 20)).depth - cone).max() < 0.1


@pytest.mark.parametrize(
    ("prior", "count"), [({}, 2), ({"convex": False}, 1), ({"alone": True}, 1)]
)
def test_only_convex_objects_of_a_crowd_part_at_a_neck(prior, count):
    assert summits(evidence_of(disc(40, 38) | disc(40, 62), **prior)) == count


def test_a_lumen_is_filled_but_not_the_space_between_objects():
    assert evidence_of(disc(40, 50, 20) & ~disc(40, 50, 12)).filled[40, 50] > 0
    four = np.any([disc(row, column) for row in (27, 53) for column in (37, 63)], axis=0)
    evidence = evidence_of(four)
    assert evidence.filled[40, 50] < 0 and summits(evidence) == 4


def test_a_broken_ring_is_filled_only_where_rings_are_expected():
    wall = disc(40, 50, 20) & ~disc(40, 50, 15) & ((abs(ROWS - 40) > 2) | (COLUMNS < 50))
    assert iou(evidence_of(wall, 5, holes=1).filled > 0, disc(40, 50, 20)) > 0.95
    assert evidence_of(wall, 5).filled[40, 50] < 0


def test_a_speck_is_shallow():
    depth = evidence_of(disc(40, 30) | disc(40, 80, 1)).depth
    assert depth[40, 80] < 0.35 and depth[40, 30] == 1


def test_a_new_sigma_or_threshold_does_not_work_out_the_evidence_again(monkeypatch):
    model = tt.train([discs()], [disc_labels()], learner="densities")
    image = NormalisedImage(discs(0.1))
    first = CandidatePool(image, ProposeSettings(), model)
    monkeypatch.delattr(ValueDensities, "evidence")
    second = CandidatePool(image, ProposeSettings(sigma_value=5, sigma_space=6), model)
    assert second.decoder.evidence is first.decoder.evidence
    assert second.at(0).scores.stands_out.sum() == 4


def test_among_rings_a_solid_object_is_shallow():
    depth = evidence_of(disc(40, 25) | (disc(40, 75) & ~disc(40, 75, 9)), 5, holes=1).depth
    assert depth[40, 25] < 0.5 < depth[40, 75]


def test_a_part_far_smaller_than_the_examples_is_not_split_off():
    lobed = disc(40, 40) | disc(40, 59, 7)
    assert summits(evidence_of(lobed)) == 2
    assert summits(evidence_of(lobed, area=600)) == 1


def packed_rods(angle):
    """Return the labels of five rods with no gap between them, and the log odds of their cores."""
    along = (COLUMNS - 50) * np.cos(angle) + (ROWS - 40) * np.sin(angle)
    across = (ROWS - 40) * np.cos(angle) - (COLUMNS - 50) * np.sin(angle)
    labels = np.zeros(SHAPE, int)
    for label, offset in enumerate((-20, -10, 0, 10, 20), 1):
        labels[np.hypot(np.maximum(abs(along) - 25, 0), across - offset) <= 5.2] = label
    depth = sum(ndi.distance_transform_edt(labels == label) for label in range(1, 6))
    ripples = smooth_noise(np.random.default_rng(0), SHAPE, 3)
    return labels, (5 * (depth - 2.5) + ripples).astype(np.float32)


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, 1.4])
@pytest.mark.parametrize(("convex", "holes"), [(True, 0), (False, 0), (False, None)])
def test_packed_rods_part_between_their_cores_and_nowhere_else(angle, convex, holes):
    labels, cores = packed_rods(angle)
    prior = ObjectPrior(9, area=300, convex=convex, holes=holes)
    depth = complete_evidence(Grid.of(labels), np.where(labels, 4, -4), prior, cores).depth
    is_summit = morphology.h_maxima(depth, 0.01)
    assert sorted(labels[is_summit > 0]) == [1, 2, 3, 4, 5]
    basins = segmentation.watershed(-depth, labels * is_summit, connectivity=2, mask=labels > 0)
    assert min(iou(basins == label, labels == label) for label in range(1, 6)) > 0.75


def test_where_some_objects_have_holes_a_wall_with_a_broken_core_is_one_object():
    wall = disc(40, 50, 20) & ~disc(40, 50, 13)
    is_core = disc(40, 50, 18) & ~disc(40, 50, 15) & (abs(ROWS - 40) > 3)
    inside, cores = (np.where(each, 4.0, -4.0) for each in (wall, is_core))
    assert summits(complete_evidence(Grid.of(wall), inside, ObjectPrior(7), cores)) == 1


def test_a_part_that_the_frame_cuts_may_be_smaller():
    assert summits(evidence_of(disc(40, 76) | disc(40, 95, 7), area=500)) == 2
    assert summits(evidence_of(disc(40, 46) | disc(40, 65, 7), area=500)) == 1


def test_other_tools_answers_become_bounded_log_odds():
    odds = np.exp(inside_from_probability(np.array([0, 0.2, 0.5, 1])))
    assert odds == pytest.approx([1 / 49, 1 / 4, 1, 49])
    logits = np.array([-100, 0, 100], np.float32)
    assert inside_from_logits(logits, 0.5) == pytest.approx([-4, 0, 4])
