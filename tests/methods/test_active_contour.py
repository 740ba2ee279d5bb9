import numpy as np
import pytest
import shapely
from scenes import CENTRES, RADII, circle, disc, discs, plate, radial_error, smooth_noise, square

from topotrace import Region, TopoTraceError, evolve, from_labels, propagate, refine, to_labels
from topotrace.methods.active_contour.evolution import Outcome
from topotrace.topology.betti import betti

PIXELS = {"evidence": "image"}


def starts(scale=1.3):
    return [Region(circle(c, scale * r)) for c, r in zip(CENTRES, RADII, strict=True)]


@pytest.mark.parametrize("scale", [0.75, 1.3])
@pytest.mark.parametrize(
    "options", [{}, PIXELS, PIXELS | {"pooled": True}, PIXELS | {"bandwidth": 30}]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_circles_are_found_to_a_fraction_of_a_pixel(scale, options, sign):
    found = refine(sign * discs(), starts(scale), **options)
    assert max(map(radial_error, found, CENTRES, RADII)) < 0.2


def test_regions_far_apart_keep_their_order_and_their_own_weights():
    centres = [(40, 600), (40, 40), (40, 320)]
    image = sum(disc((80, 640), centre, 20) for centre in centres)
    rough = [Region(circle(centre, 26)) for centre in centres]
    found = refine(image, rough, lambda_image=[0, 1, 1], lambda_smooth=[0, 0.3, 0.3])
    assert max(map(radial_error, found, centres, [26, 20, 20])) < 0.3


def test_colour_alone_is_enough():
    inside = disc((80, 80), (40, 40), 20)[..., None]
    image = inside * (0.75, 0.4, 0.4) + (1 - inside) * (0.3, 0.58, 0.4)  # of one lightness
    assert radial_error(*refine(image, [Region(circle((42, 40), 26))]), (40, 40), 20) < 0.3


def assert_sound(regions, holes, shape):
    polygons = [region.polygon for region in regions]
    assert shapely.is_valid(polygons).all()
    assert shapely.union_all(polygons).area == pytest.approx(shapely.area(polygons).sum(), abs=1e-6)
    labels = to_labels([region.replace(label=None) for region in regions], shape)
    assert [betti(labels == i + 1) for i in range(len(regions))] == [(1, n) for n in holes]
    assert [len(region.holes) for region in regions] == holes


@pytest.mark.parametrize("seed", range(16))
def test_every_state_keeps_every_promise_at_any_weights(seed):
    rng, shape = np.random.default_rng(seed), (60, 70)
    labels = np.digitize(smooth_noise(rng, shape, rng.choice([1, 3])), [-0.5, 0.4])
    regions = [region.replace(label=None) for region in from_labels(labels, smooth=bool(seed % 2))]
    weights = {
        name: rng.choice([0, 0.3, 50], len(regions)) for name in ("lambda_image", "lambda_smooth")
    }
    image = smooth_noise(rng, shape, rng.choice([0, 2, 6]))
    for state in list(evolve(image, regions, max_steps=60, **weights))[::4]:
        assert_sound(state.regions, [len(region.holes) for region in regions], shape)


def test_pieces_of_one_object_do_not_fuse():
    image = disc((60, 60), (30, 30), 24)
    halves = [Region(circle((30, column), 8), label=1) for column in (20, 40)]
    assert betti(to_labels(refine(image, halves), image.shape) > 0) == (2, 0)


@pytest.mark.filterwarnings("ignore:The regions")
def test_awkward_inputs_are_repaired():
    bow_tie = Region([[10, 10], [30, 34], [10, 34], [30, 10]])
    whisker = Region([[40, 10], [55, 10], [55, 25], [47.4, 25], [58, 45], [47.1, 25], [40, 25]])
    hairline_ring = Region(circle((100, 100), 20), [circle((100, 100), 19.8)])
    overlapping = Region(circle((100, 125), 12))
    found = refine(discs(), [bow_tie, whisker, hairline_ring, overlapping])
    assert_sound(found, [0, 0, 1, 0], (160, 180))


def test_obstacles_are_kept_out_of():
    obstacle = Region(square(30, 45, 20))
    (found,) = refine(discs(), [Region(circle((40, 35), 8))], obstacles=[obstacle])
    assert found.area > 700
    assert found.polygon.intersection(obstacle.polygon).area == 0


def test_an_object_in_a_corner_is_closed_along_the_frame():
    image = disc((60, 60), (0, 0), 30)
    (found,) = refine(image, [Region(circle((8, 8), 14))])
    assert ((to_labels([found], image.shape) > 0) != (image > 0.5)).sum() < 8


def test_why_each_region_stopped_is_reported():
    regions = [*starts()[:2], Region(circle((500, 500), 5))]
    weights = {"lambda_image": [1, 0, 1], "lambda_smooth": [0.3, 1, 1]}
    state = evolve(discs(), regions, **weights).finish()
    assert state.outcomes == (Outcome.SETTLED, Outcome.COLLAPSED, Outcome.NO_ROOM)
    assert state.regions[1].polygon.is_valid and state.regions[2] is regions[2]
    assert evolve(discs(), starts(), max_steps=2).finish().outcomes[0] is Outcome.STEP_LIMIT
    with pytest.warns(UserWarning) as caught:
        refine(discs(), regions, **weights)
    assert "[1] collapsed" in str(caught[0].message)


def test_weights_changed_mid_run_take_effect():
    evolution = evolve(discs(), starts()[:1])
    for state in evolution:  # noqa: B007
        evolution.settings = evolution.settings.replace(lambda_image=0)
    assert state.outcomes == (Outcome.COLLAPSED,)


def test_three_channels_are_colour_only_if_the_caller_or_the_values_say_so():
    image = 1000 * np.dstack([discs(), 0.5 * discs(), 1 - discs()])
    assert [evolve(image, [], rgb=rgb).image.rgb for rgb in (None, True)] == [False, True]
    with pytest.raises(TopoTraceError, match="RGB"):
        refine(image[..., :2], starts(), rgb=True)
    with pytest.raises(TopoTraceError, match="RGB"):
        propagate(image[None, ..., :2], starts(), 0, rgb=True)


def test_holes_are_refined_too():
    truth = to_labels([plate()], (50, 50)) > 0
    start = Region(square(3, 3, 44), [square(12, 12, 6), square(27, 27, 12)])
    assert ((to_labels(refine(truth, [start]), truth.shape) > 0) != truth).sum() <= 16


def test_the_wrong_number_of_weights_is_refused():
    with pytest.raises(TopoTraceError, match="lambda_image"):
        refine(discs(), starts(), lambda_image=[1, 2])


def test_the_sides_and_the_energy_are_those_of_the_regions_without_the_obstacles():
    obstacles = [Region(square(70, 80, 10))]
    state = evolve(discs(), starts(), obstacles=obstacles).finish()
    length = np.linalg.norm(np.diff(state.sides(), axis=1), axis=2).sum()
    assert length == pytest.approx(sum(region.perimeter for region in state.regions))
    singly = [evolve(discs(), [start]).finish().energy for start in starts()]
    assert state.energy == pytest.approx(sum(singly), rel=0.01)
    assert evolve(discs(), []).finish().sides().shape == (0, 2, 2)
