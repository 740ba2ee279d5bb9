import gc
import importlib
import subprocess
import sys
from pathlib import Path

import numba
import scipy.linalg  # noqa: F401  Its BLAS must be loaded to be listed.
import skimage.data
from numba.extending import is_jitted
from threadpoolctl import threadpool_info, threadpool_limits

import topotrace as tt
from topotrace import warm_up


def kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("topotrace.")]
    jitted = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    return {each for each in jitted if each.targetoptions.get("nogil")}


def check_coverage():
    tt.propose(skimage.data.coins())[:50]
    warm_up._propose()
    used = {(kernel, len(kernel.signatures)) for kernel in kernels()}
    warm_up._propose_backwards()
    assert used == {(kernel, len(kernel.signatures)) for kernel in kernels()}

    warm_up._fill_holes()
    list(warm_up.warm_up())
    root = Path(tt.__file__).parent
    for path in root.rglob("*.py"):
        if "\n@kernel" in path.read_text(encoding="utf-8"):
            importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
    # A kernel that another calls is cached as a part of its caller.
    inner = {name for kernel in kernels() for name in kernel.py_func.__code__.co_names}
    missed = [each for each in kernels() if not each.signatures and each.__name__ not in inner]
    assert not missed, missed
    repeated = [(each, each.signatures) for each in kernels() if len(each.signatures) > 1]
    assert not repeated, repeated


def test_warming_up_compiles_every_kernel_once_and_begins_with_those_of_propose():
    # Other tests have called kernels in this process.
    subprocess.run([sys.executable, __file__], check=True)


def test_helpers_start_again_until_they_have_finished_and_after_an_upgrade(tmp_path, monkeypatch):
    monkeypatch.setattr(warm_up, "cache_folder", lambda _: tmp_path)
    monkeypatch.setattr(warm_up, "_start_helper", lambda finished, _: finished)

    def start(is_new):
        monkeypatch.setattr(warm_up, "was_compiled", lambda _: is_new)
        return warm_up._start_helpers.__wrapped__()

    first, second = start(is_new=True)
    subprocess.run([sys.executable, "-m", warm_up.__name__, first], check=True)
    assert start(is_new=False) == [second]
    second.touch()
    assert start(is_new=False) == []
    assert start(is_new=True) == start(is_new=False) == [first, second]


def test_the_hosts_collector_numba_settings_and_threads_stay_as_they_were():
    def state():
        settings = {name: value for name, value in vars(numba.config).items() if name.isupper()}
        blas = {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}
        is_frozen = not any(each is frozen for each in gc.get_objects())
        return is_frozen, gc.isenabled(), gc.get_threshold(), settings, blas

    frozen = []
    gc.freeze()
    try:
        with threadpool_limits(2, "blas"):
            before = state()
            for _ in warm_up.warm_up():
                assert state() == before
    finally:
        gc.unfreeze()


if __name__ == "__main__":
    check_coverage()
