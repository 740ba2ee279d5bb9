"""What holds for the shipped network whatever it has learnt."""

from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder
from scipy import ndimage as ndi

from topotrace.evidence import convolution, winograd
from topotrace.evidence.generalist import layers, pyramid
from topotrace.evidence.generalist.inputs import PLANES
from topotrace.evidence.generalist.weights import FOLDER, load_weights
from topotrace.imaging.normalised import NormalisedImage

FILES = {"network.npz", "level_scorer.npz", "candidate_scorer.npz"}


def blobs(*shape):
    noise = np.random.default_rng(0).normal(size=shape)
    return (8 * ndi.gaussian_filter(noise, (4, 4, 0)).clip(0) + 0.03 * noise).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "radius"), [((37, 501), None), ((501, 37), 6.0), ((440, 421), None)]
)
def test_tiles_leave_no_seams(shape, radius):
    values = blobs(*shape, 1)
    whole, tiled = (pyramid.predict(values, radius, tile) for tile in (1024, 128))
    assert whole.shape == (*shape, layers.MAPS)
    assert np.ptp(whole[..., layers.FILLED]) > 1
    np.testing.assert_allclose(tiled, whole, atol=1e-3)


@pytest.mark.parametrize("shape", [(2, 5, 7), (1, 1, 700), (2, 701, 1), (1, 37, 50), (1, 150, 161)])
@pytest.mark.parametrize("rectify", [False, True])
def test_the_quick_convolution_equals_the_one_that_trains(shape, rectify):
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((*shape, 24), np.float32)
    layer = rng.standard_normal((9 * 24 + 1, 40), np.float32) / 15
    expected = convolution.convolve(inputs, layer, float(not rectify))
    found = winograd.convolve(inputs, layer, rectify=rectify)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_no_pixel_beyond_the_tiles_overlap_bears_on_an_output():
    # With weights that are all positive, no influence is cancelled or cut off.
    weights = {name: np.abs(each) for name, each in load_weights("network").items()}
    for name, each in weights.items():
        each /= each.sum(axis=0) + 1e-9
        if not name.startswith(("hints", "narrow")):
            each[-1] = 0  # the bias
    planes = np.zeros((layers.STRIDE, 3 * layers.REACH, PLANES), np.float32)
    planes[:, : layers.REACH] = 1e30
    for picture, flip in ((planes, 1), (planes[:, ::-1].copy(), -1)):
        reached = layers.forward(weights, picture[None])[0].any(axis=(0, 2))[::flip]
        assert reached[layers.REACH + layers.STRIDE]
        assert not reached[2 * layers.REACH :].any()


@pytest.mark.parametrize("channels", [2, 3, 5, 12])
def test_the_order_of_the_channels_does_not_matter(channels):
    values = blobs(40, 50, channels)
    expected = pyramid.predict(values)
    for reordered in (values[..., ::-1], np.roll(values, 1, axis=2)):
        np.testing.assert_allclose(pyramid.predict(reordered), expected, atol=1e-3)


def test_grey_gives_the_same_maps_in_any_number_of_channels():
    grey = blobs(40, 50, 1)
    for channels in (2, 3, 7):
        repeated = pyramid.predict(grey.repeat(channels, axis=2))
        np.testing.assert_allclose(repeated, pyramid.predict(grey), atol=1e-3)


def test_the_weights_are_plain_arrays_under_ten_megabytes():
    paths = list(FOLDER.glob("*.npz"))
    assert {path.name for path in paths} == FILES
    assert sum(path.stat().st_size for path in paths) < 10e6
    for path in paths:
        with np.load(path, allow_pickle=False) as arrays:
            assert all(a.dtype.kind == "f" and np.isfinite(a).all() for a in arrays.values())


def test_the_wheel_has_the_weights_but_not_the_code_that_trains_them():
    builder = WheelBuilder(str(Path(__file__).parents[2]))
    shipped = {Path(file.distribution_path) for file in builder.recurse_included_files()}
    assert {Path("topotrace/evidence/generalist", name) for name in FILES} <= shipped
    assert {path.parts[0] for path in shipped} == {"topotrace", "topotrace_manifest"}


def test_an_enlarged_image_has_no_seams_either(monkeypatch):
    image = NormalisedImage(blobs(24, 330, 1))
    whole = pyramid.predict_level(image, pyramid.FINEST_LEVEL, 2.0)
    monkeypatch.setattr(pyramid, "_ENLARGED_TILE", 64)
    assert whole.shape == (24, 330, layers.MAPS)
    np.testing.assert_allclose(
        pyramid.predict_level(image, pyramid.FINEST_LEVEL, 2.0), whole, atol=0.01
    )
