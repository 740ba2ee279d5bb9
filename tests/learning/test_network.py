from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage as ndi
from threadpoolctl import threadpool_info

import topotrace as tt
from topotrace import threads
from topotrace.evidence.convolution import convolve, single_threaded_products
from topotrace.evidence.densities import BINS
from topotrace.evidence.network import UNet
from topotrace.evidence.network_layers import DEPTH, FILLED, INSIDE, Pass
from topotrace.evidence.network_view import NetworkView
from topotrace.evidence.value_densities import ValueDensities
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.models import pack_model, unpack_model
from topotrace.learning import network_training
from topotrace.learning.examples import Example
from topotrace.learning.network_targets import UNKNOWN, WEIGHT, target_planes
from topotrace.learning.network_training import (
    NetworkTraining,
    initial_layers,
    loss_gradient,
    orthogonalised,
)
from topotrace.learning.old_augmentation import CropSource
from topotrace.learning.old_network_scale import choose_view
from topotrace.models.model import Model

SMALL = (4, 6, 8, 8)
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
    training = NetworkTraining(examples, sizes(examples, thickness), quick=True)
    training.steps = steps
    while training.done < training.steps:
        training.step(subset)
    return training.network()


def untrained(view):
    return UNet(view, tuple(initial_layers(view.plane_count, SMALL, np.random.default_rng(0))))


def same_layers(first, second):
    return all(map(np.array_equal, first.layers, second.layers))


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(autouse=True)
def narrow_network(monkeypatch):
    monkeypatch.setattr(network_training, "_WIDTHS", (16, 16, 16, 16))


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
    layers = [layer.astype(float) for layer in initial_layers(2, SMALL, rng)]
    pictures, upstream = rng.normal(size=(2, 32, 48, 2)), rng.normal(size=(2, 32, 48, 3))
    gradients = Pass(layers, pictures, learning=True).gradients(upstream)
    for index, gradient in enumerate(gradients):
        nudge = 1e-8 * rng.normal(size=gradient.shape)
        losses = []
        for way in (1, -1):
            nudged = [*layers[:index], layers[index] + way * nudge, *layers[index + 1 :]]
            losses.append((Pass(nudged, pictures).log_odds * upstream).sum())
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * nudge).sum(), rel=1e-4)


def test_orthogonalising_keeps_the_directions_and_evens_their_lengths():
    matrix = np.random.default_rng(0).normal(size=(90, 12)) * np.geomspace(1, 20, 12)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    middle = left.T @ orthogonalised(matrix) @ right.T
    assert middle == pytest.approx(np.diag(middle.diagonal()), abs=1e-8)
    assert middle.diagonal() == pytest.approx(1, abs=0.35)


def test_tiles_leave_no_seams():
    network = untrained(NetworkView(np.array([10.0]), 1.2))
    image = pictured(np.zeros((401, 450)))
    assert abs(network.maps(image, tile=128) - network.maps(image)).max() < 1e-5


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (101, 67)])
@pytest.mark.parametrize(("spacing", "side"), [(0.7, None), (3.3, None), (1.0, 96)])
def test_the_maps_cover_an_image_of_any_shape(shape, spacing, side):
    image = pictured(np.zeros(shape))
    evidence = untrained(NetworkView(np.ones(1), spacing, side)).evidence(image, None)
    for each in (evidence.inside, evidence.filled, evidence.depth, evidence.quality):
        assert (
            each.shape == evidence.grid.shape == Grid.covering(shape, evidence.grid.spacing).shape
        )
        assert np.isfinite(each).all()


def test_rings_are_learnt_with_their_holes_and_depth():
    network = trained([example_of(discs(CENTRES, 11, hole=6))], thickness=5, steps=60)
    centres = [(30, 25), (60, 70)]
    rings = discs(centres, 11, hole=6)
    evidence = network.evidence(pictured(rings, seed=1), None)
    assert iou(evidence.inside_on(Grid.of(rings)) > 0, rings > 0) > 0.85
    assert iou(evidence.filled_on(Grid.of(rings)) > 0, discs(centres, 11) > 0) > 0.85
    depth = evidence.depth_on(Grid.of(rings))
    assert depth[30, 25] > 0.5 > depth[30, 34] > depth[30, 45]


def test_objects_that_were_not_outlined_are_found_unless_rejected():
    bright, dim = discs(CENTRES[::2], 9), discs(CENTRES[1::2], 9)
    image = NormalisedImage(pictured(bright).raw + 0.9 * discs(CENTRES[1::2], 9, hole=5).clip(0, 1))
    shown = Example(image, bright * (bright <= 2), partial=True, rejected=np.isin(dim, [1, 2]))
    found = (
        trained([shown], thickness=9, steps=80).evidence(image, None).inside_on(Grid.of(dim)) > 0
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
    for known in ((30, 42), (70, 70)):
        assert targets[known].tolist() == [0, 0, 0, 1, 0]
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
    gradient = loss_gradient(np.ones((96, 96, 3), np.float32), targets)
    assert not gradient[30:70, 30:70].any()
    assert gradient[:25].all()


@pytest.mark.parametrize(("spacing", "side"), [(0.7, None), (2.6, None), (1.0, 96)])
def test_a_crop_and_its_targets_stay_together(spacing, side):
    labels = discs(CENTRES, 12)
    example = Example(NormalisedImage(labels > 0), labels)
    source = CropSource(example, NetworkView(np.array([50.0]), spacing, side), rings=False)
    rng = np.random.default_rng(0)
    for _ in range(5):
        picture, targets = source.draw(96, rng)
        inside = targets[..., INSIDE] - targets[..., INSIDE].mean()
        shifts = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
        matches = [(np.roll(picture[..., 0], shift, (0, 1)) * inside).sum() for shift in shifts]
        assert np.argmax(matches) == 0


def test_the_scale_follows_the_objects():
    rng = np.random.default_rng(0)
    for radius in (9, 27):
        places = rng.permutation(radius * 4 * np.indices((5, 5)).reshape(2, -1).T + 2 * radius)
        shape = (20 * radius,) * 2
        examples = [
            example_of(discs(some, radius, shape=shape)) for some in places.reshape(5, 5, 2)
        ]
        view, rings = choose_view(examples, sizes(examples, radius))
        assert (view.side, rings) == (None, False)
        assert view.spacing == pytest.approx(radius / 9, rel=0.1)


@pytest.mark.parametrize(
    ("centres", "upright"), [([(48, 48)], False), ([(25, 25), (25, 70)], True)]
)
def test_objects_that_have_their_place_are_seen_with_the_whole_picture(centres, upright):
    examples = [example_of(discs(np.add(centres, shift), 18)) for shift in (-3, 0, 3)]
    view, _ = choose_view(examples, sizes(examples, 18))
    assert (view.side, view.upright) == (96, upright)


def test_a_crowd_that_keeps_still_is_not_told_by_its_place():
    examples = [example_of(discs(CENTRES, 9)) for _ in range(3)]
    assert choose_view(examples, sizes(examples, 9))[0].side is None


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
        appearance=untrained(NetworkView(np.array([30.0]), 1.3)),
    )


def test_a_saved_network_gives_the_same_maps(tmp_path):
    model, image = model_with_network(), pictured(discs(CENTRES, 9))
    tt.save_model(tmp_path / "net.topomodel", model)
    loaded = tt.load_model(tmp_path / "net.topomodel")
    assert np.array_equal(loaded.evidence(image).inside, model.evidence(image).inside)


def test_no_object_is_filled_in_where_there_is_no_picture():
    pixels = np.pad(pictured(discs(CENTRES, 9)).raw, 12, constant_values=np.nan)
    filled = model_with_network().evidence(NormalisedImage(pixels)).filled
    assert filled.shape[:2] == pixels.shape
    assert filled[:8].max() < -5


@pytest.mark.parametrize("damage", [lambda layer: layer[1:], lambda layer: layer.astype(float)])
def test_a_network_with_a_damaged_layer_is_refused(damage):
    arrays = {}
    content = pack_model(model_with_network(), arrays, "model")
    name = list(arrays)[6]
    with pytest.raises(ValueError, match="its layers"):
        unpack_model(content, arrays | {name: damage(arrays[name])})
