"""What the Trace dock does with the shipped network."""

import numpy as np
import pytest
from scenes import CENTRES, disc, discs

from topotrace import segment, train
from topotrace.candidates import scoring
from topotrace.evidence.generalist import layers
from topotrace.gui.tools import other_size
from topotrace.segmentation.other_size import OtherSize

TEACH = "Find more like these"


@pytest.fixture
def network_runs(monkeypatch):
    """The shapes of the pictures that the network has run on."""
    runs, forward = [], layers.forward

    def counted(weights, planes, radius=None):
        runs.append(planes.shape)
        return forward(weights, planes, radius)

    monkeypatch.setattr(layers, "forward", counted)
    return runs


def outlines(app):
    return [region.outline.tolist() for region in app.document.candidates]


def areas(regions):
    return sorted(region.area for region in regions)


def test_one_switch_gives_the_pixels_alone_and_a_model_disables_it(start_model):
    app = start_model(discs())
    switch = app.dock.evidence.rows["evidence"].box
    assert switch.currentText() == "network"
    app.press("Propose")
    by_network = outlines(app)
    app.pick(switch, "image")
    assert outlines(app) != by_network
    expected = segment(discs(), evidence="image", skip_refine=True)
    assert areas(app.document.candidates) == pytest.approx(areas(expected))
    assert not app.dock.buttons["Other size"].isEnabled()
    app.press("Undo")
    assert outlines(app) == by_network and switch.currentText() == "network"
    app.session.workspace.set_model(train([discs()], [discs(0) > 0.5], learner="densities"), None)
    app.wait()
    assert not switch.isEnabled() and "model" in switch.toolTip()


def test_each_slider_acts_and_nothing_runs_the_network_again(start_model, network_runs):
    touching = [disc((160, 180), (80, column), 13) for column in (70, 92)]
    app = start_model(np.maximum(discs(), np.maximum(*touching)))
    network_runs.clear()  # of any warming up
    app.press("Propose")
    runs, automatic = len(network_runs), outlines(app)
    assert runs > 0
    for name in ("sigma_value", "sigma_space", "threshold"):
        row = app.dock.scales.rows[name]
        row.slider.setValue(0.5)
        row.slider.setValue(0.9)
        app.wait()
        assert outlines(app) != automatic, name
        row.reset.click()
        app.wait()
        assert outlines(app) == automatic, name
    app.click(CENTRES[0])
    for button in ("Accept all", "Refine", "Next doubtful", "Propose"):
        app.press(button)
    assert len(network_runs) == runs


@pytest.mark.parametrize(
    ("other", "caption"),
    [(OtherSize(12, True), "Smaller objects"), (OtherSize(80, False), "Larger objects")],
)
def test_the_other_answer_is_one_press_away_and_one_press_back(
    start_model, monkeypatch, other, caption
):
    sought = []

    def find_other_size(image):
        sought.append(image)
        return other

    monkeypatch.setattr(other_size, "find_other_size", find_other_size)
    app = start_model(discs())
    button = app.dock.buttons["Other size"]
    assert not button.isEnabled()
    app.press("Propose")
    likelier = outlines(app)
    for back in ("Other size", "Undo"):
        assert button.text() == caption
        app.press("Other size")
        assert app.recipe.propose.diameter == other.diameter
        assert button.text() == "Automatic size" and outlines(app) != likelier
        app.press(back)
        assert app.recipe.propose.diameter is None and outlines(app) == likelier
    assert len(sought) == 1


def test_with_one_answer_no_other_is_offered(start_model):
    app = start_model(discs())
    app.press("Propose")
    button = app.dock.buttons["Other size"]
    assert not button.isEnabled() and "no objects of another size" in button.toolTip()


def test_a_poor_result_is_called_so_and_the_green_button_teaches(start_model, monkeypatch):
    app = start_model(discs())
    app.press("Propose")
    assert "poor" not in app.status and app.dock.next_action() == "Accept all"
    assert not app.dock.buttons[TEACH].isEnabled()

    quality = scoring.learnt_quality
    monkeypatch.setattr(scoring, "learnt_quality", lambda *given: 0.5 * quality(*given))
    app.viewer.add_image(discs(), name="unsure")
    app.wait()
    app.set("train", learner="densities")
    app.press("Segment")
    assert "probably poor" in app.status and not app.accepted
    assert [text for text, button in app.dock.buttons.items() if button.styleSheet()] == [TEACH]
    app.press("Clear")
    assert not app.document.candidates and app.document.work.is_empty
    app.press("Propose")
    app.press(TEACH)
    assert "about five objects" in app.status and app.session.workspace.model is None
    for centre in CENTRES[:2]:
        app.click(centre)
        app.document.select([])
    assert app.dock.next_action() == TEACH
    app.press(TEACH)
    assert "poor" not in app.status and app.dock.next_action() == "Accept all"


def test_an_empty_field_says_that_nothing_was_found(start_model):
    app = start_model(np.random.default_rng(0).poisson(100, (160, 180)).astype(np.uint16))
    app.press("Propose")
    assert app.status.startswith("Nothing was found") and not app.document.candidates
    assert app.dock.next_action() == ""
