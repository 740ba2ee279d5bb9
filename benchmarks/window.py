"""From a gesture to the updated canvas, in a real window. Needs a screen or Xvfb.

python benchmarks/window.py DATA
"""

import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import napari
import numpy as np
import tifffile
from common import examples
from fields import nuclei
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication
from skimage.transform import resize

import topotrace as tt
from topotrace.gui.session.jobs import JobRunner
from topotrace.gui.tools.editing import EditTool
from topotrace.gui.tools.pointer import MouseTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.workspace.work import Work

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from driver import Driver


def report(name, seconds):
    print(f"{name}: median {1e3 * np.median(seconds):.1f} ms, most {1e3 * max(seconds):.0f} ms")


def until_shown(app, gesture, signal=None):
    """Seconds until the document has changed and the canvas has been painted with all of it."""
    view, changed = app.session.view, []
    signal = signal or view.document.changed
    app.wait()
    signal.connect(note := lambda *_: changed.append(True))
    start = time.perf_counter()
    gesture()
    while not (changed and view.is_drawn):
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()  # the painting
    seconds = time.perf_counter() - start
    signal.disconnect(note)
    return seconds


def slide(app, name, moves, signal=None):
    row = app.dock.scales.rows[name].slider
    return [
        until_shown(app, lambda by=by: row.setValue(row.value() + by / 200), signal) for by in moves
    ]


def sliders(app, name):
    app.open("Trace")
    app.press("Propose")
    report(f"{name}, T slider", slide(app, "threshold", [4] * 8 + [-4] * 12 + [4] * 4))
    for sigma in ("sigma_value", "sigma_space"):
        report(f"{name}, {sigma} slider", slide(app, sigma, [4] * 4 + [-4] * 4))
    if name != "lesion":  # there the answer comes as soon as a preview would
        report(f"{name}, preview", [until_previewed(app, by) for by in (4, 4, 4, -4, -4, -4)])


def until_previewed(app, by):
    """Seconds until a preview shows, or the answer itself where that needs none."""
    app.wait()
    before = app.document.proposed
    start = time.perf_counter()
    slider = app.dock.scales.rows["sigma_value"].slider
    slider.setValue(slider.value() + by / 200)
    app.until(lambda: app.session.view.preview.showing or app.document.proposed is not before)
    return time.perf_counter() - start


def live_frames(app, name):
    app.set("choose", count=35)
    app.wait()
    app.press("Accept all")
    app.set("refine", tolerance=0, max_steps=2000)
    seconds, start = [], JobRunner.start

    def start_timed(runner, work, on_done, on_frame=None, *arguments, **options):
        def timed(frame):
            began = time.thread_time()
            on_frame(frame)
            seconds.append(time.thread_time() - began)

        start(runner, work, on_done, on_frame and timed, *arguments, **options)

    with patch.object(JobRunner, "start", start_timed):
        app.press("Refine")
    report(f"{name}, a live frame of {len(app.accepted)} contours", seconds)


def strokes(app, name, inside, corrections):
    app.open("TopoCut")
    app.press("Object")
    app.drag(inside, np.add(inside, 3))
    app.press("Cut")
    app.press("Background")
    layer = app.session.view.marks.strokes()
    seconds = [until_shown(app, lambda at=at: layer.paint(at, 1)) for at in corrections]
    report(f"{name}, a corrective stroke", seconds)
    app.press("Next object")


def mouse_tools(app, name, points):
    """Time hovering, clicking, splitting and merging at the middles of some objects."""
    app.open("Trace")
    pointer, view = app.dock.toolbar.pointer, app.session.view
    pointer.use(MouseTool.OUTLINE)
    pointer.hover(points[0])  # the first one makes the picker
    seconds = {"hover": [], "click": [], "corrective click": [], "split": [], "merge": []}
    for point in points:
        pointer.leave()
        app.wait()
        start = time.perf_counter()
        pointer.hover(point)
        while "hover" not in view.guides.parts:
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        seconds["hover"].append(time.perf_counter() - start)
        seconds["click"].append(until_shown(app, partial(pointer.click, point + 1)))
        region = app.document.selection[0]
        beside = region.outline[region.outline[:, 0].argmax()] + (2, 0)
        correct = partial(pointer.click, beside, corrects=True)
        seconds["corrective click"].append(until_shown(app, correct))
        pointer.use(MouseTool.SPLIT)
        seconds["split"].append(until_shown(app, partial(pointer.click, point + 1)))
        app.document.select(app.accepted[-2:])
        seconds["merge"].append(until_shown(app, partial(pointer.use, MouseTool.MERGE)))
        pointer.use(MouseTool.OUTLINE)
        app.document.commit(app.document.work.without(app.accepted))
    for gesture, taken in seconds.items():
        report(f"{name}, {gesture}", taken)


def longest_stall(app, name, button):
    beats, timer = [time.perf_counter()], QTimer()
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start(5)
    app.press(button)
    timer.stop()
    print(f"{name}, longest stall in {button}: {1e3 * np.diff(beats).max():.0f} ms")


def stalls(viewer, photo, field):
    app = opened(viewer, field)
    app.open("Trace")
    for button in ("Propose", "Accept all", "Refine"):
        longest_stall(app, "300 nuclei", button)
    app = opened(viewer, resize(photo, (2048, 2048), preserve_range=True).astype(np.uint8))
    app.open("TopoCut")
    app.press("Object")
    app.drag((1024, 1024), (1040, 1040))
    longest_stall(app, "2048² lesion", "Cut")


def crowded(viewer, count, dock):
    """Time Accept and an edit among many objects, all in view, and the work that follows."""
    side = int(np.ceil(np.sqrt(count + 12)))
    ring = 6 * np.column_stack([f(np.linspace(0, 6.1, 30)) for f in (np.sin, np.cos)])
    regions = [tt.Region(ring + 16 * np.array(at) + 8, doubt=0.1) for at in np.ndindex(side, side)]
    app = opened(viewer, np.zeros((16 * side, 16 * side), np.uint8))
    app.open("Trace")
    review, editing = app.session.tool(ReviewTool), app.session.tool(EditTool)
    app.open(dock)
    app.accept(*regions[:count])
    app.document.propose(regions[count : count + 12])
    gestures = {"Accept": [], "Split": []}
    for number, region in enumerate(regions[count : count + 12]):
        middle = regions[number * count // 12].outline.mean(axis=0)
        stroke = middle + np.array([(0, -7), (0, 7)])
        gestures["Accept"].append(([region], review.accept))
        gestures["Split"].append(([], partial(editing.split, stroke)))
    for name, each in gestures.items():
        shown, busy, in_all = [], [], []
        for selection, gesture in each:
            app.document.select(selection)
            app.wait()
            begun = time.thread_time(), time.process_time()
            shown.append(until_shown(app, gesture))
            sleep_until_settled(app)
            busy.append(time.thread_time() - begun[0])
            in_all.append(time.process_time() - begun[1])
        title = f"{dock}, {name} among {count:,}"
        report(f"{title}, until shown", shown)
        report(f"{title}, the main thread's time until all is measured and saved", busy)
        report(f"{title}, all threads' time", in_all)


def sleep_until_settled(app):
    while not app.session.settled:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def opened(viewer, image):
    viewer.layers.clear()
    tifffile.imwrite(path := Path(tempfile.mkdtemp(), "image.tif"), image)
    viewer.open(path)
    app = Driver(viewer)
    app.wait()
    app.document.commit(Work())  # the same pixels get their unsaved work back
    app.session.workspace.replace_groups({None: tt.Group()})
    viewer.reset_view()
    return app


def main(data):
    viewer = napari.Viewer()
    viewer.window.resize(1300, 730)
    photo = next(examples(data / "lesions/test"))[1]
    app = opened(viewer, resize(photo, (768, 1024), preserve_range=True).astype(np.uint8))
    mouse_tools(app, "lesion", np.array([(384, 460 + 20 * i) for i in range(6)]))
    sliders(app, "lesion")
    strokes(app, "lesion", (384, 512), [(100 + 20 * i, 200) for i in range(6)])
    field = nuclei((760, 760))
    app = opened(viewer, field)
    middles = [region.outline.mean(axis=0) for region in tt.segment(field[:200, :200])]
    mouse_tools(app, "300 nuclei", middles[:10])
    sliders(app, "300 nuclei")
    brightest = np.array(np.unravel_index(field[300:460, 300:460].argmax(), (160, 160))) + 300
    strokes(app, "300 nuclei", brightest, [brightest + np.array([20, 6 * i]) for i in range(6)])
    app.open("Trace")
    live_frames(app, "300 nuclei")
    stalls(viewer, photo, field)
    for dock, count in product(("Trace", "Measure"), (200, 20_000)):
        crowded(viewer, count, dock)
    viewer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
