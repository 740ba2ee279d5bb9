"""Where autosaves live. Each window has its own, named after the process that writes it."""

import os
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from topotrace import machine
from topotrace.workspace.project_file import SUFFIX

_ANY = f"*-*-*{SUFFIX}"


def _usual_folder() -> Path:
    return Path(os.environ.get("TOPOTRACE_AUTOSAVE") or platformdirs.user_state_path("topotrace"))


def _writable_folder() -> Path:
    """Choose the usual folder or, where that is read-only, a private temporary one."""
    usual = _usual_folder()
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
        return usual
    with suppress(OSError):
        return machine.private_folder("autosave")
    return usual  # the window still opens, and each autosave reports its failure


def _owner(pid: int) -> str:
    """Name a process by its id and its start time, since ids are reused."""
    return f"{pid}-{psutil.Process(pid).create_time():.0f}"


def new_autosave() -> Path:
    return _writable_folder() / f"{_owner(os.getpid())}-{uuid.uuid4().hex[:8]}{SUFFIX}"


def abandoned() -> list[Path]:
    """Return the autosaves of processes that have ended, newest first."""
    folders = [_usual_folder(), *machine.private_folders("autosave")]
    saves = [path for folder in folders if os.access(folder, os.R_OK) for path in folder.glob(_ANY)]
    paths = [path for path in saves if not _is_in_use(path)]
    return sorted(paths, key=lambda path: -path.stat().st_mtime)


def _is_in_use(path: Path) -> bool:
    try:
        return path.name.startswith(f"{_owner(int(path.name.partition('-')[0]))}-")
    except (psutil.Error, ValueError):
        return False
