"""An image in tiles gives the objects that it gives whole."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.io.images import ImageFile
from topotrace.jobs.driver import find_groups, is_tiled

SIDE = 160


def discs(centres, levels, shape=(400, 400)):
    light = np.zeros(shape)
    rows, columns = np.indices(shape)
    for (row, column), level in zip(centres, levels, strict=True):
        light[np.hypot(rows - row, columns - column) < 9] = level
    noise = np.random.default_rng(0).normal(400, 20, shape)
    return (ndi.gaussian_filter(light, 1.2) + noise).astype(np.uint16)


# The brightest lie in one corner, so that each tile has another best score.
CROWD = discs(list(25 + 50 * np.indices((8, 8)).reshape(2, -1).T), np.geomspace(3000, 1000, 64))
PADDED = np.pad(CROWD, ((0, 0), (290, 0)))


def centres(pixels, side, **choose):
    image, job = ImageFile.of_array("a", pixels), {None: tt.Group(tt.Recipe(choose=choose))}
    assert is_tiled(image, job, side) == (side == SIDE)
    regions = find_groups(lambda: image, job, side)
    return {tuple(np.round(each.outline.mean(axis=0) / 5).tolist()) for each in regions}


@pytest.mark.parametrize(
    ("pixels", "choose"),
    [
        (CROWD, {"max_distance": 0.4}),
        (CROWD, {"min_score": 0.7}),
        (CROWD, {"count": 8}),
        (CROWD, {"count": 4, "max_distance": 0.5}),
        (CROWD, {"drop_on_frame": True, "min_score": 0.5, "max_distance": 0.8}),
        (PADDED, {"max_distance": 0.4}),
    ],
)
def test_limits_and_counts_are_those_of_the_whole_image(pixels, choose):
    whole, tiled = (centres(pixels, side, **choose) for side in (1000, SIDE))
    assert 0 < len(whole) < 64
    assert len(tiled) == len(whole) or "min_score" in choose
    # Scores differ a little between tiles, so an object at the very limit may go either way.
    assert len(whole ^ tiled) <= 2 * bool(choose.keys() & {"count", "min_score"})


def test_a_count_that_is_not_reached_loses_none_of_those_within_the_limits():
    within = centres(CROWD, 1000, max_distance=0.3)
    assert within <= centres(CROWD, SIDE, max_distance=0.3, count=len(within) + 1)


def test_cells_grow_round_given_nuclei_in_tiles_and_in_linked_stacks():
    nuclei = tt.segment(CROWD, count=3)
    job = {None: tt.Group(), "cells": tt.Group(tt.Recipe(expand={"enabled": True, "distance": 4}))}
    flat, film = (
        ImageFile.of_array("a", CROWD),
        ImageFile("a", CROWD[None, ..., None].repeat(2, 0), "TYX"),
    )
    tracks = [each.replace(plane=(frame,)) for each in nuclei for frame in (0, 1)]
    for cells, given in (
        (find_groups(lambda: flat, job, SIDE, given={None: nuclei}), nuclei),
        (find_groups(lambda: film, job, given={None: tracks}), tracks),
    ):
        by_key = {(each.label, each.plane): each for each in cells}
        assert len(cells) == len(given)
        assert all(by_key[x.label, x.plane].polygon.contains(x.polygon) for x in given)
