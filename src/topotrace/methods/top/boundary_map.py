"""The picture of a hierarchy that Luo and Strait show in their Figure 2."""

import numpy as np

from topotrace.methods.top.hierarchy import Hierarchy

_FAINTEST = 0.1  # the brightness of a boundary with no persistence


def boundary_map(tree: Hierarchy, threshold: float) -> np.ndarray:
    """Draw TOP's boundaries above T: the picture is 0 off them, and 1 where they never merge."""
    # Two leaves part at the highest of the levels that lie between them in depth-first order.
    gaps = np.zeros(tree.high.max() + 1)
    np.maximum.at(gaps, tree.high, tree.death)
    order = tree.order[1:-1, 1:-1]
    levels = np.zeros(order.shape)
    for near, far in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        apart = order[near] != order[far]
        ends = np.sort([order[near][apart], order[far][apart]], axis=0) + 1
        between = _range_maxima(gaps, ends[0], ends[1])
        levels[near][apart] = np.maximum(levels[near][apart], between)
    highest = levels[np.isfinite(levels)].max(initial=1e-9)
    brightness = _FAINTEST + (1 - _FAINTEST) * np.sqrt(np.minimum(levels / highest, 1))
    return np.where(levels > threshold, brightness, 0).astype(np.float32)


def _range_maxima(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the maximum of each `values[start:stop]`, from two ranges of a power of two."""
    maxima = np.zeros(len(starts))
    powers = np.log2(stops - starts).astype(int)
    for power in range(powers.max(initial=-1) + 1):
        fits = powers == power
        maxima[fits] = np.maximum(values[starts[fits]], values[stops[fits] - 2**power])
        values = np.maximum(values[: -(2**power)], values[2**power :])
    return maxima
