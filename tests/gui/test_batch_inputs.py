"""Choosing an experiment's folder in the Batch dock."""

import csv

from batches import save_discs
from qtpy.QtTest import QTest

import topotrace as tt


def preview(app):
    app.wait()
    app.dock.refresh()
    return app.dock.inputs.preview.text().splitlines()


def test_a_folder_of_conditions_is_previewed_run_and_shown_alone(
    start_model, choose_file, tmp_path
):
    for count, condition in enumerate(["control", "treated"], 1):
        for channel in (1, 2):
            save_discs(tmp_path / f"in/{condition}/A0{count}_w{channel}.png", count)
    (tmp_path / "map.csv").write_text("well,dose\nA1,0\nA2,5\n")
    app = start_model(dock="Batch")
    choose_file(tmp_path / "in")
    app.press("Images…")
    choose_file(tmp_path / "map.csv")
    app.press("Plate map…")
    (regions := tmp_path / "in/tumours").mkdir()
    whole = tt.Region([(0, 0), (0, 999), (999, 999), (999, 0)])
    for well in ("A01", "A02"):
        tt.write_regions(regions / f"{well}.geojson", [whole])
    choose_file(regions)
    app.press("Regions…")
    assert "only inside regions" in app.dock.job.text()
    assert preview(app) == [
        "Found 2 images in 4 files, with 2 channels.",
        "condition: control, treated",
        "well: A01, A02",
        "dose: 0, 5",
    ]
    assert app.dock.inputs.pattern.text() == "{condition}/{well}_w{channel}.png"
    QTest.keyClicks(app.dock.inputs.pattern, "x")
    assert "No file fits" in preview(app)[0] and not app.dock.buttons["Run"].isEnabled()
    app.dock.inputs.pattern.backspace()
    app.wait()
    assert app.dock.next_action() == "Run"
    app.press("Run")
    assert app.dock.next_action() == "Next doubtful"
    with (tmp_path / "in/topotrace/summary.csv").open(encoding="utf-8-sig") as file:
        rows = [(x["condition"], x["dose"], x["group"], x["count"]) for x in csv.DictReader(file)]
    assert rows == [
        ("control", "0", "", "1"),
        ("control", "0", "regions", "1"),
        ("treated", "5", "", "2"),
        ("treated", "5", "regions", "1"),
    ]

    app.viewer.open(tmp_path / "in/control/A01_w1.png", plugin="napari")
    app.wait()
    app.dock.tool.open("A02")
    app.wait()
    assert len(app.session.view.source.layers) == 2 and len(app.accepted) == 3
    assert {x for x in app.viewer.layers if x.visible} <= set(app.session.view.layers)


def test_a_folder_without_images_cannot_be_run(start_model, choose_file, tmp_path):
    app = start_model(dock="Batch")
    choose_file(tmp_path)
    app.press("Images…")
    assert "No images were found" in preview(app)[0] and not app.dock.buttons["Run"].isEnabled()
