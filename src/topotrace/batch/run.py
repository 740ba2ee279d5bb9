"""A whole batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from topotrace.batch.corrections import OpenResult
from topotrace.batch.inputs import Input
from topotrace.batch.job import Job
from topotrace.batch.ownership import locked
from topotrace.batch.records import Record, reference
from topotrace.batch.results import Results
from topotrace.batch.runner import Runner
from topotrace.batch.stems import assign_stems, is_unchanged
from topotrace.batch.tiles import segment_tiled
from topotrace.errors import TopoTraceError
from topotrace.io.file_types import FILE_TYPES
from topotrace.io.images import image_files, open_image
from topotrace.words import counted


@dataclass(frozen=True)
class Report:
    """What became of one image."""

    source: Path
    words: str
    failed: bool = False


def find_inputs(paths: Sequence[Path]) -> list[Path]:
    """List the files given and the images in the folders given, once each, less our outputs."""
    found: dict[Path, Path] = {}
    for path in paths:
        is_folder = path.is_dir() and path.suffix.lower() != ".zarr"
        for file in image_files(path) if is_folder else [path]:
            if not file.name.endswith((FILE_TYPES["labels"].ending, FILE_TYPES["overlay"].ending)):
                found.setdefault(file.resolve(), file.absolute())
    if not found:
        raise TopoTraceError(f"No images were found in {', '.join(map(str, paths))}.")
    return list(found.values())


def run_batch(sources: Sequence[Path], job: Job, runner: Runner) -> Iterator[Report]:
    """Yield a report for each image as it finishes. The table is written even after Ctrl-C."""
    results = job.results
    tasks = []
    with results.running():
        try:
            for image, stem in assign_stems(results, [Input(path) for path in sources]).items():
                try:
                    if words := _resume(image, stem, job):
                        yield Report(image.path, words)
                    else:
                        job.require_room(stem)
                        tasks.append((image.path, stem))
                except TopoTraceError as error:
                    yield _failure(image.path, stem, results, error)
            for (source, stem), outcome in _outcomes(tasks, job, runner):
                if isinstance(outcome, Exception):
                    yield _failure(source, stem, results, outcome)
                else:
                    why = ", corrected by hand" if outcome.corrected else ""
                    yield Report(source, counted(outcome.objects, "object") + why)
        finally:
            results.write_table()


def _resume(image: Input, stem: str, job: Job) -> str | None:
    """Describe the result that an image already has, or return None if one must be made."""
    results = job.results
    if (record := results.record(stem)) is None or not record.files:
        return None
    protected = results.is_protected(record)
    if not is_unchanged(results, stem, record, image):
        if protected:
            raise TopoTraceError(
                "it has changed since its result was corrected by hand. To have a new one made, "
                f"move {', '.join(record.files)} away."
            )
        return None
    _relink(results, stem, record, image)
    if not (protected or job.has_settings_of(record)):
        return None
    altered = results.altered(record)
    edited = results.ledger(stem).foreign(altered)
    unfinished = [name for name in altered if name not in edited]  # deleted, or left by a crash
    if unfinished and not protected:
        return None
    outlines = stem + FILE_TYPES["geojson"].ending
    if outlines in unfinished and (results.folder / outlines).exists():
        result = OpenResult(results, stem)
        result.correct(result.regions)
        record = results.record(stem) or record
    words = counted(record.objects, "object")
    words += ", corrected by hand" if protected else ", already done"
    if stem != image.path.stem:
        words += f", as {stem}"
    if edited:
        words += (
            f". Kept {', '.join(edited)}, which something else changed. The table has only "
            "the corrections that are made in the Batch dock."
        )
    return words


def _relink(results: Results, stem: str, record: Record, image: Input) -> None:
    """Note where an input is now, so that the dock finds it and the next run knows it quickly."""
    source = reference(image.path, results.folder)
    if record.source != source or record.identity is None or record.identity.stamp != image.stamp:
        identity = (
            image.identity
            if record.identity is None
            else replace(record.identity, stamp=image.stamp)
        )
        with locked(results.folder):
            present = results.record(stem) or record
            results.amend(stem, replace(present, source=source, identity=identity))


def _failure(source: Path, stem: str, results: Results, error: Exception) -> Report:
    words = str(error) or type(error).__name__
    if (record := results.record(stem)) and record.files:
        words = f"{words.rstrip('.')}. Its earlier result stays, in the table too."
    return Report(source, words, failed=True)


def _outcomes(
    tasks: Sequence[tuple[Path, str]], job: Job, runner: Runner
) -> Iterator[tuple[tuple[Path, str], Record | Exception]]:
    """Yield each task's outcome. Small images take a worker each; a large one takes them all."""
    large = []
    for task, outcome in runner.map(job.run_whole, tasks):
        if outcome is None:
            large.append(task)
        else:
            yield task, outcome
    for source, stem in large:
        try:
            identity, image = Input(source).identity, open_image(source, job.axes)
            regions, rows = segment_tiled(source, image, job, runner)
            outcome = job.save(source, stem, identity, image, regions, rows)
        except Exception as error:
            outcome = error
        yield (source, stem), outcome
