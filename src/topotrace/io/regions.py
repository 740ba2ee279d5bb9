"""Files of outlines, by suffix."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from topotrace.curves.region import Region, numbered
from topotrace.curves.trace import from_labels
from topotrace.errors import FileError
from topotrace.io import geojson, imagej, napari_csv
from topotrace.io.coco import write_coco
from topotrace.io.drawings import write_svg
from topotrace.io.files import PathLike, reading, replacing
from topotrace.io.images import read_labels
from topotrace.io.label_images import write_labels
from topotrace.io.objects import Found
from topotrace.io.recipes import provenance
from topotrace.parameters import Recipe

MAX_FILE_BYTES = 2_000_000_000
LABEL_SUFFIXES = (".tif", ".tiff", ".png")
_READERS = {
    ".geojson": geojson.read_geojson,
    ".roi": imagej.read_roi,
    ".zip": imagej.read_roi_set,
    ".csv": napari_csv.read_shapes_csv,
}
_WRITERS = {
    ".geojson": geojson.write_geojson,
    ".roi": imagej.write_roi,
    ".zip": imagej.write_roi_set,
    ".csv": napari_csv.write_shapes_csv,
}


def read_regions(path: PathLike) -> list[Region]:
    """Read QuPath's `.geojson`, ImageJ's `.roi` or `.zip`, napari's `.csv`, or a label image.

    Lines, points and text are skipped, with a warning that counts them.
    """
    found = read_found(path)
    if found.skipped:
        warnings.warn(f"{path}: skipped {found.skipped} entries without an area.", stacklevel=2)
    return found.regions()


def read_found(path: PathLike) -> Found:
    with reading(path) as source:
        suffix = source.suffix.lower()
        if suffix in LABEL_SUFFIXES:
            return Found([[region] for region in from_labels(read_labels(source))])
        if suffix not in _READERS:
            raise FileError(
                f"{path}: outlines are read from {', '.join([*_READERS, *LABEL_SUFFIXES])}."
            )
        if source.stat().st_size > MAX_FILE_BYTES:
            raise FileError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**9} GB.")
        return _READERS[suffix](source)


def write_regions(
    path: PathLike,
    regions: Iterable[Region],
    *,
    shape: Sequence[int] | None = None,
    recipe: Recipe | None = None,
) -> None:
    """Write outlines by suffix, replacing the file whole or not at all.

    `.geojson`, `.zip`, `.roi` and `.csv` need nothing more. A `.tif` of labels, `.svg` and COCO's
    `.json` need the image's `shape`. A `recipe` is recorded where the format has room.
    """
    suffix, regions, record = Path(path).suffix.lower(), numbered(regions), provenance(recipe)
    if suffix not in (*_WRITERS, ".tif", ".tiff", ".svg", ".json"):
        raise FileError(
            f"{path}: outlines are written to {', '.join(_WRITERS)}, .tif, .svg or .json."
        )
    with replacing(path) as partial:
        if suffix in _WRITERS:
            _WRITERS[suffix](partial, regions, record)
        elif shape is None:
            raise FileError(f"{path}: this format needs the image's shape.")
        elif suffix == ".svg":
            write_svg(partial, regions, shape, record)
        elif suffix == ".json":
            write_coco(partial, regions, shape, Path(path).stem, record)
        else:
            write_labels(partial, regions, shape, record)
