"""A rule's classes follow the rule, a person's stay, and a cell goes with its nucleus."""

import numpy as np
import pytest
import tifffile
from batches import InProcess, counts
from driver import RIGHT
from scenes import CENTRES, RADII, circle, discs

import topotrace as tt
from topotrace.batch.job import Job
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch
from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.tools.classifying import ClassTool
from topotrace.gui.tools.importing import ImportTool
from topotrace.gui.tools.measuring import MeasureTool


def classes(app):
    app.wait()
    return [row["class"] for row in app.session.tool(MeasureTool).rows().values()]


def group_counts(app):
    return [len(app.document.work.accepted_in(group)) for group in (None, "cells")]


@pytest.mark.parametrize("ending", [".geojson", ".rois.zip", ".csv"])
def test_imported_classes_follow_the_rule_unless_a_person_gave_them(
    start_model, choose_file, tmp_path, ending
):
    app = start_model(discs(), "Measure")
    app.accept(*(tt.Region(circle(*pair)) for pair in zip(CENTRES, RADII, strict=True)))
    app.set("export", rois=True)
    app.session.tool(ClassTool).set_threshold("area", 1)
    app.click(CENTRES[0])
    app.session.tool(ClassTool).give("positive")  # which the rule says too
    choose_file(tmp_path / "a")
    app.press("Export")
    tt.write_regions(tmp_path / "a.csv", tt.read_regions(tmp_path / "a.geojson"))

    app = start_model(discs(), "Measure")
    app.session.tool(ImportTool).import_regions(tmp_path / f"a{ending}")
    if ending.endswith("csv"):  # which has no room for the rule
        assert classes(app) == ["positive", None, None, None] and "recipe" in app.status
    else:
        assert classes(app) == ["positive"] * 4
    app.session.tool(ClassTool).set_threshold("area", 60_000)
    assert classes(app) == ["positive", "negative", "negative", "negative"]


def test_a_track_has_one_class_on_every_frame(start_model):
    app = start_model(np.stack([discs()] * 3), "Measure", axis_labels=("T", "Y", "X"))
    radii = enumerate([5, 12, 12])
    app.accept(*(tt.Region(circle(CENTRES[0], r), label=1, plane=t) for t, r in radii))
    app.session.tool(MeasureTool).take_whole(False)
    app.session.tool(ClassTool).set_threshold("area", 200)
    for frame in range(3):
        app.viewer.dims.set_point(0, frame)
        assert classes(app) == ["positive"]


def test_deleting_a_nucleus_or_a_cell_takes_the_other(start_model):
    app = start_model(discs(), "Measure")
    app.accept(*(tt.Region(circle(centre, 8)) for centre in CENTRES))
    app.pick(app.dock.extent, "by a distance")
    app.dock.distance.setText("4")
    app.press("Expand")
    app.click(CENTRES[0], RIGHT)
    assert group_counts(app) == [3, 3] and "and 1 object rejected" in app.status
    app.session.workspace.use_group(None)
    app.click(CENTRES[1], RIGHT)
    assert group_counts(app) == [2, 2]
    app.press("Undo")
    assert group_counts(app) == [3, 3]
    layer = app.viewer.layers["cells cells"]
    layer.selected_data = {0}
    layer.remove_selected()
    app.wait()
    assert group_counts(app) == [2, 2]


def test_a_result_in_a_fresh_window_follows_its_own_job(start_model, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", discs().astype("float32"))
    cells = tt.Recipe(
        expand={"enabled": True, "distance": 3}, classes={"rule": {"column": "area", "value": 1}}
    )
    job = Job(Results(out := tmp_path / "out"), {None: tt.Group(), "cells": tt.Group(cells)})
    list(run_batch(find_inputs([tmp_path / "a.tif"]), job, InProcess()))
    app = start_model(None, "Measure")
    app.session.tool(BatchTool).set_fields(out=out)
    app.session.tool(BatchTool).open("a")
    app.wait()
    app.session.workspace.use_group("cells")
    assert classes(app) == ["positive"] * 4
    app.click(CENTRES[0], RIGHT)
    assert group_counts(app) == [3, 3] and counts(out) == {"a": 6}
    app.session.tool(ClassTool).set_threshold("area", 60_000)
    assert classes(app) == ["negative"] * 3
    app.click(CENTRES[1], RIGHT)
    assert group_counts(app) == [2, 2]
    app.press("Clear rule")
    assert classes(app) == [None] * 2
