"""Workers on a dask cluster."""

import pickle
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from topotrace.errors import TopoTraceError

_SECONDS_TO_CONNECT = 15
_SECONDS_BETWEEN_CHECKS = 1
_TASKS_PER_THREAD = 2  # so that no thread waits for its next task


class ClusterPool:
    """Tasks and results travel as bytes, so the scheduler does not need TopoTrace.

    dask sends everything by pickle. These bytes are only what this run's own tasks made.
    """

    def __init__(self, workers: int | None, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise TopoTraceError(
                "--scheduler needs the cluster extra: pip install '.[cluster]'."
            ) from None
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TopoTraceError(f"No dask scheduler answers at {address}: {error}") from error
        self._address, self._executor = address, self._client.get_executor(pure=False)
        self.death = KilledWorker
        self.workers = workers or _TASKS_PER_THREAD * max(sum(self._client.nthreads().values()), 1)

    def reserve(self, size: int) -> None:
        """Do nothing, since a cluster gives its workers their memory."""

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        # dask sends a nested function's code, where it would send a module's function by name.
        def topotrace_task(packed: bytes) -> bytes:
            return pickle.dumps(pickle.loads(packed)())

        if self._client.status != "running":
            raise self._lost()
        return self._executor.submit(topotrace_task, pickle.dumps(call))

    def wait(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Wait until some have finished, and return those. Raise if the scheduler is lost."""
        while True:
            done = wait(futures, _SECONDS_BETWEEN_CHECKS, FIRST_COMPLETED).done
            if finished := {future for future in done if not future.cancelled()}:
                return finished
            # A result that was on its way when the scheduler went is never even cancelled.
            if done or self._client.status != "running":
                raise self._lost()

    def result(self, future: Future[Any]) -> Any:
        return pickle.loads(future.result())

    def close(self) -> None:
        self._client.close()

    def _lost(self) -> TopoTraceError:
        return TopoTraceError(
            f"The dask scheduler at {self._address} was lost, or it cancelled the work. "
            "Finished images are kept; run the command again to resume."
        )
