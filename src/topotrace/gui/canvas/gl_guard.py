"""A guard against a crash that follows the removal of layers.

napari deletes a layer's shader programs in whichever OpenGL context is current. After a repaint
that is Qt's own, and Mesa then crashes at the canvas's next draw.
"""

from qtpy.QtWidgets import QApplication


def use_canvas_context() -> None:
    """Make a canvas's OpenGL context current, preferring the canvas of the active window."""
    canvases = [
        widget
        for widget in QApplication.allWidgets()
        if type(widget).__module__.startswith("vispy") and widget.inherits("QOpenGLWidget")
    ]
    for canvas in sorted(canvases, key=lambda each: (each.isActiveWindow(), each.isVisible())):
        if canvas.isValid():
            canvas.makeCurrent()
