"""The U-Net that version 0.2.0 learnt from the discs, with eight channels at each level."""

from pathlib import Path

import numpy as np
import pytest
from scenes import disc_labels, discs

import topotrace as tt
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.models import pack_model, unpack_model


@pytest.fixture(scope="module")
def model():
    return tt.load_model(Path(__file__).parents[1] / "fixtures/format-2-network.topomodel")


def test_it_outlines_its_kind_as_well_as_it_did(model):
    truth = disc_labels()[::-1]
    scores = tt.evaluate(tt.to_labels(tt.segment(discs()[::-1], model=model), truth.shape), truth)
    assert scores["f1"] == 1 and scores["jaccard"] < 0.025  # 0.018 in that version


def test_tiles_leave_no_seams(model):
    image = NormalisedImage(np.tile(discs(), (6, 6)))
    assert abs(model.appearance.maps(image, tile=128) - model.appearance.maps(image)).max() < 1e-4


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (101, 67)])
def test_the_maps_cover_an_image_of_any_shape(model, shape):
    evidence = model.evidence(NormalisedImage(np.random.default_rng(0).random(shape)))
    assert evidence.inside.shape == evidence.grid.shape and np.isfinite(evidence.inside).all()


@pytest.mark.parametrize("damage", [lambda layer: layer[1:], lambda layer: layer.astype(float)])
def test_a_damaged_layer_is_refused(model, damage):
    arrays = {}
    content = pack_model(model, arrays, "model")
    name = content["model"]["appearance"]["layers"][3]
    with pytest.raises(ValueError, match="its layers"):
        unpack_model(content, arrays | {name: damage(arrays[name])})
