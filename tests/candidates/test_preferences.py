"""What is found by default on ordinary scenes, and when the user says what is wanted."""

import numpy as np
import pytest
from scenes import disc, disc_labels, discs, iou, smooth_noise
from scipy import ndimage as ndi
from skimage.color import rgb_from_hed

import topotrace as tt
from topotrace.imaging.normalised import NormalisedImage
from topotrace.parameters import ProposeSettings
from topotrace.segmentation.proposing import CandidatePool

SHAPE = (200, 200)
PLACES = [(row, column) for row in (35, 100, 165) for column in (35, 100, 165)]

with_each_evidence = pytest.mark.parametrize("evidence", ["network", "image"])


def spots(places, radius):
    return sum(disc(SHAPE, place, radius) for place in places)


def noisy(image, noise=0.02):
    blurred = ndi.gaussian_filter(image, 1, axes=(0, 1))
    return blurred + np.random.default_rng(0).normal(0, noise, image.shape)


def found_mask(image, **options):
    return tt.to_labels(tt.segment(image, **options), image.shape[:2]) > 0


def section(haematoxylin, eosin, dab):
    light = np.exp(-noisy(np.dstack([haematoxylin, eosin, dab])) @ rgb_from_hed)
    return (255 * light.clip(0, 1)).astype(np.uint8)


def chosen_settings(image, **options):
    return CandidatePool(NormalisedImage(image), ProposeSettings(**options)).settings_at(None)


@pytest.mark.parametrize("tint", [None, (1, 0.8, 0.6)])
@pytest.mark.parametrize(("look", "places"), [("brighter", PLACES[:3]), ("darker", PLACES[3:])])
@with_each_evidence
def test_only_the_brighter_or_the_darker_are_found(look, places, tint, evidence):
    image = noisy(0.5 + 0.3 * spots(PLACES[:3], 14) - 0.3 * spots(PLACES[3:], 14))
    image = image if tint is None else image[..., None] * tint
    assert iou(found_mask(image, look=look, evidence=evidence), spots(places, 14) > 0.5) > 0.9


@with_each_evidence
def test_nuclei_are_found_in_h_and_e_and_not_the_white_gaps(evidence):
    nuclei, gaps = spots(PLACES[::2], 10), spots(PLACES[1::2], 20)
    image = section(0.1 * (1 - gaps) + 0.7 * nuclei, 0.9 * (1 - gaps), 0 * gaps)
    assert iou(found_mask(image, evidence=evidence), nuclei > 0.5) > 0.85
    assert chosen_settings(image, evidence="image").look == "haematoxylin"


@pytest.mark.parametrize(("look", "first"), [("haematoxylin", 0), ("DAB", 1)])
@with_each_evidence
def test_each_stain_is_found_apart_from_the_other(look, first, evidence):
    image = section(spots(PLACES[::2], 12), np.full(SHAPE, 0.1), spots(PLACES[1::2], 12))
    assert (
        iou(found_mask(image, look=look, evidence=evidence), spots(PLACES[first::2], 12) > 0.5)
        > 0.85
    )


def test_a_look_that_cannot_be_followed_is_refused():
    with pytest.raises(tt.TopoTraceError, match="DAB needs a colour image"):
        tt.segment(discs(), look="DAB")
    model = tt.train([discs()], [disc_labels()], learner="densities")
    with pytest.raises(tt.TopoTraceError, match="look has no effect"):
        tt.segment(discs(), look="darker", model=model)


@pytest.mark.parametrize("radius", [5, 24])
@with_each_evidence
def test_the_diameter_picks_cells_or_the_spots_in_them(radius, evidence):
    image = noisy(spots(PLACES, 24) + spots(PLACES, 5))
    regions = tt.segment(image, diameter=2 * radius, evidence=evidence)
    areas = [region.area / (np.pi * radius**2) for region in regions]
    assert areas == pytest.approx(9 * [1], rel=0.4)
    assert np.median(areas) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(("interior", "holes"), [("auto", 1), ("with holes", 1), ("solid", 0)])
@with_each_evidence
def test_rings_keep_their_holes_unless_they_are_called_solid(interior, holes, evidence):
    regions = tt.segment(
        noisy(spots(PLACES, 22) - spots(PLACES, 12)), interior=interior, evidence=evidence
    )
    assert [len(region.holes) for region in regions] == 9 * [holes]


@pytest.mark.parametrize("darkness", [0.6, 0.8, 0.9])
@pytest.mark.parametrize("radius", [3, 5])
@with_each_evidence
def test_nucleoli_are_no_holes(darkness, radius, evidence):
    image = noisy(spots(PLACES, 20) - darkness * spots(np.add(PLACES, 4), radius))
    assert [len(region.holes) for region in tt.segment(image, evidence=evidence)] == 9 * [0]


@with_each_evidence
def test_faint_holes_are_kept_if_asked_for(evidence):
    image = noisy(spots(PLACES, 20) - 0.8 * spots(PLACES, 6))
    assert [
        len(region.holes) for region in tt.segment(image, interior="with holes", evidence=evidence)
    ] == 9 * [1]


@with_each_evidence
def test_small_clear_holes_are_kept(evidence):
    (plate,) = tt.segment(
        noisy(disc(SHAPE, (100, 100), 60) - spots([(80, 80), (120, 110)], 9)), evidence=evidence
    )
    assert len(plate.holes) == 2


@pytest.mark.parametrize(
    ("evidence", "looks"), [("network", ["auto", "auto"]), ("image", ["darker", "brighter"])]
)
def test_the_pool_tells_what_it_chose(evidence, looks):
    rings = chosen_settings(noisy(spots(PLACES, 12) - spots(PLACES, 22)), evidence=evidence)
    assert (rings.look, rings.interior) == (looks[0], "with holes")
    assert rings.diameter == pytest.approx(44, abs=3)
    given = chosen_settings(noisy(spots(PLACES, 12)), evidence=evidence, diameter=30)
    assert (given.look, given.diameter, given.interior) == (looks[1], 30, "solid")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("radius", [92, 108])
@with_each_evidence
def test_an_object_may_fill_most_of_the_frame(sign, radius, evidence):
    truth = disc(SHAPE, (100, 100), radius)
    image = noisy(sign * truth * (1 + 0.05 * smooth_noise(np.random.default_rng(1), SHAPE, 3)))
    assert iou(found_mask(image, evidence=evidence), truth > 0.5) > 0.95


def test_colonies_are_found_and_not_their_dish():
    colonies = spots(np.multiply(PLACES, 0.7) + 30, 7)
    assert (
        iou(found_mask(noisy(disc(SHAPE, (100, 100), 95) - 0.4 * colonies)), colonies > 0.5) > 0.85
    )


@with_each_evidence
def test_channels_of_pure_noise_drown_nothing(evidence):
    rng = np.random.default_rng(1)
    channels = [rng.poisson(8000, SHAPE), noisy(spots(PLACES, 12)), smooth_noise(rng, SHAPE, 0.7)]
    assert iou(found_mask(np.dstack(channels), evidence=evidence), spots(PLACES, 12) > 0.5) > 0.95


@with_each_evidence
def test_shrinking_two_joined_nuclei_gives_one_and_then_a_smaller_one(evidence):
    pair = [disc(SHAPE, (100, column), 20) > 0.5 for column in (83, 117)]
    candidates = tt.propose(noisy(1.0 * (pair[0] | pair[1]), 0.05), evidence=evidence)
    (joined,) = tt.from_labels(pair[0] | pair[1])
    one = candidates.shrunk(joined)
    assert max(iou(tt.to_labels([one], SHAPE) > 0, nucleus) for nucleus in pair) > 0.8
    assert candidates.shrunk(one).area < one.area
