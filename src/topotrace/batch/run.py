"""A whole batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from topotrace.batch.job import Job
from topotrace.batch.runner import Runner
from topotrace.batch.tiles import segment_tiled
from topotrace.errors import TopoTraceError
from topotrace.io.exports import ENDINGS
from topotrace.io.images import image_files, open_image
from topotrace.words import counted


@dataclass(frozen=True)
class Report:
    source: Path
    words: str
    failed: bool = False


def inputs(paths: Sequence[Path]) -> list[Path]:
    """The files given and the images directly in the folders given, once each, less our outputs."""
    found: dict[Path, Path] = {}
    for path in paths:
        is_folder = path.is_dir() and path.suffix.lower() != ".zarr"
        for file in image_files(path) if is_folder else [path]:
            if not file.name.endswith((ENDINGS["labels"], ENDINGS["overlay"])):
                found.setdefault(file.resolve(), file.absolute())
    if not found:
        raise TopoTraceError(f"No images were found in {', '.join(map(str, paths))}.")
    return list(found.values())


def run_batch(sources: Sequence[Path], job: Job, runner: Runner) -> Iterator[Report]:
    """Yield a report for each image as it finishes. The table is written even after Ctrl-C."""
    results, tasks = job.results, []
    try:
        for source, stem in results.assign_stems(sources).items():
            record = results.record(stem)
            if record and results.is_done(stem, job.fingerprint(source)):
                why = "corrected by hand" if record.corrected else "already done"
                yield Report(source, f"{counted(record.objects, 'object')}, {why}")
            else:
                tasks.append((source, stem))
        for (source, stem), outcome in _outcomes(tasks, job, runner):
            if isinstance(outcome, Exception):
                results.forget(stem)  # what other settings made must not pass for this run's
                yield Report(source, str(outcome) or type(outcome).__name__, failed=True)
            else:
                yield Report(source, counted(outcome, "object"))
    finally:
        results.write_table()


def _outcomes(
    tasks: Sequence[tuple[Path, str]], job: Job, runner: Runner
) -> Iterator[tuple[tuple[Path, str], int | Exception]]:
    """Small images take a worker each; then each large one takes them all."""
    large = []
    for task, outcome in runner.map(job.whole, tasks):
        if outcome is None:
            large.append(task)
        else:
            yield task, outcome
    for source, stem in large:
        try:
            fingerprint, image = job.fingerprint(source), open_image(source, job.axes)
            outcome = job.save(
                source, stem, image, *segment_tiled(source, image, job, runner), fingerprint
            )
        except Exception as error:
            outcome = error
        yield (source, stem), outcome
