"""The one undo history of a workspace."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from psygnal import Signal

from topotrace.errors import TopoTraceError


class Undoable(Protocol):
    """A part of the workspace whose whole state is one value."""

    def restore(self, value: Any) -> None: ...


@dataclass(eq=False)
class _UndoStep:
    """The values of one or more parts, before and after a change."""

    before: dict[Undoable, Any] = field(default_factory=dict)
    after: dict[Undoable, Any] = field(default_factory=dict)
    gesture: object = None

    def changes_any(self, parts: Collection[Undoable]) -> bool:
        return not self.after.keys().isdisjoint(parts)


class History:
    """The steps of all parts in one list: each image's work, and the settings and models.

    Undo and redo are told which parts the user can see, and pass over the steps of the others.
    A step of several parts, such as renaming a group, is replayed whole or not at all.
    """

    replayed = Signal()

    def __init__(self) -> None:
        self.replaying = False  # whether a step is being undone or redone right now
        self._past: list[_UndoStep] = []
        self._future: list[_UndoStep] = []
        self._open: _UndoStep | None = None  # the step that `one_step` is gathering

    def record(self, part: Undoable, before: Any, after: Any, gesture: object = None) -> None:
        """Add a step. Steps of one `gesture`, such as the drag of a slider, merge into one."""
        self._drop_future_of(part)
        step = self._open or self._step_of(part, gesture) or _UndoStep(gesture=gesture)
        step.before.setdefault(part, before)
        step.after[part] = after
        if step in self._past:
            self._past.remove(step)
        self._past.append(step)

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """Make one step of all that is recorded meanwhile."""
        outer, self._open = self._open, self._open or _UndoStep()
        try:
            yield
        finally:
            self._open = outer

    def can_undo(self, parts: Collection[Undoable]) -> bool:
        return any(step.changes_any(parts) for step in self._past)

    def can_redo(self, parts: Collection[Undoable]) -> bool:
        return any(step.changes_any(parts) for step in self._future)

    def undo(self, parts: Collection[Undoable]) -> list[Undoable]:
        """Take back the latest step of these parts, and return the parts that it changed."""
        step = _move_latest(self._past, self._future, parts, "Undo")
        return self._replay(step.before) if step else []

    def redo(self, parts: Collection[Undoable]) -> list[Undoable]:
        step = _move_latest(self._future, self._past, parts, "Redo")
        return self._replay(step.after) if step else []

    def amend(self, part: Undoable, change: Callable[[Any], Any]) -> None:
        """Change every value that undo or redo could give a part."""
        for step in (*self._past, *self._future):
            for values in (step.before, step.after):
                if part in values:
                    values[part] = change(values[part])

    def forget(self, part: Undoable) -> None:
        for step in (*self._past, *self._future):
            step.before.pop(part, None)
            step.after.pop(part, None)
        self._past = [step for step in self._past if step.after]
        self._future = [step for step in self._future if step.after]

    def _drop_future_of(self, part: Undoable) -> None:
        """Drop the undone steps of a part, and those of other parts that build on them."""
        diverged = {part}
        for step in self._future[::-1]:
            if step.changes_any(diverged):
                diverged.update(step.after)
                self._future.remove(step)

    def _step_of(self, part: Undoable, gesture: object) -> _UndoStep | None:
        """Return the part's latest step if this gesture made it and is still going on."""
        for step in reversed(self._past):
            if gesture is None or step.gesture is None:
                return None
            if part in step.after:
                return step if step.gesture == gesture else None
        return None

    def _replay(self, values: dict[Undoable, Any]) -> list[Undoable]:
        self.replaying = True
        try:
            for part, value in list(values.items()):
                part.restore(value)
        finally:
            self.replaying = False
        self.replayed.emit()
        return list(values)


def _move_latest(
    source: list[_UndoStep], target: list[_UndoStep], parts: Collection[Undoable], verb: str
) -> _UndoStep | None:
    """Move the latest step of these parts to the other list, unless others' steps build on it."""
    step = next((step for step in reversed(source) if step.changes_any(parts)), None)
    if step is None:
        return None
    if any(other.changes_any(step.after) for other in source[source.index(step) + 1 :]):
        raise TopoTraceError(
            f"That step also changed another image. {verb} that image's own steps first."
        )
    source.remove(step)
    target.append(step)
    step.gesture = None
    return step
