"""Workers that are child processes on this machine."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any

from threadpoolctl import threadpool_limits

from topotrace import machine

logger = logging.getLogger(__name__)

_MAX_ON_WINDOWS = 61  # Python's process pool refuses more
BYTES_PER_WORKER = 1_200_000_000  # enough for a colour tile of the default size
_BYTES_FOR_ENCODER = 600_000_000  # what torch, the weights and the features add to that
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class LocalPool:
    """The workers start when they are first needed, and again after one has died."""

    death = BrokenProcessPool

    def __init__(self, workers: int | None, with_encoder: bool = False) -> None:
        self._wanted = workers
        self._extra_bytes = _BYTES_FOR_ENCODER if with_encoder else 0
        self._context = _RememberingContext()
        self._executor: ProcessPoolExecutor | None = None
        self.workers = 0
        self.reserve(BYTES_PER_WORKER)

    def reserve(self, size: int) -> None:
        """Have as many workers as fit with so many bytes each, unless the user chose a number."""
        self.close()  # idle workers would count as memory that is in use
        fitting = max(1, machine.memory_for_workers() // (size + self._extra_bytes))
        self.workers = self._wanted or min(machine.cores(), fitting)
        if sys.platform == "win32":
            self.workers = min(self.workers, _MAX_ON_WINDOWS)
        logger.info("%d workers, with %.1f GB for each.", self.workers, size / 1e9)

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        if self._executor is None:
            self._executor = ProcessPoolExecutor(self.workers, self._context, _as_worker)
        try:
            return self._executor.submit(call)
        except BrokenProcessPool:
            self.close()
            return self.submit(call)

    def wait(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Wait until some have finished, and return those."""
        return wait(futures, return_when=FIRST_COMPLETED).done

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        """End the workers at once, and no other child of this process."""
        while self._context.children:
            child = self._context.children.pop()
            if child.is_alive():
                child.kill()
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
            self._executor = None


class _RememberingContext(SpawnContext):
    """This keeps the processes that an executor makes, since the executor does not show them."""

    def __init__(self) -> None:
        self.children: list[SpawnProcess] = []

    def Process(self, *arguments: Any, **options: Any) -> SpawnProcess:  # type: ignore[override]
        self.children.append(SpawnProcess(*arguments, **options))
        return self.children[-1]


def _as_worker() -> None:
    """Keep to one core, leave Ctrl-C to the parent, and end with it however it ends."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)  # for the libraries that are loaded
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))  # for those that a task will load
    threading.Thread(target=follow_parent, daemon=True).start()
