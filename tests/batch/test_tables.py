"""A batch's tables are exactly its images under its job, whatever happened between runs."""

import csv
import json
import shutil
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from batches import InProcess, correct, counts, run, save_discs, start

import topotrace as tt
from topotrace.batch import joining
from topotrace.batch import results as results_module
from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job
from topotrace.batch.migration import with_mothers
from topotrace.batch.report_notes import without_folders
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch
from topotrace.io.recipes import unpack_job

FIXTURES = Path(__file__).parents[1] / "fixtures"
CELLS = {"cells": tt.Group(tt.Recipe(expand={"enabled": True, "distance": 3}))}


@pytest.fixture
def source(tmp_path):
    for count, stem in enumerate("abc", 1):
        save_discs(tmp_path / f"my images/{stem}.png", count)
    return tmp_path / "my images"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run_groups(source, out, groups):
    return list(run_batch(find_inputs([source]), Job(Results(out), groups), InProcess()))


def table(out, name="measurements.csv"):
    with (out / name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def lacks(out):
    return (out / "TABLES_INCOMPLETE.txt").read_text("utf-8")


def keep_first(out, stem):
    result = OpenResult(Results(out), stem)
    correct(result, result.regions[:1])


def rename(folder, names):
    images = {new: (folder / f"{old}.png").read_bytes() for old, new in names.items()}
    for old in names:
        (folder / f"{old}.png").unlink()
    for new, content in images.items():
        (folder / f"{new}.png").write_bytes(content)


@pytest.mark.parametrize("names", ["bcd", "bca", "bac", "xyz", "ABC"])
def test_results_and_corrections_follow_their_images_to_new_names(source, out, names):
    run(source, out)
    keep_first(out, "c")
    rename(source, dict(zip("abc", names, strict=True)))
    reports = run(source, out)
    expected = dict(zip(names, [1, 2, 1], strict=True))
    assert counts(out) == expected and not (out / "TABLES_INCOMPLETE.txt").exists()
    assert {path.stem: len(tt.read_regions(path)) for path in out.glob("*.geojson")} == expected
    assert sum("already done" in report.words for report in reports) == 2
    assert not any(report.failed for report in run(source, out, count=1))


def test_an_image_renamed_over_another_takes_its_name_and_destroys_nothing(source, out):
    run(source, out)
    keep_first(out, "b")
    (source / "c.png").replace(source / "b.png")
    run(source, out)
    assert counts(out) == {"a": 1, "b": 3}
    assert len(tt.read_regions(out / "b_earlier.geojson")) == 1


def test_a_correction_finds_its_result_after_a_run_has_renamed_it(source, out):
    run(source, out)
    result = OpenResult(Results(out), "c")
    rename(source, {"b": "c", "c": "b"})
    run(source, out)
    correct(result, result.regions[:1])
    assert counts(out) == {"a": 1, "b": 1, "c": 2}


def test_copies_under_new_names_take_the_results_and_twins_are_marked(source, out, tmp_path):
    run(source, out)
    copy = shutil.copytree(source, tmp_path / "copy")
    rename(copy, {"a": "x", "b": "y", "c": "z"})
    run(copy, out)
    assert counts(out) == {"x": 1, "y": 2, "z": 3}
    shutil.copy(copy / "y.png", copy / "y2.png")
    assert "identical to that of y" in run(copy, out)[-1].words
    assert [row["image"] for row in table(out, "summary.csv") if row["note"]] == ["y2"]


@pytest.mark.parametrize("options", [{}, {"pixel_size": 0.5}])
def test_an_image_that_was_taken_out_is_reported_and_leaves_the_tables(source, out, options):
    run(source, out)
    (source / "b.png").unlink()
    assert [report.name for report in run(source, out, **options) if report.failed] == ["b.png"]
    assert counts(out) == {"a": 1, "c": 3} and "b: its image is gone" in lacks(out)
    assert "its image is gone" in (out / "report.html").read_text("utf-8")
    for path in out.glob("b.*"):
        path.unlink()
    assert len(run(source, out, **options)) == 2 and not (out / "TABLES_INCOMPLETE.txt").exists()


def test_runs_on_single_images_add_up_only_under_one_job(source, out):
    run(source / "a.png", out)
    run(source / "b.png", out)
    assert counts(out) == {"a": 1, "b": 2}
    assert "other settings" in run(source / "c.png", out, pixel_size=2)[-1].words
    assert counts(out) == {"c": 3}


def test_a_stopped_run_of_a_new_job_leaves_no_old_row_and_says_so(source, out):
    run(source, out)
    running = start(source, out, pixel_size=0.5)
    next(running)
    assert "out of date" in lacks(out)  # which stays if the run is killed now
    running.close()
    assert counts(out) == {"a": 1} and "stopped with 2 images to go" in lacks(out)


def with_rule(value, **options):
    recipe = tt.Recipe(classes={"rule": {"column": "mean", "value": value}})
    return {None: tt.Group(recipe.with_options(**options))}


def test_a_correction_is_measured_and_classed_by_the_current_job(source, out):
    run_groups(source, out, with_rule(100))
    result = OpenResult(Results(out), "c")
    first, second, _ = result.regions
    kept = [first, second.replace(category="odd")]
    correct(result, kept)
    areas = [float(row["area"]) / 4 for row in table(out) if row["image"] == "c"]
    report = run_groups(source, out, with_rule(250, pixel_size=0.5))[-1]
    assert report.words == "2 objects, corrected by hand"
    for _ in range(2):
        rows = [row for row in table(out) if row["image"] == "c"]
        assert [row["class"] for row in rows] == ["negative", "odd"]
        assert [float(row["area"]) for row in rows] == pytest.approx(areas)
        correct(result, kept)  # from a window that was opened under the old job


def test_a_new_group_is_grown_round_the_corrected_outlines(source, out):
    run(source, out)
    keep_first(out, "c")
    assert run_groups(source, out, {None: tt.Group()} | CELLS)[-1].words.startswith(
        "1 object, 1 cell"
    )
    nucleus, cell = (row for row in table(out) if row["image"] == "c")
    assert nucleus["parent"] == cell["id"] and int(cell["id"]) > 3


def test_a_correction_follows_a_renamed_group_but_no_other(source, out):
    run(source, out)
    keep_first(out, "c")
    assert not run_groups(source, out, {"spots": tt.Group()})[-1].failed  # it was only renamed
    assert [row["group"] for row in table(out)] == ["spots"] * 4
    report = run_groups(source, out, {"nuclei": tt.Group(tt.Recipe(image={"channels": "1"}))})[-1]
    assert report.failed and "without the group nuclei" in report.words
    assert counts(out) == {"a": 1, "b": 2} and len(tt.read_regions(out / "c.geojson")) == 1


def test_a_correction_reads_no_other_result_and_marks_the_tables(source, out, monkeypatch):
    run(source, out)
    opened, real = [], Path.open
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda p, *a, **k: opened.append(p.stem) or real(p, *a, **k))
        result = OpenResult(Results(out), "c")
        result.correct([])
    assert "c" in opened and not {"a", "b", "measurements"} & set(opened)
    assert "out of date" in lacks(out)
    joining.write_tables(result.results)
    assert counts(out) == {"a": 1, "b": 2} and not (out / "TABLES_INCOMPLETE.txt").exists()


def test_a_correction_while_the_tables_are_written_keeps_them_marked(source, out, monkeypatch):
    run(source, out)
    result = OpenResult(Results(out), "c")
    monkeypatch.setattr(joining, "write_report", lambda *_: result.correct([]))
    joining.write_tables(result.results)
    assert "out of date" in lacks(out)


@pytest.mark.parametrize("is_corrected", [False, True])
def test_a_record_that_lost_rows_gets_them_back(source, out, is_corrected):
    run(source, out)
    if is_corrected:
        result = OpenResult(Results(out), "c")
        correct(result, result.regions[:2])
    path = Results(out).record_path("c")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:2]))
    joining.write_tables(Results(out))
    assert "c" not in counts(out) and "c: its record is damaged" in lacks(out)
    run(source, out)
    assert counts(out)["c"] == (2 if is_corrected else 3)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 3}', "\0\0"])
def test_an_unreadable_record_costs_its_own_image_and_no_correction(source, out, content):
    run(source, out)
    keep_first(out, "b")
    Results(out).record_path("b").write_text(content)
    assert [report.name for report in run(source, out) if report.failed] == ["b.png"]
    assert counts(out) == {"a": 1, "c": 3} and len(tt.read_regions(out / "b.geojson")) == 1
    for path in out.glob("b.*"):
        path.unlink()
    run(source, out)
    assert counts(out) == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize("length", [245, 251])
def test_a_long_name_costs_only_its_own_image(source, out, length):
    shutil.move(source / "a.png", source / f"{'a' * length}.png")
    assert [report.failed for report in run(source, out)] == [True, False, False]
    assert counts(out) == {"b": 2, "c": 3}


@pytest.mark.parametrize("after_a_run", [False, True])
def test_an_image_named_like_anothers_group_has_its_own_files(source, out, after_a_run):
    rename(source, {"b": "a.cells"})
    if after_a_run:
        run(source, out)
    assert not any(x.failed for x in run_groups(source, out, {None: tt.Group()} | CELLS))
    assert sorted(counts(out).values()) == [2, 4, 6]


def test_no_folder_is_named_in_the_report(source, out, tmp_path):
    (source / "a.png").write_text("damaged")
    out.mkdir()
    (out / "b.geojson").write_text("work")
    run(source, out)
    for text in ((out / "report.html").read_text("utf-8"), lacks(out)):
        assert "a.png" in text and tmp_path.name not in text and "my images" not in text


@pytest.mark.parametrize("folder", ["/home/a b/c:d/", "C:\\Users\\a b\\", "\\\\host\\share\\"])
def test_a_path_of_any_system_is_cut_to_its_name(folder):
    words = "Cannot read {0}x.tif: '{0}x.tif' has µm/px."
    assert without_folders(words.format(folder)) == words.format("")


def test_summary_and_report_say_that_planes_were_counted_apart(tmp_path, out):
    plane = iio.imread(save_discs(tmp_path / "a.png", 2))
    tifffile.imwrite(tmp_path / "s.tif", np.stack([plane] * 10), photometric="minisblack")
    assert "own ids" in run(tmp_path / "s.tif", out)[0].words
    assert "own ids" in table(out, "summary.csv")[0]["note"]
    assert "own ids" in (out / "report.html").read_text("utf-8")


def test_a_rename_that_a_crash_cut_short_loses_no_correction(source, out, monkeypatch):
    run(source, out)
    keep_first(out, "c")
    rename(source, {"c": "d"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(results_module, "copy_record", lambda *_: 1 / 0)
        run(source, out)
    run(source, out)
    assert counts(out) == {"a": 1, "b": 2, "d": 1}


def test_results_of_format_2_resume_and_keep_only_a_persons_classes(tmp_path):
    """`b` was corrected to three nuclei, of which a person called the first negative."""
    shutil.unpack_archive(FIXTURES / "format-2.results.zip", tmp_path)
    source, out, job = tmp_path / "in", tmp_path / "out", tt.load_job(tmp_path / "job.recipe.json")
    before = table(out)
    assert [report.words for report in run_groups(source, out, job)] == [
        "3 nuclei, 3 cells, already done",
        "3 nuclei, 3 cells, corrected by hand",
    ]
    assert table(out) == before
    rule = {"column": "mean", "value": 100, "above": "bright", "below": "dim"}
    run_groups(source, out, job | {"nuclei": tt.Group(tt.Recipe(classes={"rule": rule}))})
    classes = [row["class"] for row in table(out) if row["image"] == "b" and row["class"]]
    assert sorted(classes) == ["bright", "bright", "negative"]


@pytest.mark.parametrize(
    ("outer", "column"), [("cells", "count_objects"), ("objects", "count_main")]
)
def test_the_unnamed_group_of_format_2_gets_todays_word_if_that_is_free(
    tmp_path, out, outer, column
):
    shutil.unpack_archive(FIXTURES / "format-2.results.zip", tmp_path)
    for path in (tmp_path / "job.recipe.json", *out.glob(".topotrace/*.json")):
        text = path.read_text("utf-8").replace("count_nuclei", "count_main")
        path.write_text(text.replace('"nuclei"', "null").replace('"cells"', f'"{outer}"'), "utf-8")
    joining.write_tables(Results(out))
    assert {(row["group"], row[column]) for row in table(out)} == {("", ""), (outer, "1")}
    assert {row["group"] for row in table(out, "summary.csv")} == {"", outer}

    saved = json.loads((tmp_path / "job.recipe.json").read_text("utf-8"))
    saved["further_groups"][0]["recipe"]["classes"]["rule"] = {"column": "count_main", "value": 1}
    assert unpack_job(saved)[outer].recipe.classes.rule.column == column


def test_a_parent_in_a_tracks_own_group_becomes_its_mother():
    rows = [{"id": 1, "group": "a", "parent": 3}, {"id": 2, "group": "a", "parent": 1}]
    rows += [{"id": 3, "group": "b", "parent": None}]
    found = [(row["parent"], row["mother"]) for row in with_mothers(rows)]
    assert found == [(3, None), (None, 1), (None, None)]
