"""Writes that replace a file whole or not at all, and read errors that name the file."""

import os
import platform
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from topotrace.errors import FileError

PathLike = str | os.PathLike[str]

# In a shared folder, a process id says nothing about the writers on other machines.
_PARTIAL_PREFIX = f".topotrace-{zlib.crc32(os.fsencode(platform.node())):08x}-"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a temporary path to write to, and move it over `path` once it is safely on disk."""
    path = Path(path)
    partial = path.with_name(f"{_PARTIAL_PREFIX}{os.getpid()}-{uuid.uuid4().hex[:8]}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent.absolute())
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@cache  # once for each folder, as a batch writes thousands of files to one
def _remove_abandoned(folder: Path) -> None:
    """Delete the temporary files of writers that were killed."""
    for partial in folder.glob(f"{_PARTIAL_PREFIX}*.partial"):
        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(partial.name.split("-")[2])):
                partial.unlink()


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Turn whatever a parser raises on a damaged file into an error that names the file."""
    try:
        yield Path(path)
    except FileError:
        raise
    except KeyError as error:
        raise FileError(f"Cannot read {path}: it lacks {error}.") from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or _first_statement(str(error))
        raise FileError(f"Cannot read {path}: {reason.rstrip('.')}.") from error


def _first_statement(message: str) -> str:
    """Return a message's first line, or all of it if that line only introduces the rest."""
    first = message.partition("\n")[0]
    return " ".join(message.split()) if first.endswith(":") else first
