import threading

import dask.array as da
import numpy as np
import pytest
from driver import RIGHT, SHIFT
from qtpy.QtGui import QColor
from scenes import discs, drifting_ring, iou, square

import topotrace as tt
from topotrace.gui.canvas import read_window
from topotrace.gui.canvas.region_layer import NEAREST_SHAPES
from topotrace.parameters.colours import FILL_OPACITY, GROUP_COLOURS


def test_carry_keeps_a_corrected_slice_and_goes_on_from_it(start_model):
    stack, truth = drifting_ring()
    app = start_model(np.moveaxis(stack, 0, 2), rgb=False)
    app.viewer.dims.order = (2, 1, 0)
    app.viewer.dims.set_point(2, 1)
    for button in ("Propose", "Accept all", "Refine"):
        app.press(button)
    app.press("Carry", wait=False)
    app.viewer.dims.set_point(2, 5)
    app.wait()
    labels = np.moveaxis(tt.to_labels(app.accepted, (120, 130, 7)), 2, 0)
    assert labels.max() == 1 and iou(labels > 0, truth) > 0.95
    (fourth,) = (region for region in app.accepted if region.plane == (4,))
    app.document.commit(app.document.work.reshape({fourth: [fourth.replace(holes=())]}))
    app.viewer.dims.set_point(2, 1)
    app.press("Carry")
    assert [len(r.holes) for r in sorted(app.accepted, key=lambda r: r.plane)] == [
        1,
        1,
        1,
        1,
        0,
        0,
        0,
    ]
    for _ in range(3):
        app.press("Undo")
    assert len(app.accepted) == 1


def test_a_volume_is_cut_from_one_stroke(start):
    z, y, x = np.indices((12, 60, 60))
    ball = np.sqrt((3 * (z - 6)) ** 2 + (y - 30) ** 2 + (x - 30) ** 2) < 15
    app = start(
        ball + np.random.default_rng(0).normal(0, 0.1, ball.shape), "TopoCut", scale=(3, 1, 1)
    )
    app.press("Object")
    app.drag((30, 24), (30, 30), (30, 36))
    app.dock.in_3d.click()
    app.dock.preset.setCurrentText("One piece, no holes")
    app.press("Cut")
    assert app.dock.outcome.text().endswith("Tunnels: 0 → 0.")
    app.viewer.dims.ndisplay = 3
    app.wait()
    assert iou(app.viewer.layers["cells volume"].data > 0, ball) > 0.85
    assert np.array_equal(
        tt.to_labels(app.accepted, ball.shape) > 0, app.viewer.layers["cells volume"].data > 0
    )
    marks, angles = app.document.work.marks, app.viewer.scene.camera.angles
    app.drag(*((30, column) for column in range(10, 50, 8)))
    app.until(lambda: app.viewer.scene.camera.angles != angles, 20)
    assert app.document.work.marks is marks


@pytest.mark.parametrize("zoom", [2.0, 0.15])
def test_a_huge_multiscale_image_is_read_only_in_view_and_off_the_gui_thread(
    start, monkeypatch, zoom
):
    reads, tile = [], np.kron(discs(0.01, (160, 160)), np.ones((4, 4))).astype(np.float32)

    def level(step):
        def chunk():
            reads.append(step)
            return np.tile(tile[::step, ::step], (step, step))

        return da.map_blocks(
            chunk, chunks=((640,) * (64 // step),) * 2, dtype=np.float32, meta=np.empty((0, 0))
        )

    app = start([level(step) for step in (1, 2, 8, 32)], contrast_limits=(0, 1))
    app.viewer.scene.camera.center, app.viewer.scene.camera.zoom = (12_960, 19_360), zoom
    app.wait()
    reads.clear()
    threads, read = [], read_window.read_layer
    monkeypatch.setattr(  # dask reads in threads of its own, so it is the caller that counts
        read_window,
        "read_layer",
        lambda *arguments: threads.append(threading.current_thread().name) or read(*arguments),
    )
    app.press("Propose")
    assert len(reads) <= 30 and set(reads) == {1 if zoom > 1 else 2}
    assert threads and "MainThread" not in threads
    app.click((12_960, 19_360))
    app.press("Refine")
    (found,) = app.accepted
    assert np.allclose(found.polygon.centroid.coords[0], (12_961.5, 19_361.5), atol=1)
    assert found.area == pytest.approx(np.pi * 88**2, rel=0.03)


def painted(app, point):
    """The colour on the screen at a point, with what is painted over the canvas."""
    at = app.canvas.mapTo(app.window, app.on_screen(point))
    return np.array(app.window.grab().toImage().pixelColor(at).getRgb()[:3])


def test_thousands_of_objects_are_all_drawn_in_one_layer_filled_and_hidden(start):
    app = start(np.zeros((400, 400), np.uint8), scale=(1, 2))
    rings = [
        tt.Region(square(r, c, 12), [square(r + 3, c + 3, 6)])
        for r, c in np.array(list(np.ndindex(28, 28))) * 14
    ]
    app.accept(*rings)
    shapes = app.viewer.layers["cells objects"]
    assert len(app.viewer.layers) == 2 and shapes.nshapes == NEAREST_SHAPES
    app.viewer.scene.camera.center, app.viewer.scene.camera.zoom = (20, 40), 6
    app.key("F", SHIFT)
    assert 1 in shapes.features["id"].tolist()
    green = FILL_OPACITY * QColor(GROUP_COLOURS[0]).green()
    assert painted(app, (15.5, 40))[1] == pytest.approx(green, abs=3)
    assert not painted(app, (20, 40)).any()  # the hole
    app.viewer.scene.camera.center, app.viewer.scene.camera.zoom = (200, 400), 0.5
    app.wait()
    corner = (1.5, 12)
    assert 1 not in shapes.features["id"].tolist() and painted(app, corner)[1] > green
    app.key("H")
    assert not shapes.visible and not painted(app, corner).any()
    app.click(corner, RIGHT)
    assert shapes.visible and len(app.accepted) == len(rings) - 1
    assert not painted(app, corner).any() and painted(app, (29.5, 12))[1] > green
    app.press("Undo")
    assert painted(app, corner)[1] > green
