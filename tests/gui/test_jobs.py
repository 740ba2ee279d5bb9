"""Groups and jobs can be renamed, deleted and replaced, and no unsaved work goes unasked."""

import imageio.v3 as iio
import numpy as np
import pytest
from scenes import CENTRES, circle, disc_labels, discs, plate

import topotrace as tt
from topotrace.gui.tools.grouping import GroupTool


def state(app):
    workspace = app.session.workspace
    objects = [[(r.label, r.group, r.area) for r in x.work.accepted] for x in workspace.documents]
    return dict(workspace.groups), workspace.group, workspace.group_names, objects


@pytest.fixture
def app(start_model):
    """Two images, each with a nucleus and a spot. The second image and the spots are in use."""
    app = start_model(discs())
    tool = app.session.tool(GroupTool)
    for name in ("nuclei", "spots"):
        tool.add(name)
    app.set("refine", lambda_image=2)
    app.viewer.add_image(discs(1), name="second")
    app.wait()
    for document in app.session.workspace.documents:
        for group, radius in (("nuclei", 20), ("spots", 4)):
            document.commit(document.work.accept([tt.Region(circle(CENTRES[0], radius))], group))
    app.wait()
    app.session.workspace.use_group("spots")
    return app


def test_renaming_a_group_is_one_undo_step_on_all_images(app):
    before = state(app)
    app.session.tool(GroupTool).rename("foci")
    app.wait()
    after = state(app)
    assert after[1:3] == ("foci", ["nuclei", "foci"]) and "second spots" not in app.viewer.layers
    app.press("Undo")
    assert state(app) == before and "second foci" not in app.viewer.layers
    assert not app.viewer.layers["cells spots"].visible
    app.press("Redo")
    assert state(app) == after


def test_a_step_on_all_images_is_not_undone_over_later_work_on_one(app):
    app.session.tool(GroupTool).rename("foci")
    first = app.session.workspace.documents[0]
    first.commit(first.work.accept([plate()], "foci"))
    before = state(app)
    app.press("Undo")
    assert state(app) == before and "another image" in app.status


def test_deleting_a_group_asks_and_takes_its_objects_settings_and_layers(app, answer):
    before, asked = state(app), answer("No")
    app.pick(app.dock.group, "Delete group")
    assert state(app) == before and "the outlines on second" in asked[0]
    answer("Yes")
    app.pick(app.dock.group, "Delete group")
    assert app.session.workspace.group_names == list(app.session.tool(GroupTool).job())
    assert app.session.workspace.group_names == ["nuclei"] and len(app.accepted) == 1
    assert not [layer for layer in app.viewer.layers if "spots" in layer.name]
    app.press("Undo")
    assert state(app) == before


def test_a_group_that_another_is_grown_round_stays(app):
    app.set("expand", enabled=True, around="nuclei")
    app.pick(app.dock.group, "nuclei")
    before = state(app)
    app.pick(app.dock.group, "Delete group")
    assert state(app) == before and "spots first" in app.status


def test_a_new_job_has_nothing_of_the_last_and_can_be_undone(app, answer, tmp_path):
    before = state(app)
    app.session.batch.out = tmp_path
    answer("No")
    app.press("New job")
    assert state(app) == before
    answer("Yes")
    app.press("New job")
    assert state(app) == ({None: tt.Group()}, None, [None], [[], []])
    assert app.session.batch.out is None and app.session.view.source.name == "second"
    app.press("Undo")
    assert state(app) == before


def test_a_new_job_leaves_no_layers_of_the_last(app, answer):
    first = app.session.workspace.documents[0]
    first.commit(first.work.accept([plate()], None))
    app.session.workspace.use_group(None)
    app.wait()
    answer("Yes")
    app.press("New job")
    assert [layer.name for layer in app.viewer.layers] == ["cells", "second"]


def test_a_new_job_leaves_the_files_of_an_open_result_alone(start_model, choose_file, tmp_path):
    iio.imwrite(tmp_path / "a.png", np.clip(200 * discs() + 20, 0, 255).astype(np.uint8))
    app = start_model(dock="Batch")
    choose_file(tmp_path)
    for button in ("Images…", "Run", "▶"):
        app.press(button)
    assert len(app.accepted) == 4
    app.open("Trace")
    app.press("New job")
    assert not app.images and len(tt.read_regions(tmp_path / "topotrace/a.geojson")) == 4


@pytest.mark.parametrize("is_closed", [False, True])
def test_open_asks_only_before_it_replaces_unsaved_work(
    start_model, choose_file, answer, tmp_path, is_closed
):
    iio.imwrite(tmp_path / "a.png", (discs() > 0.5).astype(np.uint8))
    app, asked = start_model(), answer("No")
    app.viewer.open(tmp_path / "a.png")
    app.accept(plate())
    choose_file(tmp_path / "p.topotrace")
    app.press("Save")
    app.press("Open")
    assert not asked
    app.accept(tt.Region(circle(CENTRES[3], 9)))
    if is_closed:
        app.viewer.layers.clear()
    app.press("Open")
    assert "the outlines on a" in asked[0] and app.dock.autosave.path.exists()
    assert not app.images if is_closed else len(app.accepted) == 2
    answer("Yes")
    app.press("Open")
    assert len(app.accepted) == 1


@pytest.mark.parametrize("group", ["nuclei", "spots"])
def test_a_project_opens_on_the_group_that_was_in_use(app, choose_file, answer, tmp_path, group):
    app.session.workspace.use_group(group)
    choose_file(tmp_path / "p.topotrace")
    app.press("Save")
    answer("Yes")
    app.press("New job")
    app.viewer.layers.clear()
    app.press("Open")
    assert app.session.workspace.group == group and len(app.accepted) == 2


def test_a_model_in_a_file_is_not_unsaved_work(start_model, choose_file, answer, tmp_path):
    tt.save_model(
        tmp_path / "m.topomodel", tt.train([discs()], [disc_labels()], learner="densities")
    )
    app, asked = start_model(dock="Train"), answer("No")
    choose_file(tmp_path / "m.topomodel")
    app.press("Load")
    assert app.session.workspace.model is not None
    app.open("Trace")
    app.press("New job")
    assert not asked and app.session.workspace.model is None
