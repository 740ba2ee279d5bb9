import csv

from batches import run, save_discs
from driver import LEFT
from qtpy.QtTest import QTest

from topotrace.gui.widgets.comparison import ComparisonDialog


def test_a_plot_is_chosen_and_saved_and_the_tables_follow(start_model, choose_file, tmp_path):
    for name, count in (("x/day1", 1), ("x/day2", 2), ("y/day1", 4)):
        save_discs(tmp_path / f"in/{name}.png", count)
    run(tmp_path / "in", out := tmp_path / "out", pattern="{condition}/{day}.png", plot="area")
    app = start_model(dock="Batch")
    choose_file(out)
    app.press("Results…")
    app.press("Compare")
    dialog = app.dock.findChild(ComparisonDialog)

    def replicates():
        (axes,) = dialog.canvas.figure.axes
        return sorted((round(x), y) for x, y in axes.collections[0].get_offsets().tolist())

    app.pick(dialog.measurement, "count per image")
    assert dialog.by.currentText() == "condition" and replicates() == [(0, 1), (0, 2), (1, 4)]
    app.pick(dialog.by, "day")
    assert replicates() == [(0, 1), (0, 4), (1, 2)]
    choose_file(tmp_path / "figure")
    QTest.mouseClick(dialog.save, LEFT)
    assert ">day2<" in (tmp_path / "figure.svg").read_text("utf-8")

    dialog.close()
    app.wait()
    assert app.recipe.experiment.compare == "day"
    with (out / "comparison.csv").open(encoding="utf-8-sig") as file:
        counts = {row["day"]: float(row["count_per_image"]) for row in csv.DictReader(file)}
    assert counts == {"day1": 2.5, "day2": 2}

    save_discs(tmp_path / "other/a.png", 1)  # another experiment, which has no days
    choose_file(tmp_path / "other")
    app.press("Images…")
    app.dock.refresh()
    app.wait()
    assert app.dock.tool.job()[None].recipe.experiment.compare is None
