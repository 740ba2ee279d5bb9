"""Tasks on all cores, or on a dask cluster. A task that fails, or kills its worker, fails alone."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, Self, TypeVar

from topotrace import threads
from topotrace.batch.cluster_pool import ClusterPool
from topotrace.batch.local_pool import LocalPool
from topotrace.errors import TopoTraceError

Task = TypeVar("Task")
Result = TypeVar("Result")


class Runner:
    """A context manager, which ends its workers on leaving."""

    def __init__(
        self, workers: int | None = None, scheduler: str | None = None, with_encoder: bool = False
    ) -> None:
        self._pool = (
            ClusterPool(workers, scheduler) if scheduler else LocalPool(workers, with_encoder)
        )

    @property
    def workers(self) -> int:
        return self._pool.workers

    def reserve(self, size: int) -> None:
        """Run only as many of the next tasks at once as fit in memory, with so many bytes each."""
        self._pool.reserve(size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def close(self) -> None:
        """End the workers at once."""
        self._pool.close()

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[tuple[Task, Result | Exception]]:
        """Yield each task with its result or its error, as they finish."""
        waiting = deque(tasks)
        # When there are fewer tasks than workers, they share the idle workers' cores.
        call = partial(_attempt, function, max(1, self.workers // max(1, len(waiting))))
        suspects: deque[Task] = deque()  # under way when a worker died; each is tried alone
        running: dict[Future[Any], Task] = {}
        while waiting or suspects or running:
            alone = bool(suspects) and not running
            queue, at_once = (suspects, int(alone)) if suspects else (waiting, self.workers)
            while queue and len(running) < at_once:
                task = queue.popleft()
                running[self._pool.submit(partial(call, task))] = task
            for future in self._pool.wait(running):
                task = running.pop(future)
                try:
                    outcome = self._pool.result(future)
                except self._pool.death:
                    if not alone:
                        suspects.append(task)
                        continue
                    outcome = TopoTraceError("its worker died, perhaps for lack of memory.")
                except Exception as error:
                    outcome = error
                yield task, outcome


def _attempt(function: Callable[[Task], Result], cores: int, task: Task) -> Result | Exception:
    """Run a task in its worker. An error comes back as a result, which no scheduler opens."""
    try:
        with threads.at_most(cores):
            return function(task)
    except Exception as error:
        return error
