"""Click to outline."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.evidence.generalist.source import generalist_of
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.picking import weights
from topotrace.interactive.picking.clicks import Click
from topotrace.interactive.picking.constraints import constrain_near, seeds_in
from topotrace.interactive.picking.evidence_levels import FILLED, EvidenceLevels
from topotrace.interactive.picking.scorer import Scorer
from topotrace.segmentation.counts import CountRange
from topotrace.topology.betti import betti

SHAPE = (96, 128)
ROWS, COLUMNS = np.indices(SHAPE)


def disc(row, column, radius):
    return np.hypot(ROWS - row, COLUMNS - column) < radius


LEFT, RIGHT, LARGE = disc(25, 25, 12), disc(25, 47, 12), disc(60, 92, 26)
RING = disc(70, 28, 18) & ~disc(70, 28, 10)


def noisy(mask, seed=0):
    return ndi.gaussian_filter(1.0 * mask, 0.7) + np.random.default_rng(seed).normal(0, 0.04, SHAPE)


IMAGE = noisy(LEFT | RIGHT | LARGE | RING)


@pytest.fixture(scope="module")
def picker():
    return tt.Picker(IMAGE)


def pixels(region, shape=SHAPE):
    return tt.to_labels([region], shape) > 0


def iou(region, mask):
    found = pixels(region, mask.shape)
    return (found & mask).sum() / (found | mask).sum()


def region_of(mask):
    return tt.from_labels(mask)[0]


@pytest.mark.parametrize(
    ("point", "truth"),
    [((60, 92), LARGE), ((48.3, 103.6), LARGE), ((70, 14), RING)],
    ids=["middle", "off centre", "ring"],
)
def test_one_click_finds_a_clear_object(picker, point, truth):
    assert iou(picker.outline([(*point, True)]), truth) > 0.88


def test_one_click_takes_one_of_two_objects_with_a_dim_seam():
    image = noisy((LEFT | RIGHT) * np.where(COLUMNS == 36, 0.3, 1))
    assert iou(tt.Picker(image).outline([(25, 25, True)]), LEFT) > 0.85


def test_a_click_closes_an_outline_that_has_gaps():
    wall = disc(48, 64, 32) & ~disc(48, 64, 29) & (abs(ROWS - 48) > 6)
    assert iou(tt.Picker(noisy(wall)).outline([(48, 64, True)]), disc(48, 64, 31)) > 0.8


def test_a_box_alone_finds_its_object(picker):
    assert iou(picker.outline([], (31, 63, 89, 121)), LARGE) > 0.93
    assert iou(picker.outline([], (39, 61, 11, 11)), LEFT | RIGHT) > 0.85


def test_a_box_finds_a_bent_object_that_misses_its_middle():
    bent = disc(62, 64, 36) & ~disc(62, 64, 24) & (ROWS < 66)
    assert not bent[46, 64]
    assert iou(tt.Picker(noisy(bent)).outline([], (24, 26, 68, 102)), bent) > 0.85


def test_every_level_of_the_evidence_lies_on_an_image_that_has_bars_round_it():
    image = NormalisedImage.of(np.pad(noisy(LARGE) + 1, ((70, 0), (0, 0))))
    assert image.data_corner == (70, 0)
    evidence = generalist_of(image.cropped()).evidence(image.cropped(), 26)
    levels = EvidenceLevels.of(evidence, image, trained=False)
    filled = levels.sample(np.array([(130, 92), (90, 30)]))[:3, :, FILLED]
    assert (filled[:, 0] > 0.8).all()
    assert (filled[:, 1] < 0.2).all()
    assert levels.level_for(np.array([2, 9, 36, 1e4])) == pytest.approx([0, 0, 2, 3])


def test_a_click_mends_a_whole_mistake(picker):
    bitten = region_of(LARGE & (COLUMNS < 100))
    assert iou(picker.correct(bitten, [(60, 108, True)]), LARGE) > 0.93
    both = region_of(LEFT | RIGHT)
    assert iou(picker.correct(both, [(25, 25, True), (25, 47, False)]), LEFT) > 0.85


def test_a_correction_keeps_the_name_and_the_far_points(picker):
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    points = np.column_stack([60 + 26 * np.sin(angles), np.minimum(92 + 26 * np.cos(angles), 110)])
    mended = picker.correct(tt.Region(points, label=7, name="cell"), [(60, 114, True)])
    assert (mended.label, mended.name) == (7, "cell")
    assert {tuple(point) for point in points if point[1] < 80} <= set(map(tuple, mended.outline))


@pytest.mark.parametrize("holes", [None, 0])
@pytest.mark.parametrize("seed", range(4))
def test_any_clicks_are_obeyed_in_one_piece(seed, holes):
    rng = np.random.default_rng(seed)
    image = IMAGE if seed % 2 else ndi.gaussian_filter(rng.random((*SHAPE, 3)), (2, 2, 0))
    picker = tt.Picker(image, recipe=tt.Recipe().with_options_for(["choose"], {"holes": holes}))
    taken = (region_of(disc(48, 60, 9)),)
    free = np.argwhere(~pixels(taken[0]))
    clicks, region = [], None
    for count in range(7):
        clicks.append((*rng.choice(free), count == 0 or rng.random() < 0.5))
        before, region = region, picker.outline(clicks, taken=taken)
        found = pixels(region)
        assert all(found[row, column] == inside for row, column, inside in clicks)
        assert region.is_valid
        assert betti(found) == (1, len(region.holes) if holes is None else 0)
        assert not (found & pixels(taken[0])).any()
        if before:
            again = picker.correct(before, clicks, taken=taken)
            assert np.array_equal(again.outline, region.outline)


@pytest.mark.parametrize(
    "click", [(60, 70, False), (60, 122, True), (60, 100, False), (25, 47, True)]
)
def test_a_later_click_changes_one_piece_round_itself(picker, click):
    first = [(55, 90, True)]
    changed = pixels(picker.outline(first)) != pixels(picker.outline([*first, click]))
    assert changed[click[:2]]
    assert ndi.label(changed, np.ones((3, 3)))[1] == 1


def test_a_background_click_in_a_filled_ring_opens_its_hole(picker):
    opened = picker.correct(region_of(disc(70, 28, 18)), [(70, 28, False)])
    assert len(opened.holes) == 1
    assert iou(opened, RING) > 0.85


@pytest.mark.parametrize("holes", [None, 0])
@pytest.mark.parametrize(
    "clicks",
    [[(60, 92, False)], [(55, 100, False)], [(60, 92, True), (57, 97, False)]],
    ids=["middle", "off centre", "beside the first click"],
)
def test_a_click_deep_inside_leaves_no_slit_pinhole_or_speck(clicks, holes):
    picker = tt.Picker(IMAGE, recipe=tt.Recipe().with_options_for(["choose"], {"holes": holes}))
    found = pixels(picker.correct(region_of(LARGE), clicks))
    assert all(found[row, column] == inside for row, column, inside in clicks)
    square = np.ones((3, 3))
    assert not ndi.binary_closing(found, square)[clicks[-1][:2]]
    assert (ndi.binary_closing(found, square) & ~found).sum() < 8
    assert ndi.binary_opening(found, square).sum() > 25


def test_a_hole_that_is_not_allowed_is_opened_by_a_wide_notch():
    clicked = Click(60, 92, False)
    window = slice(0, SHAPE[0]), slice(0, SHAPE[1])
    seeds = seeds_in(window, [clicked], np.zeros(SHAPE, bool))
    holed = LARGE & ~disc(60, 92, 6)
    allowed, solid = (
        constrain_near(clicked, LARGE, holed, seeds, window, holes)
        for holes in (CountRange(), CountRange(0, 0))
    )
    assert np.array_equal(allowed, holed)
    assert betti(solid) == betti(ndi.binary_dilation(solid, iterations=4)) == (1, 0)


def test_the_later_of_two_clicks_on_a_pixel_wins(picker):
    clicks = [(60, 92, True), (60, 110, True), (60.2, 109.9, False)]
    assert not pixels(picker.outline(clicks))[60, 110]
    assert pixels(picker.outline([*clicks, (60, 110, True)]))[60, 110]


def test_the_answer_does_not_depend_on_earlier_calls(picker):
    clicks = [(25, 25, True), (25, 47, True), (25, 16, False)]
    picker.outline(clicks[:2], taken=(region_of(LARGE),))
    assert np.array_equal(picker.outline(clicks).outline, tt.Picker(IMAGE).outline(clicks).outline)


def test_the_preview_is_what_a_click_gives(picker):
    taken = (region_of(LARGE & (COLUMNS > 100)),)
    shown = picker.preview(60, 85, taken=taken)
    assert np.array_equal(shown.outline, picker.outline([(60, 85, True)], taken=taken).outline)
    assert iou(shown, LARGE & (COLUMNS <= 100)) > 0.9
    assert (shown.polygon & taken[0].polygon).area == pytest.approx(0, abs=1e-6)
    assert picker.preview(60, 110, taken=taken) is None
    assert picker.preview(-1, 5) is None
    assert picker.preview(60, 110) is not None


@pytest.mark.parametrize(
    ("clicks", "box", "message"),
    [
        ([], None, "Click inside"),
        ([(5, 5, False)], None, "Click inside"),
        ([(5, 5, True), (5, 5, False)], None, "Click inside"),
        ([(500, 5, True)], None, "outside the image"),
        ([(np.nan, 5, True)], None, "outside the image"),
        ([(5, 5)], None, "row, column, inside"),
        ([], (200, 200, 300, 300), "no pixel"),
        ([], (1, 2, 3), "top, left"),
        ([(5, 62, True)], None, "already accepted"),
        ([], (5, 61, 9, 63), "already accepted"),
        ([(25, 25, True), (60, 92, True)], None, "in the way"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(picker, clicks, box, message):
    wall = region_of(abs(COLUMNS - 62) < 3)
    with pytest.raises(tt.TopoTraceError, match=message):
        picker.outline(clicks, box, taken=[wall])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (3, 3), (40, 50)])
def test_a_blank_image_gives_one_piece_that_holds_the_clicks(shape):
    picker, corner = tt.Picker(np.zeros(shape)), np.subtract(shape, 1)
    found = pixels(picker.outline([(0, 0, True), (*corner, True)]), shape)
    assert found[0, 0]
    assert found[-1, -1]
    assert betti(found)[0] == 1
    assert pixels(picker.outline([], (0, 0, *corner)), shape).any()


def test_a_model_tells_which_of_two_nested_objects_is_meant():
    cells, nuclei = (disc(30, 30, size) + 2 * disc(62, 90, size) for size in (24, 9))
    image = noisy(0.5 * (cells > 0) + 0.5 * (nuclei > 0))
    for labels in (cells, nuclei):
        model = tt.train([image], [labels], learner="densities")
        assert iou(tt.Picker(image, model=model).outline([(30, 30, True)]), labels == 1) > 0.8


def test_a_click_in_a_lumen_does_not_take_the_ring_round_it(picker):
    found = pixels(picker.outline([(70, 28, True)]))
    lumen, whole = disc(70, 28, 10), disc(70, 28, 18)
    assert found[disc(70, 28, 8)].all()
    assert min(abs(found.sum() / each.sum() - 1) for each in (lumen, whole)) < 0.2


@pytest.mark.parametrize(("evidence", "expected"), [("network", True), ("image", False)])
def test_the_networks_objects_compete_unless_the_pixels_alone_are_asked_for(
    monkeypatch, evidence, expected
):
    seen = []

    def note(self, hypotheses, features, table):
        seen.append(features)
        return weights.linear_score(features, table)

    monkeypatch.setattr(Scorer, "score_shapes", note)
    tt.Picker(IMAGE, recipe=tt.Recipe(propose={"evidence": evidence})).outline([(60, 92, True)])
    (features,) = seen
    assert (np.max(features.get("like_evidence", 0)) > 0.1) == expected
    assert ("depth_on_outline" in features) == expected
    assert features["chosen"].sum() == 1  # the pixels' own choice is always there


def test_every_feature_has_a_weight_and_every_weight_a_feature(monkeypatch):
    seen = {}

    def note(self, scored, features, table):
        seen[table] = set(features) - set(weights.SET_BY_HAND)
        return weights.linear_score(features, table)

    monkeypatch.setattr(Scorer, "score_shapes", note)
    monkeypatch.setattr(Scorer, "score_pixels", note)
    picker = tt.Picker(IMAGE)
    picker.outline([(60, 92, True), (60, 70, False), (60, 122, True)])
    picker.outline([], (31, 63, 89, 121))
    own = {table: set(names) for table, names in weights.FITTED.items() if "sam_" not in table}
    assert seen == own
