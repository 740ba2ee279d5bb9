"""Regions in the window: drawn, imported or thresholded, they confine Propose and get counts."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.gui.tools.clearing import ClearTool
from topotrace.gui.tools.editing import EditTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.pointer import MouseTool, Pointer

TOP_THREE_ROWS = np.array([(2, 2), (2, 237), (180, 237), (180, 2), (2, 2)], float)


def dots():
    light = ndi.gaussian_filter(1.0 * (np.hypot(*np.indices((240, 240)) % 60 - 30) <= 10), 1)
    return np.random.default_rng(0).poisson(100 + 2000 * light).astype(np.uint16)


def test_a_drawn_region_confines_propose_and_a_script_repeats_it(
    start_model, choose_file, tmp_path
):
    app = start_model(dots())
    app.tick(app.dock.region.menu(), "Draw a region")
    app.session.tool(EditTool).draw(TOP_THREE_ROWS)
    app.press("Propose")
    assert len(app.document.candidates) == 12 and app.dock.region.text() == "In regions"
    app.tick(app.dock.region.menu(), "Outside regions")
    assert len(app.document.candidates) == 4
    app.tick(app.dock.region.menu(), "Inside regions")
    app.press("Accept all")
    choose_file(tmp_path / "a.geojson")
    app.press("Export")
    app.open("Measure")
    app.pick(app.dock.group, "regions")
    (row,) = app.session.tool(MeasureTool).rows().values()
    assert row["count_objects"] == 12

    tifffile.imwrite(tmp_path / "a.tif", dots())
    (again,) = (
        x for x in tt.run_job(tmp_path / "a.tif", tmp_path / "a.recipe.json")[1] if x["group"]
    )
    assert again["density_objects_per_megapixel"] == pytest.approx(
        row["density_objects_per_megapixel"], rel=1e-3
    )


def test_propose_looks_inside_an_outline_that_was_drawn_round_many_objects(start_model):
    app = start_model(dots())
    workspace, groups = app.session.workspace, app.session.tool(GroupTool)
    groups.add("tumour")
    app.session.tool(EditTool).draw(TOP_THREE_ROWS)
    app.press("Propose")
    assert workspace.group == "objects" and len(app.document.candidates) == 12
    app.press("Undo")
    app.press("Propose")
    assert workspace.group == "tumour" and not workspace.groups["tumour"].holds_regions

    groups.add("nuclei")
    app.tick(app.dock.region.menu(), "Inside tumour")
    workspace.use_group("tumour")
    groups.rename("lesion")
    assert workspace.groups["nuclei"].recipe.region.within == "lesion"
    app.session.tool(ClearTool).delete_group(lambda _: True)
    assert workspace.groups["nuclei"].recipe.region.within is None


def test_a_region_round_accepted_objects_leads_to_its_counts(start_model):
    app = start_model(dots())
    app.press("Segment")
    app.tick(app.dock.region.menu(), "Draw a region")
    assert app.dock.next_action() == "Propose"
    app.session.tool(EditTool).draw(TOP_THREE_ROWS)
    assert app.status == "Drew region 17." and app.dock.next_action() == "Measure"
    app.viewer.add_image(dots(), name="next")
    app.wait()
    assert app.session.tool(Pointer).tool is MouseTool.OUTLINE


def test_regions_are_imported_and_an_image_without_any_says_so(start_model, choose_file, tmp_path):
    app = start_model(dots())
    tt.write_regions(tmp_path / "a.zip", [tt.Region(TOP_THREE_ROWS)])
    choose_file(tmp_path / "a.zip")
    app.tick(app.dock.region.menu(), "Import regions…")
    app.press("Propose")
    assert len(app.document.candidates) == 12
    app.viewer.add_image(dots(), name="next")
    app.wait()
    app.press("Propose")
    assert "This image has no region" in app.status


def test_each_image_is_thresholded_for_itself_and_follows_the_settings(start_model):
    tissue = 1500 * (np.arange(240) < 120)
    app = start_model(dots() + tissue)
    app.tick(app.dock.region.menu(), "Threshold a region")
    app.set("region", region_blur=10, region_level=1000)
    app.wait()
    assert [x.area for x in app.accepted] == pytest.approx([240 * 120], rel=0.05)
    app.viewer.add_image(dots() + tissue[:, None], name="next")
    app.wait()
    app.press("Propose")
    rows = [region.polygon.centroid.x for region in app.document.candidates]
    assert len(rows) == 8 and max(rows) < 120
