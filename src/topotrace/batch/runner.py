"""Tasks on all cores, or on a dask cluster. A task that fails, or kills its worker, fails alone."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar

import psutil

from topotrace.errors import TopoTraceError

Task = TypeVar("Task")
Result = TypeVar("Result")


class Runner:
    """A context manager, which ends its workers on leaving."""

    def __init__(self, workers: int | None = None, scheduler: str | None = None) -> None:
        self.workers = workers or _cores()
        self._pool: Executor | None = None
        self._client: Any = None
        if scheduler:
            self._client = _connected(scheduler)
            self.workers = workers or 2 * max(sum(self._client.nthreads().values()), 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._end_pool()
        if self._client:
            self._client.close()

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[tuple[Task, Result | Exception]]:
        """Yield each task with its result or its error, as they finish."""
        waiting = deque(tasks)
        suspects: deque[Task] = deque()  # under way when a worker died; each is tried alone
        running: dict[Future[Result], Task] = {}
        while waiting or suspects or running:
            alone = bool(suspects) and not running
            queue = suspects or waiting
            while queue and len(running) < (int(alone) if suspects else self.workers):
                task = queue.popleft()
                running[self._submit(function, task)] = task
                if alone:
                    break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, error = running.pop(future), future.exception()
                if isinstance(error, BrokenProcessPool):
                    if not running:
                        self._end_pool()
                    if not alone:
                        suspects.append(task)
                        continue
                    error = TopoTraceError("its worker died, perhaps for lack of memory.")
                yield task, error if isinstance(error, Exception) else future.result()

    def _submit(self, function: Callable[[Task], Result], task: Task) -> Future[Result]:
        if self._pool is None and self._client:
            self._pool = self._client.get_executor(pure=False)
        elif self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self.workers, context, initializer=_as_worker)
        try:
            return self._pool.submit(function, task)
        except BrokenProcessPool:  # a worker died while it had nothing to do
            self._end_pool()
            return self._submit(function, task)

    def _end_pool(self) -> None:
        pool, self._pool = self._pool, None
        if isinstance(pool, ProcessPoolExecutor):
            for worker in multiprocessing.active_children():
                if worker.name.startswith("SpawnProcess"):
                    worker.kill()
            pool.shutdown(cancel_futures=True)


def _cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise TopoTraceError(
            "--scheduler needs the cluster extra: pip install '.[cluster]'."
        ) from None
    try:
        return Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TopoTraceError(f"No dask scheduler answers at {address}: {error}") from error


def _as_worker() -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    from threadpoolctl import threadpool_limits

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    threading.Thread(target=follow_parent, daemon=True).start()
