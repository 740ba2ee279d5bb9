"""Formulas, filters and classes by several thresholds, as a job applies them."""

import numpy as np
import pytest

import topotrace as tt
from topotrace.cli.columns import with_formulas
from topotrace.imaging.arrays import stack_of
from topotrace.jobs.analysis import analyse, nesting_of
from topotrace.jobs.checks import check_job
from topotrace.metrics.classes import class_of, combination_names
from topotrace.metrics.formulas import Formula
from topotrace.parameters import ClassSettings, Thresholds
from topotrace.parameters.classes import GRADES

ROW = {"area": 8, "max": 2.0, "mean_CD4+": 5.0, "mean_µ": 3.0, "none": None}
SOURCE = stack_of(np.ones((2, 40, 100)), "T")


def box(label, group, left, side, frame=0):
    corners = np.array([(0, 0), (0, side), (side, side), (side, 0)]) + np.array([9.5, left - 0.5])
    return tt.Region(corners, label=label, group=group, plane=(frame,))


def job(**classes):
    return {name: tt.Group(tt.Recipe(classes=settings)) for name, settings in classes.items()}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + area / max^2", 3),
        ("max(max, 1e1) - `mean_CD4+` * -mean_µ", 25),
        ("log2(area) + sqrt(abs(-4))", 5),
        ("area / (max - 2)", None),
        ("none + 1", None),
        ("log(-area)", None),
        ("(-area) ^ 0.5", None),
        ("9 ^ 9 ^ 9 ^ 9", None),
    ],
)
def test_a_formula_is_arithmetic_and_is_empty_where_that_fails(text, value):
    assert Formula(f"x = {text}").value(ROW) == value


@pytest.mark.parametrize(
    "text",
    [
        "x = open('a', 'w')",
        "x = area.real",
        "x = 'a' * 9",
        "x = [1][0]",
        "x = sqrt(1, 2)",
        "x = area +",
        "x = area > 1",
        "area / 2",
        "area = 2",
        "x = " + "-" * 5000 + "1",
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused(text):
    with pytest.raises(tt.TopoTraceError):
        Formula(text)


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        ({"formulas": ["x = 2 * aera"]}, "closest are: area"),
        ({"formulas": ["mean = 2 * area"]}, "column mean already"),
        ({"formulas": ["x = y", "y = area"]}, "needs the column y"),
        ({"filters": ["nucleus_area < 3"]}, "needs the column nucleus_area"),
        ({"filters": [{"column": "area", "unit": "micrometer"}]}, "no pixel size"),
    ],
)
def test_a_job_that_does_not_fit_is_refused_before_it_runs(classes, words):
    with pytest.raises(tt.TopoTraceError, match=words):
        check_job(SOURCE, job(cells=classes))


def test_rules_and_filters_read_formulas_and_tracks_are_judged_whole():
    sides = {1: (4, 4), 2: (2, 10), 3: (10, 10)}
    regions = [box(n, "cells", 20 * n, own[t], t) for n, own in sides.items() for t in (0, 1)]
    classes = {"formulas": ["side = sqrt(area)"], "filters": ["side <= 4"]}
    groups = job(cells=classes | {"rule": {"column": "side", "value": 9}})
    check_job(SOURCE, groups)
    found = analyse(regions, SOURCE, groups)
    assert sorted(row["side"] for row in found.rows) == [2, 10, 10, 10]
    assert [row["class"] for row in found.tables.objects] == ["negative", "positive"]
    assert found.left_out == 1
    assert [x.category for x in found.regions[::2]] == ["left out", "negative", "positive"]
    again = analyse(found.regions, SOURCE, job(cells={}))
    assert (again.left_out, {x.category for x in again.regions}) == (0, {None})


def test_what_is_left_out_takes_its_contents_along_and_is_not_counted():
    cells = [box(1, "cells", 0, 20), box(2, "cells", 30, 20), box(3, "cells", 60, 20)]
    spots = [box(4, "spots", 2, 3), box(5, "spots", 32, 3), box(6, "spots", 40, 1)]
    spots += [box(7, "spots", 62, 3), box(8, "spots", 70, 3)]
    groups = job(
        cells={"filters": ["touches_frame", "count_spots > 1"], "formulas": ["n = 2*count_spots"]},
        spots={"filters": ["area < 2"]},
    )
    cell, spot = analyse(cells + spots, SOURCE, groups).rows
    assert (cell["id"], cell["count_spots"], cell["n"], cell["nearest_neighbour"]) == (2, 1, 2, 30)
    assert (spot["id"], spot["n"]) == (5, None)


def test_a_cell_goes_with_its_last_nucleus():
    regions = [box(1, "cells", 5, 20), box(2, "nuclei", 8, 2), box(3, "cells", 40, 20)]
    regions += [box(4, "nuclei", 42, 2), box(5, "nuclei", 50, 6)]
    found = analyse(regions, SOURCE, job(cells={}, nuclei={"filters": ["area < 9"]}))
    assert [row["id"] for row in found.rows] == [3, 5]


def test_a_formula_on_the_nucleus_goes_only_to_the_cells():
    groups = {None: tt.Group(), "cells": tt.Group(tt.Recipe(expand={"enabled": True}))}
    texts = ("share = nucleus_area / area", "percent = 100 * share", "twice = 2 * area")
    groups = with_formulas(groups, texts)
    assert [group.recipe.classes.formulas for group in groups.values()] == [texts[2:], texts]
    assert nesting_of(groups).cells == {"cells": None}
    check_job(SOURCE, groups)
    cell, _ = analyse([box(1, "cells", 5, 20), box(2, None, 8, 2)], SOURCE, groups).rows
    assert cell["percent"] == 1


def test_two_thresholds_give_double_positives():
    columns = ("mean_GFP", "nucleus_mean_RFP")
    rule = Thresholds(columns=columns, values=[[1], [5]], classes=combination_names(columns))
    rows = [dict(zip(columns, pair, strict=True)) for pair in [(1, 5), (0, 6), (2, 0), (2, 6)]]
    names = [class_of(row, ClassSettings(rule=rule)) for row in rows]
    assert names == ["GFP- RFP-", "GFP- RFP+", "GFP+ RFP-", "GFP+ RFP+"]


def test_grades_give_an_h_score_and_survive_a_recipe_file(tmp_path):
    rule = {"columns": ["mean_DAB"], "values": [[0.2, 0.4, 0.6]], "classes": GRADES}
    recipe = tt.Recipe(classes={"rule": rule, "filters": ["area < 5"], "formulas": ["x = area"]})
    tt.save_recipe(tmp_path / "a.json", recipe)
    assert tt.load_recipe(tmp_path / "a.json") == recipe
    values = [0.1, 0.3, 0.5, 0.5, 0.9, None]
    rows = [{"class": class_of({"mean_DAB": value}, recipe.classes)} for value in values]
    assert tt.summarise(rows)[0]["h_score"] == pytest.approx(100 * (1 + 2 + 2 + 3) / 5)
    assert tt.summarise(rows[:1])[0]["h_score"] == 0
    assert "h_score" not in tt.summarise([{"class": "positive"}])[0]
