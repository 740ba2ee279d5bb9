"""napari's CSV of shapes. It ignores the columns that we add for an object's fields."""

import csv
from contextlib import suppress
from itertools import count, groupby
from pathlib import Path

import numpy as np

from topotrace.curves.paths import from_vertices, to_vertices
from topotrace.io.objects import Contents, Found, objects_of
from topotrace.io.tables import from_text, write_table

_ROWS_LEFT = "rows-left"  # it counts down to 0, which a file that was cut short does not reach


def write_shapes_csv(path: Path, contents: Contents) -> None:
    """Write a row for each vertex of each piece."""
    pieces = [piece for pieces in objects_of(contents.regions) for piece in pieces]
    axes = [f"axis-{axis}" for axis in range(2 + max((len(p.plane) for p in pieces), default=0))]
    own_columns = {"id": "label", "name": "name", "class": "category"}
    if any(piece.group or piece.parent for piece in pieces):
        own_columns |= {"group": "group", "parent": "parent"}
    if any(piece.mother for piece in pieces):
        own_columns["mother"] = "mother"
    if any(piece.ruled_category for piece in pieces):
        own_columns |= {"ruled_class": "ruled_category"}
    paths = [to_vertices(piece) for piece in pieces]
    rows_left = count(sum(map(len, paths)) - 1, -1)
    rows = (
        {"index": index, "shape-type": "polygon", "vertex-index": number}
        | dict(zip(axes, vertex, strict=True))
        | {column: getattr(piece, field) for column, field in own_columns.items()}
        | {_ROWS_LEFT: next(rows_left)}
        for index, piece in enumerate(pieces)
        for number, vertex in enumerate(paths[index].tolist())
    )
    columns = ["index", "shape-type", "vertex-index", *axes, *own_columns]
    columns += [_ROWS_LEFT] if pieces else []
    write_table(path, columns, rows, encoding="utf-8")  # napari cannot skip a byte order mark


def _read_rows(path: Path) -> tuple[list[dict[str, str]], list[str]]:
    """Return the rows, and the names of the columns of coordinates."""
    with path.open(newline="", encoding="utf-8-sig") as file:
        header = file.readline()
        # A spreadsheet in a language with decimal commas saves with semicolons.
        separator = max(",;\t", key=header.count)
        columns = [
            name.strip().lower() for name in next(csv.reader([header], delimiter=separator), [])
        ]
        axes = sorted(name for name in columns if name.startswith("axis-"))
        if len(axes) < 2 or not {"index", "shape-type"} <= set(columns):
            raise ValueError(
                "its first line must name napari's columns index, shape-type, axis-0 and axis-1"
            )
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        lines = [cells for cells in reader if "".join(cells).strip()]
    if wrong := next((cells for cells in lines if len(cells) != len(columns)), None):
        raise ValueError(f"the row {separator.join(wrong)!r} does not have {len(columns)} cells")
    rows = [dict(zip(columns, cells, strict=True)) for cells in lines]
    if _ROWS_LEFT in columns and not any(
        row[_ROWS_LEFT] and not _number(row, _ROWS_LEFT) for row in rows
    ):
        raise ValueError(
            "it is cut short. If you removed its last rows on purpose, "
            f"delete the column {_ROWS_LEFT} too"
        )
    return rows, axes


def read_shapes_csv(path: Path) -> Found:
    """Read the shapes that have an area, even after a spreadsheet has saved them again."""
    rows, axes = _read_rows(path)
    found = Found()
    rows.sort(key=lambda row: (_number(row, "index"), _number(row, "vertex-index")))
    for _, vertex_rows in groupby(rows, lambda row: _number(row, "index")):
        shape = list(vertex_rows)
        first = shape[0]
        vertices = np.array([[_number(row, axis) for axis in axes] for row in shape])
        kind = first["shape-type"].strip().lower()
        if kind not in ("polygon", "rectangle", "ellipse", "line", "path"):
            raise ValueError(f"shape {first['index']} has the unknown type {kind!r}")
        found.add(
            [] if kind == "path" else from_vertices(vertices, kind),
            label=_number(first, "id") if first.get("id") else None,
            name=from_text(first.get("name", "")) or None,
            category=from_text(first.get("class", "")) or None,
            ruled_category=from_text(first.get("ruled_class", "")) or None,
            group=from_text(first.get("group", "")) or None,
            parent=_number(first, "parent") if first.get("parent") else None,
            mother=_number(first, "mother") if first.get("mother") else None,
        )
    return found


def _number(row: dict[str, str], column: str) -> float:
    with suppress(ValueError):
        if np.isfinite(number := float(row.get(column, "0").replace(",", "."))):
            return number
    raise ValueError(f"{column} is {row[column]!r}, not a number, in the row {[*row.values()]}")
