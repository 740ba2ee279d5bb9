"""Undo and redo, of regions, marks, settings and models alike."""

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.workspace.history import Undoable


class UndoTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._history = session.workspace.history

    def require_undoable(self) -> None:
        running = self.session.runners.editing(self.session.view)
        if not (running or self._history.can_undo(self._in_sight())):
            raise TopoTraceError("There is nothing to undo.")

    def require_redoable(self) -> None:
        if not self._history.can_redo(self._in_sight()):
            raise TopoTraceError("There is nothing to redo.")

    def undo(self) -> None:
        """Take back the last change. If that is still under way, only it is taken back."""
        view = self.session.view
        if view and (running := self.session.runners.editing(view)):
            before = view.document.work
            running.stop()
            if view.document.work is before:
                return
        if self.session.workspace in self._history.undo(self._in_sight()):
            self.session.said.emit("Took back a change of the groups, settings or model.")

    def redo(self) -> None:
        self._history.redo(self._in_sight())

    def _in_sight(self) -> list[Undoable]:
        view = self.session.view
        return self.session.workspace.in_sight(view.document if view else None)
