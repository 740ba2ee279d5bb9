"""Run the recipe over a folder, then step through the results and correct them."""

import os
import subprocess
import sys
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from psygnal import Signal
from qtpy.QtCore import QCoreApplication

from topotrace.batch.corrections import OpenResult
from topotrace.batch.results import Results
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.session import Session
from topotrace.gui.tools.saving import Saving
from topotrace.io import recipes
from topotrace.io.models import save_model
from topotrace.io.objects import objects_of
from topotrace.words import counted
from topotrace.workspace.work import Work

_SAVE_DELAY = 400  # ms from a correction to its writing


@dataclass
class _Shown:
    """The result that is open, the view that shows it, and the work that its files hold."""

    result: OpenResult
    view: ImageView
    saved: Work


class Batching:
    """The batch is the `segment` command in a process of its own, so both give the same."""

    logged = Signal(list)

    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane()
        self._correcting = session.lane(stoppable=False)
        self.fields = session.tool(Saving).batch
        self._place: tuple[Path, str] | None = None  # the folder and stem last stepped to
        self._shown: _Shown | None = None
        self._process: subprocess.Popen[str] | None = None
        self._due = session.timer(self._save_corrections)
        # Before the autosave, which would otherwise offer the correction back as unsaved.
        session.view_closing.connect(self._on_closing, priority=1)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.flush)

    def ready(self) -> tuple[Path, Path]:
        if self.lane.busy:
            raise TopoTraceError("A batch is running.")
        if not (self.fields.images and self.fields.out):
            raise TopoTraceError("Choose a folder of images.")
        return self.fields.images, self.fields.out

    def results(self) -> tuple[Results, list[str]]:
        if self.fields.out and (stems := (results := Results(self.fields.out)).stems()):
            return results, stems
        raise TopoTraceError("There are no results in the results folder yet.")

    def run(self) -> None:
        (images, out), recipe, model = self.ready(), self.session.recipe, self.session.model
        axes = ["--axes", self.fields.axes] if self.fields.axes else []

        def work() -> Generator[list[str], None, list[str]]:
            with TemporaryDirectory() as scratch:
                command = [
                    sys.executable,
                    "-P",
                    "-m",
                    "topotrace",
                    "segment",
                    str(images),
                    "--out",
                    str(out),
                    *axes,
                ]
                recipes.save_recipe(recipe_file := Path(scratch, "recipe"), recipe)
                command += ["--recipe", str(recipe_file)]
                if model:
                    save_model(model_file := Path(scratch, "model"), model)
                    command += ["--model", str(model_file)]
                return (yield from self._follow(command))

        def show(lines: list[str]) -> None:
            self.logged.emit(lines)
            if counted := [line for line in lines if line.startswith("[")]:
                done, total = counted[-1][1:].partition("]")[0].split("/")
                self.session.progressed.emit(int(done) / int(total))

        def finished(lines: list[str]) -> None:
            show(lines)
            fine = not lines or (lines[-1].startswith("[") and "failed" not in lines[-1])
            self.session.said.emit(
                "The batch is done. Step through it with ▶." if fine else lines[-1]
            )

        def stopped() -> None:
            if self._process:
                self._process.terminate()
            self.session.said.emit("Stopped. Run goes on from here.")

        self.lane.start(work, finished, show, stopped)

    def step(self, step: int) -> None:
        results, stems = self.results()
        places = [(results.folder, stem) for stem in stems]
        at = places.index(self._place) if self._place in places else min(-step, 0)
        self.open(stems[(at + step) % len(stems)])

    def open(self, stem: str) -> None:
        """Show one result in place of the last. Edits to it are written back as they are made."""
        results, session = self.results()[0], self.session
        self.flush()
        if self._shown and self._shown.saved is not self._shown.view.document.work:
            return  # the write has said why it failed, and the correction stays in view
        self._place = results.folder, stem  # so that the next step passes one that does not open
        result = OpenResult(results, stem)
        if self._shown:
            session.close_view(self._shown.view)
        image = result.image
        rgb = image.data.shape[-1] == 3 or (image.alpha and image.data.shape[-1] == 4)
        data = (
            image.data
            if rgb
            else image.data[..., 0]
            if image.data.shape[-1] == 1
            else image.data.mean(-1)
        )
        scale = (1,) * (len(image.shape) - 2) + image.calibration.spacing
        layer = session.viewer.add_image(data, name=stem, rgb=rgb, scale=scale)
        session.choose_image(layer)
        view = session.views[layer]
        view.document.load(Work(tuple(result.regions)))
        view.document.edited.connect(self._on_edit)
        self._shown = _Shown(result, view, view.document.work)
        session.viewer.reset_view()
        objects = counted(len(objects_of(result.regions)), "object")
        session.said.emit(f"{stem}: {objects}. Corrections are saved as you go.")

    def flush(self) -> None:
        """Write any correction that is still waiting, before returning."""
        self._correcting.wait()
        self._save_corrections()
        self._correcting.wait()

    def _follow(self, command: list[str]) -> Generator[list[str], None, list[str]]:
        self._process = process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        lines: list[str] = []
        with process:
            try:
                yield lines
                for line in process.stdout or ():
                    lines = [*lines[-499:], line.rstrip()]
                    yield lines
            finally:
                process.terminate()
        return lines

    def _on_closing(self, view: ImageView) -> None:
        if self._shown and self._shown.view is view:
            self.flush()
            self._shown = None

    def _on_edit(self) -> None:
        self._due.start(_SAVE_DELAY)

    def _save_corrections(self) -> None:
        self._due.stop()
        if (shown := self._shown) is None:
            return
        work = shown.view.document.work
        if work.accepted == shown.saved.accepted and not self._correcting.busy:
            shown.saved = work
            return

        def done(notes: list[str]) -> None:
            shown.saved = work
            self.session.tool(Saving).mark_safe(shown.view, work)
            if notes:
                self.session.said.emit(" ".join(["The correction is saved.", *notes]))

        self._correcting.start(lambda: shown.result.correct(work.accepted), done)
