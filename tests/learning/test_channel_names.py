from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import disc_labels, discs

import topotrace as tt
from topotrace.generators import run_to_end
from topotrace.imaging.channels import channel_numbers
from topotrace.io.models import digest
from topotrace.io.pairs import read_examples
from topotrace.learning.training import iter_train
from topotrace.parameters import TrainSettings

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-3.topomodel"
CHANNELS = {"DAPI": discs(), "actin": discs()[::-1, ::-1], "GFP": 1 - discs()}


def image_of(names):
    return np.dstack([CHANNELS[name] for name in names])


def is_right(regions):
    found = tt.to_labels(regions, disc_labels().shape) > 0
    return (found != (disc_labels() > 0)).mean() < 0.01


@pytest.mark.parametrize(
    ("chosen", "available", "places"),
    [
        ((), ("Actin", "dapi"), (1, 0)),
        ((), ("GFP", "actin", "DAPI"), (2, 1)),
        (("actin", "DAPI"), ("actin", "GFP", "DAPI"), (2, 0)),
        ((), ("phalloidin", "DAPI"), (1, 0)),
        ((), ("channel 1", "channel 2"), (0, 1)),
        ((), ("DAPI", "DAPI"), (0, 1)),
        (("1", "2"), ("Hoechst", "GFP", "actin"), (0, 1)),
        ((), ("GFP", "RFP", "DAPI"), (0, 1, 2)),
    ],
)
def test_learnt_channels_go_by_name_and_else_by_order(chosen, available, places):
    assert channel_numbers(chosen, available, ("DAPI", "actin")) == places


@pytest.mark.parametrize("names", [["DAPI", "actin"], ["actin", "DAPI"], ["GFP", "actin", "DAPI"]])
def test_a_saved_model_finds_its_channels_in_any_order(names):
    model, image = tt.load_model(FIXTURE), image_of(names)
    assert model.channel_names == ("DAPI", "actin")
    assert is_right(tt.segment(image, model=model, channel_names=names, rgb=False))
    job = {None: tt.Group(model=model)}
    assert is_right(tt.run_job(image, job, channel_names=names, rgb=False)[0])
    options = {"axis": "T", "model": model, "channel_names": names, "rgb": False}
    film = tt.segment_stack(np.array([image] * 2), **options)
    assert is_right([each.replace(plane=()) for each in film if each.plane == (1,)])


def test_names_are_part_of_a_models_digest():
    model = tt.load_model(FIXTURE)
    variants = [model.channel_names, model.channel_names[::-1], ()]
    assert len({digest(replace(model, channel_names=names)) for names in variants}) == 3


def test_examples_may_have_their_channels_in_different_orders(tmp_path):
    tifffile.imwrite(tmp_path / "mask.tif", disc_labels().astype(np.uint8))
    pairs = []
    for names in (["DAPI", "actin"], ["actin", "DAPI"]):
        pairs.append((tmp_path / f"{names[0]}.ome.tif", tmp_path / "mask.tif"))
        pixels = np.moveaxis(image_of(names), 2, 0).astype(np.float32)
        tifffile.imwrite(pairs[-1][0], pixels, metadata={"axes": "CYX", "Channel": {"Name": names}})
    model = run_to_end(iter_train(read_examples(pairs), TrainSettings(learner="densities")))
    assert model.channel_names == ("DAPI", "actin")
    for path, _ in pairs:
        assert is_right(tt.run_job(path, {None: tt.Group(model=model)})[0])
