import numpy as np
import pytest
from scenes import circle, disc, square
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.imaging.normalised import NormalisedImage
from topotrace.segmentation.doubt import Doubter, segment_with_doubts

SHAPE = (130, 200)
LONE = [(30, 30), (30, 80), (30, 130), (95, 30), (2, 175)]  # the frame cuts the last
PAIR = [(95, 90), (95, 115)]
RADIUS = 14
MASK = np.any([disc(SHAPE, centre, RADIUS) for centre in LONE + PAIR], axis=0)


def picture(mask):
    noise = np.random.default_rng(0).normal(0, 0.03, mask.shape)
    return ndi.gaussian_filter(mask.astype(float), 1) + noise


def outline(centre, radius=RADIUS):
    return tt.Region(circle(centre, radius))


IMAGE = picture(MASK)
RIGHT = [outline(centre) for centre in LONE]
WRONG = {
    "on nothing": outline((85, 165)),
    "beside its object": outline((30, 94)),
    "too small": outline((30, 30), 6),
    "too large": outline((95, 30), 26),
    "two joined": RIGHT[0].shaped(outline(PAIR[0]).polygon | outline(PAIR[1]).polygon),
}


@pytest.fixture(scope="module", params=["untrained", "trained", "three channels"])
def doubter(request):
    if request.param == "three channels":
        return Doubter(np.dstack([picture(0 * MASK), 3 * IMAGE, -IMAGE]))
    if request.param == "untrained":
        return Doubter(IMAGE)
    labels = tt.to_labels([outline(centre) for centre in LONE + PAIR], SHAPE)
    return Doubter(IMAGE, model=tt.train([IMAGE], [labels], learner="densities"))


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_outline_is_doubted_more_than_every_right_one(doubter, fault):
    *right, wrong = doubter.values([*RIGHT, WRONG[fault]])
    assert 0 <= max(right) < min(wrong, 0.3) and wrong <= 1


def test_one_region_among_the_others_gets_what_it_gets_with_them(doubter):
    together = doubter.assess(RIGHT)
    (alone,) = doubter.assess([RIGHT[2].replace()], among=RIGHT[:2] + RIGHT[3:])
    assert alone.value == together[2].value
    np.testing.assert_array_equal(alone.along[0], together[2].along[0])


def test_another_group_does_not_make_a_region_odd(doubter):
    specks = [outline((60, column), 3).replace(group="spots") for column in range(10, 190, 10)]
    assert doubter.values(RIGHT, among=specks) == doubter.values(RIGHT)


@pytest.mark.parametrize("direction", [1, -1])
def test_the_doubt_lies_where_the_outline_leaves_the_edge(doubter, direction):
    points = circle(LONE[1], RADIUS)[::direction].copy()
    points[:, 0] = np.minimum(points[:, 0], 33)  # a chord cuts off the bottom
    (found,) = doubter.assess([tt.Region(points)])
    on_chord = (points[:, 0] == 33) & (np.abs(points[:, 1] - 80) < 8)
    assert found.along[0][on_chord].min() > 0.7
    assert found.along[0][points[:, 0] < 27].max() < 0.3


def test_a_true_hole_is_clear_and_a_false_one_is_doubted():
    image = picture(disc(SHAPE, (65, 100), 45) - disc(SHAPE, (65, 80), 12))
    ring = tt.Region(circle((65, 100), 45), [circle((65, 80), 12), circle((65, 120), 10, 20)])
    (found,) = Doubter(image, recipe=tt.Recipe(propose={"evidence": "image"})).assess([ring])
    outer, true, false = found.along
    assert [len(each) for each in found.along] == [64, 64, 20]
    assert max(outer.max(), true.max()) < 0.3 and false.min() > 0.7


def test_outlines_that_fit_nothing_are_doubted_without_an_error(doubter):
    beyond, everything = tt.Region(square(-50, -50, 10)), tt.Region(square(-5, -5, 400))
    line = tt.Region([(5, 5), (10, 10), (20, 20)])
    bow = tt.Region([(50, 140), (80, 180), (50, 180), (80, 140)])
    found = doubter.assess([beyond, everything, line, bow])
    assert [each.value for each in found[:3]] == [1, 1, 1] and found[3].value > 0.5
    assert all(((each.along[0] >= 0) & (each.along[0] <= 1)).all() for each in found)


def test_no_regions_and_a_blank_image():
    assert tt.doubt(IMAGE, []) == []
    assert tt.doubt(np.zeros(SHAPE), [RIGHT[0]])[0] > 0.5


def test_the_range_of_values_and_bars_round_the_picture_do_not_matter():
    regions = [*RIGHT[:4], WRONG["two joined"]]
    barred = np.pad(1000 * IMAGE + 500, ((40, 40), (0, 0)))
    moved = [region.shifted((40, 0)) for region in regions]
    assert tt.doubt(barred, moved) == pytest.approx(tt.doubt(IMAGE, regions), abs=0.02)


def test_a_batch_gets_the_objects_of_segment_and_the_values_of_doubt():
    found, plain = segment_with_doubts(NormalisedImage(IMAGE), None, tt.Recipe()), tt.segment(IMAGE)
    np.testing.assert_array_equal(tt.to_labels(found, SHAPE), tt.to_labels(plain, SHAPE))
    assert [region.doubt for region in found] == tt.doubt(IMAGE, plain)


def test_a_doubt_lasts_only_as_long_as_its_outline():
    region = RIGHT[0].replace(doubt=0.25)
    assert region.replace(name="a").labelled(3).doubt == 0.25
    changed = region.shifted((1, 0)), region.shaped(RIGHT[1].polygon), region.replace(holes=())
    assert [each.doubt for each in (*changed, *tt.refine(IMAGE, [region]))] == [None] * 4
    with pytest.raises(tt.TopoTraceError, match="from 0 to 1"):
        region.replace(doubt=2)


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
def test_an_object_is_measured_and_saved_with_its_most_doubtful_piece(tmp_path, suffix):
    pieces = [RIGHT[0].replace(label=1, doubt=0.1), RIGHT[1].replace(label=1, doubt=0.7)]
    regions = [*pieces, RIGHT[2].labelled(2)]
    assert [row["doubt"] for row in tt.measure(regions)] == [0.7, None]
    assert "doubt" not in tt.measure(RIGHT)[0]
    tt.write_regions(tmp_path / f"a{suffix}", regions)
    assert [each.doubt for each in tt.read_regions(tmp_path / f"a{suffix}")] == [0.7, 0.7, None]
