"""A whole batch."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from topotrace.batch.comparing import comparison_settings
from topotrace.batch.contrast import settle_contrast
from topotrace.batch.experiment import Experiment, arrange
from topotrace.batch.folders import walk
from topotrace.batch.inputs import Input, InputImage, images_in
from topotrace.batch.job import Demand, Job, Task
from topotrace.batch.joining import DAMAGED, join_tables, twin_note, why_left_out
from topotrace.batch.local_pool import BYTES_PER_WORKER
from topotrace.batch.masks import find_masks
from topotrace.batch.ownership import locked
from topotrace.batch.records import Record, is_whole, read_rows, reference
from topotrace.batch.remeasuring import remeasure, update_scale
from topotrace.batch.report_notes import LastRun
from topotrace.batch.runner import Runner
from topotrace.batch.shared_files import SHARED_FILES
from topotrace.batch.stems import assign_stems, is_unchanged
from topotrace.batch.versions import MIXED
from topotrace.errors import FileError, TopoTraceError
from topotrace.io import recipes
from topotrace.io.file_types import FILE_TYPES
from topotrace.io.orientation import orientation_note
from topotrace.io.readers import is_image
from topotrace.io.sources import once_each
from topotrace.jobs.groups import link_of, pattern_of
from topotrace.metrics.comparison import require_columns
from topotrace.words import some_names

_CHANGED = "its image has changed"
_GONE = "its image is gone, or has changed"
_NO_LONGER_READ = "a tile or a second copy of an image is no longer taken for an image"
_OTHER_PATTERN = "its files were found by another pattern than the last run's"
_MASK_UNUSED = "Its mask has changed. To use that, move the corrected result's files away."
_MEASURED_ANEW = "An earlier version measured it on another scale, so it is measured anew."


@dataclass(frozen=True)
class Report:
    """What became of one image."""

    source: Path
    words: str
    failed: bool = False
    series: str | None = None
    total: int = 1  # images in the run
    folder: str = ""  # its subfolder, where files of the run share their names

    @property
    def name(self) -> str:
        name = f"{self.folder}/{self.source.name}" if self.folder else self.source.name
        return name if self.series is None else f"{name} {self.series}"


def find_inputs(paths: Sequence[Path], *skipped: Path | None) -> list[Path]:
    """List the files given and the images in or below the folders given, once each.

    Our outputs are left out, as are the folders in `skipped`.
    """
    given = set(paths)
    files = [file for file in walk(paths, skipped) if file in given or is_image(file)]
    found = once_each(file.absolute() for file in files if not _is_output(file))
    if not found:
        notes = passed_over(paths, *skipped)
        raise TopoTraceError(
            " ".join([f"No images were found in {', '.join(map(str, paths))}.", *notes])
        )
    return found


def passed_over(paths: Sequence[Path], *skipped: Path | None) -> list[str]:
    """Say which subfolders and files of the folders given are not taken as images."""
    given = set(paths)
    others = [x for x in walk(paths, skipped) if not (x in given or is_image(x) or _is_output(x))]
    folders = [entry.name for entry in others if entry.is_dir()]
    # A companion .ome is read with the TIFFs that it describes.
    files = [entry.name for entry in others if entry.is_file() and entry.suffix != ".ome"]
    kinds = {
        "These folders hold results or masks, and are left out": folders,
        "These files are of no image format that is read, and are left out": files,
    }
    return [f"{words}: {some_names(names)}." for words, names in kinds.items() if names]


def experiment_of(sources: Sequence[Path], job: Job, plate_map: Path | None = None) -> Experiment:
    """List the images in some inputs, as the job's pattern joins and describes them."""
    images = [image for path in sources for image in images_in(path)]
    return arrange(images, pattern_of(job.groups), plate_map)


def _is_output(path: Path) -> bool:
    endings = (recipes.SUFFIX, *(kind.ending for kind in FILE_TYPES.values() if kind.ending))
    return path.name in SHARED_FILES or path.name.endswith(endings)


def run_batch(
    sources: Sequence[Path], job: Job, runner: Runner, experiment: Experiment | None = None
) -> Generator[Report, None, None]:
    """Yield each image's outcome. The tables and the report are written even after Ctrl-C.

    `experiment` is what `experiment_of` gave for these sources, if it was called already.
    """
    if sources and not any(source.exists() for source in sources):
        # A drive that is unplugged must not empty the tables.
        words = "it does not exist. The results are left as they were."
        yield from (Report(source, words, True, total=len(sources)) for source in sources)
        return
    images = (experiment or experiment_of(sources, job)).images
    settings = comparison_settings(job.groups)
    columns = (name for image in images for name in image.columns)
    require_columns(columns, settings.compare, settings.replicate)
    masks = find_masks(images, job.masks) if job.masks else {}
    with job.results.running():
        run = _Run(images, job, masks)
        try:
            yield from run.reports(runner)
        except (KeyboardInterrupt, GeneratorExit):
            runner.close()  # or workers would add results while the tables are written
            raise
        finally:
            run.keep_state()
            join_tables(job.results)


class _Run:
    """The images of one run, and what has become of them."""

    def __init__(
        self, images: Sequence[InputImage], job: Job, masks: Mapping[InputImage, Path]
    ) -> None:
        self._job, self._masks = job, masks
        self._results = results = job.results
        results.upgrade([image.file for image in images if image.is_first])
        self._stems = assign_stems(results, images, job.groups)
        self._name_counts = Counter(path.name for path in {image.path for image in images})
        self._state = LastRun([], len(images), job.provenance)
        self._first_with: dict[object, str] = {}  # the first result of each image's contents
        self._versions: set[tuple[str, ...]] = set()  # of the results for the tables, so far
        self._has_told_of_versions = False
        self._left_out = self._check_other_results()
        self._total = len(images) + len(self._left_out)
        self.keep_state()

    def keep_state(self) -> None:
        with locked(self._results.folder):
            self._results.mark_changed()
            self._results.report_notes.keep_last_run(self._state)

    def reports(self, runner: Runner) -> Iterator[Report]:
        job, to_make, corrected = self._job, [], []
        for image, stem in self._stems.items():
            task = Task(
                image.path, image.series, stem, file_set=image.file.file_set, columns=image.columns
            )
            task = replace(task, mask=self._masks.get(image))
            try:
                record = self._record_for(image, stem)
                words = _resume(stem, record, job) if record else None
                if record and words and record.mask_digest != task.mask_digest():
                    stands = self._results.is_protected(record)
                    words = (words[0], f"{words[1]} {_MASK_UNUSED}".strip()) if stands else None
                if record and words and job.has_regions_of(task, record):
                    if record.recipe.figure != job.export_recipe.figure:
                        corrected.append(task)  # its outlines stand, and its picture is redrawn
                        continue
                    plain = (image.name or image.path.stem) + image.ending
                    named = "" if stem == plain else f", as {stem}"
                    yield self._done(task, self._results.record(stem) or record, words, named)
                elif record and self._results.is_protected(record):
                    corrected.append(task)
                else:
                    if job.masks and not task.mask:
                        raise TopoTraceError(f"no mask in {job.masks} shares its name.")
                    job.require_room(stem)
                    shared = image.file.identity if image.series else None
                    to_make.append(replace(task, known_identity=shared))
            except TopoTraceError as error:
                yield self._failed(task, error)
        self.keep_state()
        if job.export_recipe.export.overlay:
            openers = [partial(task.open, job.axes, job.groups) for task in to_make]
            settle_contrast(self._results.folder, openers, runner)
        for task, outcome in _outcomes(to_make, job, runner):
            if isinstance(outcome, Exception):
                yield self._failed(task, outcome)
            elif outcome.corrected and not job.has_settings_of(outcome):
                corrected.append(task)  # since the run began
            else:
                yield self._made(task, outcome)
        for task, outcome in runner.map(partial(remeasure, job), corrected):
            if isinstance(outcome, Exception):
                yield self._failed(task, outcome)
            else:
                yield self._made(task, outcome)
        yield from self._update_scales(runner)
        yield from (replace(report, total=self._total) for report in self._left_out)

    def _update_scales(self, runner: Runner) -> Iterator[Report]:
        """Measure anew the results for the tables that are on an earlier scale. Yield failures."""
        results, records = self._results, self._results.records()
        stems = [
            stem
            for stem, record in records.items()
            if record.has_earlier_scale and not why_left_out(stem, record, self._state)
        ]
        for stem, outcome in runner.map(partial(update_scale, results), stems):
            if isinstance(outcome, Exception):
                source, words = results.source(records[stem]), f"not measured anew: {outcome}"
                yield Report(source, words, True, records[stem].series, self._total)

    def _check_other_results(self) -> list[Report]:
        """Find the results of images outside this run that the tables must leave out."""
        results, reports = self._results, []
        records, own = results.records(), set(self._stems.values())
        places = {image.path.resolve() for image in self._stems}
        for stem in (stem for stem in results.stems() if stem not in own):
            record = records.get(stem)
            source = results.source(record) if record else Path(stem)
            if record and (source in places or not _is_in_place(source, record)):
                is_part = record.reads_as_format_2 and record.series
                is_there = is_part and _is_in_place(source, record)
                self._state.outdated[stem] = _NO_LONGER_READ if is_there else _GONE
            elif record and record.pattern != pattern_of(self._job.groups):
                self._state.outdated[stem] = _OTHER_PATTERN
            is_sound = record and is_whole(results.record_path(stem), record)
            reason = why_left_out(stem, record, self._state) if record and is_sound else DAMAGED
            if record and not reason:
                self._versions.add(tuple(record.outlined_by))
            elif not results.has_files(stem):
                results.forget(stem)
            else:
                words = (
                    f"{reason}, so the tables leave out the result {stem}. To be rid of that, "
                    "move its files away."
                )
                failed = reason in (_GONE, DAMAGED)
                reports.append(Report(source, words, failed, record.series if record else None))
        return reports

    def _record_for(self, image: InputImage, stem: str) -> Record | None:
        """Return the record that was made from an image as it is now, if there is one."""
        results = self._results
        try:
            record = results.record(stem)
        except FileError as error:
            if stem not in results.stems():
                raise
            if results.has_files(stem):  # they may hold a correction
                raise TopoTraceError(
                    f"{DAMAGED}. To have its result made anew, move the files of {stem} away."
                ) from error
            results.forget(stem)
            return None
        if record is None or not record.files:
            return None
        protected = results.is_protected(record)
        self._state.outdated[stem] = _CHANGED  # which stands if the image cannot be read
        if not is_unchanged(record, image.file):
            if protected:
                raise TopoTraceError(
                    "it has changed since its result was corrected by hand. To have a new one "
                    f"made, move {', '.join(record.files)} away."
                )
            return None
        del self._state.outdated[stem]
        _relink(self._job, stem, record, image)
        return record

    def _made(self, task: Task, record: Record) -> Report:
        state = "corrected by hand" if record.corrected else ""
        report = self._done(task, record, (state, orientation_note(task.source) or ""))
        self.keep_state()  # for whoever writes the tables if this process is killed
        return report

    def _done(self, task: Task, record: Record, words: tuple[str, str], named: str = "") -> Report:
        """Report a result's counts, with a few words on its state and any sentences of note."""
        self._state.unreached -= 1
        self._state.outdated.pop(task.stem, None)
        contents = (record.identity.whole, record.series) if record.identity else task.stem
        twin = self._first_with.setdefault(contents, task.stem)
        state, note = words
        notes = [note, record.notes, "" if twin == task.stem else twin_note(twin)]
        self._versions.add(tuple(record.outlined_by))
        if len(self._versions) > 1 and not self._has_told_of_versions:
            notes.append(MIXED)
            self._has_told_of_versions = True
        line = ", ".join(filter(None, [record.describe_counts(), state])) + named
        line = ". ".join(filter(None, [line, " ".join(filter(None, notes))]))
        return Report(task.source, line, False, task.series, self._total, self._folder_of(task))

    def _folder_of(self, task: Task) -> str:
        if self._name_counts[task.source.name] < 2:
            return ""
        return task.columns.get("folder", task.source.parent.name)

    def _failed(self, task: Task, error: Exception) -> Report:
        words = str(error) or type(error).__name__
        if self._results.has_files(task.stem):
            words = f"{words.rstrip('.')}. The files of its earlier result stay."
        report = Report(task.source, words, True, task.series, self._total, self._folder_of(task))
        self._state.unreached -= 1
        self._state.failures.append((report.name, words))
        return report


def _is_in_place(source: Path, record: Record) -> bool:
    """Tell whether a result's image is still where it was last seen."""
    try:
        image, known = Input(source, file_set=record.file_set), record.identity
        return image.stamp == known.stamp or image.matches(known) if known else source.exists()
    except FileError:
        return False


def _resume(stem: str, record: Record, job: Job) -> tuple[str, str] | None:
    """Give the state of a result that stands, and any note on it. Return None if it needs work."""
    results = job.results
    if not (job.has_settings_of(record) and is_whole(results.record_path(stem), record)):
        return None
    protected = results.is_protected(record)
    altered = results.altered(record)
    edited = results.ledger(stem).foreign(altered)
    unfinished = [name for name in altered if name not in edited]  # deleted, or left by a crash
    outlines = stem + FILE_TYPES["geojson"].ending
    is_cut_short = outlines in unfinished and (results.folder / outlines).exists()
    if is_cut_short or (unfinished and not protected):
        return None
    notes = [_made_apart(stem, record, job), _MEASURED_ANEW if record.has_earlier_scale else ""]
    if edited:
        notes.append(
            f"Kept {', '.join(edited)}, which something else changed. The table has only "
            "the corrections that are made in the Batch dock."
        )
    return "corrected by hand" if protected else "already done", " ".join(filter(None, notes))


def _made_apart(stem: str, record: Record, job: Job) -> str:
    """Tell of a stack's result from before planes were linked, unless the job wants them apart."""
    if not record.predates_linking or link_of(job.groups) == "apart":
        return ""
    if not any(row["plane"] for row in read_rows(job.results.record_path(stem))):
        return ""
    how = "move its files away" if record.corrected else "give --link Z, T or TZ"
    return (
        f"An earlier version gave each plane its own ids. To have it made anew and linked, {how}."
    )


def _relink(job: Job, stem: str, record: Record, image: InputImage) -> None:
    """Note where an input is now, for the dock and the next run, and what its name now says."""
    results = job.results
    source, file = reference(image.path, results.folder), image.file
    identity = replace(record.identity, stamp=file.stamp) if record.identity else file.identity

    def relinked(old: Record) -> Record:
        placed = replace(old, source=source, series=image.series, identity=identity)
        pattern = pattern_of(job.groups)
        return replace(placed, columns=image.columns, pattern=pattern, file_set=file.file_set)

    if relinked(record) != record:
        with locked(results.folder):
            results.amend(stem, relinked(results.record(stem) or record))


def _outcomes(
    tasks: Sequence[Task], job: Job, runner: Runner
) -> Iterator[tuple[Task, Record | Exception]]:
    """Yield each task's outcome. Small images go first, and then fewer workers take larger ones.

    An image in tiles takes all the workers.
    """
    room = BYTES_PER_WORKER
    tiled: dict[Task, int] = {}
    while tasks:
        larger: dict[Task, int] = {}
        for task, outcome in runner.map(partial(job.run_whole, room=room), tasks):
            if isinstance(outcome, Demand):
                (tiled if outcome.tiled else larger)[task] = outcome.size
            else:
                yield task, outcome
        if tasks := list(larger):
            runner.reserve(room := max(larger.values()))
    for task, size in tiled.items():
        if size > room:
            runner.reserve(room := size)
        try:
            outcome = job.run_tiled(task, runner)
        except Exception as error:
            outcome = error
        yield task, outcome
