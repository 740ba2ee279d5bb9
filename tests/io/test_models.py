import gc
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scenes import disc_labels, discs, iou

import topotrace as tt
from topotrace.evidence.features import select_features
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.archive import read_archive, write_archive
from topotrace.io.models import digest

FIXTURES = Path(__file__).parents[1] / "fixtures"
COLOUR = FIXTURES / "format-1-colour.topomodel"
# Version 0.1.0 gave these digests, and the results in format-1.found.npz.
DIGESTS = {"format-1": "1edc7fb6bd4634dd", "format-1-colour": "86ff1aeeb7c1f7bc"}


@pytest.mark.parametrize("name", DIGESTS)
def test_a_format_1_model_outlines_its_kind_as_well_under_the_same_name(name, tmp_path):
    with np.load(FIXTURES / "format-1.found.npz") as stored:
        image, labels = stored[f"{name}.image"], stored[f"{name}.labels"]
    migrated = tt.load_model(FIXTURES / f"{name}.topomodel")
    tt.save_model(tmp_path / "again", migrated)
    for model in (migrated, tt.load_model(tmp_path / "again")):
        assert digest(model) == DIGESTS[name]
        found = tt.to_labels(tt.segment(image, model=model), labels.shape)
        assert tt.evaluate(found, labels)["f1"] == 1
        assert iou(found > 0, labels > 0) > 0.95


def test_the_format_2_fixture_opens_with_all_its_parts():
    model = tt.load_model(FIXTURES / "format-2.topomodel")
    assert (model.channels, model.rgb, model.images, model.objects) == (3, True, 2, 32)
    assert model.classifier and model.hole_prior


def test_the_format_3_network_opens_and_runs_on_its_own_weights():
    """To keep the file small, all its weights are 0 but for the last layer's biases."""
    model = tt.load_model(FIXTURES / "format-3-network.topomodel")
    assert (model.pixel_size, len(model.learnt_from), model.report.held_out.images) == (0.5, 2, 1)
    assert model.network.radius == pytest.approx(22, abs=6)
    assert model.network.weights["last"][-1, :2].tolist() == [1.5, -2]
    assert model.evidence(NormalisedImage(discs())).filled == pytest.approx(-2, abs=0.5)


def test_a_changed_copy_of_a_saved_model_has_a_digest_of_its_own():
    model = tt.load_model(COLOUR)
    variants = [model, replace(model, rgb=False), replace(model, thickness=99)]
    assert len({digest(variant) for variant in variants}) == 3


def test_features_are_found_by_name():
    features = {"new": np.zeros(1), "a": np.ones(1), "b": np.full(1, 2)}
    assert np.ravel(select_features(features, ["b", "a"])).tolist() == [2, 1]
    with pytest.raises(tt.TopoTraceError, match="lacks: c"):
        select_features(features, ["a", "c"])


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("appearance", {"kind": "crystal ball"}, "crystal ball"),
        ("appearance", {"features": ["one"]}, "do not fit"),
        ("value_densities", {"axis": "absent"}, "axis.*missing"),
    ],
)
def test_a_part_that_cannot_be_used_is_named(part, change, message, tmp_path):
    wrapped, arrays = read_archive(FIXTURES / "format-2.topomodel")
    wrapped["model"][part] |= change
    write_archive(tmp_path / "m", wrapped, arrays)
    with pytest.raises(tt.FileError, match=message):
        tt.load_model(tmp_path / "m")


def test_evidence_is_kept_outside_the_model_while_its_image_lives():
    model, image = tt.load_model(FIXTURES / "format-1.topomodel"), NormalisedImage(discs())
    before = dict(vars(model))
    evidence = weakref.ref(model.evidence(image))
    assert model.evidence(image) is evidence()
    assert vars(model) == before
    del image
    gc.collect()
    assert evidence() is None


@pytest.mark.parametrize("rgb", [True, False])
def test_a_model_reads_three_channels_as_it_was_trained_to(rgb, tmp_path):
    image = (np.dstack([discs(), discs(0.1), -discs()]) * 60 + 120).astype(np.uint8)
    tt.save_model(tmp_path / "m", tt.train([image], [disc_labels()], rgb=rgb, learner="densities"))
    model = tt.load_model(tmp_path / "m")
    assert model.rgb == rgb
    as_colour, as_channels = (
        model.evidence(NormalisedImage(image, flag)) for flag in (True, False)
    )
    assert np.array_equal(as_colour.inside, as_channels.inside)
    assert len(tt.segment(image, model=model)) == 4
    assert tt.segment(np.zeros_like(image), model=model) == []
