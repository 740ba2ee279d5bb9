"""Run the recipe over a folder, then step through the results and correct them."""

import os
import subprocess
import sys
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from napari.layers import Image
from psygnal import Signal

from topotrace.batch.comparing import comparison_settings
from topotrace.batch.corrections import OpenResult
from topotrace.batch.doubts import most_doubtful
from topotrace.batch.joining import write_tables
from topotrace.batch.results import Results
from topotrace.batch.shared_files import REPORT
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.file_layers import layers_of
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import CHANNEL, IMAGE_NAME
from topotrace.gui.session.session import Session
from topotrace.gui.tools.autosave import Autosave
from topotrace.gui.tools.colouring import ColourTool
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.tools.listing import Listing
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.io import recipes
from topotrace.jobs.groups import Groups
from topotrace.jobs.masks import with_masks
from topotrace.jobs.regions import with_regions
from topotrace.metrics.comparison import IMAGE, split_names
from topotrace.workspace.work import Work

_MAX_LINES = 500  # of the log
_SAVE_DELAY = 400  # ms from a correction to its writing
_JOIN_DELAY = 1000  # ms from then to the writing of the whole batch's tables


@dataclass
class _Shown:
    """The result that is open, the view that shows it, and the work that its files hold."""

    result: OpenResult
    view: ImageView
    saved: Work


class BatchTool:
    """The batch is the `segment` command in a process of its own, so both give the same."""

    logged = Signal(list)

    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add()
        self.listing = Listing(session)
        self._correcting = session.runners.add(stoppable=False)
        self._joining = session.runners.add(stoppable=False, quiet=True)
        self._joining.failed.connect(self._on_join_failed)
        self._join_due = session.runners.debounce(self._join, _JOIN_DELAY)
        self._unjoined: set[Path] = set()  # the folders whose tables may be out of date
        self._after_joining: Callable[[], object] | None = None
        self._place: tuple[Path, str] | None = None  # the folder and stem last stepped to
        self.writes = 0  # it rises whenever the results folder may have changed
        self._ran: object = None  # the setup of the last run that came to its end
        self._shown: _Shown | None = None
        self._seen: set[tuple[Path, str, int]] = set()  # the objects that the walk has visited
        self._process: subprocess.Popen[str] | None = None
        self._due = session.runners.debounce(self._save_corrections, _SAVE_DELAY)
        # These come before the autosave, which would offer the correction back as unsaved.
        session.images.closing.connect(self._on_closing, priority=1)
        session.closing.connect(self._finish, priority=1)

    @property
    def stem(self) -> str | None:
        """The name of the result that is open."""
        return self._shown.result.stem if self._shown else None

    def set_fields(self, **fields: Path | str | None) -> None:
        """Change the folder of `images`, the folder `out`, or another field of `BatchState`."""
        self.session.batch = self.session.batch.model_copy(update=fields)
        self.session.setup_changed.emit()

    def require_folders(self) -> tuple[Path, Path]:
        fields = self.session.batch
        if self.runner.busy:
            raise TopoTraceError("A batch is running.")
        if not (fields.images and fields.out):
            raise TopoTraceError("Choose a folder of images.")
        return fields.images, fields.out

    def choose_images(self, folder: Path) -> None:
        """Take a folder of images, with its results inside it, and list what it holds."""
        self.set_fields(images=folder, out=folder / "topotrace")
        self.set_fields(plate_map=None, masks=None, regions=None)
        self.listing.search_anew()

    def choose_masks(self, folder: Path | None) -> None:
        """Take the objects from a folder of another tool's masks or, with none, outline them."""
        self.set_fields(masks=folder)
        self.listing.search_anew()

    def choose_regions(self, folder: Path | None) -> None:
        """Take each image's regions from a file in a folder or, with none, as the job says."""
        self.set_fields(regions=folder)
        self.listing.search_anew()

    @property
    def is_run_due(self) -> bool:
        """Whether a run was stopped, or the job or the fields have changed since the last."""
        return self._ran != self._setup()

    def _setup(self) -> object:
        return self.session.batch, dict(self.session.workspace.groups)

    def groups(self) -> Groups:
        """Return the window's groups, with the folders of masks and of regions."""
        fields, groups = self.session.batch, self.session.tool(GroupTool).job()
        if fields.regions:
            groups = with_regions(groups, **{_side_of(groups): fields.regions})
        return with_masks(groups, fields.masks is not None)

    def require_images(self) -> None:
        self.require_folders()
        self.listing.require_images()

    def job(self) -> Groups:
        """Return the groups that a run repeats, with its pattern and its pictures' style."""
        fields, groups = self.session.batch, self.groups()
        is_result = self._shown and self.shows(self.session.view)
        made = self._shown.result.groups if self._shown and is_result else groups
        figure = self.session.tool(ColourTool).batch_figure(next(iter(made.values())).recipe.figure)
        options = {"pattern": fields.pattern, **figure.model_dump()}
        if experiment := self.listing.experiment:
            # A column that was chosen for another folder's images gives way to the automatic one.
            settings, known = comparison_settings(groups), {IMAGE, *experiment.column_names}
            for name in ("compare", "replicate"):
                if not known.issuperset(split_names(getattr(settings, name))):
                    options[name] = None
        return {
            name: replace(group, recipe=group.recipe.with_options(**options))
            for name, group in groups.items()
        }

    def require_results(self) -> tuple[Results, list[str]]:
        """Return the results folder and the stems in it."""
        if out := self.session.batch.out:
            results = Results(out)
            if stems := results.stems():
                return results, stems
        raise TopoTraceError("There are no results in the results folder yet.")

    def run(self) -> None:
        images, out = self.require_folders()
        # The job is kept, so that it is the same with a result in view.
        self.session.workspace.set_groups(self.session.tool(GroupTool).job())
        job, setup = self.job(), self._setup()
        arguments = ["segment", str(images), "--out", str(out)]
        if self.session.batch.plate_map:
            arguments += ["--plate-map", str(self.session.batch.plate_map)]
        if self.session.batch.masks:
            arguments += ["--masks", str(self.session.batch.masks)]
        if self.session.batch.regions:
            arguments += [f"--{_side_of(job)}", str(self.session.batch.regions)]
        if self.session.batch.axes:
            arguments += ["--axes", self.session.batch.axes]

        def work() -> Generator[list[str], None, list[str]]:
            with TemporaryDirectory() as scratch:
                recipes.save_job(file := Path(scratch, f"job{recipes.SUFFIX}"), job)
                command = [
                    sys.executable,
                    "-P",
                    "-m",
                    "topotrace",
                    *arguments,
                    "--recipe",
                    str(file),
                ]
                return (yield from self._follow(command))

        def show(lines: list[str]) -> None:
            self.writes += 1
            self.logged.emit(lines)
            self.session.changed.emit()
            if reports := [line for line in lines if line.startswith("[")]:
                done, total = reports[-1][1:].partition("]")[0].split("/")
                self.session.progressed.emit(int(done) / int(total))

        def finished(lines: list[str]) -> None:
            self._ran = setup
            show(lines)
            self._join()
            fine = not lines or (lines[-1].startswith("[") and "failed" not in lines[-1])
            self.session.said.emit(
                "The batch is done. Click a result, or press Next doubtful." if fine else lines[-1]
            )

        def stopped() -> None:
            if self._process:
                self._process.terminate()
            self._tables_changed(out)  # on Windows, the process ends without writing them
            self.session.said.emit("Stopped. Run goes on from here.")

        self._ran = None
        self.session.said.emit("The batch is running.")
        self.runner.start(work, finished, show, stopped)

    def step(self, step: int) -> None:
        results, stems = self.require_results()
        places = [(results.folder, stem) for stem in stems]
        at = places.index(self._place) if self._place in places else min(-step, 0)
        self.open(stems[(at + step) % len(stems)])

    def shows(self, view: ImageView | None) -> bool:
        return self._shown is not None and self._shown.view is view

    def next_doubtful(self) -> None:
        """Show the folder's most doubtful outline that has not been visited."""
        results = self.require_results()[0]
        self.flush()
        objects = most_doubtful(results)
        waiting = [x for x in objects if (results.folder, x.stem, x.label) not in self._seen]
        if not waiting:
            self._seen.clear()
            raise TopoTraceError("You have seen every outline. Press again to start over.")
        stem, label, doubt = waiting[0]
        self._seen.add((results.folder, stem, label))
        if not (self._shown and self._place == (results.folder, stem)):
            self.open(stem)
        if self._shown and self._shown.result.stem == stem:
            self.session.images.show(self._shown.view)
            if found := self._shown.view.document.work.objects.get(label):
                self.session.tool(ReviewTool).inspect(found.regions[len(found.regions) // 2])
            self.session.said.emit(
                f"{stem}, object {label}: doubt {doubt:.2f}. {len(waiting) - 1} still to see."
            )

    def open(self, stem: str) -> None:
        """Show one result in place of the last. Edits to it are written back as they are made."""
        results, session = self.require_results()[0], self.session
        self.flush()
        if self._shown and self._shown.saved is not self._shown.view.document.work:
            return  # the write has said why it failed, and the correction stays in view
        self._place = results.folder, stem  # so that the next step passes one that does not open
        result = OpenResult(results, stem)
        layers = layers_of(result.image, stem)
        if session.view:
            _show_like(session.view, layers)
        if self._shown:
            session.images.close(self._shown.view)
        view = session.images.add(layers)
        view.document.recorded_job = result.groups
        view.document.load(replace(Work.of(result.regions), next_id=result.next_id))
        view.document.edited.connect(self._due.request)
        self._shown = _Shown(result, view, view.document.work)
        counts = f": {record.describe_counts()}" if (record := results.record(stem)) else ""
        session.said.emit(f"{stem}{counts}. Corrections are saved as you go.")

    def flush(self) -> None:
        """Write any correction that is still waiting, before returning."""
        self._correcting.wait()
        self._save_corrections()
        self._correcting.wait()

    def with_report(self, show: Callable[[Path], object]) -> None:
        """Call `show` with the report's path as soon as that is up to date."""
        self.flush()
        folder = self.require_results()[0].folder
        self._unjoined.add(folder)
        self._after_joining = lambda: show(folder / REPORT)
        self._join()

    def _tables_changed(self, folder: Path) -> None:
        self._unjoined.add(folder)
        self._join_due.request()

    def _join(self) -> None:
        """Bring the tables up to date in the background. A run does so itself when it ends."""
        self._join_due.cancel()
        if self._joining.busy or (self.runner.busy and not self._after_joining):
            return
        folders, self._unjoined = self._unjoined, set()
        after, self._after_joining = self._after_joining, None

        def work() -> None:
            for results in map(Results, folders):
                is_stale = results.last_change() is not None
                if is_stale or (after and not (results.folder / REPORT).exists()):
                    write_tables(results)

        def ended(_: object = None) -> None:
            if after:
                after()
            if self._unjoined:
                self._join_due.request()

        if folders:
            self._joining.start(work, ended, on_stop=ended)

    def _on_join_failed(self, words: str) -> None:
        self.session.said.emit(f"The results are saved, but the tables are out of date. {words}")

    def _finish(self) -> None:
        self.flush()
        self._joining.wait()
        self._join()
        self._joining.wait()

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
                    lines = [*lines, line.rstrip()][-_MAX_LINES:]
                    yield lines
            finally:
                process.terminate()
        return lines

    def _on_closing(self, view: ImageView) -> None:
        if self._shown and self._shown.view is view:
            self.flush()
            self._shown = None

    def _save_corrections(self) -> None:
        self._due.cancel()
        if (shown := self._shown) is None:
            return
        work = shown.view.document.work
        if work.accepted == shown.saved.accepted and not self._correcting.busy:
            shown.saved = work
            return

        def done(notes: list[str]) -> None:
            shown.saved = work
            self.writes += 1
            self._tables_changed(shown.result.results.folder)
            self.session.tool(Autosave).mark_safe(shown.view, work)
            if notes:
                self.session.said.emit(" ".join(["The correction is saved.", *notes]))

        with_doubts = self.session.tool(DoubtTool).doubt_annotator(shown.view)
        self._correcting.start(lambda: shown.result.correct(with_doubts(work.accepted)), done)


def _side_of(groups: Groups) -> str:
    """Tell whether a folder of regions is to search in, or, as the job has it, to leave out."""
    region = next(iter(groups.values())).recipe.region
    return "without" if region.without and not region.within else "within"


def _show_like(view: ImageView, layers: list[Image]) -> None:
    """Give a result's channels the colours and contrast that those of the image in use have."""
    models = view.source.layers
    if len(layers) < 2 or len(layers) != len(models):
        return
    in_file = [layer.metadata[CHANNEL] for layer in layers]
    if sorted(in_file) == sorted(view.source.channels):
        models = [models[view.source.channels.index(name)] for name in in_file]
    elif view.source.has_renamed_channels:
        for layer, name in zip(layers, view.source.channels, strict=True):
            layer.name = f"{layer.metadata[IMAGE_NAME]} {name}"
    for layer, model in zip(layers, models, strict=True):
        layer.colormap, layer.gamma = model.colormap, model.gamma
        if layer.dtype == model.dtype:
            layer.contrast_limits = model.contrast_limits
