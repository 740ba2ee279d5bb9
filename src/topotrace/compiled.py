"""How hot loops are compiled.

numba compiles each NumPy function that a kernel calls, for each type, after every install. A sort
costs seconds and even `np.full` a sixth of one, so such steps are best left to the kernel's caller.
That caller also gives the kernel one set of types: layout and being read-only count as types.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from topotrace import machine

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once per install, and release the GIL so that the window stays alive."""
    # No kernel is called through a C pointer, and the wrapper for that takes time to compile.
    compiled = partial(numba.njit, function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return cast(Function, compiled(cache=True))
    except RuntimeError:  # numba can write neither in the install nor in the home folder
        configured = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        try:
            # numba runs what it finds in its cache, so nobody else may write there.
            folder = machine.private_folder("kernels")
            numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
            return cast(Function, compiled(cache=True))
        except (OSError, RuntimeError):
            return cast(Function, compiled(cache=False))
        finally:  # the kernel remembers its folder, and other packages keep theirs
            numba.config.CACHE_DIR = configured  # type: ignore[attr-defined]


def inlined(function: Function) -> Function:
    """A small part of a kernel's inner loop, where a call would cost more than the work."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def read_only(array: np.ndarray) -> np.ndarray:
    """Return an array as contiguous read-only floats, whether it is a region's own or not."""
    view = np.ascontiguousarray(array, float).view()
    view.setflags(write=False)
    return view


def was_compiled(function: Any) -> bool:
    """Whether this process had to compile a kernel, having found it in no cache."""
    return bool(function.stats.cache_misses)


def cache_folder(function: Any) -> Path | None:
    """Return where a kernel is saved, unless nothing can be written."""
    return Path(function.stats.cache_path) if function.stats.cache_path else None
