"""The lineage's layout, and the units of time on the plots."""

import pytest
from matplotlib.figure import Figure

from topotrace.plots.tracks import draw_lineage, draw_time_course


def rows_of(tracks, interval=1.0, time_unit="frame"):
    shared = {"time_unit": time_unit, "unit": "micrometer", "speed": 0.5}
    return [
        {"id": label, "mother": mother, "frame": frame, "time": frame * interval} | shared
        for label, mother, frames in tracks
        for frame in frames
    ]


def test_a_mother_lies_between_her_daughters_and_families_do_not_cross():
    tracks = [(1, None, [0]), (2, None, [0, 3]), (3, 1, [1]), (4, 1, [1]), (5, 3, [2]), (6, 3, [2])]
    lines = draw_lineage(Figure().add_subplot(), rows_of(tracks))
    levels = {label: points[0, 1] for label, points in lines.points.items()}
    assert levels == {5: 0, 6: 1, 3: 0.5, 4: 2, 1: 1.25, 2: 3}
    assert lines.nearest(*lines.axes.transData.transform((2, 3)), reach=5) == (2, 3)
    assert lines.nearest(*lines.axes.transData.transform((3, 1)), reach=5) is None


@pytest.mark.parametrize(
    ("interval", "symbol", "end", "speed"),
    [(3, "s", 30, 0.5), (30, "min", 5, 30), (1800, "h", 5, 1800)],
)
def test_times_and_speeds_are_in_a_unit_that_suits_the_film(interval, symbol, end, speed):
    rows = rows_of([(1, None, range(11))], interval, "second")
    lines = draw_time_course(Figure().add_subplot(), rows, "speed")
    assert lines.axes.get_xlabel() == f"time {symbol}"
    assert lines.axes.get_ylabel() == f"speed µm/{symbol}"
    assert lines.points[1][-1] == pytest.approx((end, speed))
