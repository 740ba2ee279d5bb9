"""What goes into the work on a stack, and what it reports on the way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from topotrace.curves.region import Region


class StackProgress(NamedTuple):
    """How much of a stack is done, from 0 to 1, and the latest plane's regions, if any."""

    share: float
    regions: list[Region]


class Planes(NamedTuple):
    """The planes along one axis of a stack.

    `read` gives one as (rows, columns, channels). It may wait for a disk, and keeps nothing.
    """

    read: Callable[[int], np.ndarray]
    count: int  # type: ignore[assignment]  # it hides tuple.count, which nobody needs here
    rgb: bool
