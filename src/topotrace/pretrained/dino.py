"""The patch features of DINOv2 [1]_.

References
----------
.. [1] M. Oquab and others, "DINOv2: learning robust visual features without supervision",
       arXiv:2304.07193, 2023.
"""

import hashlib
import threading
from collections import OrderedDict

import numpy as np

from topotrace.pretrained.encoders import DINO, load

PATCH = 14  # pixels along the side of a patch
_READ_LAYERS = (6, 9, 12)  # early layers encode texture, and late ones semantics
FEATURES = 384 * len(_READ_LAYERS)

# The network was trained on colours with these statistics.
_MEANS = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATIONS = np.array([0.229, 0.224, 0.225], np.float32)

# A training, and its preview, encode the same few pictures again and again.
_CACHE_SIZE = 32  # pictures, of about 3 MB each
_cache: OrderedDict[tuple[tuple[int, ...], bytes], np.ndarray] = OrderedDict()
_running = threading.Lock()


def describe(picture: np.ndarray) -> np.ndarray:
    """Return float16 (rows, columns, FEATURES) for whole patches of RGB values from 0 to 1.

    The array is shared: do not write to it.
    """
    key = picture.shape, hashlib.sha256(picture.tobytes()).digest()
    with _running:
        if key not in _cache:
            _cache[key] = _encode(picture)
        _cache.move_to_end(key)
        if len(_cache) > _CACHE_SIZE:
            _cache.popitem(last=False)
        return _cache[key]


def _encode(picture: np.ndarray) -> np.ndarray:
    network = load(DINO)  # first, since it explains a missing torch
    import torch

    planes = np.moveaxis((picture - _MEANS) / _DEVIATIONS, 2, 0)
    pixels = torch.from_numpy(np.ascontiguousarray(planes[None], np.float32))
    with torch.inference_mode():
        layers = network(pixels.to(network.device), output_hidden_states=True).hidden_states
        tokens = torch.cat([network.layernorm(layers[each][0]) for each in _READ_LAYERS], dim=1)
    patches = tokens[1:].cpu().numpy()  # the first token stands for the whole picture
    return patches.astype(np.float16).reshape(len(picture) // PATCH, -1, FEATURES)
