"""The record of one image's result: a line of JSON, and then a line for each row of the table.

A row of a stack's further tables names its table.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from topotrace.batch.inputs import Identity
from topotrace.errors import FileError, TopoTraceError
from topotrace.io.file_sets import FileSet
from topotrace.io.files import reading, replacing
from topotrace.io.recipes import job_entries, unpack_job, unpack_recipe
from topotrace.jobs.groups import Group, Groups, link_of
from topotrace.metrics.measurements import Row
from topotrace.metrics.stacks import StackTables
from topotrace.parameters import Recipe
from topotrace.words import counted, counted_objects

FORMAT = 3
_KIND = "batch record"
_TABLE = "table"
_OF_A_JOB = ("group", "further_groups")
_UNUSED_STEPS = {
    "cut",
    "train",
    "figure",
    "experiment",
}  # their settings have no bearing on a result's rows


class NewerRecord(FileError):
    """A later version wrote the record, so this one must leave the folder alone."""


@dataclass(frozen=True)
class Record:
    """What one result was made from and with, and which files it has."""

    source: str  # relative to the folder where possible, so that both can move together
    identity: Identity | None  # None until a run has recognised the input of a format 1 record
    provenance: dict[str, Any]  # the recipe, model, axes and tile that made the result
    files: dict[str, str]  # each one's digest
    objects: int
    corrected: bool = False  # by a person, so that no run may replace it
    fingerprint: str = ""  # all that format 1 knew of the input
    series: str | None = None  # which of the file's images it is, if that has several
    next_id: int = 1  # a correction gives no lower one, which a deleted object may have had
    note: str = ""  # how the image is unlike the model's examples, if it is
    linking_note: str = ""  # why its planes were not linked as might be expected
    quality_note: str = ""  # that the run's outlines are probably poor, if they are
    outlined_by: list[str] = field(default_factory=list)  # several, if groups were added later
    # Before format 3, the outlines did not say which of their classes a rule had given.
    marks_ruled_classes: bool = True
    reads_as_format_2: bool = False  # its outlines lie on the series and planes that 0.2.0 read
    has_earlier_scale: bool = False  # its rows must be measured anew before they join today's
    columns: dict[str, str] = field(default_factory=dict)  # its condition, well and so on
    pattern: str | None = None  # by which the last run that met its image read the names
    file_set: FileSet | None = None  # the files that the pattern joined, if it did
    mask_digest: str | None = None  # of the label image that its objects came from
    region_digests: dict[str, str | None] = field(default_factory=dict)  # of drawn regions' files
    left_out: int = 0  # objects that have outlines and, because of a filter, no rows
    # These two follow from the rows, so that neither a list nor a check has to guess at them.
    counts: list[list[Any]] = field(default_factory=list)  # each is a group, a class and a number
    lines: int | None = None  # after the first; unknown before format 3

    @property
    def notes(self) -> str:
        """All that a reader of its numbers should be told."""
        quality_note = "" if self.corrected else self.quality_note
        left_out = f"Filters left out {counted(self.left_out, 'object')}." if self.left_out else ""
        return " ".join(filter(None, [self.note, quality_note, left_out, self.linking_note]))

    def describe_counts(self, with_classes: bool = False) -> str:
        """Say how many objects each group has, as in "50 objects, 50 cells"."""
        groups: dict[str | None, Counter[str | None]] = {}
        for group, name, number in self.counts:
            groups.setdefault(group, Counter())[name] = number
        parts = []
        for group, classes in groups.items():
            total = classes.total()
            named = ", ".join(f"{classes[name]} {name}" for name in sorted(filter(None, classes)))
            parts.append(
                counted_objects(total, group) + (f" ({named})" if with_classes and named else "")
            )
        return ", ".join(parts) or counted(0, "object")

    def was_made_by(self, job: dict[str, Any]) -> bool:
        """Compare with a job's provenance by value, so that a new version alone changes nothing."""
        try:
            # Planes were once always apart, and such a result stands unless an axis is named.
            stands = self.predates_linking and link_of(unpack_job(job)) in ("auto", "apart")
            unused = _UNUSED_STEPS | ({"stack"} if stands else set())
            return _what_matters(self.provenance, unused) == _what_matters(job, unused)
        except (TopoTraceError, ValueError):
            return False

    @property
    def recipe(self) -> Recipe:
        """The settings that made the result. Those added since then have their defaults."""
        return unpack_recipe(self.provenance) if self.provenance else Recipe()

    @property
    def predates_linking(self) -> bool:
        """Whether it is from a version that gave each plane its own ids, whatever the axes."""
        return "stack" not in self.provenance.get("recipe", {})

    @property
    def groups(self) -> Groups:
        """The job that made the result, without its models."""
        return unpack_job(self.provenance) if self.provenance else {None: Group()}

    @property
    def facts(self) -> dict[str, Any]:
        """The model, axes and tile that made the result, and what else its job has."""
        facts = {name: self.provenance.get(name) for name in ("model", "axes", "tile")}
        return facts | {
            name: self.provenance[name] for name in _OF_A_JOB if name in self.provenance
        }


def _what_matters(made_by: dict[str, Any], unused: set[str]) -> list[Any]:
    """Return all of a provenance that bears on the result, with today's defaults filled in."""
    job = unpack_job(made_by)
    groups = [
        (name, entry.get("model"), job[name].recipe.model_dump(exclude=unused))
        for name, entry in job_entries(made_by).items()
    ]
    return [made_by.get("axes"), made_by.get("tile"), groups]


def reference(source: Path, folder: Path) -> str:
    """Say where an input is, in a way that every operating system reads."""
    source, folder = source.resolve(), folder.resolve()
    same_drive = source.anchor == folder.anchor
    return Path(os.path.relpath(source, folder) if same_drive else source).as_posix()


def read_header(path: Path) -> dict[str, Any]:
    """Read a record's first line. That of format 1 names neither its kind nor its format."""
    with reading(path), path.open(encoding="utf-8") as file:
        header = {"kind": _KIND, "format": 1} | json.loads(file.readline())
        if header["kind"] != _KIND:
            raise ValueError("it is not a batch record")
        if header["format"] > FORMAT:
            raise NewerRecord(f"Cannot read {path}: it is from a newer TopoTrace.")
        return header


def record_of(header: dict[str, Any]) -> Record:
    """Return the record that a header of format 2 or later holds."""
    fields = {name: value for name, value in header.items() if name not in ("kind", "format")}
    if fields["identity"]:
        fields["identity"] = Identity(**fields["identity"])
    if joined := fields.get("file_set"):
        tuples = {name: tuple(joined[name]) for name in ("files", "channels")}
        fields["file_set"] = FileSet(**joined | tuples)
    return Record(**fields)


def is_whole(path: Path, record: Record) -> bool:
    """Tell whether all of a record's rows are there."""
    try:
        with path.open(encoding="utf-8") as file:
            ids = [json.loads(line)["id"] for line in islice(file, 1, None)]
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return record.lines in (None, len(ids)) and len(set(ids)) == record.objects


def read_rows(path: Path, table: str | None = None) -> Iterator[Row]:
    """Yield a record's rows of the planes' table, or of one of the `StackTables` by its name."""
    with reading(path), path.open(encoding="utf-8") as file:
        file.readline()
        yield from (row for row in map(json.loads, file) if row.pop(_TABLE, None) == table)


def read_tables(path: Path) -> StackTables:
    """Return a record's tables of linked objects."""
    return StackTables(*(list(read_rows(path, table)) for table in StackTables._fields))


def write_record(path: Path, record: Record, rows: Sequence[Row], tables: StackTables) -> None:
    """Write a record with its rows, whole or not at all."""
    further = [{_TABLE: name} | row for name, own in tables._asdict().items() for row in own]
    record = replace(record, counts=count_objects(rows), lines=len(rows) + len(further))
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(_header(record))
        file.writelines(json.dumps(row) + "\n" for row in (*rows, *further))


def copy_record(path: Path, target: Path, record: Record) -> None:
    """Write a record with the rows that `path` has, be they whole or not."""
    with reading(path):
        rows = path.read_bytes().partition(b"\n")[2]
    with replacing(target) as partial:
        partial.write_bytes(_header(record).encode() + rows)


def _header(record: Record) -> str:
    return json.dumps({"kind": _KIND, "format": FORMAT} | asdict(record)) + "\n"


def count_objects(rows: Iterable[Row]) -> list[list[Any]]:
    """List each group and class with the number of its objects."""
    objects = {row["id"]: (row.get("group"), row.get("class")) for row in rows}
    return [[*kind, number] for kind, number in Counter(objects.values()).items()]
