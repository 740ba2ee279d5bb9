"""Run the recipe over a folder, then step through the results and correct them."""

import os
import subprocess
import sys
from collections.abc import Generator
from pathlib import Path
from tempfile import TemporaryDirectory

from psygnal import Signal

from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.session import Session
from topotrace.gui.tools.saving import Saving
from topotrace.io import recipes
from topotrace.io.exports import ENDINGS
from topotrace.io.images import open_image
from topotrace.io.models import save_model
from topotrace.io.regions import read_regions
from topotrace.words import counted
from topotrace.workspace.work import Work


class Batching:
    """The batch is the `segment` command in a process of its own, so both give the same."""

    logged = Signal(list)

    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane()
        self._correcting = session.lane(stoppable=False)
        self.images: Path | None = None
        self.out: Path | None = None
        self.axes: str | None = None
        self.stem: str | None = None  # of the result that is open
        self._view: ImageView | None = None
        self._process: subprocess.Popen[str] | None = None
        self._due = session.timer(self._save_corrections)

    def ready(self) -> tuple[Path, Path]:
        if self.lane.busy:
            raise TopoTraceError("A batch is running.")
        if not (self.images and self.out):
            raise TopoTraceError("Choose a folder of images.")
        return self.images, self.out

    def results(self) -> tuple[Results, list[str]]:
        if self.out and (stems := (results := Results(self.out)).stems()):
            return results, stems
        raise TopoTraceError("There are no results in the results folder yet.")

    def run(self) -> None:
        (images, out), recipe, model = self.ready(), self.session.recipe, self.session.model
        axes = ["--axes", self.axes] if self.axes else []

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
        stems = self.results()[1]
        at = stems.index(self.stem) if self.stem in stems else min(-step, 0)
        self.open(stems[(at + step) % len(stems)])

    def open(self, stem: str) -> None:
        """Show one result in place of the last. Edits to it are written back as they are made."""
        results, session = self.results()[0], self.session
        if (record := results.record(stem)) is None or not record.files:
            self.stem = stem
            raise TopoTraceError(f"{stem} has no result.")
        image = open_image(results.source(record), self.axes)
        regions = read_regions(results.folder / (stem + ENDINGS["geojson"]))
        self._leave()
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
        self.stem, self._view = stem, session.views[layer]
        self._view.document.load(Work(tuple(regions)))
        self._view.document.edited.connect(self._on_edit)
        session.viewer.reset_view()
        session.said.emit(
            f"{stem}: {counted(record.objects, 'object')}. Corrections are saved as you go."
        )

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

    def _leave(self) -> None:
        self._correcting.wait()
        if self._due.isActive():
            self._save_corrections()
            self._correcting.wait()
        if self._view:
            self.session.close_view(self._view)

    def _on_edit(self) -> None:
        self._due.start(400)

    def _save_corrections(self) -> None:
        self._due.stop()
        view, stem, results = self._view, self.stem, Results(self.out or Path())
        if view is None or stem is None or (record := results.record(stem)) is None:
            return
        work = view.document.work

        def write() -> None:
            recipe = recipes.load_recipe(results.folder / (stem + recipes.SUFFIX))
            Job(results, recipe, axes=self.axes).correct(
                stem, results.source(record), work.accepted
            )

        self._correcting.start(write, lambda _: self.session.tool(Saving).mark_safe(view, work))
