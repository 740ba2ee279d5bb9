"""Finding images. An image may be a file, several files, or a folder of chunks or slices."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from topotrace.errors import FileError
from topotrace.io import readers
from topotrace.io.files import reading


def files_of(path: Path) -> list[Path]:
    """List those files of a source that are present, in the same order whichever one is given.

    An unreadable file stands alone, and is refused when it is opened.
    """
    try:
        with reading(path):
            named = readers.companions(path)
    except FileError:
        named = []
    present = {file.resolve(): file for file in named if file.is_file()} | {path.resolve(): path}
    return [present[place] for place in sorted(present, key=Path.as_posix)]


def once_each(paths: Iterable[Path]) -> list[Path]:
    """Keep one path for each source. The first of an image's files stands for them all."""
    kept: list[Path] = []
    seen: set[Path] = set()
    for path in _with_slices_joined(list(paths)):
        if path.resolve() not in seen:
            kept.append(path)
            seen.update(file.resolve() for file in files_of(path))
    return kept


def _with_slices_joined(paths: list[Path]) -> list[Path]:
    """Put a folder in the place of its DICOM slices, if all of those are among the paths."""
    given = set(paths)
    folder_of: dict[Path, Path] = {}
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[path.parent].append(path)
    for folder, files in by_folder.items():
        if len(files) > 1 and any(map(readers.is_dicom, files)):
            slices = set(files_of(folder)) - {folder}
            if slices <= given:
                folder_of |= dict.fromkeys(slices, folder)
    return [folder_of.get(path, path) for path in paths]


def visible_entries(folder: Path) -> list[Path]:
    """List what is directly in a folder, but for hidden files."""
    with reading(folder):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
