"""The tables and the report of a whole batch, joined from the records of its present job."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from topotrace.batch.comparing import (
    Plot,
    comparison_of,
    draw_plots,
    experiment_in,
    keep_images,
    publish_plots,
)
from topotrace.batch.findings import Findings
from topotrace.batch.ownership import HIDDEN, drafting, locked
from topotrace.batch.records import Record, is_whole, read_rows
from topotrace.batch.remeasuring import update_scale
from topotrace.batch.report import omissions, write_report
from topotrace.batch.report_notes import LastRun
from topotrace.batch.results import JOIN_DRAFTS, Results
from topotrace.batch.shared_files import (
    COMPARISON,
    REPLICATES,
    STACK_TABLES,
    SUMMARY,
    TABLE,
    ledger_of,
    rewriting,
    with_empty_groups,
)
from topotrace.batch.versions import version_note
from topotrace.errors import FileError, TopoTraceError
from topotrace.io.recipes import job_entries
from topotrace.io.tables import columns_of, write_table
from topotrace.jobs.groups import Groups
from topotrace.metrics.comparison import Comparison, ImageData, image_data
from topotrace.metrics.measurements import Row
from topotrace.metrics.summary import summarise

DAMAGED = "its record is damaged"
OTHER_JOB = "it was made with other settings than the last run's"
EARLIER_SCALE = "an earlier version measured it on another scale, and it is not yet measured anew"


def write_tables(results: Results) -> None:
    """Measure anew the results that are on an earlier scale, and join the tables."""
    for stem, record in results.records().items():
        if record.has_earlier_scale:
            with suppress(TopoTraceError):  # the tables then say that they leave it out
                update_scale(results, stem)
    join_tables(results)


def join_tables(results: Results) -> None:
    """Write the tables and the report, a row at a time. Corrections need not wait for this.

    If one of the files cannot be replaced, the others still are, and then this raises.
    """
    with locked(results.folder, "join"):
        results.clear_drafts(JOIN_DRAFTS)
        results.upgrade()
        with drafting(results.folder, JOIN_DRAFTS) as copies:
            change, last_run = results.last_change(), results.report_notes.last_run()
            joined = _Joined(results, last_run, copies)
            errors = []
            for write in joined.writers():
                try:
                    write()
                except TopoTraceError as error:
                    errors.append(str(error))
        if errors:
            raise FileError(" ".join(dict.fromkeys(errors)))
        lines = []
        for heading, reasons in omissions(joined.findings, last_run):
            lines += [f"{heading}\n", *(f"  {name}: {why}\n" for name, why in reasons)]
        results.mark_joined(change, "".join(lines))


def why_left_out(stem: str, record: Record, last_run: LastRun) -> str | None:
    """Say why a result does not belong in the tables, or return None if it does."""
    if stem in last_run.outdated:
        return last_run.outdated[stem]
    if last_run.job and not record.was_made_by(last_run.job):
        return OTHER_JOB
    return None


def twin_note(twin: str) -> str:
    return f"Its file is identical to that of {twin}, and both are counted."


class _Joined:
    """This reads copies of the records, which no correction changes between two passes."""

    def __init__(self, results: Results, last_run: LastRun, copies: Path) -> None:
        self._folder, self._copies = results.folder, copies
        self._records: dict[str, Record] = {}
        self._blank_columns: dict[str, str] = {}
        self._settings = experiment_in(last_run)
        self._plots: list[Plot] = []
        self.findings = Findings()
        first_with: dict[object, str] = {}
        is_mixed = len({x.has_earlier_scale for x in results.records().values() if x.objects}) > 1
        for stem in results.stems():
            try:
                with locked(results.folder):
                    if (record := results.record(stem)) is None:
                        continue
                    shutil.copyfile(results.record_path(stem), copies / stem)
            except FileError:
                self.findings.left_out[stem] = DAMAGED
                continue
            reason = why_left_out(stem, record, last_run)
            if is_mixed and record.has_earlier_scale:
                reason = reason or EARLIER_SCALE
            if reason or not is_whole(copies / stem, record):
                self.findings.left_out[stem] = reason or DAMAGED
                continue
            contents = (record.identity.whole, record.series) if record.identity else stem
            if (twin := first_with.setdefault(contents, stem)) != stem:
                record = replace(record, note=f"{record.note} {twin_note(twin)}".strip())
            self._records[stem] = record
            self._blank_columns |= dict.fromkeys(record.columns, "")
            self.findings.add(stem, record, _job_of(record), self._object_rows(stem))

    def writers(self) -> Iterator[Callable[[], None]]:
        yield partial(self._write_rows, TABLE, None)
        yield from (partial(self._write_stack_table, name) for name in STACK_TABLES)
        yield self._write_summary
        yield partial(self._write_comparison, COMPARISON, Comparison.rows)
        yield partial(self._write_comparison, REPLICATES, Comparison.replicate_rows)
        yield self._write_plots
        yield lambda: write_report(self._folder, self.findings, self._comparison, self._plots)

    def _write_rows(self, name: str, table: str | None) -> None:
        self._write(name, columns_of(self._rows(table)), self._rows(table))

    def _write(self, name: str, columns: list[str], rows: Iterable[Row]) -> None:
        with rewriting(self._folder, name) as path:
            write_table(path, columns, rows)

    def _write_stack_table(self, name: str) -> None:
        """Write a table of linked objects or, if no result has any now, take ours away."""
        if any(self._rows(STACK_TABLES[name])):
            self._write_rows(name, STACK_TABLES[name])
        elif (ledger := ledger_of(self._folder, name)).entries():
            ledger.move_in([])

    @cached_property
    def _summary(self) -> list[Row]:
        groups = {stem: list(_job_of(record)) for stem, record in self._records.items()}
        rows = ({"image": stem} | row for stem in groups for row in self._object_rows(stem))
        summary = list(with_empty_groups(summarise(rows), groups))
        return [self._columns(row["image"]) | row for row in summary]

    def _write_summary(self) -> None:
        summary = self._summary
        notes = {stem: self._note_on(record) for stem, record in self._records.items()}
        if any(notes.values()):
            summary = [row | {"note": notes[row["image"]]} for row in summary]
        self._write(SUMMARY, columns_of(summary), summary)

    @cached_property
    def _comparison(self) -> Comparison | None:
        images: list[ImageData] = []
        if self._blank_columns or self._settings.compare:
            summaries, count = defaultdict(list), len(self._records)
            for row in self._summary:
                summaries[row["image"]].append(row)
            images = [
                image_data(stem, record.columns, summaries[stem], self._object_rows(stem), count)
                for stem, record in self._records.items()
            ]
        keep_images(self._folder, images)
        return comparison_of(images, self._settings)

    def _write_comparison(self, name: str, rows_of: Callable[[Comparison], list[Row]]) -> None:
        if self._comparison:
            rows = rows_of(self._comparison)
            self._write(name, columns_of(rows), rows)
        elif (ledger := ledger_of(self._folder, name)).entries():
            ledger.move_in([])

    def _write_plots(self) -> None:
        try:
            if self._comparison:
                drafts = self._copies / HIDDEN  # no result has this name
                self._plots = draw_plots(self._comparison, self._settings.plot, drafts)
        finally:  # no plot of earlier numbers may stay
            publish_plots(self._folder, self._plots)

    def _note_on(self, record: Record) -> str:
        version = version_note(record.outlined_by) if len(self.findings.versions) > 1 else ""
        return f"{record.notes} {version}".strip()

    def _rows(self, table: str | None) -> Iterator[Row]:
        for stem in self._records:
            columns = self._columns(stem)
            yield from (columns | row for row in read_rows(self._copies / stem, table))

    def _columns(self, stem: str) -> Row:
        """Return an image's name, condition and so on. Those that only others have are blank."""
        return {"image": stem} | self._blank_columns | self._records[stem].columns

    def _object_rows(self, stem: str) -> Iterable[Row]:
        """Return a row for each of a result's objects, be it a solid, a track or flat."""
        path = self._copies / stem
        return list(read_rows(path, "objects")) or read_rows(path)


def _job_of(record: Record) -> Groups:
    """Return a result's job as far as words need it, or none if this version cannot read it."""
    try:
        groups, entries = record.groups, job_entries(record.provenance)
    except (TopoTraceError, ValueError):
        return {}
    # A record has only a model's digest, which is enough to say that there was one.
    return {name: replace(groups[name], model=entries[name].get("model")) for name in groups}
