"""Click to outline, the edit tools and the walk through doubts, by mouse and keys."""

import csv

import imageio.v3 as iio
import numpy as np
import pytest
from driver import CONTROL, RIGHT, SHIFT
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from scenes import CENTRES, RADII, circle, disc, discs, radial_error

from topotrace import Region, from_labels, read_regions
from topotrace.gui.tools.editing import EditTool
from topotrace.workspace.project_file import load_project


def assert_is_one_undo_step(app, gesture):
    before = app.accepted
    gesture()
    after = app.accepted
    assert after != before, app.status
    app.key("Z", CONTROL)
    assert app.accepted == before
    app.key("Z", CONTROL | SHIFT)
    assert app.accepted == after


def test_hover_click_correct_and_box_with_no_propose(start):
    app = start(discs())
    assert app.dock.buttons["Outline"].isChecked()
    app.hover(CENTRES[1])
    app.hover(CENTRES[0])
    previewed = app.session.view.guides.parts["hover"].sides[:, 0]
    assert_is_one_undo_step(app, lambda: app.click(CENTRES[0]))
    assert np.array_equal(app.accepted[0].outline, previewed)
    assert radial_error(app.accepted[0], CENTRES[0], RADII[0]) < 1

    app.click(CENTRES[0])  # Undo cleared the selection, so this only selects
    outside, inside = np.add(CENTRES[0], (RADII[0] + 4, 0)), np.add(CENTRES[0], (4 - RADII[0], 0))
    app.click(outside, modifier=CONTROL)
    app.click(inside)
    (corrected,) = app.accepted
    assert corrected.label == app.document.selection[0].label
    assert app.dock.review_tool.region_at(outside, exactly=True) is corrected
    assert app.dock.review_tool.region_at(inside, exactly=True) is None

    app.click(CENTRES[1])
    for centre, radius in zip(CENTRES[2:], RADII[2:], strict=True):
        app.drag(np.subtract(centre, radius + 3), centre, np.add(centre, radius + 3))
    assert max(map(radial_error, app.accepted[1:], CENTRES[1:], RADII[1:])) < 1
    assert len(app.accepted) == 4
    app.key("Escape")
    assert app.document.selection == []

    camera, before = app.viewer.scene.camera, app.accepted
    centre = camera.center
    app.drag((80, 80), (80, 90), button=RIGHT)
    assert np.subtract(centre, camera.center)[-2:] == pytest.approx((0, 10), abs=1)
    QTest.keyPress(app.canvas, Qt.Key.Key_Space)
    app.drag((80, 80), (85, 80), (90, 80))
    QTest.keyRelease(app.canvas, Qt.Key.Key_Space)
    assert camera.center[-2] < centre[-2] - 4 and app.accepted == before


def test_clicks_made_faster_than_they_are_answered_all_count(start_model):
    app = start_model(discs())
    for centre in CENTRES:
        app.dock.toolbar.pointer.click(centre)
    app.wait()
    assert max(map(radial_error, app.accepted, CENTRES, RADII)) < 1 and len(app.accepted) == 4


def test_each_edit_tool_by_its_key_and_real_clicks(start):
    pair = disc((160, 180), (50, 50), 20) + disc((160, 180), (50, 82), 17) > 0
    app = start(pair.astype(float))
    ring = Region(circle((115, 60), 25), [circle((115, 60), 10)])
    app.accept(*from_labels(pair), ring)
    area = app.accepted[0].area

    def areas():
        return {region.label: region.area for region in app.accepted}

    app.key("S")
    assert app.dock.buttons["Split"].isChecked() and not app.dock.buttons["Outline"].isChecked()
    assert_is_one_undo_step(app, lambda: app.click((50, 64)))
    assert areas()[1] + areas()[3] == pytest.approx(area, abs=1)
    assert areas()[3] == pytest.approx(np.pi * 17**2, rel=0.06)

    app.key("M")
    app.click((50, 82))
    assert_is_one_undo_step(app, lambda: app.click((50, 45)))
    assert areas() == pytest.approx({1: area, 2: ring.area}, rel=0.01)

    app.press("Split")
    assert_is_one_undo_step(app, lambda: app.drag((22, 50), (50, 50), (78, 50)))
    assert areas()[4] == pytest.approx(np.pi * 20**2 / 2, rel=0.06)
    app.press("Merge")
    assert_is_one_undo_step(app, lambda: app.drag((50, 40), (50, 50), (50, 60)))
    assert sorted(areas()) == [1, 2]

    app.key("F")
    assert_is_one_undo_step(app, lambda: app.click((115, 60)))
    assert areas()[2] == pytest.approx(np.pi * 25**2, rel=0.01)

    app.key("N")
    before = app.document.work.objects[2].regions[0]
    assert_is_one_undo_step(app, lambda: app.drag((115, 70), (115, 85), (115, 95)))
    after = app.document.work.objects[2].regions[0]
    assert after.bounds[3] > 95
    assert {tuple(p) for p in before.outline if p[1] < 70} <= set(map(tuple, after.outline))

    app.key("D")
    assert_is_one_undo_step(app, lambda: app.drag((100, 130), (100, 160), (130, 160), (130, 130)))
    assert areas()[5] == pytest.approx(900, rel=0.1)

    app.key("E")
    assert_is_one_undo_step(app, lambda: app.click((115, 145)))
    assert sorted(areas()) == [1, 2]
    app.key("Escape")
    assert app.dock.buttons["Outline"].isChecked()


def test_the_wrong_outline_is_visited_first_coloured_and_exported(start, choose_file, tmp_path):
    app = start(discs())
    right = [Region(circle(*pair)) for pair in zip(CENTRES[:3], RADII[:3], strict=True)]
    app.accept(*right, Region(circle(np.add(CENTRES[3], (0, -RADII[3])), RADII[3])))
    app.key("W")
    assert [region.label for region in app.document.selection] == [4]
    assert "band" in app.session.view.guides.parts
    visited = set()
    for _ in right:
        app.press("Next doubtful")
        visited.add(app.document.selection[0].label)
    assert visited == {1, 2, 3}
    app.key("Escape")
    app.pick(app.dock.colours.mode, "doubt")
    colours = app.viewer.layers["cells objects"].edge_color
    assert np.argmax(colours[:, 0] - colours[:, 2]) == 3
    choose_file(tmp_path / "out.geojson")
    app.press("Export")
    with (tmp_path / "out.measurements.csv").open(encoding="utf-8-sig") as table:
        assert np.argmax([float(row["doubt"]) for row in csv.DictReader(table)]) == 3


def test_what_the_user_outlined_is_never_in_doubt(start, choose_file, tmp_path):
    app = start(discs())
    app.accept(*(Region(circle(CENTRES[n], RADII[n] - 3)) for n in (0, 1)))
    app.click(CENTRES[2])
    app.key("Escape")
    edit = app.session.tool(EditTool)
    edit.draw(circle(np.add(CENTRES[3], (0, -RADII[3])), RADII[3]))
    edit.split(np.add(CENTRES[1], [(-40, 0), (40, 0)]))
    app.press("Next doubtful")
    assert [region.label for region in app.document.selection] == [1]
    assert "The rest are probably right" in app.status
    app.key("Escape")
    choose_file(tmp_path / "out.geojson")
    app.press("Export")
    choose_file(tmp_path / "work.topotrace")
    app.press("Save")
    saved = load_project(tmp_path / "work.topotrace").images[0].work.accepted
    exported = read_regions(tmp_path / "out.geojson")
    for regions in (saved, exported):
        assert {region.label for region in regions if region.by_hand} == {2, 3, 4, 5}
    assert [region.label for region in exported if region.doubt] == [1]


def test_a_batch_is_walked_worst_first_across_its_images(start_model, choose_file, tmp_path):
    noise = np.random.default_rng(0).normal(size=discs().shape)
    for stem, level in (("a", 2), ("b", 30)):
        image = np.clip(120 * discs() + 60 + level * noise, 0, 255).astype(np.uint8)
        iio.imwrite(tmp_path / f"{stem}.png", image)
    app = start_model(dock="Batch")
    choose_file(tmp_path)
    app.press("Images…")
    app.press("Run")
    visits = []
    for _ in range(8):
        app.press("Next doubtful")
        (region,) = app.document.selection
        visits.append((region.doubt, app.session.view.source.name, region.label))
    doubts = [visit[0] for visit in visits]
    assert doubts == sorted(doubts, reverse=True) and len({v[1:] for v in visits}) == 8


@pytest.mark.parametrize("cuts_between", [True, False])
def test_a_second_box_is_a_second_object_for_topocut(start_model, cuts_between):
    app = start_model(discs(), "TopoCut")
    app.press("Box")
    for centre, radius in zip(CENTRES[:2], RADII[:2], strict=True):
        corners = np.array([np.subtract(centre, radius + 5), np.add(centre, radius + 5)])
        app.session.view.marks.boxes().add_rectangles([corners])
        app.wait()
        if cuts_between and not app.accepted:
            app.press("Cut")
    app.press("Cut")
    assert len(app.accepted) == 2
    assert max(map(radial_error, app.accepted, CENTRES, RADII)) < 1
