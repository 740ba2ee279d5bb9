import numpy as np
import pytest
from scenes import CENTRES, RADII, circle, disc_labels, discs, iou, smooth_noise
from scipy import ndimage as ndi

from topotrace import Region, TopoTraceError, cut, repair, samples
from topotrace.topology.betti import betti

TRUTH = disc_labels()


@pytest.mark.parametrize("appearance", ["mixtures", "densities"])
@pytest.mark.parametrize("background", [False, True])
def test_each_stroke_value_gives_its_own_object(appearance, background):
    seeds = np.zeros(TRUTH.shape, int)
    seeds[40, 30:50] = 2
    seeds[44, 112:128] = 300
    seeds[80] = background
    labels = cut(discs(0.1), seeds, appearance=appearance)
    assert iou(labels == 2, TRUTH == 1) > 0.93
    assert iou(labels == 300, TRUTH == 2) > 0.93


def test_a_box_alone_finds_a_ring_or_fills_it():
    image, truth = samples.speckled_donut(), samples.donut_mask()
    seeds = np.ones(truth.shape, int)
    seeds[25:360, 120:390] = 0
    assert iou(cut(image, seeds, holes=1, exact=True) == 2, truth) > 0.95
    assert betti(cut(image, seeds, holes=0) == 2) == (1, 0)


def test_regions_are_decided_anew_and_keep_their_labels():
    rough = [Region(circle(np.add(CENTRES[i], 2), RADII[i]), label=i + 1) for i in (0, 2)]
    labels = cut(discs(), regions=rough)
    assert min(iou(labels == i, i == TRUTH) for i in (1, 3)) > 0.93


@pytest.mark.parametrize("value", [0, 1])
def test_a_cut_is_never_empty(value):
    with pytest.raises(TopoTraceError):
        cut(discs(), np.full(TRUTH.shape, value))


def test_a_broken_probability_map_becomes_one_solid_piece():
    noise = smooth_noise(np.random.default_rng(0), TRUTH.shape, 1.5)
    probability = np.clip(0.2 + 0.6 * (TRUTH == 1) + 0.2 * noise, 0, 1)
    assert min(betti(probability > 0.5)) > 1
    mask = repair(probability, holes=0) == 1
    assert betti(mask) == (1, 0) and iou(mask, TRUTH == 1) > 0.9


def test_labels_are_repaired_one_by_one_and_valid_ones_kept():
    broken = TRUTH * 1000
    broken[:, 40], broken[44, 120] = 0, 0
    broken[TRUTH == 3] = 3000
    labels = repair(broken, holes=0)
    assert [betti(labels == 1000 * i) for i in (1, 2, 3, 4)] == [(1, 0)] * 4
    assert np.count_nonzero(labels != broken) == 2


def test_ambiguous_predictions_are_refused():
    smooth = ndi.gaussian_filter(np.random.default_rng(0).random((90, 90)), 1)
    with pytest.raises(TopoTraceError, match="probabilities"):
        repair((255 * smooth).astype(np.uint8))
    with pytest.raises(TopoTraceError, match="sigmoid"):
        repair(10 * smooth)


def test_a_ring_whose_wall_looks_like_its_surroundings_does_not_flood_them():
    radius = np.hypot(*(np.indices((200, 200)) - 100))
    image = (radius < 20) + np.random.default_rng(0).normal(0, 0.03, radius.shape)
    seeds = 2 * ((abs(radius - 24) < 1) & (np.arange(200) < 100))
    image[(radius > 85) & (np.arange(200) > 100)] += 0.6
    wall = cut(image, seeds, holes=1, exact=True, hole_seeds=radius < 3) > 0
    assert iou(wall, (radius >= 20) & (radius < 28)) > 0.75


@pytest.mark.parametrize("shape", [(48, 48), (8, 24, 24)])
def test_rgb_says_whether_three_channels_are_colour(shape):
    """A faint channel shows the object only if it is stretched apart from the bright ones."""
    side = shape[-1]
    truth = np.zeros(shape, bool)
    truth[..., side // 6 : side // 2, side // 6 : -side // 6] = True
    ramp = np.broadcast_to(np.linspace(0.3, 1, side), shape)
    image = np.stack([ramp, ramp[..., ::-1], 0.001 * truth], axis=-1)
    seeds = np.zeros(shape, int)
    seeds[..., side // 3, side // 4 : side // 2] = 2
    seeds[..., -2, :] = 1
    as_colour = cut(image, seeds, rgb=True)
    assert iou(cut(image, seeds, rgb=False) == 2, truth) > 0.9 > iou(as_colour == 2, truth)
    assert np.array_equal(cut(image, seeds), as_colour)
    assert iou(cut(1000 * image, seeds) == 2, truth) > 0.9
