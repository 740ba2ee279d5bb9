"""A film in the docks has its recorded times and its tracks, whatever the order of its axes."""

import numpy as np
import pytest
import tifffile
from napari.layers import Image
from scenes import square

import topotrace as tt
from topotrace.gui.plugins.files import read_image_layers
from topotrace.gui.tools.calibrating import CalibrateTool


def duration(app):
    app.open("Measure")
    app.wait()
    (row,) = app.dock.measure_tool.rows().values()
    return row["duration"]


@pytest.mark.parametrize("reader", ["napari", "topotrace"])
def test_recorded_times_are_saved_and_give_way_to_a_typed_interval(
    start_model, choose_file, tmp_path, reader
):
    path = tmp_path / "a.ome.tif"
    about = {"axes": "TYX", "Plane": {"DeltaT": [0.0, 10.0, 20.0, 80.0, 90.0]}}
    tifffile.imwrite(path, np.ones((5, 40, 40), np.uint8), metadata=about)
    app = start_model()
    if reader == "napari":
        app.viewer.open(path)
    else:
        ((data, options, _),) = read_image_layers(str(path))
        app.viewer.add_layer(Image(data, **options))
    app.wait()
    app.accept(*(tt.Region(square(5, 5 + t, 10), label=1, plane=(t,)) for t in range(5)))
    assert duration(app) == 90
    choose_file(tmp_path / "a.topotrace")
    app.open("Trace")
    app.press("Save")
    app.viewer.layers.clear()
    app.press("Open")
    assert duration(app) == 90
    app.session.tool(CalibrateTool).set_frame_interval(10, "second")
    assert duration(app) == 40


def test_a_film_whose_slices_come_before_its_frames_has_tracks(start):
    app = start(np.zeros((2, 3, 40, 40)), axis_labels=tuple("ZTYX"), scale=(3, 2, 1, 1))
    planes = np.ndindex(2, 3)
    app.accept(*(tt.Region(square(5, 5 + 5 * t, 10), label=1, plane=(z, t)) for z, t in planes))
    app.until(lambda: "cells tracks" in app.viewer.layers)
    tracks = app.viewer.layers["cells tracks"]
    assert tracks.data[:, 1].tolist() == [0, 1, 2]
    assert np.diff(tracks.data[:, 2:], axis=0) == pytest.approx(np.array([[0, 5], [0, 5]]))
    app.viewer.dims.set_point(1, 4)
    app.until(lambda: tracks.current_time == 2)
    app.viewer.layers["cells"].translate = (1, 2, 3, 4)
    assert tracks.translate.tolist() == [2, 3, 4]
