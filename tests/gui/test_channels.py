"""Several layers as one image."""

import csv

import dask.array as da
import numpy as np
import pytest
import tifffile
from scenes import discs, plate

CHANNELS = np.stack([1000 * discs(0) + 100, np.full(discs().shape, 50)]).astype(np.uint16)


def opened(app, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", CHANNELS)
    return app.viewer.open(tmp_path / "a.tif", channel_axis=0)


@pytest.mark.parametrize(
    "add",
    [
        opened,
        lambda app, _: app.viewer.add_image(CHANNELS, channel_axis=0),
        lambda app, _: app.viewer.add_image(da.from_array(CHANNELS), channel_axis=0),
    ],
)
def test_split_channels_are_one_image_that_is_measured_whole_and_reopens(
    start_model, choose_file, tmp_path, add
):
    app = start_model()
    first, _ = add(app, tmp_path)
    for button in ("Propose", "Accept all"):
        app.press(button)
    view, accepted = app.session.view, app.accepted
    app.viewer.layers.selection.active = first
    app.wait()
    assert app.session.images.views == [view] and app.accepted == accepted and len(accepted) == 4
    choose_file(tmp_path / "out")
    app.press("Export")
    with (tmp_path / "out.measurements.csv").open(encoding="utf-8-sig") as file:
        assert {float(row["mean_2"]) for row in csv.DictReader(file)} == {50}
    app.press("Save")
    app.viewer.layers.clear()
    choose_file(tmp_path / "out.topotrace")
    app.press("Open")
    assert np.array_equal([layer.data for layer in app.session.view.source.layers], CHANNELS)
    assert len(app.images) == 1 and len(app.accepted) == 4


def test_a_file_opened_twice_is_two_images_and_unsaved_work_returns(start_model, tmp_path):
    app = start_model()
    opened(app, tmp_path)
    app.accept(plate())
    opened(app, tmp_path)
    assert [len(view.source.channels) for view in app.session.images.views] == [2, 2]
    app.viewer.layers.clear()
    opened(app, tmp_path)
    assert [region.area for region in app.accepted] == [1400]


def test_layers_are_joined_parted_and_removed_by_hand_without_loss(start_model):
    app = start_model(CHANNELS[0].copy())
    app.accept(plate())
    first, second = app.viewer.layers[0], app.viewer.add_image(CHANNELS[1].copy(), name="marker")
    app.viewer.layers.selection = [first, second]
    app.press("Join layers")
    assert app.session.view.source.channels == ("cells", "marker") and len(app.accepted) == 1
    app.press("Part layers")
    assert [view.has_work for view in app.session.images.views] == [True, False]
    app.viewer.layers.selection = [first, second]
    app.press("Join layers")
    app.viewer.layers.remove(first)
    app.wait()
    assert app.session.view.source.channels == ("marker",) and len(app.accepted) == 1


def test_axes_and_colour_come_from_the_layer(start_model):
    app = start_model(np.zeros((2, 3, 40, 40, 3), np.uint16), rgb=True, axis_labels=list("tzyx"))
    source = app.session.view.source
    assert (source.axes, source.rgb, source.shape) == ("TZYX", True, (2, 3, 40, 40))
    before = source.fingerprint()
    source.layer.data[0, 0, 0, 0, 0] = 1
    assert source.fingerprint() != before
