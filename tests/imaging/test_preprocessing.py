import logging

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.imaging.looks import sought_in
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.survey import extent_of
from topotrace.parameters import ImageSettings
from topotrace.segmentation.shared_settings import SharedSettings

ROWS, COLUMNS = np.indices((200, 200))
DISCS = np.hypot(ROWS % 50 - 25, COLUMNS % 50 - 25) < 12


def noise(seed, shape=DISCS.shape):
    return np.random.default_rng(seed).normal(size=shape)


def camera(mask, seed=0, contrast=300):
    return 500 + contrast * ndi.gaussian_filter(1.0 * mask, 1) + 5 * noise(seed, mask.shape)


def standardised(pixels, rgb):
    low, median, high = np.percentile(pixels[::2, ::2], [0.5, 50, 99.5], axis=(0, 1))
    spread = np.maximum(high - low, (1 if rgb else 0.1) * (high - low).max())
    if pixels.dtype.kind == "u":  # a few levels are not stretched
        spread = np.maximum(spread, np.minimum(median, 40))
    return (pixels - median) / spread


def shared_by(tiles, rgb=False, **options):
    tiles = [np.atleast_3d(tile) for tile in tiles]
    extents = {key: extent_of(tile, rgb) for key, tile in enumerate(tiles)}
    recipe = tt.Recipe().with_options(**options)
    return SharedSettings.choose(extents, tiles.__getitem__, rgb, recipe, None), tiles


THREE = np.dstack([camera(DISCS), camera(~DISCS, 1, 100), camera(ROWS < 50, 2, 10)])


@pytest.mark.parametrize("rgb", [False, True])
@pytest.mark.parametrize("pixels", [THREE, 1e9 + THREE, (THREE / 4).astype(np.uint8)])
def test_standardised_values_are_in_spreads_from_the_median(pixels, rgb):
    if rgb and pixels.max() > 1e6:
        pixels = pixels - 1e9  # colour is measured from black
    image, expected = NormalisedImage(pixels, rgb), standardised(pixels, rgb)
    assert image.standardised().dtype == np.float32
    assert np.allclose(image.standardised(), expected, atol=1e-4)
    halved = expected.reshape(100, 2, 100, 2, 3).mean(axis=(1, 3))
    assert np.allclose(image.standardised(2), halved, atol=1e-4)
    assert np.allclose(image.part(np.s_[:20, :30]).standardised(), expected[:20, :30], atol=1e-4)


@pytest.mark.parametrize("rgb", [False, True])
def test_standardised_values_leave_out_channels_that_add_nothing(rgb):
    grey, flat = camera(DISCS), np.full(DISCS.shape, 7)
    for channels in ([grey] * 3, [flat, grey, flat], [100 + 9 * noise(1), flat, grey]):
        image = NormalisedImage(np.dstack(channels), rgb)
        for each in (image, image.with_all_channels()):
            assert np.allclose(each.standardised(), standardised(grey[..., None], rgb), atol=1e-4)
        assert image.value_range.statistics.median == pytest.approx(
            [np.median(channel[::2, ::2]) for channel in channels], rel=1e-4
        )
    assert np.array_equal(NormalisedImage(flat).standardised(), np.zeros((200, 200, 1)))


def test_bars_and_hot_pixels_change_no_standardised_value():
    grey = camera(DISCS)
    hot = (noise(1) > 3) & (ROWS > 10)
    image = NormalisedImage(np.pad(np.where(hot, 60000, grey), ((30, 0), (0, 0))))
    error = abs(image.standardised()[30:] - NormalisedImage(grey).standardised())
    assert error[~hot].max() < 0.01 and error.max() < 0.5


def test_tiles_are_standardised_as_the_whole_is():
    flat = np.full(DISCS.shape, 500)
    first = [camera(DISCS), camera(~DISCS, 1), camera(DISCS, 2, 100), camera(DISCS, 3, 0)]
    second = [camera(DISCS, 4, 900), flat, flat, flat]
    shared, tiles = shared_by([np.dstack(pair) for pair in zip(first, second, strict=True)])
    tiled = np.concatenate([shared.image(tile, None).standardised() for tile in tiles])
    assert np.allclose(tiled, NormalisedImage(np.concatenate(tiles)).standardised(), atol=0.01)


def test_a_stain_keeps_the_shared_range():
    def section(amount):
        light = np.exp(-(0.2 + amount * DISCS[..., None]) * np.array([0.65, 0.7, 0.29]))
        return (250 * light + noise(0, light.shape)).astype(np.uint8)

    shared, tiles = shared_by([section(3), section(1)], True, look="haematoxylin")
    faint = sought_in(shared.image(tiles[1], None), "haematoxylin").image
    assert np.median(faint.values()[DISCS]) == pytest.approx(33, abs=5)


def test_tiles_share_the_polarity_of_most(caplog):
    tiles = [camera(~DISCS, contrast=400), camera(DISCS, 1), camera(DISCS, 2)]
    with caplog.at_level(logging.INFO, "topotrace"):
        shared, tiles = shared_by(tiles, evidence="image")
    assert shared.preprocessing.look == "brighter" and "brighter" in caplog.text
    assert [len(shared.segment(tile, False, None)) for tile in tiles] == [0, 16, 16]


@pytest.mark.parametrize("shape", ["square", "disc with spots"])
def test_an_object_on_exact_black_is_found(shape):
    rows, columns = np.indices((300, 300)) - 150
    if shape == "square":
        mask = np.maximum(abs(rows), abs(columns)) < 60
        inside = 150 + 60 * ndi.gaussian_filter(noise(0, mask.shape), 1)
    else:
        mask = np.hypot(rows, columns) < 110
        spots = np.hypot(rows % 60 - 30, columns % 60 - 30) < 6
        inside = 150 + 60 * spots + 3 * noise(0, mask.shape)
    (found,) = tt.segment((inside * mask).astype(np.uint8))
    assert found.area == pytest.approx(mask.sum(), rel=0.03)


def test_the_user_sets_the_range_and_the_colour():
    grey = camera(DISCS)
    image = NormalisedImage(grey, None, ImageSettings(range_min=400, range_max=1400))
    assert np.allclose(image.values()[..., 0], (grey - 400) / 10, atol=0.01)
    assert np.allclose(image.standardised()[..., 0], (grey - np.median(grey)) / 1000, atol=0.001)
    assert NormalisedImage(THREE, False, ImageSettings(colour="RGB")).rgb
    for find in (tt.segment, tt.propose):
        with pytest.raises(tt.TopoTraceError, match="range of values is empty"):
            find(grey, range_min=5000)


@pytest.mark.parametrize("evidence", ["network", "image"])
def test_tiles_keep_objects_of_both_polarities(evidence):
    signs = np.where((ROWS // 50 + COLUMNS // 50) % 2, 1, -1)
    shared, tiles = shared_by([camera(signs * DISCS, seed) for seed in range(2)], evidence=evidence)
    assert shared.preprocessing.look == "auto"
    assert len(shared.segment(tiles[0], False, None)) == len(
        tt.segment(tiles[0], evidence=evidence)
    )


def test_four_stains_of_eight_bits_are_not_taken_for_colour_when_that_is_said():
    cells = np.hypot(ROWS % 50 - 25, COLUMNS % 50 - 25) < 20
    stains = np.dstack([camera(mask, seed) / 4 for seed, mask in enumerate([cells] * 3 + [DISCS])])
    nuclei = tt.from_labels(ndi.label(DISCS)[0])
    narrow, wide = (stains.astype(kind) for kind in (np.uint8, np.uint16))
    areas = [cell.area for cell in tt.expand(narrow, nuclei, rgb=False)]
    assert areas == pytest.approx([cell.area for cell in tt.expand(wide, nuclei)], rel=0.01)
    assert tt.doubt(narrow, nuclei, rgb=False) == pytest.approx(tt.doubt(wide, nuclei), abs=0.02)
