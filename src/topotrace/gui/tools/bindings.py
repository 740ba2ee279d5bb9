"""The keys and clicks that act on the canvas."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.layers import Layer

from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.region_layer import RegionLayer
from topotrace.gui.session.session import Session
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.tools.undoing import UndoTool

_DRAG_PIXELS = 4  # on the screen: further than this is a pan, not a click
_RIGHT_BUTTON = 2


class Bindings:
    """Keys are bound on our own layers, since a layer's keys come before the viewer's."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._review = review = session.tool(ReviewTool)
        undo = session.tool(UndoTool)
        self.undo_keys: dict[Any, Callable[[], None]] = {
            KeyMod.CtrlCmd | KeyCode.KeyZ: undo.undo,
            KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ: undo.redo,
        }
        self.review_keys: dict[Any, Callable[[], None]] = {
            "A": review.accept,
            "R": review.reject,
            "Delete": review.reject,
            "Backspace": review.reject,  # the key that a Mac calls delete
            "Down": review.next,
            "Up": review.previous,
            "]": review.grow,
            "[": review.shrink,
        }
        session.viewer.mouse_drag_callbacks.append(self._on_mouse)
        session.images.added.connect(self._watch)
        for view in session.images.views:
            self._watch(view)

    def _watch(self, view: ImageView) -> None:
        view.layer_created.connect(self._bind_keys)
        for layer in view.layers:
            if layer in view.marks.layers or _shows_regions(view, layer):
                self._bind_keys(layer)

    def _bind_keys(self, layer: Layer) -> None:
        view = self.session.images.view_of(layer)
        keys = self.undo_keys | (self.review_keys if view and _shows_regions(view, layer) else {})
        for key, action in keys.items():
            layer.bind_key(key, lambda _, act=action: self.session.attempt(act), overwrite=True)

    def _on_mouse(self, viewer: Any, event: Any) -> Iterator[None]:
        view, layer = self.session.view, viewer.layers.selection.active
        is_ours = view is not None and layer in view.layers
        if not (self.session.open_docks and is_ours and layer.mode == "pan_zoom"):
            return
        start, position = np.array(event.pos), event.position
        right, adds = event.button == _RIGHT_BUTTON, bool(event.modifiers)
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > _DRAG_PIXELS:
                return
            yield
        self.session.attempt(lambda: self._review.click(position, right=right, adds=adds))


def _shows_regions(view: ImageView, layer: Layer) -> bool:
    return any(isinstance(each, RegionLayer) and each.layer is layer for each in view.overlays)
