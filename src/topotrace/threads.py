"""Running kernels side by side. They release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_MOST_THREADS = 4  # each holds its own working arrays


def side_by_side(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """The tasks' results, in order. Put the longest first."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "topotrace") as threads:
        return list(threads.map(lambda task: task(), tasks))
