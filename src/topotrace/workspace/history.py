"""The one undo history of a workspace."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

from psygnal import Signal


class Undoable(Protocol):
    """A part of the workspace whose whole state is one value."""

    def restore(self, value: Any) -> None: ...


@dataclass(eq=False)
class _Step:
    part: Undoable
    before: Any
    after: Any
    gesture: object


class History:
    """The steps of all parts in one list: each image's work, and the settings and models.

    Undo and redo are told which parts the user can see, so they never change an image that is out
    of sight. That is safe because no step depends on another part's steps.
    """

    replayed = Signal()

    def __init__(self) -> None:
        self.replaying = False  # whether a step is being undone or redone right now
        self._past: list[_Step] = []
        self._future: list[_Step] = []

    def record(self, part: Undoable, before: Any, after: Any, gesture: object = None) -> None:
        """Add a step. Steps of one `gesture`, such as the drag of a slider, merge into one."""
        self._future = [step for step in self._future if step.part is not part]
        if (begun := self._step_of(part, gesture)) is not None:
            self._past.remove(begun)
            before = begun.before
        self._past.append(_Step(part, before, after, gesture))

    def can_undo(self, parts: Collection[Undoable]) -> bool:
        return _latest(self._past, parts) is not None

    def can_redo(self, parts: Collection[Undoable]) -> bool:
        return _latest(self._future, parts) is not None

    def undo(self, parts: Collection[Undoable]) -> Undoable | None:
        """Take back the latest step of these parts, and return the part that it changed."""
        if (step := _latest(self._past, parts)) is None:
            return None
        self._past.remove(step)
        self._future.append(step)
        return self._replay(step, step.before)

    def redo(self, parts: Collection[Undoable]) -> Undoable | None:
        if (step := _latest(self._future, parts)) is None:
            return None
        self._future.remove(step)
        self._past.append(step)
        return self._replay(step, step.after)

    def forget(self, part: Undoable) -> None:
        self._past = [step for step in self._past if step.part is not part]
        self._future = [step for step in self._future if step.part is not part]

    def _step_of(self, part: Undoable, gesture: object) -> _Step | None:
        """Return the part's latest step if this gesture made it and is still going on."""
        for step in reversed(self._past):
            if gesture is None or step.gesture is None:
                return None
            if step.part is part:
                return step if step.gesture == gesture else None
        return None

    def _replay(self, step: _Step, value: Any) -> Undoable:
        step.gesture = None
        self.replaying = True
        try:
            step.part.restore(value)
        finally:
            self.replaying = False
        self.replayed.emit()
        return step.part


def _latest(steps: list[_Step], parts: Collection[Undoable]) -> _Step | None:
    return next((step for step in reversed(steps) if step.part in parts), None)
