"""What this process may use of the machine: cores, memory and a place to write.

A container or a cluster's job is given less than the machine has, through Linux's control groups.
"""

import math
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_PROCESS = Path("/proc/self")

# The limit's file, the use's file and the prefix in memory.stat, for cgroup v2 and then v1.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]
# The files that hold a quota and then its period, for cgroup v2 and then v1.
_CPU_FILES = [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]]


def cores() -> int:
    """Count the cores that this process may keep busy."""
    import joblib

    # joblib knows the affinity and a container's quota, but not the quota of a nested group.
    return min([joblib.cpu_count(), *_cpu_quotas()])


def free_memory() -> int:
    """Count the bytes that this process can still take."""
    return max(0, min([psutil.virtual_memory().available, *_room_in_groups(), *_room_in_process()]))


def memory_for_workers() -> int:
    """Count the bytes that this process's children could take between them."""
    return max(0, min([psutil.virtual_memory().total, *_room_in_groups()]))


def private_folders(purpose: str) -> list[Path]:
    """List the temporary folders for a purpose that this user owns and nobody else can enter."""
    folders = []
    with suppress(FileNotFoundError):  # there is no place for temporary files
        folders = sorted(Path(tempfile.gettempdir()).glob(f"topotrace-{purpose}-*"))
    return [folder for folder in folders if _is_private(folder)]


def private_folder(purpose: str) -> Path:
    """Find such a folder, or make one under a random name. It stands in for a read-only home."""
    found = private_folders(purpose)
    return found[0] if found else Path(tempfile.mkdtemp(prefix=f"topotrace-{purpose}-"))


def _is_private(folder: Path) -> bool:
    try:
        status = folder.lstat()
    except OSError:
        return False
    if sys.platform == "win32":  # each user has a temporary folder of their own
        return stat.S_ISDIR(status.st_mode)
    is_shared = status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not is_shared


def _room_in_process() -> Iterator[int]:
    """Yield what `ulimit -v` and `ulimit -d` leave."""
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        memory = process.memory_info()
        for kind, used in ((psutil.RLIMIT_AS, memory.vms), (psutil.RLIMIT_DATA, memory.data)):
            limit, _ = process.rlimit(kind)
            if limit != psutil.RLIM_INFINITY:
                yield limit - used


def _room_in_groups() -> Iterator[int]:
    for group in _control_groups("memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            limit, use = _words(group / limit_file), _words(group / use_file)
            if limit and use and limit != ["max"]:
                words = _words(group / "memory.stat")
                counts = dict(zip(words[::2], words[1::2], strict=True))
                # Cached files count as used, but the kernel drops them when memory is needed.
                cached = (counts.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                yield int(limit[0]) - int(use[0]) + sum(map(int, cached))


def _cpu_quotas() -> Iterator[int]:
    for group in _control_groups("cpu"):
        for names in _CPU_FILES:
            match [word for name in names for word in _words(group / name)]:
                case [quota, period] if quota.isdigit():  # "max" and "-1" mean no limit
                    yield math.ceil(int(quota) / int(period))


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it, whose limits all hold."""
    own: dict[str, Path] = {}  # by controller; cgroup v2 has one tree for all, and gives no name
    for line in _text(_PROCESS / "cgroup").splitlines():
        _, names, path = line.split(":", 2)
        own |= dict.fromkeys(names.split(","), Path(path))
    for line in _text(_PROCESS / "mountinfo").splitlines():
        fields = line.split(" ")
        root, mount, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options):
            group = own.get("" if kind == "cgroup2" else controller)
            # A container's mount shows only a branch of the tree.
            if group and group.is_relative_to(root):
                branch = group.relative_to(root)
                yield from (mount / level for level in (branch, *branch.parents))


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    """Read one of the kernel's files. One that is absent sets no limit."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
