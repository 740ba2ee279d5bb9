"""Running kernels side by side. They release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from topotrace import machine

Result = TypeVar("Result")

_MAX_THREADS = 4  # each holds its own working arrays
_allowed = ContextVar("threads", default=_MAX_THREADS)


@cache
def _cores(affinity: frozenset[int]) -> int:
    """Count the cores once for each binding, as reading the system's limits takes milliseconds."""
    return machine.cores()


def run_in_parallel(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run tasks in threads and return their results in order. Put the longest first."""
    affinity = frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ())
    with ThreadPoolExecutor(min(_cores(affinity), _allowed.get()), "topotrace") as threads:
        return list(threads.map(lambda task: task(), tasks))


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Limit `run_in_parallel` in this thread, when other work has the other cores."""
    token = _allowed.set(min(threads, _MAX_THREADS))
    try:
        yield
    finally:
        _allowed.reset(token)
