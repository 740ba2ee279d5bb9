"""Films whose frames were not taken at the interval that was set."""

from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

import topotrace as tt
from topotrace.imaging.channels import ChannelView
from topotrace.io.images import open_image
from topotrace.metrics.stacks import measure_tables, with_motion

TIMES = np.array([0.0, 10, 20, 80])


def save_film(path, axes="TYX", shape=(4, 12, 40), **planes):
    about = {"axes": axes, "TimeIncrement": 7, "Plane": planes}
    tifffile.imwrite(path, np.zeros(shape, np.uint8), photometric="minisblack", metadata=about)
    return path


def test_speeds_follow_the_recorded_times_across_a_pause_and_a_gap(tmp_path):
    film = open_image(save_film(tmp_path / "a.ome.tif", DeltaT=(TIMES + 3).tolist()))
    labels = np.zeros(film.shape, int)
    for frame in (0, 2, 3):
        left = int(TIMES[frame] * 0.3)
        labels[frame, 2:6, left : left + 4] = 1
    view = ChannelView(film)
    (track,) = measure_tables(tt.from_labels(labels), view).objects
    assert (track["duration"], track["time_unit"]) == (80, "second")
    assert track["mean_speed"] == pytest.approx(0.3)
    rows = [{"id": 1, "plane": str(n), "centre_column": 0.3 * TIMES[n]} for n in (0, 2, 3)]
    moving = with_motion(rows, view)
    assert [row["time"] for row in moving] == [0, 20, 80]
    assert [row["speed"] for row in moving[1:]] == pytest.approx([0.3, 0.3])


def test_a_frame_begins_with_its_first_slice_whatever_the_order_and_unit(tmp_path):
    stamps = [*(1000 * TIMES + 500).tolist(), *(TIMES / 60).tolist()]
    planes = {"DeltaT": stamps, "DeltaTUnit": ["ms"] * 4 + ["min"] * 4}
    film = open_image(save_film(tmp_path / "a.ome.tif", "ZTYX", (2, 4, 12, 40), **planes))
    assert film.frame_times == pytest.approx(TIMES)
    assert (film.scale[1], film.units[1]) == (pytest.approx(10), "second")


@pytest.mark.parametrize("stamps", [[0.0] * 4, [0.0, 10.0, 5.0, 20.0], [0.0, 1.0, 2.0, np.nan]])
def test_times_that_do_not_rise_give_way_to_the_stated_interval(tmp_path, stamps):
    film = open_image(save_film(tmp_path / "a.ome.tif", DeltaT=stamps))
    assert (film.frame_times, film.scale[0]) == ((), 7)


def test_each_nd2_position_has_its_own_times_or_else_the_mean_period():
    pytest.importorskip("nd2")
    from topotrace.io.readers.nikon import _time_step

    milliseconds = [100, 300, 1100, 1300, 5100, 6300]

    def frame_metadata(number):
        time = SimpleNamespace(relativeTimeMs=milliseconds[number])
        return SimpleNamespace(channels=[SimpleNamespace(time=time)])

    periods = SimpleNamespace(periodMs=1.0, periodDiff=SimpleNamespace(avg=2500.0))
    file = SimpleNamespace(
        sizes={"T": 3, "P": 2},
        is_legacy=False,
        loop_indices=[{"T": frame, "P": place} for frame, place in np.ndindex(3, 2)],
        frame_metadata=frame_metadata,
        experiment=[SimpleNamespace(type="TimeLoop", parameters=periods)],
    )
    assert _time_step(file, {"P": 0}).times == pytest.approx((0, 1, 5))
    assert _time_step(file, {"P": 1}).times == pytest.approx((0, 1, 6))
    milliseconds.clear()
    assert _time_step(file, {}) == (2.5, "second", ())
