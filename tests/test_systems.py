"""Containers, clusters' jobs, read-only installs and Windows' code pages, all simulated."""

import importlib
import io
import os
import sys
import tempfile
import threading
import time

import numba
import numpy as np
import psutil
import pytest
import tifffile

import topotrace as tt
from topotrace import machine
from topotrace.cli import app
from topotrace.compiled import was_compiled
from topotrace.threads import run_in_parallel
from topotrace.workspace import recovery

MB = 10**6
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="These limits are Linux's.")

# The process's group, the mount's root and kind, and the files under the mount.
# Each leaves 2 cores and 300 MB, of which 100 MB hold cached files.
V2 = {
    "memory.max": 500 * MB,
    "memory.current": 300 * MB,
    "memory.stat": f"anon 5\nactive_file {40 * MB}\ninactive_file {60 * MB}",
    "cpu.max": "150000 100000",
}
V1 = {
    "memory.limit_in_bytes": 500 * MB,
    "memory.usage_in_bytes": 300 * MB,
    "memory.stat": f"inactive_file 1\ntotal_inactive_file {100 * MB}",
    "cpu.cfs_quota_us": 200000,
    "cpu.cfs_period_us": 100000,
}
V2_FREE = V2 | {"memory.max": "max", "cpu.max": "max 100000"}
V1_FREE = V1 | {"memory.limit_in_bytes": 2**63 - 4096, "cpu.cfs_quota_us": -1}
V2_MOUNT, V1_MOUNT = "cgroup2 cgroup2 rw", "cgroup cgroup rw,cpu,memory"
SYSTEMS = {
    "container, v2": ("0::/", "/", V2_MOUNT, {".": V2}),
    "container, v1": ("4:cpu,memory:/docker/a", "/docker/a", V1_MOUNT, {".": V1}),
    "in a container, v1": ("4:cpu,memory:/a/b", "/a", V1_MOUNT, {".": V1_FREE, "b": V1}),
    "Slurm, v2": ("0::/job/step", "/", V2_MOUNT, {"job": V2, "job/step": V2_FREE}),
    "Slurm, v1": ("4:cpu,memory:/job/step", "/", V1_MOUNT, {"job": V1, "job/step": V1_FREE}),
}


@linux_only
@pytest.mark.parametrize("system", SYSTEMS)
def test_a_control_groups_quotas_count(system, tmp_path, monkeypatch):
    own, root, kind, groups = SYSTEMS[system]
    (tmp_path / "cgroup").write_text(f"{own}\n")
    (tmp_path / "mountinfo").write_text(f"37 36 0:33 {root} {tmp_path} rw shared:4 - {kind}\n")
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "_PROCESS", tmp_path)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert machine.cores() == 2
    assert machine.free_memory() == machine.memory_for_workers() == 300 * MB
    with pytest.raises(tt.TopoTraceError, match=r"memory and 0\.30 GB is free"):
        tt.topocut(np.zeros((1500, 1500)), 1)


def test_a_system_without_control_groups_has_the_whole_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_PROCESS", tmp_path / "absent")
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert (machine.cores(), machine.memory_for_workers()) == (64, psutil.virtual_memory().total)


@linux_only
@pytest.mark.parametrize(("limit", "use"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_cut_past_the_process_limit_is_refused(limit, use):
    process, kind, topocut = psutil.Process(), getattr(psutil, limit), tt.topocut
    before = process.rlimit(kind)
    process.rlimit(kind, (getattr(process.memory_info(), use) + 500 * MB, before[1]))
    try:
        with pytest.raises(tt.TopoTraceError, match="memory"):
            topocut(np.zeros((2000, 2000)), 1)
    finally:
        process.rlimit(kind, before)


@linux_only
def test_threads_keep_to_the_cores_that_the_process_is_bound_to():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        assert (
            len(set(run_in_parallel(4 * [lambda: time.sleep(0.02) or threading.get_ident()]))) == 1
        )
    finally:
        os.sched_setaffinity(0, before)


def redirected(monkeypatch, *arguments):
    """Run the command as Windows does when its output goes to a file."""
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it
    with pytest.raises(SystemExit, match="0"):
        app(list(map(str, arguments)))
    return stream.buffer.getvalue().decode()


def test_redirected_output_keeps_every_letter(tmp_path, monkeypatch):
    path = tmp_path / "5 μm 细胞.tif"
    tifffile.imwrite(path, np.pad(np.full((20, 20), 200, np.uint8), 20))
    assert "Usage" in redirected(monkeypatch, "segment", "--help")
    assert f"\n{path.name}," in redirected(monkeypatch, "evaluate", path, path)
    assert path.name in redirected(monkeypatch, "segment", path, "--out", tmp_path / "out")


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Give the temporary folder of a system whose home is read-only, even to root."""
    (tmp_path / "home").touch()
    for name in ("HOME", "XDG_CACHE_HOME", "TOPOTRACE_AUTOSAVE"):
        monkeypatch.setenv(name, str(tmp_path / "home" / "folder"))
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


@pytest.fixture
def load_kernel(temporary, tmp_path, monkeypatch):
    """Give a function that imports a kernel afresh from a read-only install."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "installed.py").write_text(
        "from topotrace.compiled import kernel\n@kernel\ndef double(x): return 2 * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def load():
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
        importlib.import_module("installed")
        return sys.modules.pop("installed").double

    return load


@linux_only
def test_a_read_only_install_compiles_once_into_a_private_folder(load_kernel, temporary):
    first, second = load_kernel(), load_kernel()
    assert first(2) == second(2) == 4 and numba.config.CACHE_DIR == ""
    assert was_compiled(first) and not was_compiled(second)
    (folder,) = temporary.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700 and list(folder.rglob("*.nbi"))


def test_kernels_run_where_nothing_can_be_written(load_kernel, temporary):
    temporary.rmdir()
    assert load_kernel()(2) == 4


@linux_only
def test_a_folder_that_others_could_have_filled_is_not_used(temporary, tmp_path, monkeypatch):
    shared, link = temporary / "topotrace-kernels-0", temporary / "topotrace-kernels-1"
    shared.mkdir()
    shared.chmod(0o777)
    (tmp_path / "elsewhere").mkdir(0o700)
    link.symlink_to(tmp_path / "elsewhere")
    own = machine.private_folder("kernels")
    assert own not in (shared, link) and machine.private_folders("kernels") == [own]
    monkeypatch.setattr(os, "getuid", lambda: own.stat().st_uid + 1)
    assert machine.private_folders("kernels") == []


def test_work_is_autosaved_and_offered_back_under_a_read_only_home(temporary):
    path = recovery.new_autosave()
    path.touch()
    assert path.is_relative_to(temporary) and recovery.abandoned() == []
    of_ended_process = path.rename(path.with_stem("1-0-ended"))
    assert recovery.abandoned() == [of_ended_process]
