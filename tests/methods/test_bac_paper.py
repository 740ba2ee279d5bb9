"""BAC against Luo and Strait's definitions: the energy, the densities and the prior's gradient."""

import doctest

import numpy as np
import pytest
from scenes import circle, disc, discs, iou, square
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.evidence.evidence import Evidence
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.active_contour import evolution
from topotrace.methods.active_contour.prior import RingPrior
from topotrace.models.shapes import ElasticShapes
from topotrace.parameters import RefineSettings
from topotrace.samples import blurred_donut, donut_mask
from topotrace.shape import registration, srvf
from topotrace.shape.statistics import POINTS, ShapePrior

SHAPE = (100, 100)
ROWS, COLUMNS = np.indices(SHAPE)


def states_on(log_ratio, regions, prior=None, **settings):
    """Evolve on a given log ratio, so that the test knows the energy's integrand."""
    inside, nothing = log_ratio.astype(np.float32), np.zeros(log_ratio.shape, np.float32)
    evidence = Evidence(Grid.of(inside), inside, inside, depth=nothing, quality=nothing)
    given = {"evidence": evidence, "shapes": prior and ElasticShapes(prior)}
    image = NormalisedImage.of(log_ratio)
    return list(evolution.Evolution(image, regions, RefineSettings(**settings), **given))


@pytest.fixture(scope="module")
def ellipses():
    return ShapePrior.fit([circle((0, 0), 100, 400) * (1, ratio) for ratio in (1.4, 1.7, 2, 2.4)])


def test_the_image_energy_is_the_integral_of_the_log_ratio():
    def integral(region):  # of a linear function, which is its value at the centroid times the area
        row, column = region.polygon.centroid.coords[0]
        return region.area * (0.03 * row + 0.01 * column - 1.8)

    start = tt.Region(circle((50, 50), 30), [circle((48, 45), 12)])
    ramp = 0.03 * ROWS + 0.01 * COLUMNS - 1.8
    for state in states_on(ramp, [start], lambda_image=2, lambda_smooth=0, max_steps=16):
        expected = -2 * (integral(state.regions[0]) - integral(start))
        assert expected < -50
        assert state.energy == pytest.approx(expected, rel=0.02)


def test_the_smoothness_energy_is_the_length():
    start = tt.Region(square(10, 10, 80))
    bending = 6  # pixels: four times the point spacing
    for state in states_on(0 * ROWS, [start], lambda_smooth=0.5, max_steps=20):
        shortening = start.perimeter - state.regions[0].perimeter
        assert shortening > 1
        assert state.energy == pytest.approx(-0.5 * bending * shortening, rel=1e-4)


def test_the_energy_falls_to_that_of_the_true_outline():
    log_ratio = 4 * disc(SHAPE, (50, 50), 20) - 2
    start = tt.Region(circle((50, 50), 32, 200))
    energies = [state.energy for state in states_on(log_ratio, [start])]
    assert len(energies) > 4 and np.diff(energies).max() < 1
    area, length = np.pi * (32**2 - 20**2), 2 * np.pi * (32 - 20)
    assert energies[-1] == pytest.approx(-2 * area - 0.3 * 6 * length, rel=0.03)


def test_a_states_energy_does_not_depend_on_when_it_is_read():
    start = [tt.Region(circle((40, 40), 30))]
    at_once = [state.energy for state in tt.evolve(discs(), start)]
    assert [state.energy for state in list(tt.evolve(discs(), start))] == at_once
    assert tt.evolve(discs(), start).finish().energy == at_once[-1] < 0
    assert tt.evolve(discs(), start, max_steps=0).finish().energy == pytest.approx(0, abs=1e-6)


def test_the_priors_step_follows_its_gradient_by_finite_differences(ellipses):
    angles = np.linspace(0, 2 * np.pi, 960, endpoint=False)
    ring = circle((0, 0), 40 * (1 + 0.05 * np.cos(5 * angles)), 960) * (1, 2.3)
    curve = srvf.as_curve(ring)
    found = registration.register(ellipses.points, curve)
    points = srvf.points_at(curve, found.times)
    moves = RingPrior(ellipses, ring, hole=False, probe=2)._descent(curve)
    lengths = np.append(0, np.cumsum(abs(np.diff(curve, append=curve[0]))))
    moves = np.interp(found.times, lengths[:-1] / lengths[-1], moves, period=1)

    def tangent(points):
        return srvf.log_map(ellipses.mean, srvf.to_srvf(points * found.rotation))

    def energy(w):  # appendix A's E_prior, written out with matrices
        w, modes = w.view(float), ellipses.modes.view(float).T
        residual = w - modes @ modes.T @ w
        in_modes = w @ modes @ np.diag(1 / ellipses.variances) @ modes.T @ w
        return in_modes / 2 + residual @ residual / (2 * delta_squared)

    delta_squared = 0.8 * ellipses.variances[-1]
    before, after = tangent(points), tangent(points + moves)
    assert ellipses.energy(points, found.rotation) == pytest.approx(energy(before))
    nudges = 1e-6 * np.eye(2 * POINTS).view(complex)
    gradient = np.array([energy(after + each) - energy(after - each) for each in nudges]) / 2e-6
    # An implicit step is its length times the gradient at the place where it ends.
    expected = -delta_squared * gradient.view(complex)
    assert np.linalg.norm(after - before - expected) < 0.1 * np.linalg.norm(expected)


def test_the_priors_gradient_alone_draws_an_outline_to_the_mean(ellipses):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    start = tt.Region(circle((0, 0), 20 + 3 * np.cos(5 * angles), 200) * (1, 1.8) + 50)
    last = states_on(0 * ROWS, [start], ellipses, lambda_smooth=0, lambda_prior=1)[-1]
    before, after = (
        tt.shape_distance(region.outline, ellipses.outline()) for region in (start, *last.regions)
    )
    assert after < before / 5
    ring_prior = RingPrior(ellipses, start.outline, hole=False, probe=2)
    curves = [srvf.as_outline(srvf.as_curve(each.outline)) for each in (start, *last.regions)]
    first_energy, last_energy = map(ring_prior.energy, curves)
    assert last.energy == pytest.approx(last_energy - first_energy, rel=0.1)


def test_densities_for_each_contour_count_the_hole_as_inside_the_outline():
    truth = donut_mask()
    start = tt.from_labels(truth, smooth=True)
    (ours,) = tt.refine(blurred_donut(), start, evidence="image", bandwidth=5)
    (papers,) = tt.refine(blurred_donut(), start, evidence="image", bandwidth=5, per_contour=True)
    assert len(papers.holes) == 1
    assert ours.area == pytest.approx(truth.sum(), rel=0.03)
    assert papers.area > 1.05 * truth.sum()


@pytest.mark.parametrize("pooled", [False, True])
def test_the_papers_densities_find_a_ring_from_a_rough_start(pooled):
    truth = disc(SHAPE, (50, 50), 35) - disc(SHAPE, (50, 50), 15) > 0.5
    start = tt.Region(circle((50, 50), 39), [circle((50, 50), 12)])
    found = tt.refine(truth, [start], evidence="image", per_contour=True, pooled=pooled)
    assert iou(tt.to_labels(found, SHAPE) > 0, truth) > 0.95


def test_the_papers_blurred_donut_as_our_sample_redraws_it():
    masks = [ndi.rotate(donut_mask(), angle, reshape=False, order=0) for angle in (-20, 10, 30)]
    model = tt.train(
        [ndi.gaussian_filter(255.0 * mask, 7) for mask in masks], masks, learner="densities"
    )
    for lambda_prior in (None, 0):
        found = tt.segment(blurred_donut(), model=model, lambda_prior=lambda_prior)
        scores = tt.evaluate(tt.to_labels(found, masks[0].shape), donut_mask())
        assert scores["pm"] <= 0.025 and scores["holes_error"] == scores["pieces_error"] == 0


def test_the_example_of_a_state_runs():
    """A state has no public name, so the tests of the docs do not reach it."""
    results = doctest.testmod(evolution)
    assert results.attempted > 0 and results.failed == 0
