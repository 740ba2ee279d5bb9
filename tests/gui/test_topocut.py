import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from driver import SHIFT
from scenes import CENTRES, disc, disc_labels, discs, iou
from scipy import ndimage as ndi

from topotrace import measure, to_labels
from topotrace.topology.betti import betti
from topotrace.workspace.marks import Start

TRUTH = disc_labels()


def result(app):
    return to_labels(app.accepted, TRUTH.shape) > 0


def test_strokes_give_a_guaranteed_ring_and_a_new_stroke_cuts_again(start):
    ring = disc(TRUTH.shape, (80, 90), 55) - disc(TRUTH.shape, (80, 90), 35)
    ring[70:90, 90:] = 0
    app = start(ring + np.random.default_rng(0).normal(0, 0.05, ring.shape), "TopoCut")
    app.press("Object")
    app.drag((60, 48), (80, 45), (100, 48))
    app.press("Background")
    app.drag((10, 20), (10, 90), (10, 160))
    app.press("Hole")
    app.drag((80, 80), (80, 85), (80, 90))
    app.dock.preset.setCurrentText("Ring")
    app.press("Cut")
    assert betti(result(app)) == (1, 1) and iou(result(app), ring > 0.5) > 0.9
    assert app.dock.outcome.text() == "Pieces: 1 → 1. Holes: 0 → 1."
    assert app.session.view.guides.parts["repairs"].pixels[..., 3].astype(bool).sum() >= 18
    app.press("Object")
    app.drag((135, 90), (142, 90), (150, 90))
    assert len(app.accepted) == 1 and result(app)[148, 90] and betti(result(app)) == (1, 1)
    app.press("Undo")
    assert not result(app)[148, 90]
    app.open("Trace")
    app.press("Refine")
    assert betti(result(app)) == (1, 1)


def test_a_full_turn_on_a_thin_wall_among_others_gives_its_g_ratio(start):
    radius = np.hypot(*(np.indices((180, 180)) % 36 - 18))
    walls = ndi.gaussian_filter(0.2 + 0.6 * ((radius >= 13) & (radius < 17)), 0.8)
    app = start(walls + np.random.default_rng(0).normal(0, 0.04, walls.shape), "TopoCut")
    app.viewer.scene.camera.zoom = 1  # the usual brush is then twice as wide as the wall
    app.press("Object")
    app.pick(app.dock.preset, "Ring")
    app.drag(*((90 + 15 * np.sin(a), 90 + 15 * np.cos(a)) for a in np.linspace(0, 2 * np.pi, 17)))
    app.press("Cut")
    (row,) = measure(app.accepted)
    assert row["g_ratio"] == pytest.approx(13 / 17, abs=0.06)
    assert row["fibre_diameter"] == pytest.approx(34, abs=2)


def test_boxes_one_after_another_then_connect(start):
    app = start(discs(), "TopoCut")
    for corners in ([(10, 10), (40, 40), (70, 70)], [(20, 95), (40, 120), (68, 145)]):
        app.press("Box")
        app.drag(*corners)
        app.press("Cut")
        app.press("Next object")
    assert [region.label for region in app.accepted] == [1, 2]
    assert iou(result(app), np.isin(TRUTH, (1, 2))) > 0.93
    app.viewer.layers.selection.active = app.viewer.layers["cells objects"]
    for centre in CENTRES[:2]:
        app.click(centre, modifier=SHIFT)
    app.press("Connect")
    assert betti(result(app)) == (1, 0) and iou(result(app), np.isin(TRUTH, (1, 2))) > 0.9


@pytest.mark.parametrize("source", [Start.REGIONS, Start.PREDICTION])
def test_another_layer_is_the_source(start_model, source):
    app = start_model(discs(), "TopoCut")
    broken = 5 * (TRUTH == 1) + 9 * (TRUTH == 2)
    broken[38:41, 38:41] = 0
    app.viewer.add_labels(broken)
    app.pick(app.dock.start, str(source))
    app.dock.preset.setCurrentText("One piece, no holes")
    app.press("Cut")
    assert [(region.label, len(region.holes)) for region in app.accepted] == [(5, 0), (9, 0)]


@pytest.mark.skipif(os.name == "nt", reason="needs a process that can be suspended mid-read")
@pytest.mark.parametrize("ending", ["stop", "death"])
def test_a_stuck_or_dying_child_loses_nothing(start_model, ending):
    app = start_model(np.clip(discs(), 0, 1), "TopoCut")
    app.pick(app.dock.start, str(Start.PREDICTION))
    app.press("Cut")
    before, child = app.accepted, psutil.Process(app.dock.tool.flow.process.pid)
    child.suspend()
    app.press("Cut", wait=False)
    app.until(lambda: app.dock.tool.flow._waiting)
    if ending == "stop":
        app.press("Stop")
    else:
        child.kill()
        app.until(lambda: "Nothing was lost" in app.status)
    app.until(lambda: not child.is_running())
    assert app.accepted == before
    app.press("Cut")
    assert len(app.accepted) == 1 and app.accepted != before


def test_the_child_ends_when_its_parent_is_killed():
    code = (
        "import os; from topotrace.methods.topocut.child_flow import ChildFlow;"
        "flow = ChildFlow(); flow.start(); print(flow.process.pid, flush=True); os._exit(1)"
    )
    # The child inherits the error pipe, so that closes only once it has ended too.
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert int(ended.stdout) > 0 and not ended.stderr
