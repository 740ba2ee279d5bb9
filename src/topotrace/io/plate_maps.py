"""Plate maps: CSV files that say what is in each well, as a list or as the plate's own grid."""

import csv
import io
import re
from pathlib import Path

from topotrace.errors import FileError
from topotrace.io.files import reading
from topotrace.io.tables import from_text

_WELL = re.compile(r"([A-Za-z]{1,2})[ /_-]?(\d{1,3})")


def well_name(text: str) -> str:
    """Write a well as A01, be it given as a1, A-1 or A/1. Other text stays as it is."""
    found = _WELL.fullmatch(text)
    return f"{found[1].upper()}{int(found[2]):02}" if found else text


def read_plate_map(path: Path) -> list[dict[str, str]]:
    """Return a map's rows. A grid gives `well`, and a column that its corner or file names."""
    with reading(path):
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeError:
            raise FileError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
        # Spreadsheets write semicolons wherever the comma is the decimal sign.
        delimiter = max(",;\t", key=text.lstrip("\r\n").partition("\n")[0].count)
        cells = csv.reader(io.StringIO(text), delimiter=delimiter)
        lines = [[from_text(cell.strip()) for cell in line] for line in cells]
    lines = [line for line in lines if any(line)]
    if len(lines) < 2:
        raise FileError(f"{path} needs a row of headings, and then a row for each well.")
    headings, *rows = lines
    named = [heading.casefold() for heading in headings if heading]
    if len(set(named)) < len(named):
        raise FileError(f"{path} has two columns with the same heading.")
    if any(any(row[len(headings) :]) for row in rows):
        raise FileError(f"{path} has a row with more cells than there are headings.")
    rows = [row + [""] * (len(headings) - len(row)) for row in rows]
    numbers = [heading for heading in headings[1:] if heading]
    if numbers and all(map(str.isdecimal, numbers)):
        name = path.stem if headings[0].casefold() in ("", "well", "row") else headings[0]
        return [
            {"well": well_name(row[0] + number), name: value}
            for row in rows
            for number, value in zip(headings[1:], row[1:], strict=False)
            if number and value
        ]
    return [{name: x for name, x in zip(headings, row, strict=False) if name} for row in rows]
