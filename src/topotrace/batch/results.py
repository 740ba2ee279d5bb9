"""A folder of results, and the records that let a run resume.

An image's record is written last, so an image with a record is finished.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from topotrace.io.files import reading, replacing
from topotrace.io.tables import columns_of, write_table
from topotrace.metrics.measurements import Row

TABLE = "measurements.csv"


@dataclass(frozen=True)
class Record:
    source: str  # relative to the folder where possible, so that both can move together
    fingerprint: str  # of the image and of all the settings
    files: list[str]
    objects: int
    corrected: bool = False  # by a person, so that no run may replace it


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._records = self.folder / ".topotrace"

    def stems(self) -> list[str]:
        return sorted(path.stem for path in self._records.glob("*.json"))

    def record(self, stem: str) -> Record | None:
        try:
            with (self._records / f"{stem}.json").open(encoding="utf-8") as file:
                return Record(**json.loads(file.readline()))
        except (OSError, ValueError, TypeError):
            return None

    def source(self, record: Record) -> Path:
        return (self.folder / record.source).resolve()

    def reference(self, source: Path) -> str:
        source = source.resolve()
        same_drive = source.anchor == self.folder.anchor
        return os.path.relpath(source, self.folder.resolve()) if same_drive else str(source)

    def is_done(self, stem: str, fingerprint: str) -> bool:
        record = self.record(stem)
        if record is None or not (record.corrected or record.fingerprint == fingerprint):
            return False
        return record.corrected or all((self.folder / name).exists() for name in record.files)

    def forget(self, stem: str) -> None:
        """Mark an image unfinished, but keep its claim on the stem; and remove what it had."""
        if record := self.record(stem):
            self.write(stem, Record(record.source, "", [], 0), [])
            for name in record.files:
                (self.folder / Path(name).name).unlink(missing_ok=True)

    def write(self, stem: str, record: Record, rows: Sequence[Row]) -> None:
        with (
            replacing(self._records / f"{stem}.json") as partial,
            partial.open("w", encoding="utf-8") as file,
        ):
            for line in (asdict(record), *rows):
                file.write(json.dumps(line) + "\n")

    def assign_stems(self, sources: Sequence[Path]) -> dict[Path, str]:
        """An image keeps the stem that it had here before, and no two ever share one."""
        owners = {
            stem: self.source(record) for stem in self.stems() if (record := self.record(stem))
        }
        known = {source: stem for stem, source in owners.items()}
        taken, stems = {stem.casefold() for stem in owners}, {}
        uses = Counter(source.stem.casefold() for source in sources)
        for source in sources:
            stem = known.get(source.resolve())
            if stem is None:
                flat = source.name.replace(".", "_")
                digest = hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:8]
                names = [source.stem, f"{source.resolve().parent.name}_{flat}", f"{flat}_{digest}"]
                stem = next(
                    n
                    for n in names[uses[source.stem.casefold()] > 1 :]
                    if n.casefold() not in taken
                )
            taken.add(stem.casefold())
            stems[source] = stem
        return stems

    def write_table(self) -> Path:
        """One table of every finished image, read a row at a time."""
        with replacing(self.folder / TABLE) as partial:
            write_table(partial, columns_of(self._rows()), self._rows())
        return self.folder / TABLE

    def _rows(self) -> Iterator[Row]:
        for stem in self.stems():
            with (
                reading(self._records / f"{stem}.json") as path,
                path.open(encoding="utf-8") as file,
            ):
                file.readline()
                yield from ({"image": stem} | json.loads(line) for line in file)
