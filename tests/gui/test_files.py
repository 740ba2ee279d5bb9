import shutil
import zipfile

import imageio.v3 as iio
import numpy as np
import pytest
from driver import RIGHT
from scenes import CENTRES, discs, plate

import topotrace as tt
from topotrace.gui.plugins.files import outline_reader
from topotrace.workspace.project_file import load_project

IMAGE = np.clip(200 * discs() + 20, 0, 255).astype(np.uint8)


def decided(app):
    app.press("Propose")
    app.click(CENTRES[0])
    app.click(CENTRES[1], RIGHT)
    return state(app)


def state(app):
    work = app.document.work
    parts = (work.accepted, work.kept, work.rejected)
    outlines = [[(r.label, r.outline.tolist()) for r in part] for part in parts]
    return outlines, app.recipe


def test_a_project_reopens_whole_twice_after_its_folder_moves(start, choose_file, tmp_path):
    (tmp_path / "old").mkdir()
    iio.imwrite(tmp_path / "old/a.png", IMAGE)
    app = start()
    app.viewer.open(tmp_path / "old/a.png")
    app.set("refine", lambda_image=2)
    before = decided(app)
    app.session.view.marks.strokes().paint((80, 80), 2)
    app.wait()
    strokes = app.viewer.layers["a strokes"].data.copy()
    choose_file(tmp_path / "old/p.topotrace")
    app.press("Save")
    assert not app.dock.autosave.path.exists()
    shutil.move(tmp_path / "old", tmp_path / "new")
    choose_file(tmp_path / "new/p.topotrace")
    for reopen in (
        lambda: app.press("Open"),
        lambda: app.viewer.open(tmp_path / "new/p.topotrace", plugin="topotrace"),
    ):
        app.viewer.layers.clear()
        app.set("refine", lambda_image=1)
        reopen()
        app.wait()
        assert state(app) == before and len(app.document.candidates) == 2
        assert np.array_equal(app.viewer.layers["a"].data, IMAGE)
        assert np.array_equal(app.session.view.marks.strokes().data, strokes)
        app.press("Save")


def test_the_autosave_of_a_dead_window_is_offered_back(start_model):
    first = start_model(IMAGE)
    before = decided(first)
    crashed = shutil.copy(
        first.dock.autosave.path, first.dock.autosave.path.with_name("1-0-x.topotrace")
    )
    second = start_model()
    assert second.dock.autosave.offers == [crashed] and second.dock.recovery.isVisible()
    second.press("Restore")
    assert state(second) == before and not crashed.exists()
    assert all(load_project(app.dock.autosave.path).images for app in (first, second))


def test_work_comes_back_with_an_image_that_was_removed(start_model):
    app = start_model(IMAGE)
    before = decided(app)
    app.viewer.layers.clear()
    assert load_project(app.dock.autosave.path).images[0].work.accepted
    app.viewer.add_image(IMAGE, name="cells")
    app.wait()
    assert state(app) == before


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
def test_napari_opens_and_saves_outlines_and_the_dock_imports_them(
    start_model, choose_file, tmp_path, suffix
):
    tt.write_regions(path := tmp_path / f"in{suffix}", [plate().replace(label=5, name="plate")])
    app = start_model(IMAGE)
    (layer,) = app.viewer.open(path, plugin="topotrace")
    choose_file(path)
    app.press("Import")
    for saved in (layer, app.viewer.layers["cells objects"]):
        saved.save(str(tmp_path / f"out{suffix}"), plugin="topotrace")
        (back,) = tt.read_regions(tmp_path / f"out{suffix}")
        assert (back.area, back.label, back.name) == (1400, 5, "plate")
    with zipfile.ZipFile(other := tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    assert outline_reader(str(other)) is None


def test_a_batch_is_run_stepped_through_and_corrected(start, choose_file, tmp_path):
    for name in "ab":
        iio.imwrite(tmp_path / f"{name}.png", IMAGE)
    app = start(dock="Batch")
    choose_file(tmp_path)
    for button in ("Images…", "Run", "▶"):
        app.press(button)
    assert len(app.accepted) == 4
    app.click(CENTRES[0], RIGHT)
    app.press("▶")
    assert [image.name for image in app.images] == ["b"]
    app.set("choose", count=1)
    app.press("Run")
    counts = [len(tt.read_regions(tmp_path / f"topotrace/{name}.geojson")) for name in "ab"]
    assert counts == [3, 1]
    assert len((tmp_path / "topotrace/measurements.csv").read_text("utf-8").splitlines()) == 5
