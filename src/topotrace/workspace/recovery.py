"""Where autosaves live. Each window has its own, named after the process that writes it."""

import os
import uuid
from pathlib import Path

import platformdirs
import psutil

from topotrace.workspace.project import SUFFIX


def _folder() -> Path:
    return Path(os.environ.get("TOPOTRACE_AUTOSAVE") or platformdirs.user_state_path("topotrace"))


def _owner(pid: int) -> str:
    """With the start time, since process ids are reused."""
    return f"{pid}-{psutil.Process(pid).create_time():.0f}"


def new_autosave() -> Path:
    return _folder() / f"{_owner(os.getpid())}-{uuid.uuid4().hex[:8]}{SUFFIX}"


def abandoned() -> list[Path]:
    """The autosaves of processes that have ended, newest first."""
    paths = [path for path in _folder().glob(f"*-*-*{SUFFIX}") if not _is_in_use(path)]
    return sorted(paths, key=lambda path: -path.stat().st_mtime)


def _is_in_use(path: Path) -> bool:
    try:
        return path.name.startswith(f"{_owner(int(path.name.partition('-')[0]))}-")
    except (psutil.Error, ValueError):
        return False
