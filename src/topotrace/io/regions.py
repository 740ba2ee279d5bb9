"""Files of outlines, by suffix."""

from collections.abc import Iterable
from pathlib import Path

from topotrace.curves.region import Region, numbered
from topotrace.errors import FileError
from topotrace.io.files import PathLike, reading, replacing
from topotrace.io.geojson import read_geojson, write_geojson


def read_regions(path: PathLike) -> list[Region]:
    """Read outlines from a `.geojson` file."""
    with reading(_checked(path)) as source:
        return read_geojson(source)


def write_regions(path: PathLike, regions: Iterable[Region]) -> None:
    """Write outlines to a `.geojson` file, replacing it whole or not at all."""
    with replacing(_checked(path)) as partial:
        write_geojson(partial, numbered(regions))


def _checked(path: PathLike) -> PathLike:
    if Path(path).suffix.lower() != ".geojson":
        raise FileError(f"{path}: outlines are kept in .geojson files.")
    return path
