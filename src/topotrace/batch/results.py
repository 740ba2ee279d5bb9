"""A folder of results, and the records that let a run resume.

An image's record is written last, so an image with a record is finished.
"""

import logging
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from topotrace.batch import migration
from topotrace.batch.inputs import Input
from topotrace.batch.ownership import HIDDEN, FilesKept, Ledger, digest_of, locked
from topotrace.batch.records import (
    FORMAT,
    NewerRecord,
    Record,
    copy_record,
    is_whole,
    read_header,
    read_rows,
    read_tables,
    record_of,
    write_record,
)
from topotrace.batch.report_notes import ReportNotes
from topotrace.batch.shared_files import INCOMPLETE, REPORT, TABLE, ledger_of
from topotrace.errors import FileError
from topotrace.io.files import reading, replacing, writing
from topotrace.jobs.analysis import Analysis
from topotrace.metrics.stacks import StackTables

logger = logging.getLogger(__name__)

_OUT_OF_DATE = (
    f"The tables and {REPORT} are out of date: results have changed since they were written.\n"
    "If no run or correction is under way, run the batch again or press Report in the Batch dock.\n"
)
RUN_DRAFTS, JOIN_DRAFTS = "run-", "join-"


class Results:
    """One run at a time may use a folder. It and the dock take turns to write, under `locked`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._records = self.folder / HIDDEN
        self._change = self._records / "last change"
        self.report_notes = ReportNotes(self.folder)

    def stems(self) -> list[str]:
        """List the results that have a record."""
        # macOS puts a "._" file beside each file on a disk that is not its own.
        paths = self._records.glob("*.json")
        return sorted(path.stem for path in paths if not path.name.startswith("._"))

    def record_path(self, stem: str) -> Path:
        return self._records / f"{stem}.json"

    def record(self, stem: str) -> Record | None:
        """Read a result's record in today's format, or return None if it has none."""
        with reading(self.record_path(stem)) as path:
            if not path.exists():
                return None
            header = read_header(path)
            if header["format"] < FORMAT:
                return migration.migrate(path, header)
            return record_of(header)

    def records(self) -> dict[str, Record]:
        """Return the records that can be read, by stem. One of a later version is an error."""
        records = {}
        for stem in self.stems():
            try:
                if record := self.record(stem):
                    records[stem] = record
            except NewerRecord:
                raise
            except FileError:
                continue
        return records

    def ledger(self, stem: str) -> Ledger:
        return Ledger(self.folder, f"segment/{stem}")

    def source(self, record: Record) -> Path:
        """Return the place where a result's image was last seen."""
        return (self.folder / record.source).resolve()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep other runs out, and clear up after one that was killed."""
        with locked(self.folder, "run", wait=0):
            self.clear_drafts(RUN_DRAFTS)
            yield

    def clear_drafts(self, prefix: str) -> None:
        for drafts in self._records.glob(f"{prefix}*/"):
            shutil.rmtree(drafts, ignore_errors=True)

    def upgrade(self, inputs: Sequence[Input] = ()) -> None:
        """Rewrite older records. Format 1's get their unchanged files, and images from `inputs`."""
        records = self.records()
        formats = {stem: read_header(self.record_path(stem))["format"] for stem in records}
        if 1 in formats.values() and (digest := digest_of(self.folder / TABLE)):
            with locked(self.folder), suppress(FileError), reading(self.folder / TABLE) as table:
                if migration.is_own_table(table, list(map(self.record_path, records))):
                    ledger_of(self.folder, TABLE).claim({TABLE: digest})
        for stem in (stem for stem in records if formats[stem] < FORMAT):
            with locked(self.folder):
                record, path = self.record(stem), self.record_path(stem)
                if record and formats[stem] == 1:
                    self.ledger(stem).claim(record.files)
                    unchanged = set(record.files) - set(self.altered(record))
                    self.report_notes.keep_thumbnail(stem, [self.folder / x for x in unchanged])
                if record and is_whole(path, record):
                    earlier = read_rows(path), *read_tables(path)
                    rows, *tables = (migration.migrate_rows(each, record) for each in earlier)
                    write_record(path, record, rows, StackTables(*tables))
                    logger.info("The record of %s is migrated.", stem)
        for stem in (stem for stem in records if inputs and not records[stem].identity):
            with locked(self.folder):
                if record := self.record(stem):
                    self.amend(stem, migration.with_input(self.record_path(stem), record, inputs))

    def has_files(self, stem: str) -> bool:
        """Tell whether any of the files that were written for a result is left."""
        return any((self.folder / name).exists() for name in self.ledger(stem).entries())

    def is_protected(self, record: Record) -> bool:
        """Tell whether a result is a person's correction of which any file is left."""
        return record.corrected and any((self.folder / name).exists() for name in record.files)

    def altered(self, record: Record) -> list[str]:
        """List the files that are missing, or are not those that the record's rows came with."""
        files = record.files.items()
        return [name for name, digest in files if digest_of(self.folder / name) != digest]

    def amend(self, stem: str, record: Record) -> None:
        """Change a record but not its rows. The caller holds the lock."""
        copy_record(self.record_path(stem), self.record_path(stem), record)

    def store(self, stem: str, record: Record, drafts: Sequence[Path], found: Analysis) -> None:
        """Move a result's files in, and then record it. The caller holds the lock."""
        self.mark_changed()
        files = record.files | self.ledger(stem).move_in(drafts)
        self.report_notes.keep_thumbnail(stem, [self.folder / draft.name for draft in drafts])
        record = replace(record, files=files, left_out=found.left_out)
        write_record(self.record_path(stem), record, found.rows, found.tables)

    def rename(self, stem: str, new: str) -> None:
        """Give a result and its files another stem. The old ones go once the new are whole."""
        with locked(self.folder):
            record, path = self.record(stem), self.record_path(stem)
            if record is None or self.record(new):
                raise FileError(f"Cannot give the result {stem} the name {new}.")
            own, ledger = self.ledger(stem).entries(), self.ledger(new)
            names = {name: new + name[len(stem) :] for name in record.files}
            if taken := ledger.foreign(names.values()):
                raise FilesKept(ledger.why_kept(taken))
            self.mark_changed()
            present = [name for name in names if (self.folder / name).exists()]
            for name in present:
                for digest in own.get(name, ()):
                    ledger.claim({names[name]: digest})
                with replacing(self.folder / names[name]) as partial:
                    shutil.copy2(self.folder / name, partial)
            with suppress(FileError):  # an overlay that somebody has replaced gives no thumbnail
                self.report_notes.keep_thumbnail(new, [self.folder / names[x] for x in present])
            files = {names[name]: digest for name, digest in record.files.items()}
            copy_record(path, self.record_path(new), replace(record, files=files))
            with writing(self.folder):
                for old in [path, *(self.folder / name for name in present)]:
                    old.unlink()
            self.ledger(stem).move_in([])

    def forget(self, stem: str) -> None:
        """Delete the record of a result that has no files left."""
        with locked(self.folder), writing(self.record_path(stem)):
            self.record_path(stem).unlink(missing_ok=True)

    def last_change(self) -> str | None:
        """Name the latest change that the tables lack, or return None if they are up to date."""
        with suppress(FileNotFoundError):
            return self._change.read_text("ascii", errors="replace")
        return None

    def mark_changed(self) -> None:
        """Say beside the tables that they are out of date. The caller holds the lock."""
        with writing(self.folder):
            self._change.write_text(uuid.uuid4().hex, "ascii")
            (self.folder / INCOMPLETE).write_text(_OUT_OF_DATE, "utf-8")

    def mark_joined(self, change: str | None, omissions: str) -> None:
        """Note that the tables hold all up to a change, and say beside them what they lack."""
        with locked(self.folder), writing(self.folder):
            if self.last_change() == change:
                self._change.unlink(missing_ok=True)
                if omissions:
                    (self.folder / INCOMPLETE).write_text(omissions, "utf-8", errors="replace")
                else:
                    (self.folder / INCOMPLETE).unlink(missing_ok=True)
