import numpy as np
from scenes import CENTRES, RADII, circle, disc, disc_labels, discs, radial_error


def test_accept_train_and_refine_with_the_prior(start, choose_file, tmp_path):
    image = discs()
    image[disc(image.shape, (40, 62), 14) > 0] = 0.5
    app = start(image)
    app.press("Propose")
    for centre in CENTRES[1:]:
        app.click(centre)
    app.press("Refine")
    train = app.open("Train")
    app.set("train", learner="densities")
    app.press("Train")
    assert "3 objects" in train.summary.text()
    assert len(train.densities.curves[0].getData()[0]) and train.shapes.listDataItems()
    choose_file(tmp_path / "discs.topomodel")
    for button in ("Save", "Forget", "Load"):
        app.press(button)
    app.open("Trace")
    bitten = np.minimum(circle(CENTRES[0], 20), (np.inf, 50))
    app.viewer.add_shapes([bitten], shape_type="polygon")
    app.press("Refine")
    assert app.dock.prior.isVisible()
    assert radial_error(app.accepted[-1], CENTRES[0], RADII[0]) < 0.3
    app.viewer.add_labels(disc_labels())
    app.open("Train")
    app.press("Evaluate")
    assert "f1 1\n" in train.scores.text()


def test_the_roundest_are_kept(start_model):
    image = discs()
    image[70:90, 70:170] = 1
    app = start_model(image)
    app.press("Propose")
    assert len(app.document.candidates) == 5
    app.dock.filters.rows["like"].box.setCurrentText("circle")
    app.set("choose", count=4)
    app.wait()
    assert max(region.area for region in app.document.candidates) < 1700
    assert len(app.document.candidates) == 4
    assert app.dock.finding.text().endswith("(a filter is on)")
    app.press("Segment")
    assert app.status == "4 objects outlined, as far as the filter allows."
    app.open("Batch")
    assert "with the filter Objects = 4, Best by = circle" in app.dock.job.text()
