import numpy as np
import pytest

from topotrace import TopoTraceError
from topotrace.metrics.classes import best_threshold, class_of, learn_rule
from topotrace.metrics.summary import summarise
from topotrace.parameters import ClassSettings, Threshold


def test_a_threshold_yields_to_an_own_class_and_needs_a_number():
    settings = ClassSettings(rule=Threshold(column="mean", value=4, above="on", below="off"))
    rows = [{"mean": 5}, {"mean": 4}, {"mean": 5, "class": "odd"}, {"mean": np.nan}, {}]
    assert [class_of(row, settings) for row in rows] == ["on", "off", "odd", None, None]


def test_the_best_threshold_is_in_the_middle_of_the_gap_despite_an_outlier():
    assert best_threshold([1, 2, 3, None, np.nan, 11, 12]) == 7
    assert best_threshold([*np.linspace(0, 10, 150), *np.linspace(30, 40, 50), 1e5]) == 20
    assert (best_threshold([]), best_threshold([3, 3])) == (0, 3)


@pytest.mark.parametrize("kinds", [2, 3])
def test_two_examples_of_each_class_find_the_telling_columns_among_noise(kinds):
    shares = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        truth = np.arange(200) % kinds
        table = {f"sd_{number}": rng.normal(size=200) for number in range(15)}
        table["mean"] = rng.normal(100 + 60 * (truth == 1), 10)
        table["area"] = rng.normal(300 + 240 * (truth == 2), 40)
        table["id"] = table["centre_row"] = truth + 1.0
        rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        names = [f"kind {kind}" for kind in truth]
        rule = learn_rule(rows, names[: 2 * kinds] + [None] * (200 - 2 * kinds))
        assert not {"id", "centre_row"} & set(rule.columns)
        settings = ClassSettings(rule=rule)
        shares.append(np.mean(np.array([class_of(row, settings) for row in rows]) == names))
    assert np.mean(shares) > 0.96, shares


@pytest.mark.parametrize(("given", "cause"), [(["a", None], "at least two"), ("ab", "the same")])
def test_what_cannot_be_learnt_is_refused(given, cause):
    with pytest.raises(TopoTraceError, match=cause):
        learn_rule([{"area": 1}, {"area": 1}], given)


def test_a_summary_has_counts_shares_and_averages():
    objects = [("a", "on", 2), ("a", "on", 4), ("a", "off", 9), ("a", None, np.nan), ("b", "on", 1)]
    summary = summarise({"image": image, "class": name, "area": x} for image, name, x in objects)
    columns = ("image", "class", "count", "share", "average_area")
    assert [tuple(row[column] for column in columns) for row in summary] == [
        ("a", "(all)", 4, 1, 5),
        ("a", "(none)", 1, 0.25, None),
        ("a", "off", 1, 0.25, 9),
        ("a", "on", 2, 0.5, 3),
        ("b", "(all)", 1, 1, 1),
        ("b", "(none)", 0, 0, None),
        ("b", "off", 0, 0, None),
        ("b", "on", 1, 1, 1),
    ]


def test_an_object_on_several_planes_counts_once():
    (row,) = summarise({"id": 1, "plane": str(plane), "area": plane} for plane in range(3))
    assert (row["count"], row["average_area"]) == (1, 1) and "image" not in row


def test_no_class_is_taken_for_the_whole_group_or_for_none():
    rows = [{"class": name} for name in ("(all)", '"(all)"', "(none)", None)]
    counts = {row["class"]: row["count"] for row in summarise(rows)}
    assert counts == {"(all)": 4, '"(all)"': 1, '""(all)""': 1, '"(none)"': 1, "(none)": 1}
