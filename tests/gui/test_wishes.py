"""Saying what is wanted, and hearing that there is nothing."""

import numpy as np
import pytest
from scenes import CENTRES, circle, disc, discs
from scipy import ndimage as ndi

from topotrace import Region


def automatic(row):
    return float(row.box.placeholderText().removeprefix("auto "))


@pytest.mark.parametrize(("evidence", "look"), [("network", "auto"), ("image", "auto: brighter")])
def test_the_dock_shows_what_it_chose_and_obeys_another_choice(start_model, evidence, look):
    image = discs() - disc(discs().shape, (80, 90), 14)
    app = start_model(image)
    app.set("propose", evidence=evidence)
    app.press("Propose")
    rows = app.dock.look.rows | app.dock.diameter.rows
    assert rows["look"].box.currentText() == look  # the network chooses no look
    assert 15 < automatic(rows["diameter"]) < 70
    rows["look"].box.setCurrentText("darker")
    app.wait()
    (dark,) = app.document.candidates
    assert np.allclose(dark.outline.mean(axis=0), (80, 90), atol=1)


def test_in_an_empty_field_nothing_is_found_but_a_click_outlines(start_model):
    app = start_model(ndi.gaussian_filter(np.random.default_rng(0).normal(size=(160, 180)), 1))
    app.press("Propose")
    assert "Nothing was found" in app.status and not app.document.candidates
    app.click(CENTRES[0])
    assert len(app.accepted) == 1


def test_an_outline_that_collapses_is_back_at_its_start_and_selected(start_model):
    app = start_model(discs())
    app.accept(Region(circle(CENTRES[0], 20)))
    (before,) = app.accepted
    app.set("refine", lambda_image=0, lambda_smooth=3, max_steps=5000)
    app.press("Refine")
    (after,) = app.document.selection
    assert "(id 1)" in app.status and abs(after.area / before.area - 1) < 0.05


def test_the_dock_shows_how_the_image_is_read_and_obeys_another_choice(start_model):
    spots = discs() > 0.5
    noise = np.random.default_rng(0).normal(0, 2, spots.shape)
    app = start_model(np.pad(200 + 40 * spots + noise, 60))
    app.press("Propose")
    rows = app.dock.reading.rows
    assert rows["padding"].box.currentText() == "auto: present"
    assert 190 < automatic(rows["range_min"]) < 200
    assert max(each.area for each in app.document.candidates) < spots.size / 4
    rows["padding"].box.setCurrentText("none")
    app.wait()
    assert automatic(rows["range_min"]) == 0
    app.set("propose", evidence="image")  # the network does not take a picture for an object
    app.wait()
    assert max(each.area for each in app.document.candidates) > 0.9 * spots.size
