"""What users of other tools have reported, replayed on this one."""

import numpy as np
from scenes import circle, discs, square

import topotrace as tt


def test_refining_one_again_and_undoing_leaves_the_others_alone(start_model):
    app = start_model(discs())
    app.press("Propose")
    app.press("Accept all")
    first, *others = before = app.accepted
    app.document.select([first])
    app.press("Refine")
    assert set(others) < set(app.accepted) and first not in app.accepted
    app.press("Undo")
    assert app.accepted == before


def test_noise_at_the_finest_settings_says_that_a_click_still_works(start_model):
    app = start_model(np.random.default_rng(0).random((512, 512)))
    app.set("propose", sigma_value=0.5, sigma_space=1, threshold=0.01)
    app.press("Propose")
    assert "A click still outlines" in app.status
    assert app.viewer.layers["cells candidates"].nshapes <= 600


def test_whiskers_bow_ties_and_collapsed_outlines_are_shown_and_exported(
    start_model, choose_file, tmp_path
):
    app = start_model(discs())
    whisker = [(10, 10), (10, 30), (20, 30), (20, 50), (20, 30), (30, 30), (30, 10)]
    bow_tie = [(60, 10), (90, 40), (60, 40), (90, 10)]
    app.accept(*map(tt.Region, (whisker, bow_tie, [(5, 90), (6, 91), (7, 92)])))
    choose_file(tmp_path / "odd.geojson")
    app.press("Export")
    assert app.viewer.layers["cells objects"].nshapes == 3
    for name in ("odd.geojson", "odd.rois.zip"):
        assert sorted(r.area for r in tt.read_regions(tmp_path / name)) == [225, 225, 400]


def test_a_huge_scale_with_a_rotation_and_an_affine_changes_no_pixel(start_model):
    affine = [[1, 0.2, 500], [0, 1, -300], [0, 0, 1]]
    app = start_model(discs(), scale=(20_000, 20_000), rotate=30, affine=np.array(affine))
    for button in ("Propose", "Accept all", "Refine"):
        app.press(button)
    expected = tt.to_labels(tt.segment(discs()), discs().shape)
    assert np.array_equal(tt.to_labels(app.accepted, discs().shape), expected)


def test_two_hundred_outlines_survive_a_cancelled_refinement(start_model):
    corners = [(20 * r + 4, 20 * c + 4) for r, c in np.ndindex(10, 20)]
    app = start_model(tt.to_labels([tt.Region(square(*at, 12)) for at in corners], (200, 400)) > 0)
    app.accept(*[tt.Region(circle(np.add(at, 6), 4)) for at in corners])
    app.set("refine", tolerance=0, max_steps=100_000)
    app.press("Refine", wait=False)
    app.until(lambda: app.session.view.live.showing)
    app.press("Stop")
    app.set("refine", max_steps=20)
    app.document.select(app.accepted[:1])
    app.press("Refine")
    assert sorted(region.label for region in app.accepted) == list(range(1, 201))


def test_an_object_and_its_negative_give_the_same_outline(start_model):
    app = start_model(1 - discs())
    app.press("Propose")
    areas = sorted(region.area for region in app.document.candidates)
    assert np.allclose(areas, sorted(region.area for region in tt.segment(discs())), rtol=0.15)
