import gc
import weakref

import numpy as np
import pytest
from scenes import circle, square

import topotrace as tt
from topotrace import Region, measure
from topotrace.io.images import ImageFile
from topotrace.jobs.analysis import analyse
from topotrace.jobs.checks import check_job
from topotrace.metrics import measurements
from topotrace.metrics.measurements import Measurer, measure_source
from topotrace.metrics.relations import Nesting, related
from topotrace.workspace.edits import split_along
from topotrace.workspace.work import Work

SOURCE = ImageFile.of_array("a", np.random.default_rng(0).random((50, 50)))


def scene():
    return [
        Region(square(0, 0, 20), label=1),
        Region(square(0, 20, 20), label=2),
        Region(square(2, 2, 8), label=3, group="nuclei"),
        Region(square(3, 3, 2), label=4, group="spots"),
        Region(square(14, 18, 3), label=5, group="spots"),  # two thirds are in the first cell
        Region(square(19, 5, 3), label=6, group="spots"),  # one third is
    ]


def test_a_child_gets_the_smallest_holder_and_counts_in_all_above_it():
    assert [region.parent for region in related(scene())] == [None, None, 1, 3, 1, None]
    rows = measure(scene())
    assert [row["parent"] for row in rows] == [None, None, 1, 3, 1, None]
    assert [row["count_spots"] for row in rows] == [2, 0, 1, None, None, None]
    assert [row["count_nuclei"] for row in rows[:3]] == [1, 0, None]


def test_the_outlines_overrule_a_given_parent_and_other_planes_are_apart():
    first, second, nucleus, spot, *_ = scene()
    regions = [first.replace(parent=3), second, nucleus.replace(parent=2), spot.replace(plane=(1,))]
    assert [region.parent for region in related(regions)] == [None, None, 1, None]
    assert [row["parent"] for row in measure(regions)] == [None, None, 1, None]


@pytest.mark.parametrize("seed", range(10))
def test_parents_and_counts_equal_those_found_by_brute_force(seed):
    rng, regions = np.random.default_rng(seed), []
    for group, radius in {"a": 12, "b": 7, "c": 3}.items():
        for centre in rng.uniform(0, 50, (8, 2)):
            outline = circle(centre, radius * rng.uniform(0.5, 1.5))
            regions.append(Region(outline, label=len(regions) + 1, group=group, parent=1))

    def holds(outer, inner):
        could = outer.group != inner.group and outer.area > inner.area
        return could and outer.polygon.intersection(inner.polygon).area > inner.area / 2

    for region, row in zip(regions, measure(regions), strict=True):
        holders = sorted((x.area, x.label) for x in regions if holds(x, region))
        assert row["parent"] == (holders[0][1] if holders else None)
        for group in "abc":
            expected = sum(holds(region, x) for x in regions if x.group == group)
            assert (row.get(f"count_{group}") or 0) == expected


def test_each_part_of_a_split_cell_has_the_nucleus_that_lies_in_it():
    nuclei = [Region(square(10, left, 4), label=left, group="nuclei", parent=1) for left in (4, 24)]
    work = Work().accept([Region(square(2, 2, 30), label=1), *nuclei])
    after, _ = split_along(work, work.objects[1].regions, np.array([(0, 20), (40, 20)]), None)
    rows = {row["id"]: row for row in measure_source(after.accepted, SOURCE)}
    assert (rows[4]["parent"], rows[24]["parent"]) == (1, 25)
    assert all(rows[i]["count_nuclei"] == 1 and rows[i]["cytoplasm_mean"] > 0 for i in (1, 25))


def grown(around):
    return tt.Group(tt.Recipe(expand={"enabled": True, "around": around}))


def classed_by_cytoplasm():
    return tt.Group(tt.Recipe(classes={"rule": {"column": "cytoplasm_mean", "value": 1}}))


@pytest.mark.parametrize(
    ("cells", "nuclei", "job"),
    [
        ("somata", "DNA", {"DNA": tt.Group(), "somata": grown("DNA"), "vacuoles": tt.Group()}),
        ("somata", "DNA", {"DNA": tt.Group(), "somata": classed_by_cytoplasm()}),
        ("Cells", "Nuclei", {}),
        ("somata", "nuclei", {}),
        (None, "nuclei", {}),
        ("cells", None, {}),
    ],
)
def test_cytoplasm_leaves_out_the_jobs_nuclei_whatever_else_is_larger(cells, nuclei, job):
    regions = [
        Region(square(1, 1, 40), label=1, group=cells),
        Region(square(3, 3, 6), label=2, group=nuclei),
        Region(square(15, 15, 20), label=3, group="vacuoles"),
        Region(square(4, 4, 2), label=4, group="foci"),
    ]
    image = 5 + 100.0 * tt.to_labels(regions[1:2], (50, 50))
    rows = analyse(regions, ImageFile.of_array("a", image), job).rows
    assert [row["cytoplasm_max"] for row in rows] == [5, None, None, None]


@pytest.mark.parametrize("name", ["nuclei", None])
def test_a_nucleus_with_foci_has_no_cytoplasm(name):
    regions = [Region(square(2, 2, 9), group=name), Region(square(4, 4, 2), group="foci")]
    nucleus, _ = measure_source(regions, SOURCE)
    assert nucleus["count_foci"] == 1 and "cytoplasm_mean" not in nucleus


def test_a_rule_on_cytoplasm_is_refused_if_nothing_says_what_the_nuclei_are():
    job = {"a": classed_by_cytoplasm(), "b": tt.Group(), "c": tt.Group()}
    with pytest.raises(tt.TopoTraceError, match="which group is its nuclei"):
        check_job(SOURCE, job)


@pytest.mark.parametrize("distance", [0, 0.1, 0.4, 0.9])
def test_a_cell_that_is_hardly_grown_is_still_its_nucleus_s_parent(distance):
    rng = np.random.default_rng(0)
    centres = 8 + 11 * np.argwhere(np.ones((4, 4))) + rng.random((16, 2))
    nuclei = [Region(circle(c, rng.uniform(1.5, 4)), label=n) for n, c in enumerate(centres, 1)]
    cells = tt.expand(np.zeros((50, 50)), nuclei, distance=distance)
    cells = [cell.replace(label=cell.label + 16, group="rims") for cell in cells]
    rows = analyse(nuclei + cells, SOURCE, {None: tt.Group(), "rims": grown(None)}).rows
    assert [row["parent"] for row in rows] == [*range(17, 33), *[None] * 16]
    assert [row["count_objects"] for row in rows[16:]] == [1] * 16 and "count_rims" not in rows[0]


def test_groups_that_share_a_label_are_not_measured_as_one_object():
    regions = [each.replace(label=1, plane=(0,)) for each in scene()[1:3]]
    with pytest.raises(tt.TopoTraceError, match="label 1 is used in both objects and nuc"):
        measure([each.replace(plane=()) for each in regions])
    with pytest.raises(tt.TopoTraceError, match="label 1 is used"):
        tt.measure_stack(regions, np.ones((2, 50, 50)), axis="Z")


def test_a_group_without_objects_is_counted_as_none():
    (row,) = measure_source(scene()[:1], SOURCE, nesting=Nesting(frozenset([None, "spots"])))
    assert row["count_spots"] == 0


def test_only_what_an_edit_touches_is_measured_again(monkeypatch):
    regions, measurer = scene(), Measurer(SOURCE)
    measurer.rows(regions)[0]["area"] = "changed by the caller"
    old = weakref.ref(regions[2])
    regions[2] = regions[2].shifted((0, 22))
    expected = measure_source(regions, SOURCE)
    measured, original = [], measurements.measure_shape

    def measure_shape(pieces, calibration):
        measured.append(pieces[0].label)
        return original(pieces, calibration)

    monkeypatch.setattr(measurements, "measure_shape", measure_shape)
    assert measurer.rows(regions) == expected
    assert sorted(measured) == [1, 2, 3]
    gc.collect()
    assert old() is None
