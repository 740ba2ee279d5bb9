"""Searching folders and their subfolders for a batch's inputs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from topotrace.batch.ownership import HIDDEN
from topotrace.io.names import MASK_WORDS
from topotrace.io.readers import is_image
from topotrace.io.sources import visible_entries


def walk(paths: Sequence[Path], skipped: Sequence[Path | None] = ()) -> Iterator[Path]:
    """Yield all files and stores, and the subfolders of results or masks, which are not entered.

    The folders in `skipped` are passed in silence, unless they are among the `paths`.
    """
    seen = {path.resolve() for path in (*paths, *skipped) if path}

    def entries(folder: Path) -> Iterator[Path]:
        for entry in visible_entries(folder):
            if not entry.is_dir() or is_image(entry):
                yield entry
            elif entry.resolve() not in seen:  # a link may lead back to a folder above
                seen.add(entry.resolve())
                yield from [entry] if _holds_outlines(entry) else entries(entry)

    for path in paths:
        yield from entries(path) if path.is_dir() and not is_image(path) else [path]


def _holds_outlines(folder: Path) -> bool:
    return folder.name.casefold() in MASK_WORDS or (folder / HIDDEN).is_dir()
