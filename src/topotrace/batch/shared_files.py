"""The files that cover a whole batch. Each is replaced, or kept, whatever becomes of the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from topotrace.batch.ownership import Ledger, drafting
from topotrace.io.files import replacing
from topotrace.metrics.measurements import Row
from topotrace.metrics.summary import ALL_CLASSES

TABLE, SUMMARY, REPORT = "measurements.csv", "summary.csv", "report.html"
INCOMPLETE = "TABLES_INCOMPLETE.txt"  # it says what the tables lack, while they lack anything
STACK_TABLES = {"objects.csv": "objects", "frames.csv": "frames"}  # as `StackTables` names them
COMPARISON, REPLICATES = "comparison.csv", "replicates.csv"
PLOTS, PLOT_ENDINGS = "plots", (".svg", ".png")  # a folder, and the files in it
_OWNERS = {TABLE: "table", SUMMARY: "summary", REPORT: "report"} | STACK_TABLES
_OWNERS |= {COMPARISON: "comparison", REPLICATES: "replicates"}
SHARED_FILES = (*_OWNERS, INCOMPLETE)


def ledger_of(folder: Path, name: str) -> Ledger:
    return Ledger(folder, _OWNERS[name])


@contextmanager
def rewriting(folder: Path, name: str) -> Iterator[Path]:
    """Give a path to write to, and move that in unless the file is foreign."""
    with drafting(folder) as drafts:
        with replacing(drafts / name) as partial:
            yield partial
        ledger_of(folder, name).move_in([drafts / name])


def with_empty_groups(
    summary: Iterable[Row], groups: Mapping[str, Iterable[str | None]]
) -> Iterator[Row]:
    """Add a count of 0 for each group that was looked for in an image and has no object there."""
    rows: dict[str, dict[str | None, list[Row]]] = {
        image: {group: [] for group in names} for image, names in groups.items()
    }
    classes: dict[str | None, dict[str, None]] = defaultdict(lambda: {ALL_CLASSES: None})
    for row in summary:
        rows[row["image"]].setdefault(row["group"], []).append(row)
        classes[row["group"]][row["class"]] = None
    for image, by_group in rows.items():
        for group, found in by_group.items():
            empty = {"image": image, "group": group}
            yield from found or (empty | {"class": name, "count": 0} for name in classes[group])
