"""An option is obeyed, or refused by name."""

from functools import cache, partial

import numpy as np
import pytest
from scenes import circle, disc, disc_labels, discs, iou

import topotrace as tt
from topotrace.candidates.feedback import reranked
from topotrace.cli.options import load_settings
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.volumes import denoised_slices
from topotrace.parameters import ProposeSettings
from topotrace.segmentation.proposing import CandidatePool

IMAGE, LABELS = discs(), disc_labels()
START = [tt.Region(circle((40, 40), 20))]
BALL = np.linalg.norm(np.indices((12, 12, 12)) - 6, axis=0) < 4
CALLS = {
    "segment": partial(tt.segment, IMAGE),
    "propose": partial(tt.propose, IMAGE),
    "refine": partial(tt.refine, IMAGE, START),
    "evolve": partial(tt.evolve, IMAGE, START),
    "propagate": partial(tt.propagate, np.stack([IMAGE, IMAGE]), START, 0),
    "train": partial(tt.train, [IMAGE], [LABELS]),
    "cut": partial(tt.cut, IMAGE, 2 * (LABELS == 1)),
    "cut a volume": partial(tt.cut, 1.0 * BALL, 2 * BALL),
    "repair labels": partial(tt.repair, LABELS),
    "repair probabilities": partial(tt.repair, 0.1 + 0.8 * BALL),
    "topocut": partial(tt.topocut, 1 - 2 * IMAGE, 1),
    "topocut by direction": partial(tt.topocut, 1 - 2 * IMAGE, [1, 2]),
    "topocut a volume": partial(tt.topocut, 1 - 2.0 * BALL, 1),
}


@cache
def model():
    return tt.train([IMAGE], [LABELS], learner="densities")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("name", ["svg", "no_such_setting"])
def test_no_call_takes_an_export_setting_or_an_unknown_one(call, name):
    with pytest.raises(tt.TopoTraceError, match=name):
        CALLS[call](**{name: True})


@pytest.mark.parametrize(
    ("call", "options"),
    [
        ("segment", {"eagerness": 2}),
        ("segment", {"learner": "densities"}),
        ("segment", {"lambda_prior": 1}),
        ("propose", {"count": 1}),
        ("refine", {"lambda_prior": [1]}),
        ("evolve", {"lambda_prior": 1}),
        ("propagate", {"lambda_prior": 1}),
        ("train", {"longer": True, "learner": "densities"}),
        ("train", {"pixel_unit": "furlong", "pixel_size": 2}),
        ("segment", {"pixel_size": 2}),
        ("propose", {"pixel_size": 2}),
        ("cut", {"lambda_smooth": 1}),
        ("cut", {"spacing": (1, 2)}),
        ("cut", {"tunnels": 0}),
        ("cut", {"band": 3}),
        ("cut", {"min_size": 30}),
        ("cut", {"eagerness": 2, "strategy": "robustness"}),
        ("cut a volume", {"hole_seeds": ~BALL}),
        ("cut a volume", {"regions": START}),
        ("cut a volume", {"spacing": (1, 2)}),
        ("repair labels", {"smoothness": 2}),
        ("repair labels", {"spacing": (1, 2)}),
        ("repair probabilities", {"nearness": 2}),
        ("repair probabilities", {"appearance": "densities"}),
        ("topocut", {"exact": True}),
        ("topocut", {"eagerness": 2}),
        ("topocut", {"strategy": "robustness"}),
        ("topocut by direction", {"spacing": (1, 2)}),
        ("topocut a volume", {"hole_seeds": BALL}),
    ],
)
def test_the_first_option_would_have_no_effect_and_is_refused(call, options):
    with pytest.raises(tt.TopoTraceError, match=next(iter(options))):
        CALLS[call](**options)


@pytest.mark.parametrize("call", ["segment", "refine", "propagate"])
@pytest.mark.parametrize(("name", "value"), [("bandwidth", 3), ("pooled", True)])
def test_a_model_leaves_no_densities_to_set(call, name, value):
    with pytest.raises(tt.TopoTraceError, match=name):
        CALLS[call](model=model(), **{name: value})


def test_the_commands_refuse_a_prior_without_a_model():
    with pytest.raises(tt.TopoTraceError, match="lambda_prior"):
        load_settings(None, None, {"lambda_prior": 1.0}, unused="topology")


def test_a_recipe_takes_any_setting_and_serves_any_call():
    recipe = tt.Recipe().with_options(bandwidth=3, holes=0, lambda_prior=1, svg=True)
    assert (recipe.refine.bandwidth, recipe.train.bandwidth, recipe.topology.holes) == (3, 3, 0)
    assert len(tt.segment(IMAGE, recipe=recipe)) == 4


@pytest.mark.parametrize("call", ["cut a volume", "repair probabilities", "topocut a volume"])
def test_spacing_may_be_an_array(call):
    found = CALLS[call](spacing=np.array([2.0, 1.0, 1.0]))
    assert np.array_equal(found, CALLS[call](spacing=(2, 1, 1)))


def test_spacing_reaches_the_diagonals():
    assert np.array_equal(
        CALLS["topocut"](neighbours=8, spacing=(2, 2)), CALLS["topocut"](neighbours=8)
    )


@pytest.mark.parametrize("crowded", [circle((40, 40), 5), circle((900, 900), 5)])
def test_a_region_with_no_room_is_named(crowded):
    with pytest.warns(UserWarning, match=r"\[1\] had no room"):
        tt.refine(IMAGE, [*START, tt.Region(crowded)])


def test_denoising_does_not_mix_one_slices_bottom_with_the_next_ones_top():
    volume = np.random.default_rng(0).normal(0, 0.4, (2, 30, 400))
    volume[1] += 1
    rows = denoised_slices(volume).mean(axis=(2, 3))
    step = rows[1].mean() - rows[0].mean()
    assert rows[1, 0] - rows[0, -1] == pytest.approx(step, rel=0.1)


def test_a_score_does_not_depend_on_what_was_looked_at_or_decided():
    def scores(first_look):
        pool = CandidatePool(NormalisedImage(IMAGE), ProposeSettings())
        first_look(pool)
        return [region.score for region in pool.at(None)]

    untouched = scores(lambda pool: None)
    assert scores(lambda pool: reranked(pool.at(None), [], START)[:]) == untouched
    assert scores(lambda pool: pool.at(0)[:]) == untouched


def test_outlines_are_carried_with_the_model():
    shape, centre = (80, 80), (40, 40)
    image = disc(shape, centre, 20) + disc(shape, centre, 15)
    image += np.random.default_rng(0).normal(0, 0.02, shape)
    for radius in (15, 20):
        truth = disc(shape, centre, radius) > 0.5
        trained = tt.train([image], [truth], learner="densities")
        start = [tt.Region(circle(centre, 17.5))]
        carried = tt.propagate(np.stack([image, image]), start, 0, model=trained)[1]
        assert iou(tt.to_labels(carried, shape) > 0, truth) > 0.9
