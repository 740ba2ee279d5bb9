from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage as ndi
from threadpoolctl import threadpool_info

import topotrace as tt
from topotrace import threads
from topotrace.evidence.convolution import convolve, single_threaded_products
from topotrace.evidence.densities import BINS
from topotrace.evidence.evidence import ObjectPrior
from topotrace.evidence.generalist import layers
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork, starting_weights
from topotrace.evidence.generalist.layers import DEPTH, FILLED, INSIDE, MAPS
from topotrace.evidence.generalist.pyramid import predict
from topotrace.evidence.value_densities import ValueDensities
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.augmentation import CropSource
from topotrace.learning.examples import Example
from topotrace.learning.fine_tuning import FineTuning
from topotrace.learning.losses import outline_gradient
from topotrace.learning.network_scale import are_rings, starting_network
from topotrace.learning.network_targets import INSTANCE, RADIUS, UNKNOWN, WEIGHT, target_planes
from topotrace.learning.optimiser import orthogonalised
from topotrace.learning.pseudo_labels import with_pseudo_labels
from topotrace.models.model import Model

CENTRES = [(row, column) for row in (16, 48, 80) for column in (16, 48, 80)]


def discs(centres, radius, hole=0, shape=(96, 96)):
    labels = np.zeros(shape, int)
    for label, centre in enumerate(centres, 1):
        distance = np.hypot(*(np.indices(shape) - np.reshape(centre, (2, 1, 1))))
        labels[(distance < radius) & (distance >= hole)] = label
    return labels


def pictured(labels, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.1, labels.shape)
    return NormalisedImage((labels > 0) + noise)


def example_of(labels, **options):
    return Example(pictured(labels), labels, **options)


def sizes(examples, thickness):
    return Model(
        channels=1,
        rgb=False,
        images=len(examples),
        objects=sum(int(each.labels.max()) for each in examples),
        thickness=thickness,
        frame=np.sqrt(examples[0].labels.size),
        value_densities=None,
        appearance=None,
    )


def trained(examples, thickness, steps, subset=None):
    training = FineTuning(examples, sizes(examples, thickness), quick=True)
    training.steps = steps
    while training.done < training.steps:
        training.step(subset)
    return training.network()


def untrained(spacing=1.0, side=None, channels=1):
    weights = starting_weights(channels, whole_picture=bool(side))
    return FineTunedNetwork(weights, 9 * spacing, spacing, side)


def same_layers(first, second):
    return all(map(np.array_equal, first.weights.values(), second.weights.values()))


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize("shape", [(2, 5, 7, 3), (3, 31, 20, 2), (1, 1, 1, 4), (1, 2, 700, 1)])
def test_a_layer_is_a_correlation(shape):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal(shape, np.float32)
    layer = rng.standard_normal((9 * shape[3] + 1, 2), np.float32)
    taps = layer[:-1].reshape(3, 3, shape[3], 2)
    for output in range(2):
        expected = layer[-1, output] + sum(
            ndi.correlate(inputs[..., k], taps[None, :, :, k, output], mode="constant")
            for k in range(shape[3])
        )
        expected = np.maximum(expected, 0.25 * expected)
        assert convolve(inputs, layer, 0.25)[..., output] == pytest.approx(expected, abs=1e-4)


def test_the_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    weights = {name: each.astype(float) for name, each in untrained().weights.items()}
    pictures, upstream = rng.normal(size=(2, 16, 32, 5)), rng.normal(size=(2, 16, 32, MAPS))
    layers.forward(weights, pictures, 7, tape := {})
    gradients = layers.backward(weights, tape, upstream)
    assert len(gradients) == 17
    for name, gradient in gradients.items():
        nudge = 1e-9 * rng.normal(size=gradient.shape)
        after, before = (
            layers.forward(weights | {name: weights[name] + way * nudge}, pictures, 7)
            for way in (1, -1)
        )
        change = ((after - before) * upstream).sum() / 2
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-3)


def test_training_starts_from_what_the_shipped_network_sees():
    values = np.random.default_rng(0).normal(0, 0.3, (40, 50, 2)).astype(np.float32)
    assert untrained(channels=2).maps(values) == pytest.approx(predict(values, 9), abs=1e-3)


def test_orthogonalising_keeps_the_directions_and_evens_their_lengths():
    matrix = np.random.default_rng(0).normal(size=(90, 12)) * np.geomspace(1, 20, 12)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    middle = left.T @ orthogonalised(matrix) @ right.T
    assert middle == pytest.approx(np.diag(middle.diagonal()), abs=1e-8)
    assert middle.diagonal() == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (101, 67)])
@pytest.mark.parametrize(("spacing", "side"), [(0.7, None), (3.3, None), (1.0, 96)])
def test_the_maps_cover_an_image_of_any_shape(shape, spacing, side):
    image = pictured(np.zeros(shape))
    evidence = untrained(spacing, side).evidence(image, ObjectPrior(9))
    for each in (evidence.inside, evidence.filled, evidence.depth, evidence.quality):
        assert (
            each.shape == evidence.grid.shape == Grid.covering(shape, evidence.grid.spacing).shape
        )
        assert np.isfinite(each).all()


def test_rings_are_learnt_with_their_holes_and_depth():
    network = trained([example_of(discs(CENTRES, 11, hole=6))], thickness=5, steps=15)
    centres = [(30, 25), (60, 70)]
    rings = discs(centres, 11, hole=6)
    evidence = network.evidence(pictured(rings, seed=1), ObjectPrior(5))
    assert iou(evidence.inside_on(Grid.of(rings)) > 0, rings > 0) > 0.85
    assert iou(evidence.filled_on(Grid.of(rings)) > 0, discs(centres, 11) > 0) > 0.85
    depth = evidence.depth_on(Grid.of(rings))
    assert depth[30, 25] > 0.5 > depth[30, 34] > depth[30, 45]


def test_objects_that_were_not_outlined_are_found_unless_rejected():
    bright, dim = discs(CENTRES[::2], 9), discs(CENTRES[1::2], 9)
    image = NormalisedImage(pictured(bright).raw + 0.9 * discs(CENTRES[1::2], 9, hole=5).clip(0, 1))
    shown = Example(image, bright * (bright <= 2), partial=True, rejected=np.isin(dim, [1, 2]))
    found = (
        trained([shown], thickness=9, steps=30)
        .evidence(image, ObjectPrior(9))
        .inside_on(Grid.of(dim))
        > 0
    )
    assert found[bright > 2].mean() > 0.8
    assert found[dim > 2].mean() < 0.2


def test_the_network_is_the_same_on_any_number_of_threads():
    examples = [example_of(discs(CENTRES, 9))]
    with threads.at_most(1):
        alone = trained(examples, 9, steps=3)
    assert same_layers(alone, trained(examples, 9, steps=3))


def test_a_held_out_example_is_not_learnt_from():
    labels = discs(CENTRES, 9)
    kept, held = example_of(labels), example_of(labels)
    moved = replace(held, labels=np.roll(labels, 5, axis=0))
    assert same_layers(*(trained([kept, each], 9, 3, [kept]) for each in (held, moved)))
    assert not same_layers(*(trained([kept, each], 9, 3) for each in (held, moved)))


def test_the_limit_on_threads_ends_with_its_last_holder():
    def limits():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    before = limits()
    first, second = single_threaded_products(), single_threaded_products()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert limits() <= {1}
    assert limits() == before


def test_targets_tell_the_wall_the_hole_and_what_is_unknown():
    labels = discs([(30, 30)], 11, hole=6)
    rejected = discs([(70, 70)], 5) > 0
    example = example_of(labels, partial=True, rejected=rejected)
    targets = target_planes(example, 1, 1.0, rings=True)
    assert targets[30, 30, [INSIDE, FILLED, DEPTH, WEIGHT]].tolist() == [0, 1, 1, 1]
    assert targets[30, 38, [INSIDE, FILLED, DEPTH]] == pytest.approx([1, 1, 3 / 11])
    assert targets[30, 38, [RADIUS, INSTANCE]] == pytest.approx([11, 1])
    for known in ((30, 42), (70, 70)):
        assert targets[known].tolist() == [0, 0, 0, 1, 0, 0, 0]
    assert targets[30, 50, [WEIGHT, UNKNOWN]].tolist() == [0, 1]


def test_a_ring_that_the_frame_cuts_keeps_its_hole():
    targets = target_planes(example_of(discs([(2, 40)], 11, hole=6)), 1, 1.0, rings=True)
    assert targets[2, 40, [INSIDE, FILLED]].tolist() == [0, 1]


def test_the_border_between_touching_objects_counts_more():
    targets = target_planes(example_of(discs([(40, 30), (40, 48)], 10)), 1, 1.0, rings=False)
    assert targets[40, 39, WEIGHT] > targets[40, 20, WEIGHT] == 1
    assert targets[40, 39, DEPTH] < 0.15


def test_an_object_with_two_lobes_has_one_summit():
    lobes = np.maximum(discs([(40, 30)], 12), discs([(40, 49)], 9))
    depth = target_planes(example_of(lobes), 1, 1.0, rings=False)[..., DEPTH]
    assert (np.diff(depth[40, 30:]) <= 0).all()


def test_nothing_is_learnt_where_there_is_no_picture():
    labels = discs(CENTRES, 9)
    pixels = pictured(labels).raw.copy()
    pixels[30:70, 30:70] = np.nan
    targets = target_planes(Example(NormalisedImage(pixels), labels), 1, 1.0, rings=False)
    gradient = outline_gradient(np.ones((96, 96, 3), np.float32), targets)
    assert not gradient[30:70, 30:70].any()
    assert gradient[:25].all()


@pytest.mark.parametrize(("spacing", "side"), [(0.7, None), (2.6, None)])
def test_a_crop_and_its_targets_stay_together(spacing, side):
    labels = discs(CENTRES, 12)
    example = Example(NormalisedImage(labels > 0), labels)
    source = CropSource(example, untrained(spacing, side), rings=False)
    rng = np.random.default_rng(0)
    for _ in range(5):
        picture, targets = source.draw(96, rng)
        inside = targets[..., INSIDE] - targets[..., INSIDE].mean()
        shifts = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
        matches = [(np.roll(picture[..., 0], shift, (0, 1)) * inside).sum() for shift in shifts]
        assert np.argmax(matches) == 0


def test_the_scale_follows_the_objects():
    rng = np.random.default_rng(0)
    for radius, spacing in ((7, 7 / 9), (11, 1), (26, 2)):
        places = rng.permutation(radius * 4 * np.indices((5, 5)).reshape(2, -1).T + 2 * radius)
        shape = (20 * radius,) * 2
        examples = [
            example_of(discs(some, radius, shape=shape)) for some in places.reshape(5, 5, 2)
        ]
        network = starting_network(examples, sizes(examples, radius))
        assert network.side is None and not are_rings(examples, sizes(examples, radius))
        assert (network.radius, network.spacing) == pytest.approx((radius, spacing), rel=0.1)


@pytest.mark.parametrize(
    ("centres", "upright"), [([(48, 48)], False), ([(25, 25), (25, 70)], True)]
)
def test_objects_that_have_their_place_are_seen_with_the_whole_picture(centres, upright):
    examples = [example_of(discs(np.add(centres, shift), 18)) for shift in (-3, 0, 3)]
    view = starting_network(examples, sizes(examples, 18))
    assert (view.side, view.upright) == (96, upright)


def test_a_crowd_that_keeps_still_is_not_told_by_its_place():
    examples = [example_of(discs(CENTRES, 9)) for _ in range(3)]
    assert starting_network(examples, sizes(examples, 9)).side is None


def test_rejected_regions_are_cropped_with_their_image():
    labels = discs(CENTRES, 9)
    barred = NormalisedImage(np.pad(pictured(labels).raw, 12, constant_values=np.nan))
    example = Example(barred, np.pad(labels == 1, 12), True, rejected=np.pad(labels == 2, 12))
    assert np.array_equal(example.cropped().shrunk_rejected(1), labels == 2)
    with pytest.raises(tt.TopoTraceError, match="rejected regions"):
        replace(example, rejected=labels == 2)


def model_with_network():
    return replace(
        sizes([example_of(discs(CENTRES, 9))], 9),
        value_densities=ValueDensities(np.ones(1), np.ones((2, BINS))),
        appearance=untrained(),
    )


def test_no_object_is_filled_in_where_there_is_no_picture():
    pixels = np.pad(pictured(discs(CENTRES, 9)).raw, 12, constant_values=np.nan)
    filled = model_with_network().evidence(NormalisedImage(pixels)).filled
    assert filled.shape[:2] == pixels.shape
    assert filled[:8].max() < -5


@pytest.mark.parametrize("zoom", [0.5, 1, 2])
def test_the_magnification_is_found_without_a_pixel_size(zoom):
    side = round(96 * zoom)
    image = pictured(discs(zoom * np.array(CENTRES), 9 * zoom, shape=(side, side)))
    model = model_with_network()
    assert model.zoom_in(image) == (1 if zoom == 1 else pytest.approx(zoom, rel=0.2))
    assert len(tt.segment(image, model=model)) == len(CENTRES)


def test_a_speck_or_two_are_no_sign_of_another_magnification():
    assert model_with_network().zoom_in(pictured(discs(CENTRES[:2], 4))) == 1


def test_pseudo_labels_are_the_objects_like_those_outlined():
    bright, dark = discs(CENTRES[:6], 9), discs(CENTRES[6:], 9)
    image = NormalisedImage(pictured(bright).raw - (dark > 0))
    guessed = with_pseudo_labels(Example(image, bright * (bright <= 2), partial=True), 9)
    assert iou(guessed.labels > 0, bright > 0) > 0.85
    assert guessed.rejected[dark > 0].mean() > 0.95


def test_there_are_no_pseudo_labels_for_what_the_shipped_network_does_not_see():
    gaps = discs([(32, 32), (64, 64)], 7)
    assert with_pseudo_labels(Example(pictured(discs(CENTRES, 9)), gaps, partial=True), 7) is None


def test_rare_small_objects_are_in_many_crops():
    labels = discs([(300, 200)], 5, shape=(400, 400))
    source, rng = CropSource(example_of(labels), untrained(), False), np.random.default_rng(0)
    assert np.mean([source.draw(64, rng)[1][..., FILLED].any() for _ in range(40)]) > 0.3


def test_grey_that_is_stored_as_colour_trains_and_is_outlined_as_grey():
    mask = np.hypot(*np.ogrid[-24:24, -24:24]) < 9
    grey = np.random.default_rng(0).normal(60 + 100 * mask, 5).astype(np.uint8)
    stored = np.dstack([grey, grey, grey, np.full_like(grey, 255)])
    model = tt.train([stored], [mask])
    for image in (grey, stored):
        (found,) = tt.segment(image, model=model)
        assert found.area == pytest.approx(mask.sum(), rel=0.2)
