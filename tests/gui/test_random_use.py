"""Whatever a user does, nothing raises, nothing is left running, and the layers stay true."""

import threading

import numpy as np
import psutil
import pytest
import shapely
from qtpy.QtWidgets import QApplication
from scenes import discs, drifting_ring

DOCKS = {
    "Trace": [
        *("Propose", "Accept all", "Refine") * 3,
        *("Accept", "Reject", "▶", "Grow", "Shrink", "Undo", "Redo", "Stop", "Carry", "Replace"),
    ],
    "TopoCut": ["Object", "Background", "Box", "Cut", "Cut", "Next object", "Stop", "Undo"],
    "Train": ["Train", "Stop", "Forget", "Add accepted", "Clear"],
}


def act(app, rng, dock):
    viewer, point = app.viewer, rng.uniform(10, 110, 2)
    match rng.choice(
        ["press"] * 12 + ["click"] * 3 + ["drag", "slide", "scroll", "layer", "delete"]
    ):
        case "press":
            button = app.dock.buttons[name := str(rng.choice(DOCKS[dock]))]
            app.dock.refresh()
            if button.isEnabled():
                app.press(name, wait=False)
        case "click":
            app.click(point)
        case "drag":
            app.drag(point, point + 6, point + 14)
        case "slide":
            app.set("propose", threshold=10 ** rng.uniform(-2, 0), sigma_value=rng.uniform(2, 6))
        case "scroll":
            viewer.dims.set_point(0, rng.integers(7))
        case "layer" if viewer.layers:
            viewer.layers.selection.active = viewer.layers[int(rng.integers(len(viewer.layers)))]
        case "delete" if viewer.layers:
            viewer.layers.pop(int(rng.integers(len(viewer.layers))))
    if len(app.session.images) < 2:
        viewer.add_image(discs() if rng.random() < 0.5 else drifting_ring()[0], rgb=False)
    QApplication.processEvents()


def assert_layers_match(app):
    for view in app.session.views.values():
        document = view.document
        for overlay, regions in (
            (view.accepted, document.work.accepted),
            (view.candidates, document.candidates),
        ):
            if overlay.layer is not None:
                assert sorted(overlay.layer.features["id"]) == sorted(r.label or 0 for r in regions)
        for plane in {region.plane for region in document.work.accepted}:
            areas = [r.polygon for r in document.work.accepted if r.plane == plane]
            assert shapely.union_all(areas).area == pytest.approx(shapely.area(areas).sum())
        assert not view.live.showing and not view.preview.showing


@pytest.mark.parametrize("seed", [0, 5])
def test_a_long_random_sequence(start, caplog, seed):
    children = set(psutil.Process().children())
    app, rng = start(discs()), np.random.default_rng(seed)
    for _ in range(10):
        app.open(dock := str(rng.choice(["Trace", "Trace", "TopoCut", "Train"])))
        for _ in range(15):
            act(app, rng, dock)
            if rng.random() < 0.5:
                app.wait()
        if rng.random() < 0.4:
            app.frame.close()
        app.wait()
        assert_layers_match(app)
    for dock in list(app.session.open_docks):
        dock.parentWidget().close()
    app.wait()
    app.until(lambda: not any(t.name.startswith("topotrace") for t in threading.enumerate()), 30)
    assert set(psutil.Process().children()) <= children
    assert not [record for record in caplog.records if record.name == "topotrace"]
