"""Tracks through generated films, whose truth is known."""

import itertools
import weakref

import numpy as np
import pytest
from balls import imaged
from films import Nucleus, culture, filmed
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.curves.overlap import disjoint
from topotrace.curves.region import by_plane
from topotrace.evidence.evidence import Evidence
from topotrace.generators import run_to_end
from topotrace.imaging.grid import Grid
from topotrace.segmentation import decoders
from topotrace.stacks import tracks
from topotrace.stacks.detections import Detection
from topotrace.stacks.linking import _END_COST, best_selection, possible_links
from topotrace.stacks.motion import Motion
from topotrace.stacks.planes import Planes
from topotrace.stacks.track_topology import keep_holes_constant

SHAPE = (96, 128)
STILL = [Nucleus(1, (16, 18)), Nucleus(2, (78, 20)), Nucleus(3, (16, 108)), Nucleus(4, (80, 106))]


def tracked(movie, model=None, **choices):
    planes = Planes(lambda t: np.atleast_3d(movie[t]), len(movie), False)
    recipe = tt.Recipe().with_options_for(["propose", "choose"], choices)
    regions = run_to_end(tracks.iter_tracks(planes, recipe, model))
    labels = {region.label for region in regions}
    assert labels == set(range(1, len(labels) + 1))
    for plane in by_plane(regions).values():
        assert disjoint(plane) == [[region] for region in plane]
    return regions


def ids_under(regions, truth):
    """Return for each true track the label that covers most of it in each of its frames."""
    found = tt.to_labels(regions, truth.shape)
    return {
        label: [
            np.bincount(f[t == label]).argmax()
            for f, t in zip(found, truth, strict=True)
            if label in t
        ]
        for label in np.unique(truth)[1:]
    }


def assert_followed(regions, truth):
    ids = [set(each) for each in ids_under(regions, truth).values()]
    assert sorted(map(sorted, ids)) == [[label] for label in range(1, len(ids) + 1)]
    assert max(region.label for region in regions) == len(ids)
    assert not any(region.mother for region in regions)


def disc(centre, radius=8, **fields):
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return tt.Region(centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]), **fields)


def test_a_culture_is_followed_through_drift_bleaching_and_divisions():
    frames, mothers = culture(11, count=12, frames=9, side=170, step=4, drift=(3, -2))
    movie, truth = filmed(frames, (170, 170), bleaching=0.95)
    regions = tracked(movie)
    ids = ids_under(regions, truth)
    steps = [0 < a == b for track in ids.values() for a, b in itertools.pairwise(track)]
    assert np.mean(steps) > 0.9
    found_mothers = {region.label: region.mother for region in regions if region.mother}
    assert found_mothers == {
        ids[daughter][0]: ids[mother][-1] for daughter, mother in mothers.items()
    }


@pytest.mark.parametrize("ways", [(30, 22, 14, 13, 14, 22, 30), (15, 15, 15, 22, 28, 34)])
def test_objects_that_touch_and_part_are_two_throughout(ways):
    frames = [[*STILL, Nucleus(5, (48, 64 - w / 2)), Nucleus(6, (48, 64 + w / 2))] for w in ways]
    movie, truth = filmed(frames, SHAPE)
    assert_followed(tracked(movie), truth)


def test_bent_cells_are_not_cut_into_rounder_parts():
    rows, columns = np.indices((72, 128))
    truth = np.zeros((4, 72, 128), int)
    for t, (label, row) in itertools.product(range(4), [(1, 14), (2, 42)]):
        along = (columns - 60 - 2 * t) / 42
        half_width = (6.5 - np.cos(2 * np.pi * along)) * np.sqrt((1 - along**6).clip(0))
        truth[t][abs(rows - row - 16 * along**2) < half_width] = label
    assert_followed(tracked(imaged(truth, z_blur=0)), truth)


def test_one_that_enters_is_not_one_that_left():
    frames = [
        [*STILL, Nucleus(5, (48, 24 - 12 * t)), Nucleus(6, (48, 172 - 12 * t))] for t in range(7)
    ]
    movie, truth = filmed(frames, SHAPE)
    assert_followed(tracked(movie), truth)


@pytest.mark.parametrize(("evidence", "brightness"), [("network", 10), ("image", 5)])
def test_a_dim_object_is_kept_beside_bright_ones(evidence, brightness):
    frames = [[*STILL, Nucleus(5, (48, 50 + 4 * t), brightness=brightness)] for t in range(5)]
    movie, truth = filmed(frames, SHAPE)
    assert_followed(tracked(movie, evidence=evidence), truth)


@pytest.mark.parametrize("frames_seen", [1, 4])
def test_what_the_network_doubts_counts_only_if_it_lasts(monkeypatch, frames_seen):
    doubted = Nucleus(5, (48, 60))
    movie, truth = filmed([[*STILL, doubted]] * frames_seen + [STILL] * (4 - frames_seen), SHAPE)

    def evidence(image, *_):
        """The middle object is at odds of one to two, so no single frame outlines it."""
        inside = ndi.binary_opening(image.values()[..., 0] > image.values().max() / 2)
        odds = np.where(inside, 5, -5).astype(np.float32)
        odds[35:61, 47:73] = odds[35:61, 47:73].clip(max=-0.7)
        depth = (ndi.distance_transform_edt(inside) / 9).clip(max=1).astype(np.float32)
        return 9, Evidence(Grid.of(odds), odds, odds, depth, np.ones_like(depth))

    monkeypatch.setattr(decoders, "network_evidence", evidence)
    assert len(tt.segment(movie[0])) == 4
    assert_followed(tracked(movie), truth if frames_seen == 4 else truth * (truth < 5))


@pytest.mark.parametrize("blank", [0, np.nan, np.random.default_rng(0).normal(20, 2, SHAPE)])
def test_a_blank_frame_gets_no_outlines_and_breaks_no_track(blank):
    movie, truth = filmed([STILL] * 4, SHAPE)
    movie[2], truth[2] = blank, 0
    regions = tracked(movie)
    assert {region.plane for region in regions} == {(0,), (1,), (3,)}
    assert_followed(regions, truth)


@pytest.mark.parametrize("frame", [0, 2, 4])
@pytest.mark.parametrize("fault", ["missed", "split", "joined"])
def test_a_wrong_frame_gives_way_to_its_neighbours(monkeypatch, fault, frame):
    pairs = [[Nucleus(5, (48, 50 + 3 * t)), Nucleus(6, (48, 68 + 3 * t))] for t in range(5)]
    movie, truth = filmed([STILL + pair for pair in pairs], SHAPE)
    seen = truth.copy()
    if fault == "split":
        seen[frame, :48][seen[frame, :48] == 5] = 7
    else:
        seen[frame][seen[frame] == 5] = 6 if fault == "joined" else 0

    def evidence(image, *_):
        values = image.values().ravel()
        labels = seen[np.argmax([np.corrcoef(values, each.ravel())[0, 1] for each in movie])]
        masks = [labels == label for label in np.unique(labels)[1:]]
        if fault == "joined":
            masks = [ndi.binary_closing(mask, np.ones((1, 17))) for mask in masks]
        distances = [ndi.distance_transform_edt(mask) for mask in masks]
        depth = np.max([each / each.max() for each in distances], axis=0).astype(np.float32)
        odds = np.where(depth > 0, 5, -5).astype(np.float32)
        return 9, Evidence(Grid.of(odds), odds, odds, depth, np.ones_like(depth))

    monkeypatch.setattr(decoders, "network_evidence", evidence)
    assert len(tt.segment(movie[frame])) == (7 if fault == "split" else 5)
    regions = tracked(movie)
    assert_followed(regions, truth)
    assert [region.area for region in regions] == pytest.approx([np.pi * 81] * 30, rel=0.15)


@pytest.mark.parametrize("radii", [(6.5, 6.5), (5.5, 7.5), (9, 9)])
def test_daughters_may_touch_and_be_unequal_or_as_large_as_their_mother(radii):
    first, second = radii
    left = 64 - (first + second) * second**2 / (first**2 + second**2)
    mother = [Nucleus(5, (48, 64), brightness=150)]
    daughters = [
        Nucleus(6, (48, left), (first, first), 150),
        Nucleus(7, (48, left + first + second), (second, second), 150),
    ]
    movie, truth = filmed([STILL + mother] * 5 + [STILL + daughters] * 5, SHAPE)
    regions = tracked(movie)
    (own,), (one,), (other,) = (set(ids_under(regions, truth)[label]) for label in (5, 6, 7))
    assert {r.label: r.mother for r in regions if r.mother} == {one: own, other: own}


@pytest.mark.parametrize(("frames_with_hole", "holes"), [(1, 0), (8, 0), (13, 1)])
def test_an_object_has_the_same_holes_in_every_frame(frames_with_hole, holes):
    film = []
    for t in range(15):
        centre = np.array([40, 30 + 2 * t])
        shown = [disc(centre + 2, 3).outline] * (7 * t % 15 < frames_with_hole)
        film.append([Detection.flat(t, [disc(centre, 9, holes=shown)])])
    track = [each for (each,) in film]
    keep_holes_constant(track, film, SHAPE)
    area = disc(0, 9).area - holes * disc(0, 3).area
    assert [each.regions[0].area for each in track] == pytest.approx([area] * 15)


def test_the_covariance_of_a_rectangle():
    detection = Detection.flat(0, [tt.Region([(2, 1), (2, 13), (8, 13), (8, 1)])])
    assert detection.centre == pytest.approx([5, 7])
    assert detection.covariance == pytest.approx(np.diag([6**2 + 1, 12**2 + 1]) / 12)


def test_one_frame_gives_what_segment_does_and_an_empty_film_nothing():
    movie, _ = filmed([STILL], SHAPE)
    areas = [region.area for region in tt.segment(movie[0])]
    assert [region.area for region in tracked(movie)] == pytest.approx(areas, rel=0.01)
    assert tracked(np.zeros((3, *SHAPE))) == []


def test_the_choice_keeps_to_the_recipe():
    frames = [[*STILL, Nucleus(5, (48, 20 - 6 * t))] for t in range(4)]
    movie, _ = filmed(frames, SHAPE)
    assert [len(plane) for plane in by_plane(tracked(movie, count=2)).values()] == [2] * 4
    inner = tracked(movie, drop_on_frame=True)
    assert [len(plane) for plane in by_plane(inner).values()] == [5, 5, 4, 4]


def test_only_a_few_frames_are_held_at_once():
    movie, _ = filmed([STILL[:1]] * 24, (36, 36))
    given, held = [], []

    def read(t):
        held.append(sum(each() is not None for each in given))
        given.append(weakref.ref(pixels := movie[t, ..., None].copy()))
        return pixels

    shares = [step.share for step in tracks.iter_tracks(Planes(read, 24, False), tt.Recipe(), None)]
    assert max(held) <= 12
    assert shares == sorted(shares)


def test_the_selection_is_the_best_of_all():
    rng = np.random.default_rng(0)
    motion = Motion({0: np.zeros(2), 1: np.zeros(2)}, 3)
    for centres in rng.uniform(0, 16, (10, 2, 3, 2)):
        film = [[Detection.flat(t, [disc(c, 5)]) for c in centres[t]] for t in (0, 1)]
        rewards = dict(zip(film[0] + film[1], rng.uniform(-1, 5, 6), strict=True))
        links, rivals = possible_links(*film, motion), film[1][:2]

        def total(detections, used, rewards=rewards):
            return sum(rewards[d] - _END_COST for d in detections) + sum(k.gain for k in used)

        totals = []
        for used in (c for size in range(4) for c in itertools.combinations(links, size)):
            linked = [each for k in used for each in (k.source, *k.targets)]
            for rival in rivals:
                if len(set(linked)) == len(linked) and rival not in linked:
                    alone = {d for d in rewards if rewards[d] > _END_COST and d is not rival}
                    totals.append(total({*linked, *alone}, used))
        best = best_selection(film, links, list(rewards.values()), [rivals])
        assert total(*best) == pytest.approx(max(totals))


def test_solids_are_linked_through_a_jump_of_the_stage_a_gap_and_a_division():
    def ball(label, z, centre, radius):
        return [
            disc(
                centre,
                np.sqrt(radius**2 - (2 * k) ** 2),
                label=label,
                plane=(z + k,),
                name=str(label),
            )
            for k in range(-2, 3)
        ]

    places = np.array([(20, 20), (20, 20), (30, 70), (75, 35), (90, 95), (130, 50)])
    frames = []
    for t in range(6):
        moved = places + (t > 1) * np.array([35, 20])
        solids = [
            ball(k + 1, 14 if k == 1 else 4, moved[k], 8) for k in range(5) if (k, t) != (3, 2)
        ]
        if t < 4:
            solids.append(ball(6, 4, moved[5], 8))
        else:
            solids += [ball(7 + k, 4, moved[5] + (0, 18 * k - 9), 6) for k in (0, 1)]
        frames.append([region for solid in solids for region in solid])
    regions = tracks.link_solids(frames, (2, 1, 1))
    assert {(r.name, r.label, r.mother) for r in regions} == {
        (str(label), label, 6 if label > 6 else None) for label in range(1, 9)
    }
    assert [r.plane for r in regions if r.label == 7][:2] == [(4, 2), (4, 3)]


def test_a_model_says_which_objects_are_followed():
    frames = [[*STILL, Nucleus(5, (48, 50 + 3 * t), brightness=-100)] for t in range(3)]
    movie, truth = filmed(frames, SHAPE, noise=0)
    movie = np.random.default_rng(0).normal(movie, 2)
    truth[truth != 5] = 0
    model = tt.train([movie[0]], [truth[0]], learner="densities")
    assert_followed(tracked(movie, model), truth)
