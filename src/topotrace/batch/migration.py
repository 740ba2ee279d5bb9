"""Bringing the records of formats 1 and 2 up to date, which `Results.upgrade` does once.

Format 1 holds no digests, so what was written, and from which image, is told from the files.
"""

import csv
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.batch.inputs import Input, open_recorded
from topotrace.batch.ownership import digest_of
from topotrace.batch.records import Record, count_objects, is_whole, read_rows, record_of, reference
from topotrace.batch.versions import earlier_version
from topotrace.curves.region import Region
from topotrace.errors import FileError, TopoTraceError
from topotrace.io.recipes import job_entries, renamed_columns
from topotrace.io.regions import read_regions
from topotrace.io.tables import as_text
from topotrace.metrics.measurements import Row, measure

_LATER_SECONDS = 2  # the coarsest step of a disk's clock
_COMPARED_OBJECTS = 200
_MARGIN = 2  # pixels read round an object to measure it


def migrate(path: Path, header: dict[str, Any]) -> Record:
    """Return a record of format 1 or 2 in today's format."""
    is_format_1 = header["format"] == 1
    record = _from_format_1(path, header) if is_format_1 else record_of(header)
    rows = list(read_rows(path)) if is_whole(path, record) else []
    # Stains have other vectors and another white now, and a scan may have other units and sizes.
    colour_column = "mean_3" if is_format_1 else "mean_DAB"
    is_scan = record.source.lower().endswith((".dcm", ".dicom"))
    return replace(
        record,
        counts=count_objects(rows),
        outlined_by=[earlier_version(record.provenance.get("topotrace"))],
        marks_ruled_classes=False,
        reads_as_format_2=True,
        has_earlier_scale=any(is_scan or colour_column in row for row in rows),
    )


def migrate_rows(rows: Iterable[Row], record: Record) -> list[Row]:
    """Return the rows of a record of format 1 or 2 with today's columns."""
    renamed = renamed_columns(job_entries(record.provenance))
    return [{renamed.get(name, name): row[name] for name in row} for row in with_mothers(rows)]


def with_mothers(rows: Iterable[Row]) -> list[Row]:
    """Give mothers their own column. Before format 3, each was a parent in the track's group."""
    rows = list(rows)
    tracks = {(row["id"], row.get("group")) for row in rows if row.get("plane") != ""}
    mothers = [
        row["parent"] if (row.get("parent"), row.get("group")) in tracks else None for row in rows
    ]
    if not any(mothers):
        return rows
    return [
        row | {"parent": None if mother else row.get("parent"), "mother": mother}
        for row, mother in zip(rows, mothers, strict=True)
    ]


def with_input(path: Path, record: Record, inputs: Iterable[Input]) -> Record:
    """Give a record of format 1 the place of its image, if that is among the inputs.

    It gets the image's identity only if the result can stand. Otherwise a run makes it anew.
    """
    folder = path.parent.parent
    source = (folder / record.source).resolve()
    for image in inputs:
        place = image.path.resolve()
        in_place = place == source
        # The evidence for a move is weak, so it counts only once the old path is empty.
        if not (in_place or (place.name == source.name and not source.exists())):
            continue
        with suppress(FileError):  # an unreadable input is reported when its turn comes
            is_unchanged = _has_fingerprint(record, image)
            if in_place or is_unchanged or _has_intensities(path, record, image):
                stands = record.corrected or (
                    is_unchanged and not _lacks_pages(path, record, image)
                )
                identity = image.identity if stands else None
                return replace(record, source=reference(image.path, folder), identity=identity)
    return record


def _from_format_1(path: Path, header: dict[str, Any]) -> Record:
    """Convert a record. A file that seems to have been changed gets an empty digest."""
    folder, source = path.parent.parent, header["source"]
    outlines, recipe = folder / f"{path.stem}.geojson", folder / f"{path.stem}.recipe.json"
    provenance = _provenance(outlines, recipe)
    names = [Path(name).name for name in header["files"]]
    files = {}
    for file in [*(folder / name for name in names), recipe] if names else []:
        untouched = _is_untouched(file, path, provenance)
        if untouched and file == outlines:
            untouched = _agree(outlines, list(read_rows(path)))
        files[file.name] = (digest_of(file) or "") if untouched else ""
    return Record(
        source.replace("\\", "/"),
        None,
        provenance,
        files,
        header["objects"],
        header.get("corrected", False),
        header["fingerprint"],
    )


def _has_fingerprint(record: Record, image: Input) -> bool:
    """Tell whether an input has the size and time that it had when the result was made."""
    if not (record.fingerprint and record.provenance):
        return False
    recipe = record.provenance["recipe"]
    # The fingerprint holds these two switches as they were given; the files, as they were used.
    for geojson, measurements in product((True, False), repeat=2):
        export = recipe["export"] | {"geojson": geojson, "measurements": measurements}
        given = record.provenance | {"recipe": recipe | {"export": export}}
        text = json.dumps([given, image.stamps])
        if hashlib.sha256(text.encode()).hexdigest() == record.fingerprint:
            return True
    return False


def _has_intensities(path: Path, record: Record, image: Input) -> bool:
    """Tell whether an input has the recorded mean inside each of the result's outlines."""
    rows = list(islice(read_rows(path), _COMPARED_OBJECTS))
    try:
        objects = _objects(path.parent.parent / f"{path.stem}.geojson")
        opened = open_recorded(image.path, record.facts["axes"], record.series)
        for row in rows:
            pieces = objects[row["id"], row["plane"]]
            points = np.concatenate([piece.outline for piece in pieces])
            low = np.maximum(points.min(axis=0).astype(int) - _MARGIN, 0)
            high = points.max(axis=0).astype(int) + _MARGIN + 1
            window = np.s_[low[0] : high[0], low[1] : high[1]]
            pixels = opened.read(pieces[0].lies_in, window)
            (now,) = measure([piece.shifted(-low) for piece in pieces], pixels)
            means = [name for name in row if name.startswith("mean")]
            if not np.allclose([now[name] for name in means], [row[name] for name in means]):
                return False
    except (ValueError, LookupError, TypeError):  # the outlines do not fit this image
        return False
    return bool(rows)


def _lacks_pages(path: Path, record: Record, image: Input) -> bool:
    """Tell whether a result is of one plane of a stack, as it was where pages were appended."""
    if any(row["plane"] for row in read_rows(path)):
        return False
    return len(open_recorded(image.path, record.facts["axes"], record.series).shape) > 2


def is_own_table(table: Path, records: Sequence[Path]) -> bool:
    """Tell whether a table holds just the records' rows, or those that preceded a crash."""
    earlier = [path for path in records if path.stat().st_mtime <= table.stat().st_mtime]
    return _holds(table, records) or (bool(earlier) and _holds(table, earlier))


def _holds(table: Path, records: Sequence[Path]) -> bool:
    rows = ({"image": path.stem} | row for path in records for row in read_rows(path))
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for cells, row in zip_longest(csv.DictReader(file), rows):
            if cells is None or row is None:
                return False
            texts = {name: str(as_text(value)) for name, value in row.items() if value is not None}
            if any(cells.get(name, "") != texts.get(name, "") for name in {*cells, *texts}):
                return False
    return True


def _provenance(outlines: Path, recipe: Path) -> dict[str, Any]:
    """Read the settings from the outlines or, if another program saved those, from the recipe."""
    for path in (outlines, recipe):
        with suppress(OSError, ValueError, LookupError, TypeError):
            content = json.loads(path.read_bytes())
            provenance = content["topotrace"] if path == outlines else content
            if "tile" in provenance and provenance["recipe"]["export"]:
                return provenance
    return {}


def _is_untouched(file: Path, record: Path, provenance: dict[str, Any]) -> bool:
    """Every export quotes the provenance, which other programs drop, and precedes its record."""
    if not (provenance and file.is_file()):
        return False
    if file.stat().st_mtime > record.stat().st_mtime + _LATER_SECONDS:
        return False
    if file.name.endswith(".recipe.json"):
        text = file.read_bytes().replace(b"\r\n", b"\n")
        return text == (json.dumps(provenance, indent=2) + "\n").encode()
    return json.dumps(provenance).encode() in file.read_bytes()


def _objects(outlines: Path) -> dict[tuple[int | None, str], list[Region]]:
    objects = defaultdict(list)
    for region in read_regions(outlines):
        objects[region.label, " ".join(map(str, region.plane))].append(region)
    return dict(objects)


def _agree(outlines: Path, rows: Sequence[Row]) -> bool:
    """Tell whether the outlines have the rows' ids, names, classes and, in any unit, areas."""
    try:
        objects = _objects(outlines)
    except TopoTraceError:
        return False
    if set(objects) != {(row["id"], row["plane"]) for row in rows}:
        return False
    pixel_areas = []
    for row in rows:
        pieces = objects[row["id"], row["plane"]]
        if (pieces[0].name, pieces[0].category) != (row["name"], row["class"]):
            return False
        pixel_areas.append(row["area"] / sum(piece.area for piece in pieces))
    return np.allclose(pixel_areas, pixel_areas[:1], atol=0)
