"""Working a real napari window by mouse and keyboard."""

import os
import time

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QWidget

from topotrace.gui.tools.pointer import Pointer
from topotrace.gui.widgets.batch import BatchDock
from topotrace.gui.widgets.measure import MeasureDock
from topotrace.gui.widgets.topocut import TopoCutDock
from topotrace.gui.widgets.trace import TraceDock
from topotrace.gui.widgets.train import TrainDock

PATIENCE = int(os.environ.get("TOPOTRACE_TEST_PATIENCE", "400"))  # seconds, for a first compile
LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN, SHIFT, CONTROL = (
    Qt.KeyboardModifier.NoModifier,
    Qt.KeyboardModifier.ShiftModifier,
    Qt.KeyboardModifier.ControlModifier,
)


DOCKS = {"Trace": TraceDock, "TopoCut": TopoCutDock, "Train": TrainDock, "Batch": BatchDock}
DOCKS["Measure"] = MeasureDock


class ModelDriver:
    """The docks on a viewer's model, with no canvas. That is much quicker than a window."""

    def __init__(self, viewer, name="Trace"):
        self.viewer, self.docks = viewer, {}
        self.open(name)
        self.session = self.dock.session
        self.wait()

    def open(self, name):
        self.dock = self.docks[name] = self.docks.get(name) or DOCKS[name](self.viewer)
        self.frame = self.dock
        self.dock.show()
        self.dock.refresh()
        return self.dock

    def click(self, point, button=LEFT, modifier=PLAIN):
        position = (*self.viewer.dims.point[:-2], *point)
        self.session.tool(Pointer).click(
            position, right=button == RIGHT, adds=modifier == SHIFT, corrects=modifier == CONTROL
        )
        self.wait()

    @property
    def recipe(self):
        return self.session.workspace.recipe

    @property
    def images(self):
        return [view.image for view in self.session.images.views]

    @property
    def document(self):
        return self.session.view.document

    @property
    def accepted(self):
        return self.document.work.accepted

    @property
    def status(self):
        return self.dock.status.text()

    def until(self, condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            QApplication.processEvents()
            time.sleep(0.002)

    def wait(self):
        for _ in range(3):
            QApplication.processEvents()
            self.until(lambda: self.session.settled)

    def press(self, text, wait=True):
        QApplication.processEvents()
        self.dock.refresh()
        button = self.dock.buttons[text]
        assert button.isEnabled(), button.toolTip()
        QTest.mouseClick(button, LEFT)
        if wait:
            self.wait()

    def pick(self, box, text):
        """Choose an entry of a list, as a click on it does."""
        self.dock.refresh()
        box.showPopup()
        index = max(box.findText(text), box.findData(text))  # a column's name is its data
        assert index >= 0, [box.itemText(i) for i in range(box.count())]
        box.view().setCurrentIndex(box.model().index(index, 0))
        QTest.keyClick(box.view(), Qt.Key.Key_Return)
        self.wait()

    def tick(self, menu, text):
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text() == text).trigger()
        self.wait()

    def accept(self, *regions, wait=True):
        self.document.commit(self.document.work.accept(regions, self.document.group))
        if wait:
            self.wait()

    def set(self, step, **values):
        self.session.workspace.set_settings(step, getattr(self.recipe, step).replace(**values))


class Driver(ModelDriver):
    """The docks in a real window."""

    def __init__(self, viewer, name="Trace"):
        super().__init__(viewer, name)
        self.window = self.dock.window()
        self.canvas = next(
            widget
            for widget in self.window.findChildren(QWidget)
            if widget.inherits("QOpenGLWidget")
        )

    def open(self, name):
        self.frame, self.dock = self.viewer.window.add_plugin_dock_widget("topotrace", name)
        self.frame.show()
        self.frame.raise_()
        QApplication.processEvents()
        return self.dock

    def on_screen(self, point):
        """From world coordinates in the plane."""
        camera = self.viewer.scene.camera
        y, x = (np.array(point) - camera.center[-2:]) * camera.zoom
        return QPoint(round(x + self.canvas.width() / 2), round(y + self.canvas.height() / 2))

    def click(self, point, button=LEFT, modifier=PLAIN):
        QTest.mouseClick(self.canvas, button, modifier, self.on_screen(point))
        self.wait()

    def hover(self, point):
        QTest.mouseMove(self.canvas, self.on_screen(point))
        QTest.qWait(40)  # the move comes back from the window system, and napari throttles it
        self.wait()

    def drag(self, *points, button=LEFT):
        places = list(map(self.on_screen, points))  # first, since the drag may move the camera
        QTest.mouseMove(self.canvas, places[0])
        QTest.qWait(60)  # that move comes back from the window system, and must not join the drag
        QApplication.processEvents()
        QTest.mousePress(self.canvas, button, PLAIN, places[0])
        for place in places[1:]:
            time.sleep(0.02)  # vispy drops moves that come faster
            QTest.mouseMove(self.canvas, place)
            QApplication.processEvents()
        QTest.mouseRelease(self.canvas, button, PLAIN, places[-1])
        self.wait()

    def key(self, name, modifier=PLAIN):
        QTest.keyClick(self.canvas, getattr(Qt.Key, f"Key_{name}"), modifier)
        self.wait()
