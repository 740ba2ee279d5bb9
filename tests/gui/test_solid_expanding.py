"""Expand on solids, in the window."""

import numpy as np
import pytest
from balls import balls, best_ious, imaged

import topotrace as tt

SHAPE, CENTRES = (24, 48, 80), [(24, 24, 20), (22, 24, 58)]


def test_expand_grows_whole_solids_and_pressing_again_keeps_their_ids(start_model):
    nuclei, cells = (balls(SHAPE, CENTRES, radius) for radius in (7, 14))
    app = start_model(imaged(cells), "Measure", scale=(2, 1, 1), units="µm")
    app.accept(*tt.from_labels(nuclei))
    app.viewer.dims.set_point(0, 24)

    def grown():
        app.press("Expand")
        found = tt.to_labels(app.document.work.accepted_in("cells"), SHAPE)
        assert np.unique(found).tolist() == [0, 3, 4]
        return found

    assert min(best_ious(grown(), cells)) > 0.8
    app.pick(app.dock.extent, "by a distance")
    app.dock.distance.setText("4")
    assert 2 * np.count_nonzero(grown()) == pytest.approx(2 * 4 / 3 * np.pi * 11**3, rel=0.1)
