"""Long jobs are generators: they yield what they have so far, and return their result."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

Frame = TypeVar("Frame")
Shown = TypeVar("Shown")
Result = TypeVar("Result")


def run_to_end(rounds: Generator[Any, None, Result]) -> Result:
    """Run a job without showing its frames, and return its result."""
    try:
        while True:
            next(rounds)
    except StopIteration as end:
        return end.value


def map_yields(
    rounds: Generator[Frame, None, Result], convert: Callable[[Frame], Shown]
) -> Generator[Shown, None, Result]:
    """Delegate to a job as `yield from` does, but convert each frame."""
    try:
        while True:
            yield convert(next(rounds))
    except StopIteration as end:
        return end.value
