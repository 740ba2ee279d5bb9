"""PGM and PPM files, whose values Pillow would rescale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netpbmfile import NetpbmFile

from topotrace.io.readers.stored import Series, Stored


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List the file as one series."""
    with NetpbmFile(path) as file:
        yield [Series("", lambda: Stored(file.asarray(), file.axes, rgb="S" in file.axes))]
