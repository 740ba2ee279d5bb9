"""Working a real napari window by mouse and keyboard."""

import time

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QWidget

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN, SHIFT, CONTROL = (
    Qt.KeyboardModifier.NoModifier,
    Qt.KeyboardModifier.ShiftModifier,
    Qt.KeyboardModifier.ControlModifier,
)


class Driver:
    def __init__(self, viewer, name="Trace"):
        self.viewer = viewer
        self.open(name)
        self.session, self.window = self.dock.session, self.dock.window()
        self.canvas = next(
            widget
            for widget in self.window.findChildren(QWidget)
            if widget.inherits("QOpenGLWidget")
        )
        self.wait()

    def open(self, name):
        self.frame, self.dock = self.viewer.window.add_plugin_dock_widget("topotrace", name)
        self.frame.show()
        self.frame.raise_()
        QApplication.processEvents()
        return self.dock

    @property
    def document(self):
        return self.session.view.document

    @property
    def accepted(self):
        return self.document.work.accepted

    @property
    def status(self):
        return self.dock.status.text()

    def until(self, condition, seconds=400):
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
        button = self.dock.buttons[text]
        assert button.isEnabled(), button.toolTip()
        QTest.mouseClick(button, LEFT)
        if wait:
            self.wait()

    def on_screen(self, point):
        """From world coordinates in the plane."""
        camera = self.viewer.scene.camera
        y, x = (np.array(point) - camera.center[-2:]) * camera.zoom
        return QPoint(round(x + self.canvas.width() / 2), round(y + self.canvas.height() / 2))

    def click(self, point, button=LEFT, modifier=PLAIN):
        QTest.mouseClick(self.canvas, button, modifier, self.on_screen(point))
        self.wait()

    def drag(self, *points):
        QTest.mouseMove(self.canvas, self.on_screen(points[0]))
        QTest.mousePress(self.canvas, LEFT, PLAIN, self.on_screen(points[0]))
        for point in points[1:]:
            time.sleep(0.02)  # vispy drops moves that come faster
            QTest.mouseMove(self.canvas, self.on_screen(point))
            QApplication.processEvents()
        QTest.mouseRelease(self.canvas, LEFT, PLAIN, self.on_screen(points[-1]))
        self.wait()

    def key(self, name, modifier=PLAIN):
        QTest.keyClick(self.canvas, getattr(Qt.Key, f"Key_{name}"), modifier)
        self.wait()

    def accept(self, *regions, wait=True):
        self.document.commit(self.document.work.accept([[region] for region in regions]))
        if wait:
            self.wait()

    def set(self, step, **values):
        self.session.set_settings(step, getattr(self.session.recipe, step).replace(**values))
