import functools

import numpy as np
import pytest

from topotrace import TopoTraceError, toposimp
from topotrace.topology.betti import TopologyBounds, betti


@functools.cache
def all_masks():
    masks = (np.arange(2**12)[:, None] >> np.arange(12) & 1).astype(bool).reshape(-1, 3, 4)
    return masks, np.array([betti(mask) for mask in masks])


@pytest.mark.parametrize(("components", "holes"), [(1, None), (2, None), (None, 0), (None, 1)])
@pytest.mark.parametrize("ties", [False, True])
def test_one_bound_is_met_by_the_least_change(components, holes, ties):
    rng = np.random.default_rng(0)
    masks, counts = all_masks()
    valid = masks[counts[:, 0] <= components] if holes is None else masks[counts[:, 1] <= holes]
    for _ in range(300):
        field = rng.normal(0 if holes is None else -0.7, 1, (3, 4))
        field = np.round(1.5 * field) if ties else field
        least = ((valid != (field <= 0)) * np.abs(field)).max(axis=(1, 2)).min()
        result = toposimp(field, components=components, holes=holes)
        assert TopologyBounds(components, holes).met_by(result <= 0)
        assert np.abs(result - field).max() == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize("shape", [(32, 32), (1, 9), (7, 8, 9)])
def test_both_bounds_always_hold(shape):
    rng = np.random.default_rng(1)
    for _ in range(40):
        bounds = {"components": int(rng.integers(1, 4)), "holes": int(rng.integers(3))}
        assert TopologyBounds(**bounds).met_by(toposimp(rng.normal(-0.3, 1, shape), **bounds) <= 0)


@pytest.mark.parametrize(
    ("field", "expected"),
    [([-5, 9, -4, 1, -3], [1, 0, 0, 0, 0]), ([-5, 2, -1, 3, -4], [1, 1, 1, 1, 1])],
)
def test_bridges_come_before_removals(field, expected):
    assert (toposimp([field], components=1) <= 0).tolist() == [expected]


def test_nan_is_refused():
    with pytest.raises(TopoTraceError, match="finite"):
        toposimp([[np.nan]], holes=0)
