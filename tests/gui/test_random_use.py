"""Whatever a user does, nothing raises or is left running, the layers stay true, and no file or
accepted object changes unless the gesture was aimed at it."""

import threading

import imageio.v3 as iio
import numpy as np
import psutil
import pytest
import shapely
from qtpy.QtWidgets import QApplication
from scenes import discs, drifting_ring, plate

import topotrace as tt
from topotrace.learning import fine_tuning

DOCKS = {
    "Trace": [
        *("Propose", "Accept all", "Refine") * 3,
        *("Accept", "Reject", "▶", "Grow", "Shrink", "Undo", "Redo", "Stop", "Carry", "Replace"),
        *("Save", "Open", "Import", "Export", "Next doubtful"),
        *("Outline", "Outline", "Split", "Merge", "Nudge", "Fill holes", "Draw", "Delete"),
    ],
    "TopoCut": ["Object", "Background", "Box", "Cut", "Cut", "Next object", "Stop", "Undo"],
    "Train": ["Train", "Stop", "Forget", "Add accepted", "Clear"],
    "Batch": ["Images…", "Images…", "Run", "▶", "▶", "▶", "◀", "Stop", "Undo"],
}
FILES = {"Save": "p.topotrace", "Open": "p.topotrace", "Import": "plate.geojson", "Export": "out"}
EDITS = {"Accept", "Accept all", "Reject", "Replace", "Grow", "Shrink", "Undo", "Redo", "Import"}
EDITS |= {"Refine", "Carry", "Cut", "click", "drag", "Merge"}


def act(app, rng, dock, choose):
    """Make one gesture, and return its name."""
    viewer, point = app.viewer, rng.uniform(10, 110, 2)
    match name := rng.choice(
        ["press"] * 12 + ["click"] * 3 + ["drag", "slide", "scroll", "layer", "delete"]
    ):
        case "press":
            button = app.dock.buttons[name := str(rng.choice(DOCKS[dock]))]
            app.dock.refresh()
            choose(FILES.get(name) or rng.choice(["A", "B"]))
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
    if len(app.images) < 2:
        viewer.add_image(discs() if rng.random() < 0.5 else drifting_ring()[0], rgb=False)
    QApplication.processEvents()
    return name


def assert_layers_match(app):
    for view in app.session.images.views:
        document = view.document
        for overlay, regions in (
            (view.group_layer(None), document.work.accepted),
            (view.candidates, document.candidates),
        ):
            if overlay.layer is not None:
                assert sorted(overlay.layer.features["id"]) == sorted(r.label or 0 for r in regions)
        for plane in {region.plane for region in document.work.accepted}:
            areas = [r.polygon for r in document.work.accepted if r.plane == plane]
            assert shapely.union_all(areas).area == pytest.approx(shapely.area(areas).sum())
        assert not view.live.showing and not view.preview.showing


class Watch:
    """Holds what changed since the window was last at rest against the gestures made since."""

    def __init__(self, app, folder):
        self.app, self.folder = app, folder
        self._begin()

    def _begin(self):
        self.files, self.accepted = self._contents(), self._regions()
        self.gestures, self.edited, self.ran = set(), set(), set()

    def _contents(self):
        paths = [path for path in self.folder.rglob("*.*") if path.is_file()]
        return {p.relative_to(self.folder): p.read_bytes() for p in paths if p.suffix != ".lock"}

    def _regions(self):
        return {view: view.document.work.accepted for view in self.app.session.images.views}

    def note(self, gesture, view):
        self.gestures.add(gesture)
        if gesture in EDITS:
            self.edited.add(view)
        if gesture == "Run":
            self.ran.add(self.app.session.batch.out)

    def check(self):
        for view, now in self._regions().items():
            if view not in self.edited and "Open" not in self.gestures:
                assert now == self.accepted.get(view, now), self.gestures
        aims = [self.folder / FILES[name] for name in {"Save", "Export"} & self.gestures]
        aims += self.ran
        edited = self.accepted if "Open" in self.gestures else self.edited
        # A result's pixels tell which folder it is from.
        shapes = {view.image.data.shape for view in edited if view and view.image.name[0] in "vw"}
        aims += [self.folder / name / "topotrace" for name in SHAPES if SHAPES[name] in shapes]
        now = self._contents()
        for path in now.keys() | self.files.keys():
            if now.get(path) != self.files.get(path):
                aimed = any(str(self.folder / path).startswith(str(aim)) for aim in aims)
                assert aimed, (path, self.gestures)
        self._begin()


SHAPES = {"A": (160, 180), "B": (150, 170)}


@pytest.mark.parametrize("seed", [5])
def test_a_long_random_sequence(start, choose_file, answer, tmp_path, caplog, monkeypatch, seed):
    for schedule in ("_STEPS", "_QUICK_STEPS"):  # how well it learns does not matter here
        monkeypatch.setattr(fine_tuning, schedule, 3)
    for name, (height, width) in SHAPES.items():
        (tmp_path / name).mkdir()
        for stem in ("v", "w"):
            image = np.clip(200 * discs()[:height, :width] + 20, 0, 255).astype(np.uint8)
            iio.imwrite(tmp_path / name / f"{stem}.png", image)
    tt.write_regions(tmp_path / "plate.geojson", [plate()])
    answer("Yes")
    children = set(psutil.Process().children())
    app, rng = start(discs(), "Batch"), np.random.default_rng(seed)
    for name in SHAPES:
        choose_file(tmp_path / name)
        app.press("Images…")
        app.press("Run")
    watch = Watch(app, tmp_path)
    for _ in range(10):
        app.open(dock := str(rng.choice(["Trace", "Trace", "TopoCut", "Train", "Batch"])))
        for _ in range(15):
            view = app.session.view
            watch.note(act(app, rng, dock, lambda name: choose_file(tmp_path / name)), view)
            if rng.random() < 0.5:
                app.wait()
                watch.check()
        if rng.random() < 0.4:
            app.frame.close()
        app.wait()
        assert_layers_match(app)
    for dock in list(app.session.open_docks):
        dock.parentWidget().close()
    app.wait()
    app.until(lambda: not any(t.name.startswith("topotrace") for t in threading.enumerate()), 30)
    assert set(psutil.Process().children()) <= children
    assert not [record for record in caplog.records if record.name == "topotrace.gui.session.jobs"]
