"""Doing something once, shortly after it was last asked for."""

from collections.abc import Callable

from qtpy.QtCore import QObject
from superqt.utils import QSignalDebouncer


class Debouncer:
    """This is superqt's debouncer, which can also say whether a call is waiting."""

    def __init__(
        self, action: Callable[[], None], milliseconds: int = 0, parent: QObject | None = None
    ) -> None:
        self.pending = False
        self._action = action
        self._debouncer = QSignalDebouncer(parent=parent)
        self._debouncer.setTimeout(milliseconds)
        self._debouncer.triggered.connect(self._act)

    def request(self, *_: object) -> None:
        self.pending = True
        self._debouncer.throttle()

    def cancel(self) -> None:
        self.pending = False
        self._debouncer.cancel()

    def _act(self) -> None:
        self.pending = False
        self._action()
