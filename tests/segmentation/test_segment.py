import numpy as np
import pytest
from scenes import disc, disc_labels, discs, iou
from skimage import data

from topotrace import evaluate, refine, samples, segment, to_labels
from topotrace.evidence.generalist.source import Generalist
from topotrace.topology.betti import betti

with_each_evidence = pytest.mark.parametrize("evidence", ["network", "image"])


@pytest.mark.parametrize("sample", [samples.blurred_donut, samples.speckled_donut])
@pytest.mark.parametrize("negative", [False, True])
@with_each_evidence
def test_a_donut_is_one_ring(sample, negative, evidence):
    image = 255 - sample() if negative else sample()
    mask = to_labels(segment(image, evidence=evidence), image.shape) > 0
    assert betti(mask) == (1, 1)
    assert iou(mask, samples.donut_mask()) > 0.98


def test_the_samples_objects_are_counted():
    assert len(segment(samples.two_part_lesion())) == 2
    assert len(segment(data.coins())) == 24
    assert len(segment(data.cell(), count=1)) == 1


@with_each_evidence
def test_a_faint_object_is_told_from_noise(evidence):
    image = discs(0.01) + 0.1 * disc((160, 180), (80, 90), 12)
    assert len(segment(image, evidence=evidence)) == 5
    assert segment(np.random.default_rng(0).normal(size=(200, 200)), evidence=evidence) == []


def test_an_object_inside_a_hole_is_kept_by_the_pixels():
    image = samples.donut_mask() + disc((384, 512), (192, 256), 20)
    assert betti(to_labels(segment(image, evidence="image"), image.shape) > 0) == (2, 1)


def test_missing_values_are_bridged():
    image = discs()
    image[::7, ::5], image[150:] = np.nan, np.inf
    assert iou(to_labels(segment(image), image.shape) > 0, disc_labels() > 0) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 2), (3, 3, 3), (50, 60)])
@with_each_evidence
def test_tiny_and_constant_images_hold_nothing(shape, evidence):
    assert segment(np.full(shape, 7), evidence=evidence) == []
    assert len(segment(np.arange(np.prod(shape)).reshape(shape), evidence=evidence)) <= 1


@pytest.mark.parametrize(
    ("options", "count"),
    [({"count": 2}, 2), ({"min_area": 900}, 2), ({"max_distance": 0.4}, 1), ({"min_score": 1}, 1)],
)
def test_filters_prune(options, count):
    assert len(segment(discs(), **options)) == count


def test_touching_objects_in_a_crowd_are_parted_under_uneven_light():
    centres = [(r, c) for r in range(25, 200, 50) for c in range(25, 200, 50)]
    centres += [(r + 5, c + 17) for r, c in centres[::3]]
    masks = np.array([disc((210, 210), centre, 10) for centre in centres])
    truth = np.where(masks.max(0) > 0.5, masks.argmax(0) + 1, 0)
    light = np.linspace(0, 1.5, 210) ** 2
    image = masks.max(0) + light + np.random.default_rng(0).normal(0, 0.04, truth.shape)
    assert evaluate(to_labels(segment(image), truth.shape), truth)["f1"] > 0.9


@pytest.mark.parametrize("channels", [1, 3])
def test_the_lit_field_of_an_eyepiece_is_no_object(channels):
    spot, field = disc((300, 400), (150, 200), 50), disc((300, 400), (150, 200), 205)
    image = (field * (1 - 0.4 * spot))[..., None] * (0.9, 0.7, 0.6)[:channels]
    image += np.random.default_rng(0).normal(0, 0.02, image.shape)
    found = segment(image, rgb=channels == 3)  # the noise takes it outside 0 to 1
    assert iou(to_labels(found, spot.shape) > 0, spot > 0.5) > 0.97


def test_in_the_pixels_the_lumen_of_a_broken_ring_is_no_object():
    wall = disc((96, 128), (48, 64), 24) - disc((96, 128), (48, 64), 18)
    wall[45:51, :64] = 0
    image = wall + np.random.default_rng(0).normal(0, 0.03, wall.shape)
    assert iou(to_labels(segment(image, evidence="image"), wall.shape) > 0, wall > 0.5) > 0.85


def test_refining_takes_the_objects_size_from_their_outlines(monkeypatch):
    proposed, whole = segment(discs(), skip_refine=True), segment(discs())
    monkeypatch.delattr(Generalist, "summaries")  # the search for the size
    for ours, theirs in zip(refine(discs(), proposed), whole, strict=True):
        assert ours.polygon.symmetric_difference(theirs.polygon).area < 0.01 * theirs.area
