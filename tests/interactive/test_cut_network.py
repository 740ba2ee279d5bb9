import numpy as np
import pytest
from scenes import disc, iou
from scipy import ndimage as ndi

from topotrace import TopoTraceError, cut
from topotrace.evidence.generalist import pyramid

SHAPE = (120, 140)
MIDDLE = disc(SHAPE, (60, 70), 15) > 0.5


def touching_discs(seed=0):
    """Three discs of one shade in a row, with no line between them."""
    discs = np.max([disc(SHAPE, (60, column), 15) for column in (42, 70, 98)], axis=0)
    return ndi.gaussian_filter(discs, 1) + np.random.default_rng(seed).normal(0, 0.05, SHAPE)


def stroke(shape=SHAPE):
    seeds = np.zeros(shape, int)
    seeds[52:69, 69:72] = 2
    return seeds


@pytest.fixture
def network_inputs(monkeypatch):
    shapes, predict = [], pyramid.predict

    def recorded(values, *arguments):
        shapes.append(values.shape[:2])
        return predict(values, *arguments)

    monkeypatch.setattr(pyramid, "predict", recorded)
    return shapes


def test_a_stroke_takes_one_of_several_touching_objects():
    assert iou(cut(touching_discs(), stroke()) > 0, MIDDLE) > 0.88


@pytest.mark.parametrize("ring", [{}, {"holes": 1, "exact": True}])
def test_the_pixels_alone_never_run_the_network(network_inputs, ring):
    labels = cut(touching_discs(1), stroke(), evidence="image", **ring)
    assert labels[60, 70] == 2 and not network_inputs


def test_the_network_sees_a_window_once_for_a_box_and_its_corrections(network_inputs):
    image = np.tile(touching_discs(2), (5, 5))
    seeds = np.ones(image.shape, int)
    seeds[43:78, 53:88] = 0
    assert iou(cut(image, seeds)[:120, :140] > 0, MIDDLE) > 0.88
    first = list(network_inputs)
    seeds[59:62, 55:58] = 1
    assert not cut(image, seeds)[59:62, 55:58].any()
    assert network_inputs == first and 0 < np.max(first) < 120


def test_a_ring_keeps_its_hole_unless_holes_are_forbidden():
    ring = disc(SHAPE, (60, 70), 22) - disc(SHAPE, (60, 70), 12)
    image = ring + np.random.default_rng(0).normal(0, 0.05, SHAPE)
    seeds = np.ones(SHAPE, int)
    seeds[35:86, 45:96] = 0
    assert iou(cut(image, seeds) > 0, ring > 0.5) > 0.93
    assert iou(cut(image, seeds, holes=0) > 0, disc(SHAPE, (60, 70), 22) > 0.5) > 0.93


def test_the_network_is_refused_where_it_would_not_count():
    with pytest.raises(TopoTraceError, match="evidence"):
        cut(np.stack([touching_discs()] * 5), np.stack([stroke()] * 5), evidence="network")
