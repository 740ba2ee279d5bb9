"""A guard against a crash that follows the removal of layers.

vispy never disables a vertex attribute. Once a removed layer's buffers are deleted, attributes
that still name them point at nothing, and some OpenGL drivers read from there at the next draw.
"""

from qtpy.QtWidgets import QApplication
from vispy.gloo import gl

_ATTRIBUTES = 16  # every OpenGL has at least these


def release_vertex_attributes() -> None:
    """Harmless at any time between draws, since vispy enables what each draw needs."""
    for widget in QApplication.allWidgets():
        is_canvas = type(widget).__module__.startswith("vispy") and widget.inherits("QOpenGLWidget")
        if is_canvas and widget.isValid():
            widget.makeCurrent()
            for attribute in range(_ATTRIBUTES):
                gl.glDisableVertexAttribArray(attribute)
