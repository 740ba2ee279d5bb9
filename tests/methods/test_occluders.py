"""The shape prior completes a hidden part, even where the evidence is sure of something else."""

import functools

import numpy as np
import pytest
from scenes import circle, disc, iou

import topotrace as tt
from topotrace.evidence.evidence import Evidence
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.active_contour.failures import close_slits
from topotrace.models.shapes import ElasticShapes
from topotrace.parameters import RefineSettings

SHAPE = (160, 160)
ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
PATCH = disc(SHAPE, (75, 127), 26) > 0.5  # over the leaf that points right


def clover(turn=0.0, size=40, centre=(75, 75)):
    return tt.Region(circle(centre, size * (1 + 0.35 * np.cos(3 * (ANGLES - turn))), 200))


def mask_of(regions, shape=SHAPE):
    return tt.to_labels(regions, shape) > 0


@functools.cache
def clover_shapes():
    return ElasticShapes.fit([clover(turn, 36 + 3 * turn) for turn in range(3)])


def refined(picture, believed, shapes=None):
    """Refine what a network believes, and is quite sure of, to be the objects of a picture."""
    noisy = picture + np.random.default_rng(0).normal(0, 0.05, picture.shape)
    log_odds = np.where(believed, 8.0, -8.0)
    evidence = Evidence.from_log_odds(Grid.of(log_odds), log_odds, log_odds, log_odds)
    starts = tt.from_labels(believed, smooth=True)
    evolution = tt.Evolution(
        NormalisedImage(noisy),
        starts,
        RefineSettings(),
        evidence=evidence,
        shapes=shapes or clover_shapes(),
    )
    return evolution.finish().regions


@pytest.mark.parametrize("shade", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("taken_for_object", [False, True])
def test_a_hidden_leaf_is_completed_whatever_the_evidence_says_of_it(shade, taken_for_object):
    truth = mask_of([clover()])
    picture = np.where(PATCH, shade, 0.3 + 0.4 * truth)
    (found,) = refined(picture, np.where(PATCH, taken_for_object, truth))
    assert iou(mask_of([found]) & PATCH, truth & PATCH) > 0.85
    assert iou(mask_of([found]) & ~PATCH, truth & ~PATCH) > 0.98
    assert found.perimeter == pytest.approx(clover().perimeter, rel=0.04)


def test_a_hidden_leaf_is_completed_in_a_crowd():
    shape = (480, 480)
    centres = [(row, column) for row in (75, 235, 395) for column in (75, 235, 395)]
    truth = mask_of([clover(centre=centre) for centre in centres], shape)
    patch = np.pad(PATCH, 160)
    found = mask_of(refined(np.where(patch, 0.5, 0.3 + 0.4 * truth), truth & ~patch), shape)
    assert iou(found & patch, truth & patch) > 0.85


def test_a_stub_is_joined_to_the_rest_of_its_object_beyond_an_occluder():
    rod = np.zeros((100, 200), bool)
    rod[42:58, 20:180] = True
    patch = disc(rod.shape, (50, 85), 28) > 0.5
    noisy = np.where(patch, 0.5, 0.3 + 0.4 * rod) + np.random.default_rng(0).normal(
        0, 0.05, rod.shape
    )
    log_odds = np.where(rod | patch, 8.0, -8.0)
    evolution = tt.Evolution(
        NormalisedImage(noisy),
        tt.from_labels(rod & ~patch & (np.arange(200) < 85), smooth=True),
        RefineSettings(),
        evidence=Evidence.from_log_odds(Grid.of(log_odds), log_odds, log_odds, log_odds),
        shapes=ElasticShapes.fit(tt.from_labels(rod)),
    )
    found = mask_of(evolution.finish().regions, rod.shape)
    assert iou(found & patch, rod & patch) > 0.8


def test_a_leaf_that_is_truly_missing_is_not_invented():
    seen = mask_of([clover()]) & ~PATCH
    assert iou(mask_of(refined(0.3 + 0.4 * seen, seen)), seen) > 0.98


@pytest.mark.parametrize("within, beyond", [(0.7, 0.5), (0.57, 0.43)])
def test_an_edge_that_shows_beside_or_through_a_patch_is_kept(within, beyond):
    truth = mask_of([clover()])
    if within < 0.7:  # the leaf is shorter than any example's
        truth[:, 120:] = False
    picture = np.where(PATCH, np.where(truth, within, beyond), 0.3 + 0.4 * truth)
    assert iou(mask_of(refined(picture, truth)) & PATCH, truth & PATCH) > 0.95


def test_a_slit_is_closed_unless_the_image_shows_it():
    slit = [[10, 29.8], [30, 29.8], [30, 30.2], [10, 30.2]]
    square = tt.Region([[10, 10], *slit, [10, 50], [50, 50], [50, 10]])
    closed, kept = (
        close_slits(square, 1.5, SHAPE, lambda points, r=ratio: np.full(len(points), r), [])
        for ratio in (0.0, -2.0)
    )
    assert closed.perimeter == pytest.approx(160, abs=0.5)
    assert kept is square
