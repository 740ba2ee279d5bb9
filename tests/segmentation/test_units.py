"""A job's numbers mean the same whatever unit an image is in."""

import numpy as np
import pytest
from scenes import square

import topotrace as tt
from topotrace.imaging.arrays import stack_of
from topotrace.jobs.analysis import analyse
from topotrace.metrics.classes import learn_rule

DISC = 100.0 * (np.hypot(*np.ogrid[-40:40, -40:40]) < 10)


def film(spacing=(1, 1, 1), unit="pixel", **clock):
    return stack_of(np.zeros((2, 2, 60, 60)), "TZ", spacing, unit=unit, **clock)


def analysed(source, rule=None):
    """Two solids of 100 and 400 pixels a slice, which move 2 and 6 pixels a frame."""
    regions = [
        tt.Region(square(top, 5 + step * t, side), label=label, plane=(t, z))
        for label, top, side, step in [(1, 5, 10, 2), (2, 30, 20, 6)]
        for t, z in np.ndindex(2, 2)
    ]
    return analyse(regions, source, {None: tt.Group(tt.Recipe(classes={"rule": rule}))})


def classes(source, rule):
    return list({row["id"]: row["class"] for row in analysed(source, rule).rows}.values())


@pytest.mark.parametrize(
    ("source", "column", "smaller", "units"),
    [
        (film((2, 0.2, 0.3), "micrometer"), "area", 100, {"unit": "pixel"}),
        (film((2, 0.2, 0.3), "micrometer"), "volume", 200, {"unit": "pixel"}),
        (film((500, 500, 500), "nanometer"), "area", 25, {"unit": "micrometer"}),
        (film((500, 500, 500), "nanometer"), "volume", 25, {"unit": "micrometer"}),
        (
            film((0.5, 0.5, 0.5), "micrometer", interval=30, time_unit="second"),
            "mean_speed",
            2,
            {"unit": "pixel", "time_unit": "frame"},
        ),
        (
            film((0.5, 0.5, 0.5), "micrometer", interval=30, time_unit="second"),
            "mean_speed",
            2000,
            {"unit": "nanometer", "time_unit": "minute"},
        ),
    ],
)
def test_a_threshold_is_converted_exactly(source, column, smaller, units):
    rule = {"column": column, **units}
    assert classes(source, rule | {"value": smaller}) == ["negative", "positive"]
    assert classes(source, rule | {"value": smaller * 0.999}) == ["positive", "positive"]


@pytest.mark.parametrize(
    ("source", "rule", "cause"),
    [
        (film(), {"column": "area", "unit": "micrometer"}, "µm², but the image has no pixel size"),
        (film(), {"column": "mean_speed", "time_unit": "second"}, "no frame interval"),
        (film((1, 1, 2), "micrometer"), {"column": "perimeter", "unit": "pixel"}, "differ"),
    ],
)
def test_a_threshold_that_cannot_be_converted_is_refused(source, rule, cause):
    with pytest.raises(tt.TopoTraceError, match=cause):
        analysed(source, rule | {"value": 1})


def test_a_learnt_rule_keeps_its_classes_in_another_unit():
    rows = [{"area": area, "unit": "pixel"} for area in (100, 400)]
    rule = learn_rule(rows, ["small", "large"])
    assert classes(film((0.1, 0.1, 0.1), "micrometer"), rule) == ["small", "large"]


def cell_area(distance, unit, calibration):
    expand = {"enabled": True, "distance": distance, "distance_unit": unit}
    job = {None: tt.Group(), "cells": tt.Group(tt.Recipe(expand=expand))}
    return tt.run_job(DISC, job, calibration=calibration)[0][-1].area


def test_the_distance_of_expand_is_converted_or_refused():
    pixels, fine = tt.Calibration(), tt.Calibration((0.25, 0.25), "micrometer")
    area = cell_area(8, None, pixels)
    for distance, unit in [(8, "pixel"), (2000, "nanometer"), (2, None)]:
        assert cell_area(distance, unit, fine) == pytest.approx(area)
    with pytest.raises(tt.TopoTraceError, match="2 µm, but the image has no pixel size"):
        cell_area(2, "micrometer", pixels)
