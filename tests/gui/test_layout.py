"""What a newcomer sees: where the buttons are, which to press, and which layers there are."""

import imageio.v3 as iio
import numpy as np
from driver import LEFT, PLAIN, RIGHT, Driver
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QScrollArea, QTabBar
from scenes import CENTRES, circle, disc, disc_labels, discs
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from topotrace import Region
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.widgets.window import add_docks, fill_screen


def shown(app):
    app.dock.refresh()
    app.wait()
    return {name for name, button in app.dock.buttons.items() if button.isVisible()}


def green(app):
    app.dock.refresh()
    (name,) = (name for name, button in app.dock.buttons.items() if button.styleSheet())
    assert app.dock.buttons[name].isVisible()
    return name


def test_the_window_fits_leads_and_keeps_its_buttons_in_place(make_napari_viewer):
    viewer = make_napari_viewer(show=True)
    viewer.add_image(np.stack([discs(), discs(1)]), channel_axis=0, name=["DAPI", "marker"])
    window = add_docks(viewer)
    fill_screen(viewer, window)
    window.showNormal()
    window.resize(1366, 740)
    app = Driver(viewer)
    tabs = next(bar for bar in window.findChildren(QTabBar) if bar.count() == 5)
    assert [tabs.tabText(i) for i in range(5)] == ["Trace", "Measure", "Batch", "Train", "TopoCut"]
    assert shown(app) == {"Propose", "Segment", "Outline", "Draw", "Open"}
    assert app.canvas.width() > 0.53 * window.width()
    assert not app.dock.table.isVisible() and app.dock.weights.isVisible()
    assert app.dock.scales.rows["threshold"].box.placeholderText() == "auto"

    def fits():
        area = app.dock.findChild(QScrollArea)
        return area.verticalScrollBar().maximum() == area.horizontalScrollBar().maximum() == 0

    places = set()
    for name in ("Propose", "Accept all", "Refine"):
        assert green(app) == name
        app.press(name)
        assert {"Split", "Refine", "Save"} <= shown(app) and fits()
        places.add(app.dock.buttons["Refine"].mapToGlobal(QPoint()).y())
    assert max(places) - min(places) < 4 and green(app) == "Measure"
    app.press("Measure")
    assert tabs.tabText(tabs.currentIndex()) == "Measure"

    app.open("Trace")
    viewer.add_image(np.stack([discs()] * 2), name="film")
    app.wait()
    app.dock.stack.tool.name_axes("T")
    assert green(app) == "Whole stack"
    app.press("Whole stack")
    assert "Division" in shown(app) and fits() and green(app) == "Measure"
    app.click(CENTRES[0])
    before = app.document.work
    app.click(CENTRES[0])
    assert app.document.work is before and {x.label for x in app.document.selection} == {1}
    app.session.close()
    app.wait()


def test_the_green_button_follows_the_work(start_model):
    app = start_model(discs())
    app.press("Segment")
    assert app.status == "4 objects outlined." and green(app) == "Export"
    assert app.dock.table.rows.columns == ["id", "area", "doubt"]
    app.press("Undo")
    assert green(app) == "Refine"
    app.press("Undo")
    app.press("Propose")
    for centre in CENTRES[:3]:
        assert green(app) == "Accept all"
        app.accept(Region(circle(centre, 12), by_hand=True))
    assert green(app) == "Find more like these"

    app.viewer.add_image(discs(1), name="lesion")
    app.wait()
    app.accept(Region(circle(CENTRES[0], 5), by_hand=True))
    assert green(app) == "Propose"
    app.accept(Region(circle(CENTRES[2], 30), by_hand=True))
    assert green(app) in ("Refine", "Export")
    app.dock.scales.rows["threshold"].slider.setValue(0.3)
    app.wait()
    assert app.document.candidates


def test_the_green_button_leads_from_nuclei_to_their_foci(start_model):
    places = [np.add(centre, (0, side)) for centre in CENTRES[:3] for side in (-7, 7)]
    foci = 0.4 * discs() + gaussian_filter(sum(disc((160, 180), at, 2) for at in places), 1)
    app = start_model()
    app.viewer.add_image(np.stack([discs(), foci]), channel_axis=0, name=["DAPI", "H2AX"])
    for group, channel in (("nuclei", "DAPI"), ("foci", "H2AX")):
        app.wait()
        app.session.tool(GroupTool).add(group)
        app.tick(app.dock.channels.menu(), channel)
        app.press("Segment")
    assert "the nuclei again" in app.status and len(app.accepted) == 4
    for name in ("Other size", "Accept all", "Refine"):
        assert green(app) == name
        app.press(name)
    assert app.status == "6 foci refined." and green(app) == "Measure"
    found = [region.outline.mean(axis=0) for region in app.document.work.accepted_in("foci")]
    assert cdist(places, found).min(axis=1).max() < 1


def test_the_green_button_leads_to_the_wrong_outline_of_an_imported_mask(start_model, tmp_path):
    labels = disc_labels().astype(np.uint8)
    labels[70:90, 75:100] = 5
    iio.imwrite(tmp_path / "mask.png", labels)
    app = start_model(discs())
    app.session.tool(GroupTool).add("nuclei")
    app.dock.import_tool.import_regions(tmp_path / "mask.png")
    app.wait()
    assert app.status.startswith("5 nuclei imported.") and green(app) == "Next doubtful"
    app.press("Next doubtful")
    assert [region.label for region in app.document.selection] == [5] and green(app) == "Export"
    app.press("Reject")
    assert app.status.startswith("1 nucleus rejected.") and green(app) == "Export"


def test_only_the_image_in_use_has_helper_layers_and_they_come_back(start_model):
    app = start_model(discs())
    app.press("Propose")
    app.click(CENTRES[0])
    first = app.session.view
    first.marks.strokes().paint(CENTRES[1], 2)
    app.wait()
    painted = first.marks.strokes().data.copy()
    app.viewer.add_image(discs(1), name="other")
    app.wait()
    assert app.status == ""
    app.press("Propose")
    names = {layer.name for layer in app.viewer.layers}
    assert {name for name in names if name.startswith("cells")} == {"cells", "cells objects"}
    app.viewer.layers.selection.active = first.image
    app.wait()
    assert app.viewer.layers["cells candidates"].nshapes == 3
    ours = {layer.name for layer in first.layers}
    assert ours == {"cells", "cells candidates", "cells objects"}
    app.open("TopoCut")
    assert np.array_equal(app.viewer.layers["cells strokes"].data, painted)
    app.dock.hide()
    app.docks["Trace"].hide()
    app.open("Trace")
    assert {layer.name for layer in first.layers} == ours
    assert app.dock.propose_tool.require_proposal().view is first


def test_the_batch_list_opens_a_result_and_marks_the_corrected(start_model, choose_file, tmp_path):
    for stem in "ab":
        iio.imwrite(tmp_path / f"{stem}.png", np.clip(200 * discs() + 20, 0, 255).astype(np.uint8))
    app = start_model(dock="Batch")
    choose_file(tmp_path)
    app.press("Images…")
    app.press("Run")
    app.dock.refresh()
    app.wait()
    results = app.dock.results
    QTest.mouseClick(
        results.viewport(), LEFT, PLAIN, results.visualItemRect(results.item(1)).center()
    )
    app.wait()
    app.click(CENTRES[0], RIGHT)
    app.dock.refresh()
    app.wait()
    assert [results.item(i).text() for i in (0, 1)] == ["a: 4 objects", "b: 3 objects  ✓ corrected"]
    assert results.currentRow() == 1


def test_each_image_comes_back_in_its_own_group_and_a_new_one_gets_one_that_suits(start_model):
    app = start_model(discs())
    plain, workspace = app.session.view, app.session.workspace
    app.click(CENTRES[0])
    pair = np.stack([discs(), discs(1)])
    app.viewer.add_image(pair, channel_axis=0, name=["DAPI", "marker"])
    app.wait()
    stained = app.session.view
    app.tick(app.dock.channels.menu(), "DAPI")
    app.click(CENTRES[1])
    app.open("Measure")
    app.press("Expand")
    job = dict(workspace.groups)

    app.viewer.add_image(discs(), name="new")
    app.wait()
    app.open("Trace")
    app.press("Propose")
    assert len(app.document.candidates) == 4 and workspace.groups == job
    for view, group in ((stained, "cells"), (plain, None)):
        app.viewer.layers.selection.active = view.image
        app.wait()
        assert workspace.group == group
    app.press("Propose")
    assert len(app.document.candidates) == 3

    app.viewer.add_image(pair.copy(), channel_axis=0)  # its channels have no names
    app.wait()
    assert workspace.group is None and app.session.view.channels_for(None) == (0,)
