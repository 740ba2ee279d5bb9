"""The objects of a folder of results, most doubtful first."""

from contextlib import suppress
from typing import NamedTuple

from topotrace.batch.records import read_rows
from topotrace.batch.results import Results
from topotrace.errors import FileError


class DoubtfulObject(NamedTuple):
    """An object of one result, and how likely it is to need correcting."""

    stem: str
    label: int
    doubt: float


def most_doubtful(results: Results) -> list[DoubtfulObject]:
    """List the objects that have a doubt, worst first. Only the saved rows are read.

    An object on several planes is listed once, with its greatest doubt. What a person drew or
    corrected has a doubt of 0, and is left out.
    """
    doubts: dict[tuple[str, int], float] = {}
    last_run = results.report_notes.last_run()
    for stem in (stem for stem in results.records() if stem not in last_run.outdated):
        with suppress(FileError):  # the tables tell of a damaged record
            for row in read_rows(results.record_path(stem)):
                if row.get("doubt"):
                    key = stem, row["id"]
                    doubts[key] = max(row["doubt"], doubts.get(key, 0.0))
    objects = [DoubtfulObject(stem, label, doubt) for (stem, label), doubt in doubts.items()]
    return sorted(objects, key=lambda each: -each.doubt)
