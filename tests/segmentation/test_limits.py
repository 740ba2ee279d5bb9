import numpy as np
import pytest
from cell_scenes import sheet_of_cells
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.imaging.arrays import source_of
from topotrace.jobs.driver import find_and_measure

with_each_evidence = pytest.mark.parametrize("evidence", ["network", "image"])


def blobs(shape, centres, radii, blur=0.8):
    places = np.moveaxis(np.indices(shape), 0, -1)
    inside = [np.linalg.norm(places - c, axis=-1) <= r for c, r in zip(centres, radii, strict=True)]
    light = ndi.gaussian_filter(1000.0 * np.any(inside, axis=0), blur)
    return np.random.default_rng(0).poisson(light + 100).astype(np.uint16)


MIXED = blobs((80, 200), [(40, 25 + 50 * n) for n in range(4)], [7, 9, 11, 13], blur=1.5)


@pytest.mark.parametrize("skip_refine", [False, True])
@pytest.mark.parametrize(("limit", "count"), [(130, 0), (210, 1), (330, 2), (470, 3), (700, 4)])
def test_the_largest_area_keeps_just_the_objects_that_are_smaller(limit, count, skip_refine):
    areas = sorted(each.area for each in tt.segment(MIXED, max_area=limit, skip_refine=skip_refine))
    assert areas == pytest.approx(np.pi * np.array([7, 9, 11, 13][:count]) ** 2, rel=0.2)


def test_the_largest_area_picks_a_nucleus_out_of_its_cell_in_the_pixels():
    image = blobs((100, 100), [(50, 50)], [30]) + blobs((100, 100), [(45, 50)], [10]) / 2
    (nucleus,) = tt.segment(image, max_area=600, evidence="image")
    assert nucleus.area == pytest.approx(np.pi * 100, rel=0.15)


def test_no_result_is_beyond_a_limit_that_lies_at_its_edge():
    for area in (each.area for each in tt.segment(MIXED)):
        assert all(each.area <= area - 0.5 for each in tt.segment(MIXED, max_area=area - 0.5))
        found = tt.segment(MIXED, min_area=area + 0.5)
        assert all(each.area >= area + 0.5 for each in found)
        assert [each.label for each in found] == list(range(1, len(found) + 1))


@pytest.mark.parametrize(
    ("limit", "kept"),
    [({"max_area": 200}, [6]), ({"drop_on_frame": True}, [6, 10]), ({"min_area": 200}, [10, 11])],
)
def test_a_solid_is_kept_or_dropped_whole(limit, kept):
    stack = blobs((28, 50, 100), [(14, 25, 15), (14, 25, 50), (14, 25, 91)], [6, 10, 11])
    regions = tt.segment_stack(stack, axis="Z", **limit)
    labels = {region.label for region in regions}
    widest = sorted(max(r.area for r in regions if r.label == label) for label in labels)
    assert widest == pytest.approx(np.pi * np.array(kept) ** 2, rel=0.15)


def test_a_film_restores_no_outline_beyond_a_limit():
    film = [blobs((60, 120), [(30, 30), (30, 80 + t)], [7, 11]) for t in range(4)]
    regions = tt.segment_stack(np.array(film), axis="T", max_area=300)
    assert [region.area for region in regions] == pytest.approx([np.pi * 49] * 4, rel=0.15)


def in_one_piece(image, job):
    return tt.run_job(image, job)[0]


def in_tiles(image, job):
    return find_and_measure(lambda: source_of(image, "YX", (), None), job, 64).regions


def as_a_film(image, job):
    job = {name: tt.Group(group.recipe.with_options(link="T")) for name, group in job.items()}
    return [each for each in tt.run_job(np.array([image] * 2), job)[0] if each.plane == (0,)]


@pytest.mark.parametrize("run", [in_one_piece, in_tiles, as_a_film])
@pytest.mark.parametrize("distance", [None, 40])
def test_nuclei_dropped_at_the_frame_hold_back_their_neighbours_cells(run, distance):
    expand = {"enabled": True, "around": "nuclei", "distance": distance}
    job = {
        "nuclei": tt.Group(tt.Recipe(image={"channels": 1}, choose={"drop_on_frame": True})),
        "cells": tt.Group(tt.Recipe(image={"channels": 2}, expand=expand)),
    }
    regions = run(sheet_of_cells(), job)
    assert sorted(each.label for each in regions) == list(range(1, 9))
    assert {each.category for each in regions} == {None}
    areas = [each.area for each in regions if each.group == "cells"]
    assert areas == pytest.approx([44**2] * 4, rel=0.15)


def test_outlines_that_are_given_cannot_skip_refining():
    with pytest.raises(tt.TopoTraceError, match="skip_refine has no effect"):
        tt.refine(MIXED, tt.segment(MIXED), skip_refine=True)
