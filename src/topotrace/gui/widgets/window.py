"""The window that `topotrace gui` opens."""

from napari.viewer import Viewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QTabWidget

TITLE = "TopoTrace"
DOCKS = ("Trace", "Measure", "Batch", "Train", "TopoCut")  # the most used first


def add_docks(viewer: Viewer) -> QMainWindow:
    """Add the docks as tabs, with Trace in front, and return the window."""
    frames = [viewer.window.add_plugin_dock_widget("topotrace", x, tabify=True)[0] for x in DOCKS]
    window = frames[0].window()
    window.setTabPosition(Qt.DockWidgetArea.RightDockWidgetArea, QTabWidget.TabPosition.North)
    frames[0].raise_()
    return window


def fill_screen(viewer: Viewer, window: QMainWindow) -> None:
    """Maximise the window, and give the canvas all the width that the docks can spare."""
    viewer.show()
    window.setGeometry(window.screen().availableGeometry())
    window.showMaximized()
    docks = window.findChildren(QDockWidget)
    window.resizeDocks(docks, [1] * len(docks), Qt.Orientation.Horizontal)
