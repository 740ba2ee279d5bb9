import numpy as np
import pytest
from scenes import circle, iou
from scipy import ndimage as ndi

from topotrace import Region, TopoTraceError, cut, train
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.cutting import iter_cut
from topotrace.parameters import Recipe
from topotrace.topology.betti import betti
from topotrace.topology.tunnels import count_tunnels

SHAPE = (120, 160)


def ball(centre, radius, shape=SHAPE):
    offsets = np.moveaxis(np.indices(shape), 0, -1) - centre
    return np.linalg.norm(offsets, axis=-1) <= radius


def noisy(values):
    return values + np.random.default_rng(0).normal(0, 0.02, values.shape)


def boxed(window, shape=SHAPE):
    seeds = np.ones(shape, np.uint8)
    seeds[window] = 0
    return seeds


BODY = ball((60, 60), 35)
LOBE = ball((60, 102), 13) & ~BODY
FAR = ~ball((60, 102), 35)
FAINT_LOBE = noisy(BODY + 0.05 * LOBE)
BRIGHT_LOBE = noisy(BODY + 0.8 * LOBE)
DAB = ball((60, 105), 2)
BOX = boxed(np.s_[20:101, 20:122])
LASSO = (~ndi.binary_dilation(BODY | LOBE, ball((9, 9), 9, (19, 19)))).astype(np.uint8)


@pytest.mark.parametrize("seeds", [BOX, LASSO], ids=["box", "lasso"])
@pytest.mark.parametrize(
    ("image", "value", "truth"), [(FAINT_LOBE, 2, BODY | LOBE), (BRIGHT_LOBE, 1, BODY)]
)
def test_a_dab_adds_or_removes_its_part_and_keeps_the_rest(seeds, image, value, truth):
    before = cut(image, seeds) > 0
    after = cut(image, np.where(DAB, value, seeds)) > 0
    assert iou(before, truth) < 0.92 and iou(after, truth) > 0.98
    assert np.array_equal(after[FAR], before[FAR])


@pytest.mark.parametrize("edge", [98, 105], ids=["apart", "astride"])
def test_a_dab_beyond_the_box_adds_its_part(edge):
    seeds = np.where(DAB, 2, boxed(np.s_[20:101, 20:edge]))
    after = cut(BRIGHT_LOBE, seeds)
    assert iou(after == 2, BODY | LOBE) > 0.98
    assert np.array_equal(cut(BRIGHT_LOBE, seeds, previous=after), after)


def test_background_strokes_beyond_a_given_box_hold():
    seeds = 2 * DAB + ball((60, 113), 2)
    box = boxed(np.s_[20:101, 20:98]) == 0
    labels = run_to_end(iter_cut(NormalisedImage(BRIGHT_LOBE), Recipe(), seeds, box=box)).labels
    assert labels[BODY | DAB].mean() > 1.98 and not labels[seeds == 1].any()


def test_a_long_stroke_chooses_among_the_objects_in_a_box():
    small = ball((60, 130), 17)
    seeds = boxed(np.s_[15:105, 15:155])
    seeds[42:79, 130] = 2
    small[42:79, 130] = True
    assert iou(cut(noisy(BODY + 0.3 * small), seeds) == 2, small) > 0.9


def test_a_dab_trims_a_region_and_leaves_its_other_side_and_other_regions():
    regions = [Region(circle((60, 62), 38), label=1), Region(circle((20, 140), 10), label=5)]
    before = cut(FAINT_LOBE, 2 * ball((60, 60), 1), regions=regions)
    after = cut(FAINT_LOBE, 1 * ball((60, 98), 1), regions=regions)
    assert not after[55:66, 97:101].any() and before[55:66, 97:99].all()
    assert np.array_equal(after[FAR], before[FAR]) and (after == 5).sum() > 300


def test_a_new_stroke_value_adds_an_object_beside_the_previous_ones():
    labels = cut(BRIGHT_LOBE, 3 * DAB, previous=BODY | LOBE)
    assert iou(labels == 2, BODY) > 0.98 and iou(labels == 3, LOBE) > 0.9


def test_a_dab_overrules_a_model_near_itself():
    model = train([BRIGHT_LOBE], [BODY | LOBE], learner="densities")
    labels = cut(BRIGHT_LOBE, np.where(DAB, 1, BOX), model=model)
    assert iou(labels > 0, BODY) > 0.97


def test_a_stroke_far_from_the_object_is_joined_to_it():
    labels = cut(FAINT_LOBE, 2 * ball((5, 155), 1), previous=BODY)
    assert labels[BODY].all() and labels[5, 155] and betti(labels > 0)[0] == 1


@pytest.mark.parametrize("holes", [0, 1])
def test_each_of_many_clicks_is_obeyed_and_the_topology_holds(holes):
    rng = np.random.default_rng(holes)
    mask = BODY & ~ball((60, 60), 15) if holes else BODY
    image, seeds = noisy(1.0 * mask), np.zeros(SHAPE, np.uint8)
    for point in rng.integers(15, 105, (15, 2)):
        seeds[tuple(point)] = 1 if mask[tuple(point)] else 2
        mask = cut(image, seeds, previous=mask, holes=holes, exact=True) > 0
        assert betti(mask) == (1, holes)
        assert mask[seeds == 2].all() and not mask[seeds == 1].any()


def test_a_ring_that_obeys_its_seeds_stays_as_it_is():
    ring = BODY & ~ball((60, 60), 15)
    options = {"holes": 1, "exact": True, "hole_seeds": ball((60, 60), 2)}
    labels = cut(FAINT_LOBE, 2 * ball((35, 60), 2), previous=ring, **options)
    assert np.array_equal(labels > 0, ring)


@pytest.mark.parametrize("from_previous", [False, True])
@pytest.mark.parametrize(("brightness", "value"), [(0.2, 2), (0.8, 1)])
def test_a_dab_corrects_a_volume_near_itself(brightness, value, from_previous):
    shape = (30, 40, 56)
    body = ball((15, 20, 20), 12, shape)
    lobe = ball((15, 20, 35), 6, shape) & ~body
    volume, seeds = noisy(body + brightness * lobe), boxed(np.s_[:, 5:36, 5:45], shape)
    options = {"holes": 0, "tunnels": 0}
    before = cut(volume, seeds, **options) > 0
    seeds[15, 19:22, 35:38] = value
    after = cut(volume, seeds, previous=before if from_previous else None, **options) > 0
    assert (after[lobe] == (value == 2)).mean() > 0.9
    assert np.array_equal(after[..., :18], before[..., :18]) and after[body].mean() > 0.95
    assert betti(after) == (1, 0) and count_tunnels(after) == 0


def test_a_box_round_a_small_faint_object_does_not_collapse():
    spot = ball((30, 130), 6)
    image = noisy(BODY + 0.04 * spot)
    assert iou(cut(image, boxed(np.s_[22:39, 122:139])) > 0, spot) > 0.6


def test_a_loose_box_keeps_its_small_object():
    spot = ball((60, 80), 8)
    assert iou(cut(noisy(1.0 * spot), boxed(np.s_[10:110, 10:150])) > 0, spot) > 0.9


def test_a_previous_result_of_another_shape_is_refused():
    with pytest.raises(TopoTraceError, match="previous result has shape"):
        cut(FAINT_LOBE, BOX, previous=BODY.T)
