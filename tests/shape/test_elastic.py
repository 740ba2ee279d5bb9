import numpy as np
import pytest
from scenes import circle, square

from topotrace import TopoTraceError, shape_distance
from topotrace.shape import srvf
from topotrace.shape.statistics import POINTS, ShapePrior
from topotrace.shape.warping import align, slopes_up_to

ROUND = circle((0, 0), 1, 400)


def flower(petals, count=400, depth=0.3):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return circle((0, 0), 1 + depth * np.cos(petals * angles), count)


def unit_srvf(outline):
    return srvf.to_srvf(srvf.resample(srvf.as_curve(outline), POINTS))


def test_a_circle_and_a_square_are_the_exact_distance_apart():
    exact = np.arccos(np.sqrt(0.5 + 1 / np.pi))
    assert shape_distance(ROUND, square(0, 0, 5)) == pytest.approx(exact, abs=0.005)


def test_the_distance_ignores_pose_start_and_direction_and_is_symmetric():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    copy = np.roll(flower(5, 333), 41, axis=0)[::-1] @ turn * 40 + 7
    assert shape_distance(flower(5), copy) < 0.02
    assert shape_distance(copy, flower(3)) == shape_distance(flower(3), copy)
    assert shape_distance(copy, flower(3)) == pytest.approx(0.541, abs=0.01)


def test_warping_is_the_best_of_all_paths():
    rng, steps = np.random.default_rng(0), [(1, 1), (1, 2), (2, 1)]
    p, q = rng.normal(size=(2, 6, 2)) @ np.array([1, 1j])

    def best(i, j):
        if i >= 6 or j >= 6:
            return 0 if (i, j) == (6, 6) else -np.inf
        return max(
            np.vdot(p[i : i + a].repeat(b), q[j : j + b].repeat(a)).real / np.sqrt(a * b)
            + best(i + a, j + b)
            if i + a <= 6 and j + b <= 6
            else -np.inf
            for a, b in steps
        )

    assert align(p, q, 1 + 0j, slopes_up_to(2)).product.real == pytest.approx(best(0, 0), abs=1e-5)


def test_the_spheres_maps_agree_with_each_other():
    a, b, c = (unit_srvf(flower(petals)) for petals in (2, 3, 4))
    tangent = srvf.log_map(a, b)
    assert np.allclose(srvf.exp_map(a, tangent), b)
    assert np.allclose(srvf.transport(tangent, a, b), -srvf.log_map(b, a))
    moved = srvf.transport(tangent, a, c)
    assert srvf.inner(moved, c) == pytest.approx(0, abs=1e-12)
    assert srvf.inner(moved, moved) == pytest.approx(srvf.arc(a, b) ** 2)


def test_an_open_curve_is_projected_onto_a_closed_one():
    q = srvf.closed_srvf(unit_srvf(ROUND) + 0.03)
    assert abs((q * abs(q)).sum()) < 1e-8
    assert srvf.inner(q, q) == pytest.approx(1)


def test_ellipses_have_a_middling_mean_and_one_mode():
    prior = ShapePrior.fit([ROUND * (100, 100 * ratio) for ratio in (1.6, 1.8, 2, 2.2, 2.5)])
    assert shape_distance(prior.outline(), ROUND * (1, 2)) < 0.03
    assert len(prior.modes) == 1
    flatness = sorted(shape_distance(prior.outline(0, way), ROUND) for way in (-2, 2))
    assert flatness[0] < 0.2 < 0.3 < flatness[1]


@pytest.mark.parametrize("copies", [1, 2, 4])
def test_a_step_lowers_the_prior_energy_even_for_identical_shapes(copies):
    prior = ShapePrior.fit([100 * flower(3)] * copies)
    points = prior.points + 0.004 * np.sin(np.arange(POINTS) * 14 * np.pi / POINTS)
    assert 0 < prior.energy(prior.descend(points, 1), 1) < prior.energy(points, 1) / 2


def test_a_flat_outline_is_refused():
    with pytest.raises(TopoTraceError, match="area"):
        shape_distance(ROUND, [[0, 0], [1, 1], [2, 2]])
