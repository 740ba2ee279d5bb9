import numpy as np
import pytest
from scenes import disc, drifting_ring, iou, smooth_noise
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.topology.betti import betti
from topotrace.topology.simple_points import is_simple
from topotrace.topology.tunnels import count_tunnels

Z, Y, X = np.indices((16, 40, 40)) - np.reshape([7.5, 19.5, 19.5], (3, 1, 1, 1))
TORUS = np.hypot(np.hypot(Y, X) - 12, Z) < 4


def test_a_ring_is_carried_with_its_id_until_it_has_gone():
    stack, truth = drifting_ring(8, gone_from=6)
    slices = tt.propagate(stack, tt.from_labels(9 * truth[2]), 2)
    assert [[(r.label, r.plane, len(r.holes)) for r in s] for s in slices[:6]] == [
        [(9, (z,), 1)] for z in range(6)
    ]
    assert slices[6:] == [[], []]
    assert (
        min(
            iou(tt.to_labels(s, truth[0].shape) > 0, t)
            for s, t in zip(slices[:6], truth, strict=False)
        )
        > 0.95
    )


def test_a_clear_change_of_shape_is_followed():
    stack = np.array(
        [
            np.maximum(disc((80, 120), (40, 40), 18), disc((80, 120), (40, 40 + 5 * z), 14))
            for z in range(6)
        ]
    )
    last = tt.propagate(stack, tt.from_labels(stack[0] > 0.5), 0)[-1]
    assert iou(tt.to_labels(last, (80, 120)) > 0, stack[-1] > 0.5) > 0.95


def test_simple_voxels_change_no_betti_number():
    rng, simple = np.random.default_rng(0), 0
    for _ in range(1500):
        cube = rng.random((3, 3, 3)) < rng.random()
        cube[1, 1, 1] = False
        code, before = int((1 << np.flatnonzero(cube)).sum()), (betti(cube), count_tunnels(cube))
        cube[1, 1, 1] = True
        simple += is_simple(code)
        assert not is_simple(code) or (betti(cube), count_tunnels(cube)) == before
    assert 300 < simple < 1200


def test_a_thin_loop_is_cut_and_a_pinhole_is_plugged():
    slab = np.pad(np.ones((3, 20, 20), bool), 2)
    slab[:, 10, 10] = False
    for mask, gained, most_lost in [(TORUS, 0, 80), (slab, 3, 0)]:
        found = tt.topocut(1 - 2.0 * mask, 0, components=1, holes=0, tunnels=0)
        assert (count_tunnels(mask), count_tunnels(found), betti(found)) == (1, 0, (1, 0))
        assert (found & ~mask).sum() <= gained and (mask & ~found).sum() <= most_lost


@pytest.mark.parametrize("holes", [0, 1, None])
def test_no_tunnel_survives_any_noise(holes):
    rng = np.random.default_rng(1)
    for _ in range(20):
        unary = smooth_noise(rng, rng.integers(3, 16, 3), rng.choice([0, 1])) - rng.random()
        seeds = 2 * (rng.random(unary.shape) < 0.002)
        mask = tt.topocut(unary, 0.05, components=2, holes=holes, tunnels=0, seeds=seeds)
        pieces, cavities = betti(mask)
        assert count_tunnels(mask) == 0 and pieces <= 2 and mask[seeds == 2].all()
        assert holes is None or cavities <= holes


def test_a_cavity_that_is_allowed_stays():
    radius = np.sqrt((2 * Z) ** 2 + Y**2 + X**2)
    shell = (radius < 14) & (radius > 6) & (np.hypot(Z - 0.5, Y - 10.5) > 0.5)
    found = tt.topocut(1 - 2.0 * shell, 0, components=1, holes=1, tunnels=0)
    assert (betti(found), count_tunnels(found)) == ((1, 1), 0) and iou(found, shell) > 0.99


def test_thick_slices_are_smoothed_less_along_the_stack():
    unary = np.ones((5, 30, 30))
    unary[2, 5:25, 5:25] = -1
    assert not tt.topocut(unary, 1).any()
    assert tt.topocut(unary, 1, spacing=(8, 1, 1))[2].sum() > 380


def test_a_volume_is_cut_from_strokes_on_one_slice():
    volume = ndi.gaussian_filter(1.0 * TORUS, 0.6) + np.random.default_rng(0).normal(
        0, 0.15, TORUS.shape
    )
    seeds = np.zeros(TORUS.shape, int)
    seeds[7, 6:10, 18:22], seeds[7, 17:23, 17:23] = 2, 1
    assert iou(tt.cut(volume, seeds, spacing=(1, 1, 1)) == 2, TORUS) > 0.85
    assert count_tunnels(tt.cut(volume, seeds, holes=0, tunnels=0) == 2) == 0
