"""An image in tiles gives the objects that it gives whole."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.imaging.survey import extent_of, fullest_tile
from topotrace.io.images import ImageFile
from topotrace.jobs.driver import find_groups, is_tiled

SIDE = 128


def discs(centres, levels, shape=(100, 800), radii=9):
    light = np.zeros(shape)
    rows, columns = np.indices(shape)
    for (row, column), level, radius in zip(
        centres, *np.broadcast_arrays(levels, radii), strict=True
    ):
        light[np.hypot(rows - row, columns - column) < radius] = level
    noise = np.random.default_rng(0).normal(400, 20, shape)
    return (ndi.gaussian_filter(light, 1.2) + noise).astype(np.uint16)


def lattice(step, rows, columns):
    return step // 2 + step * np.indices((columns, rows)).reshape(2, -1).T[:, ::-1]


# The brightest lie at one end, so that each tile has another best score.
CROWD = discs(lattice(50, 2, 16), np.geomspace(3000, 600, 32))
PADDED = np.pad(CROWD, ((0, 0), (290, 0)))


def found(pixels, side, **options):
    image = ImageFile.of_array("a", pixels)
    job = {None: tt.Group(tt.Recipe().with_options(**options))}
    assert is_tiled(image, job, side) == (side < 1000)
    return find_groups(lambda: image, job, side)


def centres(pixels, side, **options):
    regions = found(pixels, side, skip_refine=True, **options)
    return {tuple(np.round(each.outline.mean(axis=0) / 5).tolist()) for each in regions}


def assert_alike(whole, tiled):
    assert len(tiled) == len(whole)
    for each in whole:
        twin = min(tiled, key=lambda other: other.polygon.distance(each.polygon.centroid))
        assert twin.polygon.symmetric_difference(each.polygon).area < 0.1 * each.area
        assert twin.score == pytest.approx(each.score, abs=3)


def test_objects_on_seams_and_corners_are_outlined_as_in_the_whole():
    pixels = discs(lattice(58, 3, 9), np.full(27, 1000), (174, 522), 14)
    whole = found(pixels, 1000)
    assert len(whole) == 27
    assert_alike(whole, found(pixels, 146))


@pytest.mark.parametrize("debris", [[], [(30, 30), (70, 50)]], ids=["empty", "bright debris"])
def test_a_sparse_first_tile_does_not_set_the_size(debris):
    large = np.add(lattice(100, 1, 5), (0, 300))
    levels, radii = np.repeat([(1000, 30), (2000, 3)], [5, len(debris)], axis=0).T
    pixels = discs([*large, *debris], levels, radii=radii)
    whole, tiled = ([x for x in found(pixels, side) if x.area > 500] for side in (1000, SIDE))
    assert len(whole) == 5
    assert_alike(whole, tiled)


def test_the_fullest_tile_is_not_that_with_debris_noise_or_uneven_light():
    shape = (200, 200)
    empty = discs([], [], shape)
    tiles = {
        "debris": discs([(50, 50)], [3000], shape, 6),
        "noise": 400 + 2 * (empty - 400.0),
        "ramp": empty + np.linspace(0, 2000, 200),
        "objects": discs(lattice(50, 4, 4), np.full(16, 400), shape),
    }
    extents = {name: extent_of(pixels[..., None], False) for name, pixels in tiles.items()}
    assert fullest_tile(extents) == "objects"


@pytest.mark.parametrize(
    ("pixels", "choose"),
    [
        (CROWD, {"max_distance": 0.4, "drop_on_frame": True}),
        (CROWD, {"count": 8}),
        (CROWD, {"count": 4, "max_distance": 0.5}),
        (PADDED, {"max_distance": 0.4}),
    ],
)
def test_limits_and_counts_are_those_of_the_whole_image(pixels, choose):
    whole, tiled = (centres(pixels, side, **choose) for side in (1000, SIDE))
    assert 0 < len(whole) == len(tiled) < 32
    # Scores differ a little between tiles, so an object at the very limit may go either way.
    assert len(whole ^ tiled) <= 2 * ("count" in choose)


def test_the_least_score_is_a_share_of_the_whole_images_best():
    scores = np.sort([each.score for each in found(CROWD, 1000, skip_refine=True)])
    below = 4 + np.diff(scores[4:-4]).argmax()  # the limit lies in a wide gap between scores
    min_score = scores[below : below + 2].mean() / scores[-1]
    whole, tiled = (centres(CROWD, side, min_score=min_score) for side in (1000, SIDE))
    assert 0 < len(whole) < 32 and len(whole ^ tiled) <= 1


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


def test_a_grown_group_follows_its_model_and_needs_its_file(tmp_path):
    radius = np.hypot(*np.ogrid[-48:48, -48:48])
    image = 100.0 * (radius < 20) + 100 * (radius < 36)
    image += np.random.default_rng(0).normal(0, 3, image.shape)
    model = tt.train([image], [radius < 20], learner="densities")
    grown, path = tt.Recipe(expand={"enabled": True}), tmp_path / "job.recipe.json"
    tt.save_job(path, {None: tt.Group(), "cells": tt.Group(grown, model)})
    source, given = ImageFile.of_array("a", image), {None: tt.from_labels(radius < 8)}
    (cell,) = find_groups(lambda: source, tt.load_job(path), given=given)
    assert cell.area == pytest.approx(np.pi * 20**2, rel=0.1)

    (model_file,) = set(tmp_path.iterdir()) - {path}
    model_file.unlink()
    with pytest.raises(tt.TopoTraceError, match="missing"):
        tt.load_job(path)
