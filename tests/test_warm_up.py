import sys

import skimage.data
from numba.extending import is_jitted

import topotrace as tt
from topotrace import warm_up


def compiled_signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("topotrace.")]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    return {(kernel, signature) for kernel in kernels for signature in kernel.signatures}


def test_the_second_process_compiles_only_what_propose_uses():
    tt.propose(skimage.data.coins())[:50]
    used = compiled_signatures()
    warm_up._propose_backwards()
    assert used and compiled_signatures() == used
