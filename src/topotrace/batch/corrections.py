"""A person's corrections to one result, which beat any run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from topotrace.batch.contrast import contrast_of
from topotrace.batch.inputs import Input, open_recorded
from topotrace.batch.ownership import FilesKept, digest_of, drafting, locked
from topotrace.batch.reading import as_job_reads
from topotrace.batch.records import Record, read_rows
from topotrace.batch.results import Results
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.io.exports import export, export_paths
from topotrace.io.file_types import FILE_TYPES
from topotrace.io.images import ImageFile
from topotrace.io.objects import OverlayStyle
from topotrace.io.regions import read_found
from topotrace.jobs.analysis import analyse, ruled_classes


class OpenResult:
    """A result as it was when it was opened: its folder, stem, settings, image and regions."""

    def __init__(self, results: Results, stem: str) -> None:
        if (record := results.record(stem)) is None or not record.files:
            raise TopoTraceError(f"{stem} has no result.")
        self.results = results
        self.stem = stem
        self.record = record
        self.source = results.source(record)
        file, known = Input(self.source, file_set=record.file_set), record.identity
        if known and not (file.matches(known) or file.matches_own_file(known)):
            raise TopoTraceError(f"{self.source} has changed since its result was made.")
        self.groups = record.groups
        self.image = self._image_of(record)
        outlines = results.folder / self._outlines
        self._opened = self._seen = digest_of(outlines)
        self.regions = read_found(outlines).regions_on(self.image)
        self.next_id = _next_id(self.regions, record.next_id)
        if not record.marks_ruled_classes:
            path = results.record_path(stem)
            ruled = ruled_classes(read_rows(path), read_rows(path, "objects"), self.groups)
            self.regions = [
                each.with_attributes(ruled_category=ruled.get(each.label)) for each in self.regions
            ]

    @property
    def _outlines(self) -> str:
        return self.stem + FILE_TYPES["geojson"].ending

    def open_image(self, axes: str | None, record: Record | None = None) -> ImageFile:
        """Open the image with the planes that the outlines were made on."""
        record = record or self.record
        source = self.results.source(record)
        return open_recorded(source, axes, record.series, record.reads_as_format_2, record.file_set)

    def correct(self, regions: Sequence[Region]) -> list[str]:
        """Replace the result and its rows. Return a sentence on any files that had to be kept.

        Its latest job measures and classes it, but a person's classes stay. No other result is
        read: the batch's tables are marked as out of date until `write_tables` is called.
        """
        # A run may have replaced the outlines since, but these are the ones that were opened.
        return self._store(regions, replace(self._present(), outlined_by=self.record.outlined_by))

    def measure_anew(
        self, regions: Sequence[Region], made_by: dict[str, Any], added_by: Sequence[str] = ()
    ) -> list[str]:
        """Measure and class the outlines by another job, unless they have changed meanwhile.

        `added_by` names the version that outlined any new groups.
        """
        versions = list(dict.fromkeys([*self.record.outlined_by, *added_by]))
        record = replace(self.record, provenance=made_by, outlined_by=versions)
        return self._store(regions, record, only_if_unchanged=True)

    def _store(
        self, regions: Sequence[Region], record: Record, only_if_unchanged: bool = False
    ) -> list[str]:
        results, stem, outlines = self.results, self.stem, self._outlines
        if self.record.identity is None:  # format 1 did not say which files are its own
            results.upgrade()
        ledger, groups = results.ledger(stem), record.groups
        recipe = record.recipe.with_options(geojson=True, measurements=False)
        is_as_opened = (record.provenance, record.source) == (
            self.record.provenance,
            self.record.source,
        )
        image = self.image if is_as_opened else self._image_of(record)
        found = analyse(regions, image, groups)
        regions, rows, tables = found
        self.next_id = _next_id(regions, self.next_id)
        with drafting(results.folder) as folder:
            export(
                folder / stem,
                image,
                regions,
                rows,
                recipe,
                groups=groups,
                tables=tables,
                even_if_empty=groups,
                style=OverlayStyle(recipe.figure, contrast_of(results.folder, image)),
                **record.facts,
            )
            names = {*groups, *(each.group for each in regions)}
            drafts = export_paths(folder / stem, recipe, names, image, regions)
            with locked(results.folder):
                present, digest = self._present(), digest_of(results.folder / outlines)
                if self.stem != stem or (only_if_unchanged and digest != self._opened):
                    raise TopoTraceError(f"{stem} changed while it was being saved. Try again.")
                # Another program's edits may be replaced if the person started from them.
                if digest and digest == self._seen and not only_if_unchanged:
                    ledger.claim({outlines: digest})
                kept = ledger.foreign(draft.name for draft in drafts)
                if outlines in kept:
                    raise FilesKept(
                        ledger.why_kept([outlines])
                        if only_if_unchanged
                        else "The correction is not saved: another program has changed "
                        f"{results.folder / outlines}. Move that file away, or remove this "
                        "image's layer."
                    )
                # Marked first, so that no run replaces a correction that a crash cut short.
                corrected = present.corrected or not only_if_unchanged
                if results.record_path(stem).exists() and corrected != present.corrected:
                    results.amend(stem, replace(present, corrected=True))
                record = replace(
                    present,
                    provenance=record.provenance,
                    outlined_by=record.outlined_by,
                    files=dict.fromkeys(kept, ""),
                    objects=len({row["id"] for row in rows}),
                    corrected=corrected,
                    has_earlier_scale=False,
                    next_id=self.next_id,
                    marks_ruled_classes=True,
                )
                results.store(stem, record, [d for d in drafts if d.name not in kept], found)
                self._seen = None
        return [ledger.why_kept(kept)] if kept else []

    def _image_of(self, record: Record) -> ImageFile:
        image = self.open_image(record.facts["axes"], record)
        return as_job_reads(image, record.groups)

    def _present(self) -> Record:
        """Return the result's record as it is now. A run may have given it a new job or name."""
        present = self.results.record(self.stem)
        if present and self._is_of_this_image(present):
            return present
        for stem, record in self.results.records().items():
            if self._is_of_this_image(record):
                self.stem = stem
                return record
        if present:
            raise TopoTraceError(
                f"The correction is not saved: {self.stem} is now the result of another image."
            )
        return self.record

    def _is_of_this_image(self, record: Record) -> bool:
        if not (record.identity and self.record.identity):
            return record.fingerprint == self.record.fingerprint
        is_renamed = record.reads_as_format_2 and record.files == self.record.files
        is_series = is_renamed or self.record.series in (None, record.series)
        return is_series and record.identity.whole == self.record.identity.whole


def _next_id(regions: Sequence[Region], least: int) -> int:
    return max([least, *((region.label or 0) + 1 for region in regions)])
