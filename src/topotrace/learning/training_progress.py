"""What a training shows of itself while it runs."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from typing import NamedTuple, TypeVar

from topotrace.models.model import Model
from topotrace.models.report import TrainingReport

Result = TypeVar("Result")

_SECONDS_BETWEEN_FRAMES = 0.25


class TrainingProgress(NamedTuple):
    """The share of the work that is done, and a function that gives the model so far.

    That function is quick, and any thread may call it, even after the training was closed.
    """

    share: float
    model: Callable[[], Model] | None


class ProgressMeter:
    """It holds a training's share and its best model so far, and makes frames of them."""

    def __init__(self) -> None:
        self.share = 0.0
        self._model: Model | None = None

    def checkpoint(self, model: Model, report: TrainingReport) -> None:
        """Make this the model that a Stop keeps."""
        self._model = replace(model, report=replace(report, stopped=True))

    def frame(self) -> TrainingProgress:
        model = self._model
        return TrainingProgress(self.share, None if model is None else lambda: model)

    def during(
        self, task: Callable[[], Result], share: float = 0.0
    ) -> Generator[TrainingProgress, None, Result]:
        """Run a task that cannot yield, yield frames meanwhile, and then add its `share`.

        If the generator is closed, the task ends by itself and its result is dropped.
        """
        thread = ThreadPoolExecutor(1, "topotrace training")
        future = thread.submit(copy_context().run, task)
        thread.shutdown(wait=False)
        yield self.frame()
        while not wait([future], _SECONDS_BETWEEN_FRAMES).done:
            yield self.frame()
        self.share = min(self.share + share, 1.0)
        return future.result()
