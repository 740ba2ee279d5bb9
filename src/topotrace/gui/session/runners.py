"""All the work that a viewer has under way or waiting."""

from collections.abc import Callable

from psygnal import Signal

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.debouncer import Debouncer
from topotrace.gui.session.jobs import JobRunner

_DEBOUNCE_MS = 120


class Runners:
    """Each tool has runners of its own, so that no tool ends another's job."""

    busy_changed = Signal()
    failed = Signal(str)

    def __init__(self) -> None:
        self._runners: list[JobRunner] = []
        self._quiet: list[JobRunner] = []
        self._editors: list[JobRunner] = []
        self._debouncers: list[Debouncer] = []

    @property
    def busy(self) -> bool:
        return any(runner.busy and runner not in self._quiet for runner in self._runners)

    @property
    def settled(self) -> bool:
        is_running = any(runner.busy for runner in self._runners)
        return not is_running and not any(each.pending for each in self._debouncers)

    def add(
        self,
        *,
        stoppable: bool = True,
        edits: bool = False,
        quiet: bool = False,
        brief: bool = False,
    ) -> JobRunner:
        """Return a new runner. Of those that edit regions, only one may be busy at a time.

        A quiet runner does what the user did not ask for, so the docks say nothing of it.
        They show a brief one only once it has taken a while, since repainting would hold it up.
        """
        runner = JobRunner(stoppable)
        if quiet:
            self._quiet.append(runner)
        else:
            announce = self.debounce(self.busy_changed.emit, _DEBOUNCE_MS).request
            runner.busy_changed.connect(announce if brief else self.busy_changed)
            runner.failed.connect(self.failed)
        self._runners.append(runner)
        if edits:
            self._editors.append(runner)
        return runner

    def debounce(self, action: Callable[[], None], milliseconds: int = 0) -> Debouncer:
        self._debouncers.append(Debouncer(action, milliseconds))
        return self._debouncers[-1]

    def require_no_edit(self) -> None:
        if any(runner.busy for runner in self._editors):
            raise TopoTraceError("Wait for the run to end, or press Stop.")

    def editing(self, image: object) -> JobRunner | None:
        """Return the runner whose job is editing this image's regions."""
        return next((runner for runner in self._editors if runner.works_on(image)), None)

    def stop_jobs_on(self, image: object) -> None:
        for runner in self._runners:
            if runner.stoppable and runner.works_on(image):
                runner.stop()

    def cancel_waiting(self) -> None:
        for debouncer in self._debouncers:
            debouncer.cancel()

    def close(self) -> None:
        """End every job but the writes."""
        for runner in self._runners:
            runner.close()
        self.cancel_waiting()
