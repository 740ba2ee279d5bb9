"""A training in the background, with a live preview and a Stop that keeps what was learnt."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.guides import Picture
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.session.session import Session
from topotrace.imaging.grid import Grid
from topotrace.learning.training import TrainingProgress
from topotrace.models.model import Model

Steps = Generator[TrainingProgress, None, Model]

_PREVIEW_SECONDS = 3.0  # between previews, at least
_PREVIEW_SHARE = 0.08  # of the time, at most
_PREVIEW_OPACITY = 0.6


class _Preview(NamedTuple):
    chances: np.ndarray  # of each pixel's being in an object
    factor: int  # by which it is smaller than the window


class _TrainingUpdate(NamedTuple):
    share: float
    preview: _Preview | None  # the latest


class TrainingRunner:
    """It runs one training at a time, and hands over its model whether it ends or is stopped."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add()
        self._finishing = session.runners.add()
        session.closing.connect(self._finishing.stop)

    @property
    def busy(self) -> bool:
        return self.runner.busy or self._finishing.busy

    def start(self, steps: Callable[[], Steps], on_model: Callable[[Model], None]) -> None:
        view, window = self.session.view, None
        with suppress(TopoTraceError):  # with no plane in view there is no preview
            window = view.window(view.plane()) if view else None
        learnt: Callable[[], Model] | None = None
        shown: _Preview | None = None

        def work() -> Generator[_TrainingUpdate, None, Model]:
            nonlocal learnt
            preview, due = None, time.monotonic() + _PREVIEW_SECONDS
            with closing(steps()) as training:
                while True:
                    try:
                        progress = next(training)
                    except StopIteration as end:
                        return end.value
                    except Exception:
                        learnt = None  # a training that failed has nothing to keep
                        raise
                    learnt = progress.model or learnt
                    if view and window and learnt and (begun := time.monotonic()) >= due:
                        preview = _preview_of(learnt(), view, window)
                        cost = time.monotonic() - begun
                        due = begun + max(_PREVIEW_SECONDS, cost / _PREVIEW_SHARE)
                    yield _TrainingUpdate(progress.share, preview)

        def draw(frame: _TrainingUpdate) -> None:
            nonlocal shown
            self.session.progressed.emit(frame.share)
            is_new = frame.preview is not shown and view in self.session.images.views
            if view and window and frame.preview and is_new:
                shown = frame.preview
                _show(view, window, shown)

        def hide() -> None:
            if view:
                view.guides.hide("learnt")

        def stopped() -> None:
            if learnt:
                self._finishing.start(learnt, on_model)
            else:
                self.session.said.emit("Stopped before anything was learnt.")

        self.session.said.emit("Training. Stop keeps what has been learnt so far.")
        self.runner.start(work, on_model, draw, stopped, clean_up=hide)


def _preview_of(model: Model, view: ImageView, window: ReadWindow) -> _Preview | None:
    """Return None if the image in use is not one that the model can read."""
    try:
        evidence = model.evidence(view.read(window))
    except TopoTraceError:
        return None
    return _Preview(expit(evidence.inside), round(evidence.grid.spacing))


def _show(view: ImageView, window: ReadWindow, preview: _Preview) -> None:
    pixels = np.full((*preview.chances.shape, 4), (255, 255, 0, 0), np.uint8)
    pixels[..., 3] = 255 * _PREVIEW_OPACITY * preview.chances
    grid = Grid.of(pixels, preview.factor * window.step, window.corner)
    view.guides.put("learnt", Picture(window.plane, pixels, grid))
