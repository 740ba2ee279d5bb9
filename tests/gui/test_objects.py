"""Objects keep their identity through every tool, and marks are under the one undo."""

import json

import numpy as np
import pytest
import tifffile
from scenes import CENTRES, circle, disc_labels, discs, iou, square

import topotrace as tt
from topotrace.metrics.relations import related
from topotrace.workspace.marks import Start


def paint(app, point, value):
    layer = app.session.view.marks.strokes()
    layer.brush_size = 5
    layer.paint((*app.viewer.dims.point[:-2], *point), value)
    app.wait()


@pytest.mark.parametrize("how", [Start.REGIONS, Start.STROKES])
def test_cutting_one_slice_of_a_named_object_keeps_it_whole(start_model, how):
    app = start_model(np.stack([discs()] * 3), "TopoCut", rgb=False)
    outline = tt.Region(circle(CENTRES[0], 20), label=5, name="n", category="Tumor")
    app.accept(*(outline.replace(plane=(z,)) for z in range(3)))
    app.pick(app.dock.start, str(how))
    for _ in range(2):
        paint(app, (40, 59), 2)
        app.press("Cut")
        assert [(r.label, r.name, r.category) for r in app.accepted] == [(5, "n", "Tumor")] * 3
    assert tt.to_labels(app.accepted, (3, 160, 180))[:, 40, 61].tolist() == [0, 5, 0]


def test_a_stroke_and_its_cut_are_one_undo_step_and_outlive_their_layer(start_model):
    app = start_model(discs(), "TopoCut")
    paint(app, CENTRES[0], 2)
    app.press("Cut")
    first, strokes = app.accepted, app.viewer.layers["cells strokes"].data.copy()
    paint(app, (40, 60), 1)
    assert app.accepted != first and list(app.document.work.objects) == [1]
    app.press("Undo")
    assert app.accepted == first
    assert np.array_equal(app.viewer.layers["cells strokes"].data, strokes)
    app.viewer.layers.remove("cells strokes")
    app.press("Cut")
    assert iou(tt.to_labels(app.accepted, strokes.shape) == 1, disc_labels() == 1) > 0.9


def test_a_further_stroke_changes_the_cut_only_near_itself(start_model):
    app = start_model(discs(0.2), "TopoCut")
    paint(app, CENTRES[0], 2)
    app.press("Cut")
    before = tt.to_labels(app.accepted, discs().shape)
    paint(app, (40, 59), 1)
    changed = np.argwhere(tt.to_labels(app.accepted, before.shape) != before)
    assert len(changed) and np.hypot(*(changed - (40, 59)).T).max() < 15


def test_a_cut_from_strokes_does_not_replace_what_a_cut_from_regions_gave(start_model):
    app = start_model(discs(), "TopoCut")
    app.accept(tt.Region(circle(CENTRES[0], 20)))
    app.pick(app.dock.start, str(Start.REGIONS))
    app.press("Cut")
    app.pick(app.dock.start, str(Start.STROKES))
    paint(app, CENTRES[1], 2)
    app.press("Cut")
    assert list(app.document.work.objects) == [1, 2]


def test_training_can_be_undone(start_model):
    app = start_model(discs(), "Train")
    app.accept(tt.Region(circle(CENTRES[0], 22)))
    app.set("train", learner="densities")
    app.press("Train")
    app.open("Trace")
    app.press("Undo")
    assert app.session.workspace.model is None and len(app.accepted) == 1


def test_an_annotation_with_cells_imports_exports_and_reopens_whole(
    start_model, choose_file, tmp_path
):
    def polygon(*box):
        return {"type": "Polygon", "coordinates": [(square(*box)[[0, 1, 2, 3, 0]] + 0.5).tolist()]}

    def feature(kind, *box):
        return {"type": "Feature", "geometry": polygon(*box), "properties": {"objectType": kind}}

    cells = [feature("cell", at, at, 20) for at in (10, 40, 70)]
    cells[0]["nucleusGeometry"] = polygon(15, 15, 8)
    (tmp_path / "all.geojson").write_text(json.dumps([feature("annotation", 5, 5, 100), *cells]))
    app = start_model(discs())
    choose_file(tmp_path / "all.geojson")
    app.press("Import")
    assert "5 objects imported" in app.status and app.dock.group.isVisible()
    objects = app.document.work.objects
    (nucleus,) = (each for each in related(app.document.work.accepted) if each.group == "nuclei")
    assert objects[nucleus.parent].group == "cells"
    app.viewer.layers.selection.active = app.viewer.layers["cells cells"]
    app.wait()
    assert app.dock.buttons["Refine"].text() == "Refine 3"
    choose_file(tmp_path / "out")
    app.press("Export")
    assert np.count_nonzero(tifffile.imread(tmp_path / "out.cells.labels.tif")) == 1200
    before = [(r.label, r.group, r.area) for r in app.accepted]
    app.press("Save")
    app.viewer.layers.clear()
    choose_file(tmp_path / "out.topotrace")
    app.press("Open")
    assert [(r.label, r.group, r.area) for r in app.accepted] == before
