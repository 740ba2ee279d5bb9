from contextlib import suppress

import numpy as np
import pytest
from scenes import iou, smooth_noise
from scipy import ndimage as ndi

from topotrace import ImpossibleTopology, TopologyNotFound, repair, topocut
from topotrace.topology.betti import betti, label_holes
from topotrace.topology.tunnels import count_tunnels

MIN_SIZE = 9


def assert_exact(mask, components, holes):
    for (labels, count), wanted in ((ndi.label(mask), components), (label_holes(mask), holes)):
        if wanted is not None:
            assert count == wanted
            assert (np.bincount(labels.ravel())[1:] >= MIN_SIZE).all()


def random_unary(rng, shape):
    """The offsets make the plain cut anything from full to empty."""
    return smooth_noise(rng, shape, rng.choice([0, 1, 3])) + rng.choice([-9, -1, 0, 1, 9])


@pytest.mark.parametrize("strategy", ["energy", "robustness"])
@pytest.mark.parametrize(("ndim", "sides"), [(2, (14, 40)), (3, (8, 14))])
def test_exact_counts_are_found_without_seeds_and_with_seeds_that_allow_them(ndim, sides, strategy):
    rng = np.random.default_rng(0)
    for _ in range(40):
        shape = rng.integers(*sides, ndim)
        components = rng.choice([1, 2, 3, 4, None])
        holes = rng.choice([0, 1, 2, 3, None] if components else [1, 2])
        tunnels = rng.choice([0, None]) if ndim == 3 else None
        asked = {"components": components, "holes": holes, "tunnels": tunnels, "strategy": strategy}
        witness = topocut(random_unary(rng, shape), rng.choice([0, 0.5, 3]), exact=True, **asked)
        seeds = (rng.random(shape) < 0.01) * (1 + witness)
        seeded = topocut(random_unary(rng, shape), 0.5, exact=True, seeds=seeds, **asked)
        assert seeded[seeds == 2].all() and not seeded[seeds == 1].any()
        for mask in (witness, seeded):
            assert_exact(mask, components, holes)
            assert tunnels is None or count_tunnels(mask) == 0


@pytest.mark.parametrize("cost", [-1.0, 1.0])
@pytest.mark.parametrize(
    ("shape", "components", "holes"),
    [((5, 5), 1, 1), ((9, 9), 1, 4), ((7, 7), 4, 0), ((1, 29), 3, 0), ((3, 5, 5), 1, 1)],
)
def test_counts_that_only_just_fit_are_found(shape, components, holes, cost):
    mask = topocut(np.full(shape, cost), 0.5, components=components, holes=holes, exact=True)
    assert_exact(mask, components, holes)


def test_a_leaking_shell_closes_round_its_cavity():
    z, y, x = np.indices((25, 25, 25)) - 12
    radius = np.sqrt(z**2 + y**2 + x**2)
    shell = (radius > 6) & (radius < 10)
    leaking = shell & ~((np.hypot(y, x) < 2) & (z > 0))
    mask = topocut(1 - 2.0 * leaking, 0.1, components=1, holes=1, exact=True)
    assert betti(mask) == (1, 1) and iou(mask, shell) > 0.97
    assert iou(label_holes(mask)[0] > 0, radius <= 6) > 0.9


def test_a_small_label_among_others_gets_the_room_that_its_counts_need():
    labels = np.zeros((60, 90), int)
    labels[30, 20], labels[30, 70] = 1, 2
    repaired = repair(labels, components=2, holes=2, exact=True)
    for label in (1, 2):
        assert_exact(repaired == label, 2, 2)


def test_a_request_that_some_mask_meets_is_never_called_impossible():
    rng = np.random.default_rng(0)
    asked = {"components": 2, "holes": 2, "exact": True}
    for _ in range(40):
        witness = topocut(random_unary(rng, (20, 20)), 0.5, **asked)
        seeds = (rng.random(witness.shape) < 0.3) * (1 + witness)
        hole_seeds = (label_holes(witness)[0] > 0) & (rng.random(witness.shape) < 0.1)
        with suppress(TopologyNotFound):
            mask = topocut(
                random_unary(rng, (20, 20)), 0.5, seeds=seeds, hole_seeds=hole_seeds, **asked
            )
            assert label_holes(mask)[0][hole_seeds].all()


def test_holes_that_cannot_be_are_called_impossible():
    with pytest.raises(ImpossibleTopology, match="edge"):
        topocut(np.zeros((9, 9)), 1, hole_seeds=np.eye(9, dtype=bool))
    with pytest.raises(ImpossibleTopology, match="no room"):
        topocut(np.zeros((2, 50)), 1, holes=1, exact=True)
    with pytest.raises(ImpossibleTopology, match="no holes"):
        topocut(np.zeros((9, 9)), 1, holes=0, hole_seeds=np.pad([[True]], 4))
