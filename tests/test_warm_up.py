import gc
import sys

import numba
import scipy.linalg  # noqa: F401  Its BLAS must be loaded to be listed.
import skimage.data
from numba.extending import is_jitted
from threadpoolctl import threadpool_info, threadpool_limits

import topotrace as tt
from topotrace import warm_up


def compiled_signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("topotrace.")]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    return {(kernel, signature) for kernel in kernels for signature in kernel.signatures}


def test_the_second_process_compiles_only_what_propose_uses():
    for evidence in ("network", "image"):
        tt.propose(skimage.data.coins(), evidence=evidence)[:50]
    used = compiled_signatures()
    warm_up._propose_backwards()
    assert used and compiled_signatures() == used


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
