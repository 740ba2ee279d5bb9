"""The window that `topotrace gui` opens."""

from napari.viewer import Viewer
from qtpy.QtCore import QCoreApplication, Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QTabWidget

TITLE = "TopoTrace"
DOCKS = ("Trace", "Measure", "Batch", "Train", "TopoCut")  # the most used first
_MIN_PANEL_WIDTH = 255  # pixels; napari's layer controls ask for 320, but work in this
_PANEL_SHARE = 0.18  # of the window's width, for each side that can be so narrow


def add_docks(viewer: Viewer) -> QMainWindow:
    """Add the docks as tabs, with Trace in front, and return the window."""
    frames = [viewer.window.add_plugin_dock_widget("topotrace", x, tabify=True)[0] for x in DOCKS]
    window = frames[0].window()
    window.setTabPosition(Qt.DockWidgetArea.RightDockWidgetArea, QTabWidget.TabPosition.North)
    frames[0].raise_()
    return window


def fill_screen(viewer: Viewer, window: QMainWindow) -> None:
    """Maximise the window, and leave the greater part of it to the canvas."""
    viewer.show()
    window.setGeometry(window.screen().availableGeometry())
    window.showMaximized()
    docks = window.findChildren(QDockWidget)
    for dock in docks:
        if window.dockWidgetArea(dock) == Qt.DockWidgetArea.LeftDockWidgetArea:
            dock.widget().setMinimumWidth(_MIN_PANEL_WIDTH)
    QCoreApplication.processEvents()  # the docks learn their new minimum from an event
    width = round(_PANEL_SHARE * window.width())
    window.resizeDocks(docks, [width] * len(docks), Qt.Orientation.Horizontal)
