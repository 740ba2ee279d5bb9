"""Work off the GUI thread. Only the latest request counts, and only its latest frame is shown."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

from psygnal import Signal
from qtpy.QtCore import QTimer

from topotrace.errors import TopoTraceError

logger = logging.getLogger(__name__)

_FRAME_SECONDS = 0.033
_POLL_MILLISECONDS = 3
_NOTHING = object()


@dataclass(eq=False)
class _WorkItem:
    work: Callable[[], Any]
    on_done: Callable[[Any], None]
    on_frame: Callable[[Any], None] | None
    on_stop: Callable[[], None] | None
    clean_up: Callable[[], None]
    image: object
    frame: Any = _NOTHING
    result: Any = None
    error: Exception | None = None
    stopped: bool = False

    def run(self) -> None:
        try:
            self.result = self.work()
            if isinstance(self.result, Generator):
                frames = self.result
                try:
                    while not self.stopped:
                        self.frame = next(frames)
                except StopIteration as end:
                    self.result = end.value
                finally:
                    frames.close()
        except Exception as error:
            self.error = error


class JobRunner:
    """A runner does one job at a time in a thread, and calls back on the GUI thread.

    napari's own workers queue every yield, so a fast one floods the window; this one polls.
    """

    busy_changed = Signal()
    failed = Signal(str)

    def __init__(self, stoppable: bool = True) -> None:
        self.stoppable = stoppable  # if not, it is a write, which even quitting waits for
        self._wanted: _WorkItem | None = None
        self._running: tuple[_WorkItem, threading.Thread] | None = None
        self._next_frame = 0.0
        self._timer = QTimer()
        self._timer.setInterval(_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return self._wanted is not None

    def works_on(self, image: object) -> bool:
        return self._wanted is not None and self._wanted.image is image

    def start(
        self,
        work: Callable[[], Any],
        on_done: Callable[[Any], None],
        on_frame: Callable[[Any], None] | None = None,
        on_stop: Callable[[], None] | None = None,
        quiet_for: float = 0.0,
        *,
        clean_up: Callable[[], None] = lambda: None,
        image: object = None,
    ) -> None:
        """Run `work`, a function or a generator of frames, instead of any earlier request.

        `on_stop` is called instead of `on_done` if the job is stopped or fails. `clean_up` is
        called before either, and also if a later request displaces the job. No frame is shown for
        the first `quiet_for` seconds, so that drawing does not hold up a short job. A job that
        names its `image` ends when that is closed.
        """
        if self._wanted:
            self._wanted.stopped = True
            self._wanted.clean_up()
        self._wanted = _WorkItem(work, on_done, on_frame, on_stop, clean_up, image)
        self._next_frame = time.monotonic() + quiet_for
        self._timer.start()
        self._poll()
        self.busy_changed.emit()

    def stop(self) -> None:
        """End the job. That takes effect at once, although its thread runs to its next frame."""
        job, self._wanted = self._wanted, None
        if job:
            job.stopped = True
            job.clean_up()
            if job.on_stop:
                job.on_stop()
            self.busy_changed.emit()

    def wait(self) -> None:
        """Block until all that was asked for is done. This is for writes."""
        while self._running:
            self._running[1].join()
            self._poll()

    def close(self) -> None:
        if self.stoppable:
            self.stop()
            self._timer.stop()

    def _poll(self) -> None:
        if self._running:
            job, thread = self._running
            if thread.is_alive():
                self._show_frame(job)
                return
            self._running = None
            if job is self._wanted:
                self._finish(job)
        if self._wanted and not self._running:
            thread = threading.Thread(
                target=self._wanted.run, name="topotrace", daemon=self.stoppable
            )
            self._running = (self._wanted, thread)
            thread.start()
        if not self._running:
            self._timer.stop()

    def _show_frame(self, job: _WorkItem) -> None:
        due = time.monotonic() >= self._next_frame
        if due and job is self._wanted and job.on_frame and job.frame is not _NOTHING:
            frame, job.frame = job.frame, _NOTHING
            job.on_frame(frame)
            self._next_frame = time.monotonic() + _FRAME_SECONDS

    def _finish(self, job: _WorkItem) -> None:
        if job.error is None:
            self._wanted = None
            job.clean_up()
            job.on_done(job.result)
            self.busy_changed.emit()
            return
        self.stop()
        if not isinstance(job.error, TopoTraceError):
            logger.error("A job failed.", exc_info=job.error)
        self.failed.emit(str(job.error) or type(job.error).__name__)


class GestureQueue:
    """A runner keeps only its latest request, but no click may be lost.

    So a gesture waits until the runner is free. It then sees what the earlier ones did, and may
    start a job on the runner.
    """

    def __init__(self, runner: JobRunner) -> None:
        self.runner = runner
        self._waiting: deque[Callable[[], None]] = deque()
        runner.busy_changed.connect(self._run_waiting)

    def add(self, gesture: Callable[[], None]) -> None:
        self._waiting.append(gesture)
        self._run_waiting()

    def clear(self) -> None:
        self._waiting.clear()

    def _run_waiting(self) -> None:
        while self._waiting and not self.runner.busy:
            self._waiting.popleft()()
