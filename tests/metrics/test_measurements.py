import numpy as np
import pytest
from scenes import square

from topotrace import Region, TopoTraceError
from topotrace.curves.calibration import Step
from topotrace.io.images import ImageFile
from topotrace.metrics import measurements


@pytest.mark.parametrize("most_read_whole", [10, 10_000])
def test_every_plane_is_measured_on_its_own_pixels(monkeypatch, most_read_whole):
    monkeypatch.setattr(measurements, "_MAX_PIXELS_READ_WHOLE", most_read_whole)
    data = np.random.default_rng(0).random((6, 20, 20, 2))
    source = ImageFile("a", data, "ZYX", [Step(), Step(0.5, "micrometer"), Step(2, "micrometer")])
    regions = [
        Region(square(2, 4, 3), label=1, plane=(5,)),
        Region(square(2, 4, 3), label=1, plane=(5,), axes=(0, 2)),
        Region(square(90, 90, 3), label=2, plane=(5,)),
    ]
    sideways, upright, outside = measurements.measure_source(regions, source)
    assert (upright["area"], upright["centre_row"], upright["centre_column"]) == (9, 1.5, 10)
    assert upright["mean"] == pytest.approx(data[5, 2:5, 4:7].mean())
    assert sideways["mean_2"] == pytest.approx(data[2:5, 5, 4:7, 1].mean())
    assert np.isnan(outside["mean"]) and "group" not in upright
    assert "mean" not in measurements.measure_source(regions, source, intensities=False)[0]


@pytest.mark.parametrize(
    ("shape", "planes"),
    [
        ((20, 30, 100), [(8,)]),
        ((30, 30, 30), [(8,), (9,)]),
        ((30, 30), [(8,), (9,)]),
        ((2, 300, 400), [()]),
        ((2, 30, 40), [()]),
        ((30, 30, 30, 2), [(8,)]),
    ],
)
def test_a_stack_or_an_image_with_its_channels_first_is_refused(shape, planes):
    regions = [Region(square(10, 10, 5), label=1, plane=plane) for plane in planes]
    with pytest.raises(TopoTraceError, match="measure_stack"):
        measurements.measure(regions, np.zeros(shape))


def test_one_plane_of_a_stack_is_measured_even_where_a_region_leaves_it():
    image = np.full((20, 30, 2), (3, 5))
    (row,) = measurements.measure([Region(square(17, 10, 5), plane=(8,))], image)
    assert (row["mean_1"], row["mean_2"]) == (3, 5)
