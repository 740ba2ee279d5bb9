"""After an edit, a label image has the pieces and holes that the outlines have."""

from contextlib import suppress

import numpy as np
import pytest
import shapely
from scenes import circle, square

from topotrace import Region, TopoTraceError, read_regions, to_labels, write_regions
from topotrace.curves.overlap import polygons_in
from topotrace.curves.plane import Plane
from topotrace.curves.specks import without_specks
from topotrace.topology.betti import betti
from topotrace.workspace import edits
from topotrace.workspace.work import Work

SHAPE = (140, 140)


def assert_same_in_pixels(regions):
    for region in regions:
        assert betti(to_labels([region], SHAPE) > 0) == (1, len(region.holes))


def shaky_scene(seed, steps=12):
    """Yield the work after each of some shaky loops and lines among neighbours."""
    rng = np.random.default_rng(seed)
    work = Work().accept([Region(circle(rng.uniform(35, 105, 2), 10)) for _ in range(10)])
    for _ in range(steps):
        centre = rng.uniform(35, 105, 2)
        loop = circle(centre, rng.uniform(6, 16), 90) + rng.normal(0, 0.7, (90, 2))
        line = centre + np.linspace(-1, 1, 60)[:, None] * rng.normal(0, 20, 2)
        with suppress(TopoTraceError):
            work, _ = edits.draw(work, loop, Plane(), None)
            yield work
        with suppress(TopoTraceError):
            work, _ = edits.split_along(
                work, work.accepted, line + rng.normal(0, 0.7, (60, 2)), None
            )
            yield work


@pytest.mark.parametrize("seed", [0, 3])
def test_shaky_edits_leave_no_specks_and_survive_every_format(seed, tmp_path):
    for work in shaky_scene(seed):
        labels = to_labels(work.accepted, SHAPE)
        for each in work.objects.values():
            holes = sum(len(region.holes) for region in each.regions)
            assert betti(labels == each.id) == (len(each.regions), holes)
    polygons = [region.polygon for region in work.accepted]
    assert shapely.union_all(polygons).area == pytest.approx(shapely.area(polygons).sum())
    for name in ("a.geojson", "a.csv", "a.zip", "a.tif"):
        write_regions(tmp_path / name, work.accepted, shape=SHAPE)
        assert np.array_equal(to_labels(read_regions(tmp_path / name), SHAPE), labels), name


BLOCK = shapely.box(9.5, 9.5, 29.5, 29.5)


@pytest.mark.parametrize(
    ("area", "counts"),
    [
        (BLOCK | shapely.box(20.2, 29, 20.6, 34) | shapely.box(19.7, 33.6, 20.6, 34.4), [0]),
        (BLOCK | shapely.box(20.2, 29, 20.6, 34) | shapely.box(9.5, 33.5, 29.5, 45.5), [0, 0]),
        (BLOCK - shapely.box(20.2, 24, 20.6, 34) - shapely.box(17.5, 20.5, 22.5, 25.5), [0]),
        (BLOCK - shapely.box(20.2, 20.2, 20.6, 20.6), [1]),
        (BLOCK - shapely.box(17.5, 20.5, 22.5, 29.3), [0]),
    ],
    ids=["speck", "neck", "inlet", "pinhole", "wall"],
)
def test_trimming_only_removes_and_removes_little(area, counts):
    pieces = without_specks([Region(square(0, 0, 1)).shaped(*polygons_in(area))])
    assert [len(piece.holes) for piece in pieces] == counts
    assert_same_in_pixels(pieces)
    left = shapely.union_all([piece.polygon for piece in pieces])
    assert left.difference(area).area < 1e-9 and left.area > 0.95 * area.area


def test_an_accepted_outline_that_nothing_clips_is_not_trimmed():
    area = BLOCK | shapely.box(20.2, 29, 20.6, 34) | shapely.box(19.7, 33.6, 20.6, 34.4)
    (region,) = Work().accept([Region(square(0, 0, 1)).shaped(area)]).accepted
    assert region.polygon.equals(area)


def test_a_merge_of_many_objects_is_one_piece_clear_of_the_rest():
    places = [(12 + 14 * row, 12 + 14 * column) for row in range(8) for column in range(8)]
    work = Work().accept([Region(circle(place, 4)) for place in places])
    chosen = [region for region in work.accepted if region.label % 7]
    after, (made,) = edits.merge(work, chosen, None)
    assert_same_in_pixels([made])
    assert len(after.objects) == 10 and not made.holes
    assert all(made.polygon.buffer(1e-6).covers(region.polygon) for region in chosen)
