"""What a model learns of pieces, holes and counts, and how `segment` keeps to it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import ndimage as ndi
from scipy.special import logit

import topotrace as tt
from topotrace.candidates.feedback import scores_after
from topotrace.evidence.evidence import Evidence
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.examples import Example
from topotrace.models.object_topology import ObjectTopology
from topotrace.segmentation import object_cuts
from topotrace.segmentation.objects import choose_objects
from topotrace.segmentation.proposing import CandidatePool
from topotrace.topology.betti import betti

SHAPE = (96, 128)
ROWS, COLUMNS = np.indices(SHAPE)
CENTRES = [(25, 25), (25, 52), (66, 40), (60, 95)]  # discs of radius 14 at the first two touch
ONE_HOLE = {"holes": 1, "exact": True}


def disc(centre, radius=14):
    return np.hypot(ROWS - centre[0], COLUMNS - centre[1]) <= radius


def ring(centre, radius=14):
    return disc(centre, radius) & ~disc(centre, radius - 5)


def pair(centre):
    return disc((centre[0], centre[1] - 8), 6) | disc((centre[0], centre[1] + 8), 6)


def labelled(masks):
    return np.select(masks, range(1, len(masks) + 1), 0)


def picture(mask):
    noise = np.random.default_rng(0).normal(0, 0.03, SHAPE)
    return ndi.gaussian_filter(1.0 * (mask > 0), 0.7) + noise


def learnt(*labels, partial=False):
    return ObjectTopology.fit(
        [Example(NormalisedImage.of(picture(each)), each, partial) for each in labels]
    )


def counts_of(regions):
    labels = tt.to_labels(regions, SHAPE)
    return [betti(labels == label) for label in range(1, labels.max() + 1)]


@dataclass(frozen=True, eq=False)
class MadeUpNetwork:
    """It gives the maps that a good network would, for these filled objects and walls."""

    objects: list
    walls: np.ndarray

    def evidence(self, image, prior):
        depth = np.zeros(SHAPE)
        for mask in self.objects:
            distance = ndi.distance_transform_edt(mask)
            depth = np.maximum(depth, distance / distance.max())
        wall, depth, filled = (
            logit(ndi.gaussian_filter(1.0 * each, 0.7).clip(0.01, 0.99))
            for each in (self.walls, depth, depth > 0)
        )
        return Evidence.from_log_odds(Grid.of(wall), wall, filled, depth)


@pytest.fixture(scope="module")
def ring_model():
    labels = labelled([ring(centre) for centre in CENTRES])
    return tt.train([picture(labels)], [labels], learner="densities")


def network(model, objects, walls=None, **topology):
    walls = np.any(objects, axis=0) if walls is None else walls
    appearance = MadeUpNetwork(objects, walls)
    return replace(model, appearance=appearance, topology=ObjectTopology(**topology), strength=None)


@pytest.fixture(scope="module")
def sheaths(ring_model):
    """An image and its model. One wall has a gap, one lumen a bar, and one lumen is unseen."""
    walls = np.any([ring(centre) for centre in CENTRES], axis=0)
    walls[22:28, 8:20] = False
    walls |= disc(CENTRES[2]) & (abs(ROWS - 68) < 2) | disc(CENTRES[3])
    return picture(walls), network(ring_model, [disc(each) for each in CENTRES], walls, holes=1)


def test_rings_are_learnt_despite_the_frame_and_stray_pixels():
    labels = labelled([ring(centre) for centre in [*CENTRES, (0, 90), (95, 70), (20, 127)]])
    labels[90, 5] = labels[3, 3] = 1
    labels[25, 13] = 0
    assert learnt(labels) == ObjectTopology(holes=1)


@pytest.mark.parametrize(
    ("masks", "images", "phrase"),
    [
        ([disc(each) for each in CENTRES], 1, "solid"),
        ([disc(CENTRES[2]), ring(CENTRES[3])], 1, "with or without holes"),
        ([pair(each) for each in CENTRES[1:]], 1, "solid, in 2 pieces"),
        ([disc((48, 64), 30) & ~pair((48, 64))], 1, "with 2 holes"),
        ([ring(CENTRES[3])], 2, "rings"),
        ([ring(CENTRES[3])], 3, "rings, one to an image"),
        ([disc(each) for each in CENTRES[2:]], 3, "solid, 2 to an image"),
    ],
)
def test_what_is_learnt_is_a_plain_phrase(masks, images, phrase):
    assert str(learnt(*[labelled(masks)] * images)) == phrase


def test_the_blobs_of_a_mask_are_objects_and_not_pieces():
    assert learnt(*[255 * pair((48, 64))] * 3) == ObjectTopology(holes=0, count=2)


def test_counts_that_differ_or_are_partial_teach_nothing():
    one, two = labelled([disc(CENTRES[2])]), labelled([disc(each) for each in CENTRES[2:]])
    assert learnt(one, one, two).count is None
    assert learnt(one, one, one, partial=True).count is None


def test_the_topology_is_saved(ring_model, tmp_path):
    tt.save_model(tmp_path / "rings", ring_model)
    assert tt.load_model(tmp_path / "rings").topology == ObjectTopology(holes=1)


def test_a_networks_touching_objects_are_parted_and_stay_put(ring_model):
    discs = [disc(each) for each in CENTRES]
    model = network(ring_model, discs, holes=0)
    found = tt.to_labels(tt.segment(picture(labelled(discs)), model=model), SHAPE)
    assert found.max() == len(discs)
    for mask, centre in zip(discs, CENTRES, strict=True):
        assert np.count_nonzero(mask != (found == found[centre])) < 0.06 * mask.sum()


def test_an_outline_does_not_pour_into_a_neighbour_that_was_not_chosen(ring_model):
    discs = [disc(each, 16) for each in CENTRES[:2]]
    model = network(ring_model, discs, holes=0)
    (region,) = tt.segment(picture(labelled(discs)), model=model, count=1)
    assert region.area == pytest.approx(discs[0].sum(), rel=0.1)


def test_a_rough_outline_still_travels_to_a_networks_edge(ring_model):
    mask = disc((48, 64), 25)
    start = tt.from_labels(disc((50, 60), 12))
    (region,) = tt.refine(picture(mask), start, model=network(ring_model, [mask], holes=0))
    assert region.area == pytest.approx(mask.sum(), rel=0.05)


def test_a_higher_threshold_merges_a_networks_basins(ring_model):
    discs = [disc((48, 50), 18), disc((48, 78), 18)]
    model, image = network(ring_model, discs, holes=0), picture(labelled(discs))
    assert len(tt.segment(image, model=model)) == 2
    (both,) = tt.segment(image, model=model, threshold=2.8, count=1)
    assert both.area == pytest.approx(np.any(discs, axis=0).sum(), rel=0.05)


def test_faulty_walls_become_exact_rings(sheaths):
    image, model = sheaths
    regions = tt.segment(image, model=model)
    assert counts_of(regions) == [(1, 1)] * 4
    assert tt.to_labels(regions, SHAPE)[CENTRES[0]] == 0


def test_a_ring_that_the_frame_cuts_stays_open(ring_model):
    wall = ring((3, 60), 20)
    model = network(ring_model, [disc((3, 60), 20)], wall, holes=1)
    (arc,) = tt.segment(picture(wall), model=model)
    assert not arc.holes
    assert arc.area == pytest.approx(wall.sum(), rel=0.1)


@pytest.mark.parametrize(
    ("options", "holes"),
    [
        ({"interior": "solid"}, [0, 0, 0, 0]),
        ({"holes": 0}, [0, 0, 0, 0]),
        ({"holes": 5}, [0, 1, 1, 2]),
        ({"holes": 2, "exact": True}, [2, 2, 2, 2]),
    ],
)
def test_the_user_overrules_the_learnt_holes(sheaths, options, holes):
    image, model = sheaths
    regions = tt.segment(image, model=model, **options)
    assert sorted(counts_of(regions)) == [(1, count) for count in holes]


def test_rings_are_candidates_that_decisions_can_match(sheaths):
    image, model = sheaths
    candidates = tt.propose(image, model=model)
    assert [len(region.holes) for region in candidates[:4]] == [1] * 4
    assert [candidates.best_match(region) for region in candidates[:4]] == [0, 1, 2, 3]
    (score,) = scores_after(candidates, candidates[:1], [], candidates[:1])
    assert score < candidates[0].score


def test_moving_the_threshold_repeats_no_cut(sheaths, monkeypatch):
    image, model = sheaths
    recipe = tt.Recipe(choose={"holes": 2, "exact": True})
    pool = CandidatePool(NormalisedImage.of(image), recipe.propose, model)
    first = choose_objects(pool, pool.at(None), recipe)
    monkeypatch.delattr(object_cuts, "solve")
    again = choose_objects(pool, pool.at(0.2), recipe)
    assert [region.area for region in again] == [region.area for region in first]


def test_the_pieces_of_an_object_share_a_label(ring_model):
    centres = [(20, 30), (70, 30), (45, 95)]
    blobs = [disc((row, column + side), 6) for row, column in centres for side in (-8, 8)]
    model = network(ring_model, blobs, holes=0, pieces=2, gap=4.0)
    image = picture(labelled(blobs))
    regions = tt.segment(image, model=model)
    assert counts_of(regions) == [(2, 0)] * 3
    labels = tt.to_labels(regions, SHAPE)
    assert all(labels[row, column - 8] == labels[row, column + 8] for row, column in centres)
    assert counts_of(tt.segment(image, model=model, count=2)) == [(2, 0)] * 2
    assert counts_of(tt.segment(image, model=model, components=1)) == [(1, 0)] * 6


def test_one_object_to_an_image_needs_no_count(ring_model):
    discs = [disc(each) for each in CENTRES[2:]]
    model, image = network(ring_model, discs, holes=0, count=1), picture(labelled(discs))
    assert len(tt.segment(image, model=model)) == 1
    assert len(tt.segment(image, model=model, count=2)) == 2
    assert len(tt.segment(image, model=model, learnt_count=False)) == 2
    nothing = network(ring_model, [], np.zeros(SHAPE), holes=0, count=1)
    assert tt.segment(image, model=nothing) == []


@pytest.mark.parametrize("gaps", [np.s_[45:51, :64], np.s_[45:51]])
@pytest.mark.parametrize("trained", [False, True])
def test_a_broken_ring_is_closed_without_a_network(ring_model, gaps, trained):
    wall = ring((48, 64), 22)
    wall[gaps] = False
    options = {"model": ring_model, "count": 1} if trained else ONE_HOLE | {"evidence": "image"}
    regions = tt.segment(picture(wall), **options)
    assert counts_of(regions) == [(1, 1)]
    found = tt.to_labels(regions, SHAPE) > 0
    assert found[wall].mean() > 0.9
    assert not found[disc((48, 64), 14)].any()


def test_arcs_that_a_network_takes_for_objects_make_the_ring_that_is_asked_for(ring_model):
    wall = ring((48, 64), 22) & (abs(ROWS - 48) > 1)
    model = network(ring_model, [wall & (ROWS < 48), wall & (ROWS > 48)])
    regions = tt.segment(picture(wall), model=model, threshold=1.5, **ONE_HOLE)
    assert counts_of(regions) == [(1, 1)]
    assert regions[0].area == pytest.approx(wall.sum(), rel=0.2)
    assert tt.to_labels([regions[0].replace(holes=())], SHAPE)[48, 64]


def spectacles():
    return picture(disc((48, 64), 30) & ~disc((48, 50), 9) & ~disc((48, 78), 11))


@pytest.mark.parametrize("holes", [0, 1])
def test_holes_are_enforced_on_the_pixels_alone(holes):
    assert counts_of(tt.segment(spectacles(), holes=holes, evidence="image")) == [(1, holes)]


@pytest.mark.parametrize("holes", [0, 1])
def test_holes_are_enforced_on_whatever_the_shipped_network_finds(holes):
    assert set(counts_of(tt.segment(spectacles(), holes=holes, exact=True))) == {(1, holes)}


def test_pieces_are_enforced_without_a_model():
    assert counts_of(tt.segment(picture(pair((48, 64))), components=2, exact=True)) == [(2, 0)]


def test_segments_counts_are_not_those_of_cut():
    recipe = tt.Recipe(topology={"holes": 0, "exact": True})
    assert counts_of(tt.segment(picture(ring((48, 64), 22)), recipe=recipe)) == [(1, 1)]


@pytest.mark.parametrize("options", [{"exact": True}, {"holes": 1, "interior": "solid"}])
def test_counts_that_mean_nothing_are_refused(options):
    with pytest.raises(tt.TopoTraceError, match="holes"):
        tt.segment(picture(disc((48, 64))), **options)
