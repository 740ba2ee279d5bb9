from importlib.util import find_spec

import numpy as np
import pytest
from scenes import disc_labels, discs, iou
from typer.testing import CliRunner

import topotrace as tt
from topotrace.cli import app
from topotrace.errors import TopoTraceError
from topotrace.evidence import encoder_network
from topotrace.evidence.patch_head import CELLS, HEAD_SHAPES, HeadPass
from topotrace.evidence.patch_view import WINDOW, Stretch, whole_stretches, window_picture
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.models import pack_model, unpack_model
from topotrace.learning import encoder_training, fine_tuning
from topotrace.learning.examples import Example
from topotrace.learning.training import iter_train
from topotrace.parameters import TrainSettings
from topotrace.pretrained import dino, encoders


@pytest.fixture(scope="module")
def frames():
    """The progress of a short training with the real encoder, on one disc of several."""
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("needs the pretrained extra")
    labels = disc_labels()
    example = Example(NormalisedImage(discs()), labels * (labels == 1), partial=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fine_tuning, "_QUICK_STEPS", 30)
        patch.setattr(encoder_training, "_MAX_WINDOWS_IN_EXAMPLE", 3)
        return list(iter_train([example], TrainSettings(learner="pretrained"), may_download=True))


@pytest.fixture
def model(frames):
    return frames[-1].model()


def test_the_other_objects_are_found_in_any_type_of_image(model):
    assert model.encoder == encoders.DINO and model.report.learner == "pretrained"
    truth = disc_labels()
    for image in (discs(), (2000 + 3000 * discs()).astype(np.uint16)):
        found = tt.to_labels(tt.segment(image, model=model), truth.shape)
        assert found.max() == truth.max() and iou(found > 0, truth > 0) > 0.85


def test_progress_rises_and_a_stop_keeps_what_was_learnt(frames):
    shares = [frame.share for frame in frames]
    assert shares == sorted(shares) and shares[-1] == 1
    stopped = next(frame for frame in frames if frame.share > 0.7).model()
    assert stopped.report.stopped and stopped.encoder == encoders.DINO
    chosen = stopped.evidence(NormalisedImage(discs())).inside_on(Grid.of(discs())) > 0
    assert iou(chosen, disc_labels() > 0) > 0.7


def test_a_saved_model_is_small_and_opens_without_the_extra(model, tmp_path, monkeypatch):
    path = tmp_path / "discs.topomodel"
    tt.save_model(path, model)
    assert path.stat().st_size < 5_000_000
    image = NormalisedImage(discs())
    assert np.array_equal(tt.load_model(path).evidence(image).inside, model.evidence(image).inside)

    monkeypatch.setattr(encoders, "find_spec", lambda name: None)
    monkeypatch.setattr(encoders, "_loaded", {})
    opened = tt.load_model(path)
    assert opened.encoder == encoders.DINO
    with pytest.raises(TopoTraceError, match="pip install"):
        tt.segment(discs()[3:], model=opened)
    (tmp_path / "image.png").touch()
    words = ["segment", tmp_path / "image.png", "--model", path, "--out", tmp_path / "out"]
    done = CliRunner().invoke(app, list(map(str, words)))
    assert done.exit_code == 1 and "pip install" in done.output


def test_a_model_of_another_revision_is_refused(model):
    arrays = {}
    packed = pack_model(model, arrays, "model")
    named = packed["model"]["appearance"]["encoder"]
    assert named == {"repository": "facebook/dinov2-small", "revision": encoders.DINO.revision}
    named["revision"] = "0123abc"
    with pytest.raises(ValueError, match="needs revision 0123abc"):
        unpack_model(packed, arrays)


def test_the_heads_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.1, shape) for shape in HEAD_SHAPES]
    features = rng.normal(size=(3, 4, dino.FEATURES))
    forward = HeadPass(layers, features)
    slopes = rng.normal(size=forward.log_odds.shape)
    for index, gradient in enumerate(forward.gradients(slopes)):
        moved = list(layers)
        step = rng.normal(0, 1e-8, gradient.shape)
        moved[index] = layers[index] + step
        change = (HeadPass(moved, features).log_odds - forward.log_odds) * slopes
        assert change.sum() == pytest.approx((gradient * step).sum(), rel=1e-4)


@pytest.mark.parametrize("patches", [1, WINDOW, WINDOW + 1, 57, 200])
def test_windows_answer_for_each_cell_once_and_in_its_place(patches):
    whole = Stretch(0, 7.5, patches)
    places = np.full(CELLS * patches, np.nan)
    for window, own, in_whole in encoder_network._windows(whole):
        assert window.patches <= WINDOW and np.isnan(places[in_whole]).all()
        places[in_whole] = window.places(CELLS, 1)[own]
    assert places == pytest.approx(whole.places(CELLS, 1))


def shown(array):
    image = NormalisedImage(array)
    return window_picture(image, *whole_stretches(image, dino.PATCH / 4))


def test_the_encoder_sees_true_colours():
    shape = (4 * dino.PATCH, 6 * dino.PATCH, 3)
    picture = np.random.default_rng(0).integers(20, 256, shape, dtype=np.uint8)
    assert shown(picture) == pytest.approx(picture / picture.max(), abs=0.01)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7])
def test_the_encoder_sees_every_channel(channels):
    stripes = np.eye(channels + 1, channels, dtype=np.uint16).repeat(dino.PATCH, axis=0)
    picture = shown(100 + 900 * stripes[:, None].repeat(2 * dino.PATCH, axis=1))
    colours = picture[dino.PATCH // 2 :: dino.PATCH, 0]
    assert len(np.unique(colours.round(2), axis=0)) == channels + 1
    assert picture.min() >= 0 and picture.max() <= 1
