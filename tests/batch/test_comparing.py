import csv
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from batches import run, save_discs
from matplotlib.figure import Figure

import topotrace as tt
from topotrace.batch.citations import PAPERS
from topotrace.batch.comparing import measurements_of
from topotrace.batch.job import Job
from topotrace.batch.joining import join_tables
from topotrace.batch.records import Record, write_record
from topotrace.batch.report_notes import LastRun
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs
from topotrace.metrics.comparison import Comparison, choose_columns, compare, image_data
from topotrace.metrics.stacks import StackTables
from topotrace.plots.comparison import Measurement, draw_comparison, draw_plates, wells_of


def cells(areas, category=None, unit="pixel"):
    return [
        {"id": n, "group": None, "class": category, "unit": unit, "area": area}
        for n, area in enumerate(areas, 1)
    ]


def store(folder, images, **options):
    """Join made-up results. Each image is its columns and its rows."""
    results = Results(folder)
    job = Job(results, {None: tt.Group(tt.Recipe().with_options(**options))})
    for number, (columns, rows) in enumerate(images):
        record = Record("", None, job.provenance, {}, len(rows), columns=columns, outlined_by=["T"])
        write_record(results.record_path(f"i{number}"), record, rows, StackTables([], []))
    results.report_notes.keep_last_run(LastRun(job=job.provenance))
    join_tables(results)


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def comparison_of(images, by, replicate):
    data = [
        image_data(str(n), columns, tt.summarise(rows), rows, len(images))
        for n, (columns, rows) in enumerate(images)
    ]
    return Comparison(data, by, replicate)


def test_a_wells_objects_are_pooled_and_each_well_has_one_vote():
    rng, rows = np.random.default_rng(0), []
    for image in range(12):
        for _ in range(rng.integers(1, 40)):
            area = rng.normal(image, 1) if rng.random() < 0.7 else None
            place = {"image": image, "dose": image // 6, "well": f"A0{image // 2 % 3}"}
            rows.append(place | {"class": str(rng.choice(["on", "off"])), "area": area})
    for row in compare(rows, "dose"):
        means, shares = [], []
        for well in ("A00", "A01", "A02"):
            every = [x for x in rows if (str(x["dose"]), x["well"]) == (row["dose"], well)]
            own = [x for x in every if row["class"] in ("(all)", x["class"])]
            means.append(np.mean([x["area"] for x in own if x["area"] is not None]))
            shares.append(len(own) / len(every))
        assert (row["replicates"], row["images"]) == (3, 6)
        assert [row[name] for name in ("average_area", "sd_average_area", "share")] == (
            pytest.approx([np.mean(means), np.std(means, ddof=1), np.mean(shares)])
        )


@pytest.mark.parametrize("replicate", ["id", "area", "cell"])
def test_an_object_is_never_the_replicate(replicate):
    rows = [{"image": "a", "drug": "x"} | row for row in cells([1.0, 2.0])]
    with pytest.raises(tt.TopoTraceError, match=replicate):
        compare(rows, "drug", replicate)


def test_units_are_never_pooled():
    images = [({"drug": "x"}, cells([100.0])), ({"drug": "x"}, cells([1.0], unit="micrometer"))]
    rows = comparison_of(images, ["drug"], ["image"]).rows()
    assert {row["unit"]: row["average_area"] for row in rows} == {"pixel": 100, "micrometer": 1}


def test_controls_come_first_and_doses_rise():
    names = ["vehicle", "0.25 µM", "0.5 µM", "2 µM", "10 µM"]
    images = [({"dose": name}, cells([1.0])) for name in sorted(names)]
    assert [row["dose"] for row in comparison_of(images, ["dose"], ["image"]).rows()] == names


def test_an_unknown_column_is_refused_before_any_image_is_outlined(tmp_path):
    save_discs(tmp_path / "in/control/a.png", 1)
    with pytest.raises(tt.TopoTraceError, match=r"no column dose.*They have: image"):
        run(tmp_path / "in", tmp_path / "out", compare="dose")
    assert not (tmp_path / "out").exists()


def test_plots_among_the_inputs_are_not_taken_for_images(tmp_path):
    save_discs(tmp_path / "control/a.png", 1)
    save_discs(tmp_path / "treated/a.png", 3)
    run(tmp_path, tmp_path, plot="count_per_image")
    assert (tmp_path / "plots/count_per_image.png").exists() and len(find_inputs([tmp_path])) == 2
    counts = {row["folder"]: row["count"] for row in table(tmp_path / "comparison.csv")}
    assert counts == {"control": "1", "treated": "3"}


def test_the_automatic_condition_is_no_place_and_wells_of_two_plates_differ():
    columns = [{"plate": x, "well": "A01", "field": x, "drug": x} for x in "12"]
    assert choose_columns(columns, None, None) == (["drug"], ["plate", "well"])
    assert choose_columns([{}, {}], None, None) == ([], ["image"])


def test_a_batch_has_tables_plots_and_methods_and_takes_them_away_again(tmp_path):
    drug = "$<b>_1$"
    images = [
        ({"condition": "10"}, cells([10.0, 20.0], "on")),
        ({"condition": "10"}, []),
        ({"condition": "2"}, cells([30.0], "off")),
        ({"condition": drug}, cells([40.0], "on")),
    ]
    store(tmp_path, images, plot="area,on", min_area=7)
    rows = {(row["condition"], row["class"]): row for row in table(tmp_path / "comparison.csv")}
    assert list(dict(list(rows))) == ["2", "10", drug]
    # An empty image counts as no objects, and has no vote on their size or their classes.
    names = "replicates", "count_per_image", "share", "average_area"
    assert [float(rows["10", "on"][name]) for name in names] == [2, 1, 1, 15]
    assert float(rows["2", "on"]["share"]) == 0
    assert len(table(tmp_path / "replicates.csv")) == 12
    plots = sorted(path.name for path in (tmp_path / "plots").glob("[!.]*"))
    assert plots == ["area.png", "area.svg", "on.png", "on.svg"]
    assert f">{drug}<" in unescape((tmp_path / "plots/area.svg").read_text("utf-8"))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert drug not in page and drug in unescape(page)
    for words in ("4 images with T.", "min_area = 7", "n = 1 to 2", "arXiv:1910.04778"):
        assert words in page
    store(tmp_path, [({}, rows) for _, rows in images])
    assert not [*(tmp_path / "plots").glob("[!.]*"), *tmp_path.glob("comparison.csv")]


def test_formulas_and_shares_lead_the_list_of_measurements():
    rows = cells([1.0]) + [row | {"group": "cells", "ratio": 2.0} for row in cells([3.0], "on")]
    found = measurements_of(comparison_of([({"drug": "x"}, rows)], ["drug"], ["image"]))
    assert list(found)[:2] == [("cells", "average_ratio", "(all)"), ("cells", "share", "on")]


def test_the_plot_has_a_bounded_fair_sample_and_every_replicate():
    images = [({"drug": x}, cells(np.arange(4000.0) + shift)) for x, shift in (("a", 0), ("b", 9))]
    comparison = comparison_of(images, ["drug"], ["image"])
    draw_comparison(figure := Figure(), comparison, Measurement(None, "average_area"))
    faint, bold = (each.get_offsets()[:, 1] for each in figure.axes[0].collections[:2])
    assert len(faint) == 3000 and np.mean(faint) == pytest.approx(2004, rel=0.04)
    assert list(bold) == [1999.5, 2008.5]


def test_a_heat_map_puts_each_well_in_its_place_and_never_mixes_two_conditions():
    wells = {"A01": 1.0, "B03": 2.0, "H12": 3.0}
    images = [
        ({"drug": drug, "well": well}, cells([area * factor]))
        for drug, factor in (("a", 1), ("b", 10))
        for well, area in wells.items()
    ]
    plates = wells_of(comparison_of(images, ["drug"], ["well"]))
    draw_plates(figure := Figure(), plates, Measurement(None, "average_area"))
    for axes, factor in zip(figure.axes, (1, 10), strict=False):
        plate = axes.collections[0].get_array()
        assert plate.shape == (8, 12) and plate.count() == 3
        assert list(plate[[0, 1, 7], [0, 2, 11]]) == [factor, 2 * factor, 3 * factor]


def test_the_methods_cite_the_papers_that_the_manual_lists():
    manual = (Path(__file__).parents[2] / "docs/citing.md").read_text("utf-8").replace("*", "")
    for paper in PAPERS.values():
        assert re.match(r".*?\w\w\. .*?\.", paper).group() in manual
