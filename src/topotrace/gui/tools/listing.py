"""What a batch will find, listed in the background before it runs."""

from dataclasses import dataclass
from pathlib import Path

from topotrace.batch.experiment import Experiment, arrange
from topotrace.batch.inputs import InputImage, images_in
from topotrace.batch.masks import without_masks
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, passed_over
from topotrace.batch.suggesting import suggest_for
from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.io.recipes import unpack_job
from topotrace.jobs.groups import pattern_of
from topotrace.workspace.project import BatchState

_DELAY = 200  # ms after the last key that was typed


@dataclass(frozen=True)
class _Folder:
    """The files of a folder, which are searched once however the pattern changes."""

    path: Path
    images: list[InputImage]
    notes: list[str]


class Listing:
    """`experiment` follows the Batch dock's fields. It is None while they give no images."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.experiment: Experiment | None = None
        self.fault: str | None = None
        self._runner = session.runners.add(quiet=True)
        self._runner.failed.connect(self._on_failed)
        self._due = session.runners.debounce(self._start, _DELAY)
        self._folder: _Folder | None = None
        self._listed: object = _inputs_of(BatchState())
        self._needs_pattern = False
        session.setup_changed.connect(self.follow)

    @property
    def has_files(self) -> bool:
        """Whether images were found in the folder, whatever the pattern makes of them."""
        return self._folder is not None

    def search_anew(self) -> None:
        """Search the folder of images again, and suggest a pattern unless the present one fits."""
        self._folder, self._listed, self._needs_pattern = None, None, True
        self.follow()
        self._start()

    def follow(self) -> None:
        """List again if the fields have changed."""
        if (inputs := _inputs_of(self.session.batch)) != self._listed:
            self._listed, self.fault = inputs, None
            self._runner.stop()
            self._due.request()

    def require_images(self) -> None:
        if self._needs_pattern:
            raise TopoTraceError("The folder is being searched.")
        if self.fault:
            raise TopoTraceError(self.fault)

    def describe(self) -> list[str]:
        if self._needs_pattern:
            return ["Searching…"]
        if self.fault or not (self.experiment and self._folder):
            return [self.fault] if self.fault else []
        return self.experiment.describe() + self._folder.notes

    def _start(self) -> None:
        self._due.cancel()
        fields, known, needs_pattern = self.session.batch, self._folder, self._needs_pattern
        if (path := fields.images) is None:
            self.experiment, self._needs_pattern = None, False
            return

        def work() -> tuple[_Folder, str | None, Experiment | str]:
            folder = known if known and known.path == path else _search(path, fields)
            pattern = _pattern_for(folder, fields) if needs_pattern else fields.pattern
            try:
                return folder, pattern, arrange(folder.images, pattern, fields.plate_map)
            except TopoTraceError as error:
                return folder, pattern, str(error)

        self._runner.start(work, self._on_listed)

    def _on_listed(self, outcome: tuple[_Folder, str | None, Experiment | str]) -> None:
        self._folder, pattern, found = outcome
        self.experiment, self.fault = (None, found) if isinstance(found, str) else (found, None)
        self.session.batch = self.session.batch.model_copy(update={"pattern": pattern})
        self._listed, self._needs_pattern = _inputs_of(self.session.batch), False
        self.session.changed.emit()

    def _on_failed(self, words: str) -> None:
        self.experiment, self.fault, self._needs_pattern = None, words, False
        self.session.changed.emit()


def _inputs_of(fields: BatchState) -> object:
    return fields.images, fields.pattern, fields.plate_map


def _search(path: Path, fields: BatchState) -> _Folder:
    regions = None if fields.regions == path else fields.regions  # they may lie beside the images
    sources = find_inputs([path], fields.out, regions)
    sources = without_masks(sources, fields.masks) if fields.masks else sources
    images = [image for source in sources for image in images_in(source)]
    return _Folder(path, images, passed_over([path], fields.out, fields.masks, regions))


def _pattern_for(folder: _Folder, fields: BatchState) -> str | None:
    """Keep to the pattern of any results, or to one that fits. Otherwise suggest one."""
    if fields.out and (job := Results(fields.out).report_notes.last_run().job):
        return pattern_of(unpack_job(job))
    return suggest_for(folder.images, fields.pattern)
