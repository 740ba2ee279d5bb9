"""Tables as CSV that spreadsheets open rightly."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from topotrace.io.objects import Contents
from topotrace.metrics.measurements import Row
from topotrace.metrics.summary import summarise


def as_text(value: Any) -> Any:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@", "'"))
    return f"'{value}" if risky else value


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def columns_of(rows: Iterable[Row]) -> list[str]:
    """List the columns that any of the rows has, in the order in which they appear."""
    return list(dict.fromkeys(name for row in rows for name in row)) or ["id"]


def write_measurements(path: Path, contents: Contents) -> None:
    """Write the rows of an export."""
    write_table(path, columns_of(contents.rows), contents.rows)


def write_objects(path: Path, contents: Contents) -> None:
    """Write a row for each whole solid or track."""
    write_table(path, columns_of(contents.tables.objects), contents.tables.objects)


def write_frames(path: Path, contents: Contents) -> None:
    """Write a row for each solid in each frame."""
    write_table(path, columns_of(contents.tables.frames), contents.tables.frames)


def write_summary(path: Path, contents: Contents) -> None:
    """Write the counts, shares and means of an export's objects, by group and class."""
    rows = summarise(contents.tables.objects or contents.rows)
    write_table(path, columns_of(rows) if rows else ["count"], rows)


def write_table(
    path: Path, columns: Sequence[str], rows: Iterable[Row], encoding: str = "utf-8-sig"
) -> None:
    """Write rows as CSV. The byte order mark is how Excel knows that µ and accents are UTF-8."""
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, columns)
        writer.writerow({name: as_text(name) for name in columns})
        writer.writerows({name: as_text(value) for name, value in row.items()} for row in rows)
