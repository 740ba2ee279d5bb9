import numpy as np
import tifffile
from napari.utils.notifications import notification_manager
from scenes import CENTRES, circle, discs, plate

from topotrace import Region, samples
from topotrace.gui.canvas.coordinates import visible_box
from topotrace.gui.canvas.file_layers import layers_of
from topotrace.gui.tools.calibrating import CalibrateTool
from topotrace.io.images import open_images
from topotrace.metrics.measurements import measure_source
from topotrace.workspace.project_file import load_project


def test_docks_become_tabs_and_switching_stops_nothing(start):
    app = start(discs())
    trace, refining = app.frame, app.dock.refine_tool.runner
    app.set("refine", tolerance=0, max_steps=10**9)
    app.accept(Region(circle(CENTRES[0], 20)))
    app.press("Refine", wait=False)
    app.open("Train")
    app.until(lambda: trace in app.window.tabifiedDockWidgets(app.frame), 5)
    assert len(app.session.open_docks) == 2 and refining.busy


def test_the_image_in_use_is_the_one_in_sight_and_channels_stay(start):
    app = start(discs())
    app.press("Propose")
    first = app.session.view
    second = app.viewer.add_image(np.zeros((400, 500)))
    app.wait()
    assert not any(layer.visible for layer in first.layers)
    assert np.allclose(app.viewer.scene.camera.center[-2:], (199.5, 249.5))
    channel = app.viewer.add_image(discs(), blending="additive")
    app.viewer.layers.selection.active = first.image
    app.wait()
    assert all(layer.visible for layer in first.layers) and channel.visible and not second.visible


def test_a_repaired_map_is_outlined_on_the_image_under_it(start_model):
    app = start_model(samples.blurred_donut(), "TopoCut")
    app.viewer.add_image(0.1 + 0.8 * samples.donut_mask(), name="map")
    app.dock.start.setCurrentIndex(2)
    app.wait()
    app.press("Cut")
    assert app.viewer.layers["cells objects"].nshapes == 1


def test_one_lesion_of_one_proposed_is_a_complete_example_and_training_again_sees_more(start_model):
    app = start_model(samples.blurred_donut())
    for count in (1, 2):
        app.open("Trace")
        app.press("Propose")
        app.press("Accept all")
        app.open("Train")
        app.set("train", learner="densities")
        app.press("Train")
        assert app.session.workspace.model.images == count
        app.viewer.add_image(samples.blurred_donut()[::-1], name=f"more {count}")
    assert not any(load().partial for load in app.dock.tool.loaders())


def write_field(path):
    pixels = (1000 * np.stack([discs(), discs(1)]) + 500).astype(np.uint16)
    about = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    about |= {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    tifffile.imwrite(path, pixels, ome=True, metadata=about)
    return path


def assert_is_alone_and_fitted(app):
    view = app.session.view
    assert all(layer in view.layers for layer in app.viewer.layers if layer.visible)
    assert all(layer.visible for layer in view.source.layers)
    low, high = visible_box(app.viewer, view.image, view.plane())
    shape = np.array(view.source.shape[-2:])
    assert (low < 0).all() and (high > shape - 1).all() and (shape / (high - low)).max() > 0.9


def test_the_next_field_opens_fitted_on_the_jobs_channels(start, tmp_path):
    app = start()
    app.session.tool(CalibrateTool).add_file(open_images(write_field(tmp_path / "s1.tif"))[0])
    app.wait()
    first, warnings = app.session.view, len(notification_manager.records)
    app.tick(app.dock.channels.menu(), "DAPI")
    app.accept(plate())
    for name in ("s2", "s3"):
        app.viewer.scene.camera.zoom *= 5
        app.viewer.open(write_field(tmp_path / f"{name}.tif"))
        app.wait()
        assert app.session.view.source.name == name and app.session.view.channels_for(None) == (0,)
        assert app.session.workspace.group_names == [None] and app.viewer.layers.units
        assert_is_alone_and_fitted(app)
    app.session.images.add(layers_of(open_images(tmp_path / "s2.tif")[0], "scaled, as a result is"))
    app.wait()
    assert_is_alone_and_fitted(app)
    app.pick(app.dock.image, "s1")
    assert_is_alone_and_fitted(app)
    assert first.source.scale == (0.25, 0.25) and len(notification_manager.records) == warnings


def test_a_hidden_image_is_measured_and_saved_in_its_own_units(start_model, tmp_path):
    app = start_model(discs(), scale=(0.5, 0.5), units=("um", "um"))
    first = app.session.view
    app.accept(plate())
    app.viewer.add_image(discs(1), name="plain")
    app.wait()
    assert app.viewer.layers.units and not any(layer.visible for layer in first.layers)
    assert measure_source([plate()], first.source)[0]["unit"] == "micrometer"
    app.dock.save_tool.save(tmp_path / "p.topotrace")
    app.wait()
    saved = load_project(tmp_path / "p.topotrace").images
    assert [image.placement["units"][0] for image in saved] == ["micrometer", "pixel"]
    app.viewer.layers.remove(first.image)
    assert str(first.image.units[0]) == "micrometer"


def test_a_stack_after_a_flat_image_opens_on_its_middle_plane(start_model):
    app = start_model(np.zeros((30, 30)))
    app.viewer.add_image(np.zeros((9, 50, 50)), rgb=False)
    app.wait()
    assert app.session.view.plane().position == (4,)


def test_a_shorter_stack_opens_on_one_of_its_own_planes(start_model):
    app = start_model(np.zeros((20, 30, 30)), rgb=False)
    app.viewer.add_image(np.zeros((3, 50, 50)), rgb=False)
    app.wait()
    assert app.session.view.plane().position == (1,)
    assert_is_alone_and_fitted(app)


def test_an_image_without_the_jobs_channels_says_so(start_model):
    app = start_model(np.stack([discs()] * 2), rgb=False)
    app.set("image", channels=["DAPI"])
    app.viewer.add_image(discs(), name="other")
    app.wait()
    assert "New job" in app.status
    assert [app.dock.group.itemText(place) for place in range(2)] == ["objects", "objects 2"]


def test_a_click_outlines_once_trace_is_in_front_of_topocut(start):
    app = start(discs())
    trace = app.frame
    app.open("TopoCut")
    app.wait()
    app.press("Hole")
    app.click(CENTRES[1])
    strokes = app.document.work.marks.strokes
    trace.raise_()
    app.wait()
    app.click(CENTRES[0])
    assert len(app.accepted) == 1 and np.array_equal(app.document.work.marks.strokes, strokes)
