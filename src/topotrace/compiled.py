"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once per install, and release the GIL so that the window stays alive."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A small part of a kernel's inner loop, where a call would cost more than the work."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def was_compiled(function: Any) -> bool:
    """Whether this process had to compile a kernel, having found it in no cache."""
    return bool(function.stats.cache_misses)
