"""A project reopens on the pixels that were outlined, or says that it cannot."""

import csv
import shutil

import dask.array as da
import imageio.v3 as iio
import npe2
import numpy as np
import tifffile
from scenes import disc_labels, discs, plate

from topotrace.workspace.project_file import load_project

IMAGE = np.clip(200 * discs() + 20, 0, 255).astype(np.uint8)


def split_channels(viewer, folder):
    tifffile.imwrite(folder / "a.tif", np.stack([IMAGE, IMAGE[::-1]]))
    return viewer.open(folder / "a.tif", channel_axis=0)[1]


def files_as_a_stack(viewer, folder):
    paths = [folder / f"z{z}.png" for z in (8, 9, 10)]
    for z, path in enumerate(paths):
        iio.imwrite(path, IMAGE + z)
    return viewer.open(paths, stack=True)[0]


def lazy(viewer, folder):
    return viewer.add_image(da.from_array(IMAGE, chunks=50))


def edited(viewer, folder):
    iio.imwrite(folder / "a.png", IMAGE)
    (layer,) = viewer.open(folder / "a.png")
    layer.data[:10] = 7
    return layer


def by_another_plugin(viewer, folder):
    IMAGE.tofile(folder / "a.raw")
    with npe2.DynamicPlugin("raw-reader") as plugin:

        @plugin.contribute.reader(filename_patterns=["*.raw"])
        def reader(path):
            return lambda path: [(np.fromfile(path, np.uint8).reshape(IMAGE.shape),)]

        return viewer.open(folder / "a.raw", plugin="raw-reader")[0]


def outline_and_save(app, choose_file, path):
    plane = app.session.require_plane()[1]
    app.accept(plate().placed(plane))
    choose_file(path)
    app.press("Save")
    app.viewer.layers.clear()


def test_the_same_pixels_come_back_however_they_were_opened(start_model, choose_file, tmp_path):
    app = start_model()
    ways = {split_channels: 0, files_as_a_stack: 0, lazy: 1, edited: 1, by_another_plugin: 1}
    for way, stored in ways.items():
        (folder := tmp_path / way.__name__).mkdir()
        layer = app.viewer.layers.selection.active = way(app.viewer, folder)
        name, pixels = layer.name, np.array(layer.data)
        for _ in range(2):
            outline_and_save(app, choose_file, folder / "p.topotrace")
            assert (
                load_project(folder / "p.topotrace").images[0].layers[0].pixels is not None
            ) == stored
            app.press("Open")
            assert np.array_equal(np.asarray(app.viewer.layers[name].data), pixels), way
            assert [region.area for region in app.accepted] == [1400]
            assert len(app.images) == 1
        app.viewer.layers.clear()


def saved(start_model, choose_file, tmp_path):
    iio.imwrite(tmp_path / "a.png", IMAGE)
    app = start_model()
    app.viewer.open(tmp_path / "a.png")
    outline_and_save(app, choose_file, tmp_path / "p.topotrace")
    return app


def test_a_missing_image_is_asked_for_remembered_and_never_measured(
    start_model, choose_file, tmp_path
):
    app = saved(start_model, choose_file, tmp_path)
    away = (tmp_path / "a.png").rename(tmp_path / "away.png")
    app.press("Open")
    assert app.dock.missing.isVisible() and "a.png was not found" in app.dock.question.text()
    app.press("Propose")
    assert "missing" in app.status
    app.press("Save")
    choose_file(tmp_path / "out")
    app.press("Export")
    with (tmp_path / "out.measurements.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert float(row["area"]) == 1400 and "mean" not in row
    shutil.copy(away, tmp_path / "a.png")
    choose_file(tmp_path / "p.topotrace")
    app.press("Open")
    assert [np.array_equal(image.data, IMAGE) for image in app.images] == [True]
    assert not app.dock.missing.isVisible()


def test_a_replaced_file_is_named_and_the_true_one_can_be_located(
    start_model, choose_file, tmp_path
):
    app = saved(start_model, choose_file, tmp_path)
    true = (tmp_path / "a.png").rename(tmp_path / "true.png")
    iio.imwrite(tmp_path / "a.png", IMAGE[::-1])
    for button, pixels in (("Use anyway", IMAGE[::-1]), ("Locate…", IMAGE)):
        app.viewer.layers.clear()
        choose_file(tmp_path / "p.topotrace")
        app.press("Open")
        assert "differs" in app.status and app.session.view.source.is_stand_in
        choose_file(true)
        app.press(button)
        assert np.array_equal(app.viewer.layers["a"].data, pixels) and len(app.accepted) == 1


def test_restore_brings_back_the_examples_and_the_batch_folders(start_model, choose_file, tmp_path):
    iio.imwrite(tmp_path / "a.png", IMAGE)
    iio.imwrite(tmp_path / "a_mask.png", disc_labels().astype(np.uint8))
    first = start_model(IMAGE, "Batch")
    first.accept(plate())
    choose_file(tmp_path)
    first.press("Images…")
    first.open("Train").complete.click()
    first.press("Add folder")
    first.press("Add accepted")
    shutil.copy(first.dock.autosave.path, first.dock.autosave.path.with_name("1-0-x.topotrace"))
    second = start_model(dock="Train")
    second.press("Restore")
    assert [example.name for example in second.dock.tool.examples] == ["a.png", "cells"]
    assert second.dock.complete.isChecked()
    assert second.session.batch.images == tmp_path
