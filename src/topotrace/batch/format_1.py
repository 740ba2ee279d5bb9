"""Records of format 1, which hold no digests: what was written is told from the files themselves.

Nothing here depends on today's settings or version, only on what the folder holds.
"""

import csv
import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, product, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.batch.inputs import Input, open_recorded
from topotrace.batch.ownership import digest_of
from topotrace.batch.records import Record, read_rows
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.io.archive import read_archive
from topotrace.io.files import reading
from topotrace.io.regions import read_regions
from topotrace.io.tables import as_text
from topotrace.metrics.measurements import Row, measure

_LATER_SECONDS = 2  # the coarsest step of a disk's clock
_COMPARED_OBJECTS = 200
_MARGIN = 2  # pixels read round an object to measure it


def migrate(path: Path, header: dict[str, Any]) -> Record:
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


def has_fingerprint(record: Record, image: Input) -> bool:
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


def has_intensities(path: Path, record: Record, image: Input) -> bool:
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


def lacks_pages(path: Path, record: Record, image: Input) -> bool:
    """Tell whether a result is of one plane of a stack, as it was where pages were appended."""
    if any(row["plane"] for row in read_rows(path)):
        return False
    return len(open_recorded(image.path, record.facts["axes"], record.series).shape) > 2


def saved_model_digest(path: Path) -> str:
    """Name a model as records do, but from its file, which no later migration changes."""
    with reading(path):
        wrapped, arrays = read_archive(path)
        content = hashlib.sha256(json.dumps(wrapped["model"]).encode())
    for array in arrays.values():
        content.update(array.tobytes())
    return content.hexdigest()[:16]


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
