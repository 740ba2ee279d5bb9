"""The keys and the mouse's events that act on the canvas."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.layers import Layer

from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.session.session import Session
from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.tools.classifying import MAX_CLASSES, ClassTool
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.editing import EditTool
from topotrace.gui.tools.outline_display import FILL_KEY, HIDE_KEY, OutlineDisplay
from topotrace.gui.tools.pointer import MouseTool, Pointer
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.tools.undoing import UndoTool

_DRAG_PIXELS = 4  # on the screen: further than this is a drag, not a click
_LEFT_BUTTON, _RIGHT_BUTTON = 1, 2
_BRUSH_STEP = 1.4


class Bindings:
    """Keys are bound on our own layers, since a layer's keys come before the viewer's.

    They are also bound on the viewer, for when the image's own layer is selected.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self._review = review = session.tool(ReviewTool)
        self._pointer = pointer = session.tool(Pointer)
        self._is_space_held = False
        undo, display = session.tool(UndoTool), session.tool(OutlineDisplay)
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
            "]": partial(self._resize, review.grow, _BRUSH_STEP),
            "[": partial(self._resize, review.shrink, 1 / _BRUSH_STEP),
            "W": self._next_doubtful,
            "Escape": self._escape,
            HIDE_KEY: display.toggle_hidden,
            FILL_KEY: display.toggle_fill,
        }
        self.review_keys |= {tool.key: partial(pointer.use, tool) for tool in MouseTool}
        session.viewer.mouse_drag_callbacks.append(self._on_press)
        session.viewer.mouse_move_callbacks.append(self._on_move)
        session.viewer.events.mouse_over_canvas.connect(self._on_leaving)
        for key, action in (self.undo_keys | self.review_keys).items():
            with suppress(ValueError):  # the key is taken
                session.viewer.bind_key(key, lambda _, act=action: self._on_viewer_key(act))
        self._class_keys: WeakKeyDictionary[Layer, int] = WeakKeyDictionary()
        session.changed.connect(self._bind_class_keys)
        session.images.added.connect(self._watch)
        for view in session.images.views:
            self._watch(view)

    def _watch(self, view: ImageView) -> None:
        view.layer_created.connect(self._bind_keys)
        for layer in view.layers:
            if layer in view.marks.layers or _shows_regions(view, layer):
                self._bind_keys(layer)
            elif layer in view.source.layers:
                layer.bind_key("Space", self._hold_space, overwrite=True)

    def _bind_keys(self, layer: Layer) -> None:
        view = self.session.images.view_of(layer)
        keys = self.undo_keys | (self.review_keys if view and _shows_regions(view, layer) else {})
        for key, action in keys.items():
            layer.bind_key(key, lambda _, act=action: self.session.attempt(act), overwrite=True)
        layer.bind_key("Space", self._hold_space, overwrite=True)

    def _bind_class_keys(self) -> None:
        """Take from napari only as many digits as there are classes, and 0."""
        view, layer = self.session.view, self.session.viewer.layers.selection.active
        if view is None or not (layer in view.source.layers or _shows_regions(view, layer)):
            return
        count = min(len(self.session.workspace.recipe.classes.names), MAX_CLASSES)
        wanted, bound = count + 1 if count else 0, self._class_keys.get(layer, 0)
        for digit in range(min(wanted, bound), max(wanted, bound)):
            action = partial(self._give_class, digit) if digit < wanted else None
            layer.bind_key(str(digit), action and (lambda _, act=action: act()), overwrite=True)
        self._class_keys[layer] = wanted

    def _give_class(self, digit: int) -> None:
        tool = self.session.tool(ClassTool)
        self.session.attempt(lambda: tool.give((None, *tool.settings.names)[digit]))

    def _is_ours(self) -> bool:
        view, layer = self.session.view, self.session.viewer.layers.selection.active
        return bool(self.session.open_docks) and view is not None and layer in view.layers

    def _has_mouse(self) -> bool:
        """Say whether the mouse is ours, and not a tool's of napari or of the 3D view."""
        viewer = self.session.viewer
        is_flat = viewer.dims.ndisplay == 2 and not self._is_space_held
        return self._is_ours() and is_flat and viewer.layers.selection.active.mode == "pan_zoom"

    def _on_viewer_key(self, action: Callable[[], None]) -> None:
        if self._is_ours():
            self.session.attempt(action)

    def _hold_space(self, layer: Layer) -> Iterator[None]:
        """Let the mouse pan while the key is down, as it does with napari's own tools."""
        mode, layer.mode, self._is_space_held = layer.mode, "pan_zoom", True
        yield
        layer.mode, self._is_space_held = mode, False

    def _escape(self) -> None:
        layer = self.session.viewer.layers.selection.active
        if layer.mode == "pan_zoom":
            self._pointer.escape()
        else:
            layer.mode = "pan_zoom"  # which finishes a shape that is being drawn

    def _resize(self, resize_region: Callable[[], None], factor: float) -> None:
        if self._pointer.tool is MouseTool.NUDGE:
            self.session.tool(EditTool).scale_brush(factor)
            self._pointer.hover(self.session.viewer.cursor.position)
        else:
            resize_region()

    def _next_doubtful(self) -> None:
        batch = self.session.tool(BatchTool)
        if batch.shows(self.session.view):
            batch.next_doubtful()
        else:
            self.session.tool(DoubtTool).next()

    def _on_leaving(self, _: Any) -> None:
        self._pointer.leave()

    def _on_move(self, _: Any, event: Any) -> None:
        if event.is_dragging:
            return
        if self._has_mouse() and self._pointer.is_offered:
            self._pointer.hover(event.position, _corrects(event))
        else:
            self._pointer.leave()

    def _on_press(self, viewer: Any, event: Any) -> Iterator[None]:
        if not self._has_mouse():
            return
        button, corrects = event.button, _corrects(event)
        adds = bool(event.modifiers) and not corrects
        takes_drags = self._pointer.is_offered and not event.modifiers
        event.handled = takes_drags  # so that napari's camera leaves the drag alone
        start, positions, is_drag = np.array(event.pos), [event.position], False
        yield
        while True:
            is_drag |= np.abs(event.pos - start).max() > _DRAG_PIXELS
            if takes_drags and button == _LEFT_BUTTON:
                positions.append(event.position)
            elif takes_drags and is_drag:
                moved = np.subtract(event.position, positions[0])[list(viewer.dims.displayed)]
                viewer.scene.camera.center = tuple(viewer.scene.camera.center[-2:] - moved)
            if event.type != "mouse_move":
                break
            if is_drag and len(positions) > 1:
                self._pointer.show_drag(positions)
            yield
        if not is_drag:
            right = button == _RIGHT_BUTTON
            click = partial(self._pointer.click, right=right, adds=adds, corrects=corrects)
            self.session.attempt(lambda: click(positions[0]))
        elif len(positions) > 1:
            self.session.attempt(lambda: self._pointer.drag(positions))


def _corrects(event: Any) -> bool:
    return "Control" in event.modifiers or "Meta" in event.modifiers


def _shows_regions(view: ImageView, layer: Layer) -> bool:
    return layer is not None and any(each.layer is layer for each in view.region_layers)
