"""SAM advises clicks and cuts, and the answers keep their promises."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.errors import TopoTraceError
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive import cutting
from topotrace.interactive.picking import sam_scorer, weights
from topotrace.interactive.sam_prompts import Prompt, predict_masks
from topotrace.pretrained import encoders, sam

SHAPE = (150, 220)
ROWS, COLUMNS = np.indices(SHAPE)
OVAL = np.hypot((ROWS - 60) / 30, (COLUMNS - 140) / 45) < 1
DISC = np.hypot(ROWS - 110, COLUMNS - 45) < 20
IMAGE = np.random.default_rng(0).normal(9000 + 20_000 * (OVAL | DISC), 1500).astype(np.uint16)
BOX = slice(26, 95), slice(90, 190)


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def mask_of(region):
    return tt.to_labels([region], SHAPE) > 0


@pytest.fixture(scope="module")
def embedding():
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    if not encoders.is_present(encoders.SAM):
        pytest.skip("SAM's weights are not on this computer.")
    return sam.embed(NormalisedImage(IMAGE))


@pytest.fixture(scope="module")
def picker(embedding):
    return tt.Picker(IMAGE, pretrained=embedding)


def test_sam_finds_what_a_point_or_a_box_means(embedding):
    masks = embedding.ask(embedding.whole, [(110, 45, True)])
    assert len(masks) == 3
    best = max(masks, key=lambda mask: mask.quality)
    assert iou(best.over(embedding.whole) > 0, DISC) > 0.9
    (boxed,) = embedding.ask(embedding.whole, box=BOX)
    assert iou(boxed.over(embedding.whole) > 0, OVAL) > 0.9


def test_a_click_or_a_box_outlines_the_object(picker):
    assert iou(mask_of(picker.outline([(60, 140, True)])), OVAL) > 0.93
    assert iou(mask_of(picker.outline([], (85, 20, 135, 70))), DISC) > 0.9


@pytest.mark.parametrize("seed", range(2))
def test_any_clicks_are_obeyed_in_one_piece(picker, seed):
    rng, clicks = np.random.default_rng(seed), [(60, 140, True)]
    for inside in (True, False, True):
        clicks.append((*rng.integers(SHAPE).tolist(), inside))
        mask = mask_of(picker.outline(clicks))
        assert all(mask[row, column] == side for row, column, side in clicks)
        assert ndi.label(mask, np.ones((3, 3)))[1] == 1


def test_a_later_click_stays_local(picker):
    before = mask_of(picker.outline([(60, 140, True)]))
    after = mask_of(picker.outline([(60, 140, True), (60, 182, False)]))
    assert not after[60, 182]
    assert np.array_equal(before[:, :140], after[:, :140])


def test_all_advice_has_a_fitted_weight(embedding, monkeypatch):
    seen = {}

    def weigh(features, table):
        seen[table] = set(features)
        return weights.linear_score(features, table)

    monkeypatch.setattr(sam_scorer, "linear_score", weigh)
    picker = tt.Picker(IMAGE, pretrained=embedding)
    picker.outline([(60, 140, True), (60, 180, False), (24, 140, True)])
    picker.outline([], (85, 20, 135, 70))
    for table in ("sam_first", "sam_later", "sam_box", "sam_add", "sam_remove"):
        assert seen[table] == set(weights.FITTED[table])


@pytest.mark.parametrize("marks", ["box", "stroke"])
def test_sam_advises_a_cut(embedding, monkeypatch, marks):
    heard = []

    def listen(*arguments, ask=cutting.sam_log_ratio):
        heard.append(ask(*arguments))
        return heard[-1]

    monkeypatch.setattr(cutting, "embed", lambda image, may_download: embedding)
    monkeypatch.setattr(cutting, "sam_log_ratio", listen)
    seeds = np.full(SHAPE, marks == "box", int)
    seeds[BOX] = 0
    seeds[60, 115:165] = 2 * (marks == "stroke")
    assert iou(tt.cut(IMAGE, seeds, pretrained=True) > 0, OVAL) > 0.95
    assert (heard[0] > 1).sum() == pytest.approx(OVAL.sum(), rel=0.1)


def test_the_embedding_of_another_image_is_refused(embedding):
    with pytest.raises(TopoTraceError, match="shape"):
        tt.Picker(IMAGE[:100], pretrained=embedding)


def test_a_volume_is_refused():
    with pytest.raises(TopoTraceError, match="pretrained has no effect on a volume"):
        tt.cut(np.zeros((5, 9, 9)), np.zeros((5, 9, 9), int), pretrained=True)


def test_only_small_objects_in_large_images_get_a_tile(monkeypatch):
    monkeypatch.setattr(sam, "_encode", lambda network, picture: None)
    large = sam.Embedding(NormalisedImage(np.eye(700, 3000, dtype=np.uint8)), None)
    assert large.tile_for((slice(100, 400), slice(100, 400))) == large.whole
    for top, left, side in np.random.default_rng(0).integers((0, 0, 2), (610, 2910, 90), (200, 3)):
        rows, columns = large.tile_for((slice(top, top + side), slice(left, left + side)))
        assert 0 <= rows.start <= top <= rows.stop - side <= 700 - side
        assert 0 <= columns.start <= left <= columns.stop - side <= 3000 - side
        assert columns.stop - columns.start <= 1024


def test_clicks_boxes_and_strokes_follow_sam_where_the_image_shows_nothing(monkeypatch):
    monkeypatch.setattr(sam, "_encode", lambda network, picture: None)
    mask = sam.Mask(np.where(OVAL, np.float32(10), np.float32(-10)), np.s_[0:150, 0:220], 0.98)
    monkeypatch.setattr(sam.Embedding, "ask", lambda self, tile, *marks: [mask])
    monkeypatch.setattr(sam.Mask, "window", mask.tile)
    noise = np.random.default_rng(0).normal(size=SHAPE)
    embedding = sam.Embedding(NormalisedImage(noise), None)
    picker = tt.Picker(noise, pretrained=embedding)
    assert iou(mask_of(picker.outline([(60, 140, True)])), OVAL) > 0.9
    assert iou(mask_of(picker.outline([], (26, 90, 94, 189))), OVAL) > 0.9
    (part,) = tt.from_labels(OVAL & (COLUMNS < 150))
    assert iou(mask_of(picker.correct(part, [(60, 167, True)])), OVAL) > 0.9
    monkeypatch.setattr(cutting, "embed", lambda image, may_download: embedding)
    seeds = np.zeros(SHAPE, int)
    seeds[60, 115:165] = 2
    assert iou(tt.cut(noise, seeds, pretrained=True) > 0, OVAL) > 0.9


def test_only_a_lone_point_is_put_to_the_whole_image_as_well_as_its_tile(monkeypatch):
    monkeypatch.setattr(sam, "_encode", lambda network, picture: None)
    monkeypatch.setattr(sam.Embedding, "ask", lambda self, tile, *marks: [tile])
    large = sam.Embedding(NormalisedImage(np.eye(700, 3000, dtype=np.uint8)), None)
    small, point = np.s_[100:120, 100:120], (110, 110, True)
    tile = large.tile_for(small)
    assert predict_masks(large, Prompt(small, [point])) == [large.whole, tile]
    assert predict_masks(large, Prompt(small, [point], box=small)) == [tile]
    assert predict_masks(large, Prompt(large.whole, [point])) == [large.whole]


def test_an_outline_keeps_its_place_in_a_tile():
    tile, window = (slice(200, 712), slice(900, 1412)), (slice(300, 450), slice(1000, 1220))
    mask = sam.Mask(sam._as_logits(sam.Outline(OVAL, window), tile), tile, 1.0)
    assert iou(mask.over(window) > 0, OVAL) > 0.98
    assert (mask.over(mask.window) > 0).sum() == (mask.over(tile) > 0).sum()
    wider = slice(190, 460), slice(880, 1230)
    points = np.moveaxis(np.mgrid[wider], 0, 2)
    np.testing.assert_allclose(mask.at(points), mask.over(wider), atol=1e-4)


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
@pytest.mark.parametrize("rgb", [False, True])
def test_every_channel_reaches_sam(channels, rgb):
    image = np.full((*SHAPE, channels), 300, np.uint16)
    image[OVAL, -1] = 4000
    picture = sam._picture(NormalisedImage(image, rgb and channels == 3), BOX)
    assert picture.shape[2] == 3
    assert np.array_equal(picture.max(axis=2) > 0.5, OVAL[BOX])
