import os
import shutil
from pathlib import Path

import batches
import pytest
from batches import contents, counts, run, save_discs, start
from typer.testing import CliRunner

import topotrace as tt
from topotrace.batch import results as results_module
from topotrace.batch.corrections import OpenResult
from topotrace.batch.inputs import Input
from topotrace.batch.results import Results
from topotrace.cli import app

FILES = ["a.geojson", "a.labels.tif", "a.rois.zip", "a.overlay.png", "a.recipe.json"]


@pytest.fixture
def source(tmp_path):
    return save_discs(tmp_path / "in/a.png", 3).parent


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def correct(out, keep):
    result = OpenResult(Results(out), "a")
    return batches.correct(result, result.regions[:keep])


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("after_a_run", [False, True])
def test_somebodys_file_is_kept_and_named_and_the_rest_go_on(source, out, name, after_a_run):
    if after_a_run:
        run(source, out)
    (out / name).write_text("work")
    before = contents(out)
    save_discs(source / "b.png", 2)
    a, b = run(source, out, count=1)
    assert a.failed and name in a.words and "move it away" in a.words and not b.failed
    assert all(contents(out).get(file) == before.get(file) for file in FILES)
    (out / name).unlink()
    run(source, out, count=1)
    assert counts(out) == {"a": 1, "b": 1}


def test_an_edited_table_is_kept_and_no_result_is_lost(source, out):
    run(source, out)
    (out / "measurements.csv").write_text("work")
    with pytest.raises(tt.TopoTraceError, match=r"Kept measurements\.csv"):
        run(source, out, count=2)
    with pytest.raises(tt.TopoTraceError, match=r"Kept measurements\.csv"):
        correct(out, 1)
    assert "out of date" in (out / "TABLES_INCOMPLETE.txt").read_text()
    assert (out / "measurements.csv").read_text() == "work"
    (out / "measurements.csv").unlink()
    run(source, out)
    assert counts(out) == {"a": 1}


def test_a_format_that_is_turned_off_goes_unless_it_was_edited(source, out):
    run(source, out)
    (out / "a.rois.zip").write_text("work")
    assert "Kept a.rois.zip" in run(source, out)[0].words
    run(source, out, rois=False, overlay=False)
    assert (out / "a.rois.zip").read_text() == "work" and not (out / "a.overlay.png").exists()


@pytest.mark.parametrize("earlier", [None, 2])
@pytest.mark.parametrize("next_count", [1, 2])
def test_a_crash_before_the_record_strands_nothing(source, out, monkeypatch, earlier, next_count):
    if earlier:
        run(source, out, count=earlier)
    with monkeypatch.context() as patch:
        patch.setattr(results_module, "write_record", lambda *_: 1 / 0)
        assert run(source, out, count=1)[0].failed
    assert not run(source, out, count=next_count)[0].failed
    assert len(tt.read_regions(out / "a.geojson")) == counts(out)["a"] == next_count


def test_the_next_run_finishes_a_correction_that_a_crash_cut_short(source, out, monkeypatch):
    run(source, out)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Results, "store", lambda r, s, _, d, __: r.ledger(s).move_in(d) and 1 / 0)
        correct(out, 2)
    assert run(source, out, count=1)[0].words == "2 objects, corrected by hand"
    assert counts(out) == {"a": 2}


def test_a_second_run_is_refused_while_the_first_lasts(source, out):
    first = start(source, out)
    next(first)
    with pytest.raises(tt.TopoTraceError, match="Another run"):
        run(source, out)
    first.close()
    assert "already done" in run(source, out)[0].words


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("damaged")])
def test_a_damaged_input_leaves_the_table_and_a_run_with_no_input_changes_nothing(
    source, out, spoil
):
    run(source, out)
    before = contents(out)
    spoil(source / "a.png")
    assert run(source / "a.png", out, count=1)[0].failed
    assert all(contents(out)[name] == before[name] for name in FILES)
    assert not counts(out) if (source / "a.png").exists() else contents(out) == before


def test_a_result_follows_its_image_through_moves_copies_and_new_names(source, out, tmp_path):
    run(source, out)
    source = source.rename(tmp_path / "day 1")
    assert "already done" in run(source, out)[0].words
    source = shutil.copytree(source, tmp_path / "copy", copy_function=shutil.copyfile)
    out = Path(shutil.move(out, source / "results"))
    assert "already done" in run(source, out)[0].words
    (source / "a.png").rename(source / "b.png")
    assert run(source, out)[0].words == "3 objects, already done"
    assert OpenResult(Results(out), "b").source == source / "b.png"
    assert counts(out) == {"b": 3}


def test_images_of_one_stem_stay_apart_when_their_folders_swap_names(source, out, tmp_path):
    run(source, out)
    old = source.rename(tmp_path / "old")
    run(save_discs(tmp_path / "new/a.png", 2), out)
    (tmp_path / "new").rename(source)
    assert all("already done" in run(folder, out)[0].words for folder in (source, old))
    assert counts(out) == {"a": 3, "new_a_png": 2}


def test_a_change_between_the_samples_of_a_large_file_is_noticed(tmp_path):
    (path := tmp_path / "large").write_bytes(bytes(20_000_000))
    os.utime(path, (1e9, 1e9))
    known = Input(path).identity
    path.touch()
    assert Input(path).matches(known)
    with path.open("r+b") as file:
        file.seek(100_000)
        file.write(b"x")
    assert Input(path).sample == known.sample and not Input(path).matches(known)


def test_a_correction_beats_a_run_that_has_already_started_on_it(source, out):
    save_discs(source / "0.png", 2)
    run(source, out)
    running = start(source, out, count=1)
    next(running)
    correct(out, 2)
    assert [report.words for report in running] == ["2 objects, corrected by hand"]
    assert counts(out) == {"0": 1, "a": 2} and len(tt.read_regions(out / "a.geojson")) == 2


def test_a_correction_replaces_only_the_edits_that_it_started_from(source, out):
    run(source, out)
    tt.write_regions(out / "a.geojson", tt.read_regions(out / "a.geojson")[:2])
    (out / "a.rois.zip").write_text("work")
    result = OpenResult(Results(out), "a")
    assert "a.rois.zip" in batches.correct(result, result.regions[:1])[0]
    assert counts(out) == {"a": 1} and (out / "a.rois.zip").read_text() == "work"
    (out / "a.geojson").write_text("later work")
    with pytest.raises(tt.TopoTraceError, match="not saved"):
        result.correct([])
    assert (out / "a.geojson").read_text() == "later work"


def test_a_corrected_result_is_not_passed_off_for_a_changed_image(source, out):
    run(source, out)
    correct(out, 1)
    before = contents(out)
    save_discs(source / "a.png", 2)
    assert run(source, out)[0].failed and not counts(out)
    assert all(contents(out)[name] == before[name] for name in FILES)
    with pytest.raises(tt.TopoTraceError, match="has changed"):
        OpenResult(Results(out), "a")


def test_cut_replaces_only_its_own_unchanged_result_of_the_same_image(source, out, tmp_path):
    def cut(image):
        words = ["cut", image, "--out", out, "--probability", "--any-pieces"]
        return CliRunner().invoke(app, list(map(str, words)))

    assert cut(source / "a.png").exit_code == cut(source / "a.png").exit_code == 0
    before = contents(out)
    assert "Kept a.geojson" in cut(save_discs(tmp_path / "other/a.png", 2)).output
    (out / "a.geojson").write_text("work")
    assert "Kept a.geojson" in cut(source / "a.png").output
    assert contents(out) == before | {"a.geojson": b"work"}


def test_train_replaces_no_file_that_is_not_a_model(source):
    before = contents(source)
    result = CliRunner().invoke(app, ["train", str(source), "--out", str(source / "a.png")])
    assert result.exit_code == 1 and "Kept" in result.output and contents(source) == before


def test_a_correction_with_groups_reopens_whole_and_leaves_no_stale_label_image(tmp_path):
    run(save_discs(tmp_path / "in/a.png", 2), out := tmp_path / "out")
    result = OpenResult(Results(out), "a")
    first, second = result.regions
    nucleus = tt.Region((first.outline + first.outline.mean(axis=0)) / 2, label=3, group="nuclei")
    result.correct([first, second, nucleus])
    assert (out / "a.nuclei.labels.tif").exists()
    reopened = OpenResult(Results(out), "a")
    found = {region.label: (region.group, region.parent) for region in reopened.regions}
    assert found == {1: (None, None), 2: (None, None), 3: ("nuclei", first.label)}
    reopened.correct([first])
    assert not (out / "a.nuclei.labels.tif").exists()
