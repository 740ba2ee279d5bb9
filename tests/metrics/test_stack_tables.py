"""Solids and tracks measure as their closed forms say."""

import math

import numpy as np
import pytest
from scipy.special import elliprg

import topotrace as tt
from topotrace.curves.calibration import Step
from topotrace.curves.plane import Plane
from topotrace.io.images import ImageFile
from topotrace.jobs.analysis import analyse
from topotrace.metrics.columns import describe, main_columns
from topotrace.metrics.stacks import is_linked, measure_objects

ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)


def disc(centre, radii, **fields):
    return tt.Region(np.column_stack([np.sin(ANGLES), np.cos(ANGLES)]) * radii + centre, **fields)


def ellipsoid(radii, spacing, centre, frame=(), **fields):
    """Return the exact sections of an ellipsoid that is given in the spacing's unit."""
    heights = {z: (z * spacing[0] - centre[0]) / radii[0] for z in range(40)}
    middle, widths = np.divide(centre, spacing)[1:], np.divide(radii, spacing)[1:]
    return [
        disc(middle, widths * math.sqrt(1 - height**2), plane=(*frame, z), **fields)
        for z, height in heights.items()
        if abs(height) < 1
    ]


@pytest.mark.parametrize("stepped", [False, True])
@pytest.mark.parametrize("radii", [(9, 9, 9), (12, 6, 8), (6, 11, 10)])
def test_an_ellipsoid_with_unequal_spacing(radii, stepped):
    spacing, centre, shape = (1.1, 0.4, 0.5), (15.2, 14.1, 16.3), (30, 70, 70)
    regions = ellipsoid(radii, spacing, centre, label=4)
    if stepped:
        regions = tt.from_labels(tt.to_labels(regions, shape))
    (row,) = tt.measure_stack(regions, np.zeros(shape), axis="Z", spacing=spacing, unit="um")
    volume = 4 / 3 * math.pi * math.prod(radii)
    surface = 3 * volume * elliprg(*np.power(radii, -2.0))
    assert row["volume"] == pytest.approx(volume, rel=0.01)
    assert row["surface"] == pytest.approx(surface, rel=0.03)
    assert row["sphericity"] == pytest.approx((36 * np.pi * volume**2) ** (1 / 3) / surface, 0.03)
    found = [row[f"centre_{name}"] for name in ("depth", "row", "column")]
    assert found == pytest.approx(centre, abs=0.05)
    assert (row["id"], row["unit"], row["touches_frame"]) == (4, "um", 0)


def test_a_solid_that_was_outlined_from_the_side():
    sections = ellipsoid((6, 8, 10), (0.5, 2, 1), (9.1, 20, 15), label=1)
    regions = [each.placed(Plane((0, 2), each.plane)) for each in sections]
    (row,) = tt.measure_stack(regions, np.ones((30, 40, 30)), axis="Z", spacing=(2, 0.5, 1))
    assert row["volume"] == pytest.approx(4 / 3 * np.pi * 480, rel=0.01)
    assert (row["centre_depth"], row["centre_row"]) == pytest.approx((20, 9.1), abs=0.05)


def test_intensities_are_of_all_voxels_and_a_nucleus_counts_once():
    stack = np.random.default_rng(0).integers(0, 999, (20, 30, 30, 2))
    cell = ellipsoid((8, 11, 11), (1, 1, 1), (9.5, 15, 15), label=1, group="cells")
    nucleus = ellipsoid((4, 5, 5), (1, 1, 1), (9.5, 15, 15), label=2, group="nuclei")
    outer, inner = tt.measure_stack(cell + nucleus, stack, axis="Z", channels=["DAPI", "GFP"])
    inside, core = (tt.to_labels(each, stack.shape[:3]) > 0 for each in (cell, nucleus))
    values = stack[inside][:, 1]
    assert (outer["sum_GFP"], outer["median_GFP"]) == (values.sum(), np.median(values))
    assert outer["sd_GFP"] == pytest.approx(values.std(ddof=1))
    assert outer["cytoplasm_mean_DAPI"] == pytest.approx(stack[inside & ~core][:, 0].mean())
    assert (outer["count_nuclei"], inner["parent"]) == (1, 1)


@pytest.mark.parametrize(
    ("depth", "volume", "unit"), [(Step(500, "nanometer"), 2, "micrometer"), (Step(), 16, "pixel")]
)
def test_units_are_never_mixed(depth, volume, unit):
    labels = np.pad(np.ones((4, 2, 2), int), 1)
    image = ImageFile("a", labels[..., None], "ZYX", [depth, *[Step(0.5, "micrometer")] * 2])
    (row,) = measure_objects(tt.from_labels(labels), image)
    assert (row["volume"], row["unit"]) == (pytest.approx(volume), unit)


def test_a_straight_path_with_a_gap():
    regions = [disc((10 + 3 * t, 10 + 2 * t), 4, plane=t, label=1) for t in (1, 2, 4, 5)]
    film = {"axis": "T", "spacing": (1, 2), "interval": 2.5, "time_unit": "minute"}
    (row,) = tt.measure_stack(regions, np.ones((6, 40, 40)), **film)
    names = ("first_frame", "last_frame", "duration", "path_length", "displacement", "mean_speed")
    assert [row[name] for name in names] == pytest.approx([1, 5, 10, 20, 20, 2])
    frames = tt.measure_stack(regions, np.ones((6, 40, 40)), by_frame=True, **film)
    assert [each["speed"] for each in frames] == [None, *[pytest.approx(2)] * 3]
    assert [each["displacement"] for each in frames] == pytest.approx([0, 5, 15, 20])
    assert {"mean_speed", "area", "mean"} <= set(main_columns([row]))
    assert describe("mean_speed", "micrometer", row["time_unit"]).heading == "mean speed µm/min"


def test_a_circular_path_ends_where_it_began():
    turns = np.linspace(0, 2 * np.pi, 13)
    places = 20 + 10 * np.column_stack([np.sin(turns), np.cos(turns)])
    regions = [disc(place, 3, plane=t, label=1) for t, place in enumerate(places)]
    (row,) = tt.measure_stack(regions, np.ones((13, 40, 40)), axis="T")
    chord = 20 * math.sin(math.pi / 12)
    assert (row["mean_speed"], row["path_length"]) == pytest.approx((chord, 12 * chord))
    assert (row["displacement"], row["time_unit"]) == (pytest.approx(0, abs=1e-9), "frame")


def test_a_solid_moves_in_depth_too():
    centres = [(9 + 4 * t, 12 + 3 * t, 15) for t in range(3)]
    regions = [
        region
        for t, centre in enumerate(centres)
        for region in ellipsoid((6, 6, 6), (2, 1, 1), centre, (t,), label=1)
    ]
    stack, how = np.ones((3, 16, 30, 30)), {"axis": "TZ", "spacing": (2, 1, 1)}
    (track,) = tt.measure_stack(regions, stack, **how)
    frames = tt.measure_stack(regions, stack, by_frame=True, **how)
    assert [row["displacement"] for row in frames] == pytest.approx([0, 5, 10])
    assert (track["mean_speed"], track["volume"]) == pytest.approx((5, 288 * np.pi), rel=0.02)


@pytest.mark.parametrize(("first", "count"), [(4, 0), (2, 0), (1, 1)])
def test_a_solid_lies_only_in_what_holds_most_of_its_volume(first, count):
    cell = [disc((20, 20), 15, plane=z, label=1, group="cells") for z in range(5)]
    inner = [disc((20, 20), 3, plane=first + z, label=2, group="nuclei") for z in range(7)]
    outer, row = tt.measure_stack(cell + inner, np.ones((12, 40, 40)), axis="Z")
    assert (outer["count_nuclei"], row.get("parent")) == (count, count or None)
    assert ("cytoplasm_mean" in outer) == bool(count)


def test_a_solid_lies_in_its_cell_even_if_it_is_the_wider_on_most_slices():
    radii = [15, 4.5, 4.5, 4.5]
    cell = [disc((20, 20), r, plane=z, label=1, group="cells") for z, r in enumerate(radii)]
    spot = [disc((20, 20), 5, plane=z, label=2, group="spots") for z in (1, 2, 3)]
    outer, inner = tt.measure_stack(cell + spot, np.ones((5, 40, 40)), axis="Z")
    assert (outer["count_spots"], outer["parent"], inner["parent"]) == (1, None, 1)


def test_a_track_that_only_passes_through_a_cell_has_no_parent():
    cell = [disc((20, 20), 6, plane=t, label=1, group="cells") for t in range(4)]
    spot = [disc((20, 20 + 10 * t), 2, plane=t, label=2, group="spots") for t in range(4)]
    outer, inner = tt.measure_stack(cell + spot, np.ones((4, 40, 60)), axis="T")
    assert (outer["count_spots"], inner.get("parent")) == (0.25, None)


def test_a_mother_holds_nothing_and_a_daughter_still_lies_in_her_cell():
    mother = [disc((20, 20), 5, plane=t, label=1, group="nuclei") for t in (0, 1)]
    daughter = [disc((20, 32), 3, plane=t, label=2, group="nuclei", mother=1) for t in (1, 2)]
    cell = [disc((20, 32), 6, plane=t, label=3, group="cells") for t in (1, 2)]
    image = ImageFile("a", np.ones((3, 40, 40, 1)), "TYX")
    regions, rows, tables = analyse([*mother, *daughter, *cell], image, {})
    assert {(each.parent, each.mother) for each in regions if each.label == 2} == {(3, 1)}
    for table in (rows, tables.objects):
        by_id = {row["id"]: row for row in table}
        assert not by_id[1]["count_nuclei"] and by_id[1]["cytoplasm_mean"] is None
        assert [by_id[2]["mother"], by_id[3]["count_nuclei"], by_id[3]["cytoplasm_mean"]] == [1] * 3
        assert by_id[2]["parent"] == 3
    assert is_linked(mother) and not is_linked([mother[0], daughter[0]])
