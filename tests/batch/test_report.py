import csv
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
import tifffile
from batches import InProcess, correct, counts, run, save_discs, start
from PIL import Image

import topotrace as tt
from topotrace.batch.corrections import OpenResult
from topotrace.batch.findings import Findings
from topotrace.batch.histogram import Histogram
from topotrace.batch.job import Job
from topotrace.batch.joining import write_tables
from topotrace.batch.outliers import find_outliers
from topotrace.batch.records import Record
from topotrace.batch.report_notes import LastRun
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch
from topotrace.candidates import scoring
from topotrace.jobs.groups import Group
from topotrace.samples import two_channel_cells


@pytest.fixture
def source(tmp_path):
    save_discs(tmp_path / "in/a.png", 3)
    return save_discs(tmp_path / "in/b.png", 2).parent


def page(out):
    return (out / "report.html").read_text("utf-8")


def words(out):
    return " ".join(unescape(re.sub("<[^>]*>", " ", page(out))).split())


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        return {(row["image"], row["class"]): int(row["count"]) for row in csv.DictReader(file)}


def test_a_correction_updates_summary_and_report_and_opens_no_other_picture(source, monkeypatch):
    run(source, source)
    assert summary(source) == {("a", "(all)"): 3, ("b", "(all)"): 2}
    assert "objects all 5" in words(source)
    assert [path.name for path in find_inputs([source])] == ["a.png", "b.png"]
    correct(OpenResult(Results(source), "a"), [])
    assert summary(source) == {("a", "(all)"): 0, ("b", "(all)"): 2}
    assert "objects all 2" in words(source) and "It has no objects." in words(source)
    monkeypatch.delattr(Image, "open")
    write_tables(Results(source))
    assert page(source).count("data:image/jpeg") == 2


def test_a_probably_poor_image_is_noted_until_it_is_corrected(source, monkeypatch):
    run(source, source)
    assert "probably poor" not in words(source)
    quality = scoring.learnt_quality
    monkeypatch.setattr(scoring, "learnt_quality", lambda *given: 0.5 * quality(*given))
    save_discs(source / "c.png", 1)
    run(source, source)
    assert "c The outlines are probably poor" in words(source)
    assert (source / "summary.csv").read_text("utf-8").count("probably poor") == 1
    correct(OpenResult(Results(source), "c"), [])
    assert "probably poor" not in words(source)


def test_the_report_tells_of_an_interruption_and_of_failures_until_they_are_mended(source):
    (source / "0.png").write_text("damaged")
    running = start(source, out := source / "out")
    next(running), next(running)
    with pytest.raises(KeyboardInterrupt):
        running.throw(KeyboardInterrupt)
    write_tables(Results(out))
    assert "stopped with 1 image to go" in words(out)
    assert "1 image failed in the last run 0.png" in words(out)
    save_discs(source / "0.png", 1)
    run(source, out)
    assert not re.search("failed|stopped", words(out))


def test_a_result_without_an_overlay_keeps_no_old_thumbnail(source):
    run(source, out := source / "out")
    run(source, out, overlay=False, count=1)
    assert "image/jpeg" not in page(out) and words(out).count("No picture") == 2


@pytest.mark.parametrize("name", ["summary.csv", "report.html"])
def test_somebodys_file_is_kept_and_the_others_are_written(source, name):
    (source / name).write_text("work")
    with pytest.raises(tt.TopoTraceError, match=f"Kept {name}"):
        run(source, source)
    assert (source / name).read_text() == "work" and counts(source) == {"a": 3, "b": 2}
    assert (source / "summary.csv").exists() and (source / "report.html").exists()


def test_names_stay_text_and_nothing_outside_the_file_is_needed(tmp_path):
    run(save_discs(tmp_path / "in/=µ &amp; 1.png", 2), out := tmp_path / "out")
    result, name = OpenResult(Results(out), "=µ &amp; 1"), '<u>CD4 "high"</u>'
    correct(result, [region.replace(category=name, group=name) for region in result.regions])
    assert f"{name}: 2 (2 {name})" in words(out) and "=µ &amp; 1" in words(out)
    assert not re.search("<u>|<script|http|url\\(|@import", re.sub('"data:.*?"', "", page(out)))
    assert all(re.match("#|data:", link) for link in re.findall('(?:href|src)="(.*?)"', page(out)))
    assert summary(out)["'=µ &amp; 1", name] == 2


def findings_with(odd, images=12):
    """Return the findings of images that differ only by chance, and of one that is odd."""
    rng, findings = np.random.default_rng(0), Findings()
    usual = {"count": 100, "area": 300, "mean": 50, "share": 0.3, "doubt": 0.1, "note": ""}
    for stem, image in [*((str(n), usual) for n in range(images)), ("odd", usual | odd)]:
        rows = [
            {"id": label, "class": "on" if rng.random() < image["share"] else "off"}
            | {column: image[column] * rng.normal(1, 0.2) for column in ("area", "mean", "doubt")}
            | {"unit": image.get("unit", "pixel")}
            for label in range(rng.poisson(image["count"]))
        ]
        findings.add(stem, Record("", None, {}, {}, 0, note=image["note"]), {None: Group()}, rows)
    return findings


@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        ({"count": 20}, "few objects"),
        ({"count": 0}, "no objects"),
        ({"area": 600}, "high area px²"),
        ({"mean": 20}, "low mean"),
        ({"share": 0.9}, "of its objects are on"),
        ({"doubt": 0.5}, "doubtful"),
        ({"note": "It is blurred."}, "It is blurred."),
    ],
)
def test_only_the_odd_image_stands_out_and_for_its_own_reason(odd, reason):
    ((stem, (given,)),) = find_outliers(findings_with(odd)).items()
    assert stem == "odd" and reason in given


@pytest.mark.parametrize("odd", [{}, {"doubt": 0}, {"area": 30, "unit": "micrometer"}])
def test_chance_certainty_and_another_unit_make_no_image_stand_out(odd):
    assert find_outliers(findings_with(odd, images=100)) == {}


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
def test_a_histogram_filled_in_parts_counts_as_numpy_does(scale):
    values, histogram = np.random.default_rng(0).normal(0, scale, 20_000), Histogram()
    for part in np.split(values[np.argsort(abs(values))], 20):
        histogram.add(part)
    bars, edges = histogram.bars([0.3 * scale])
    assert histogram.total == len(values) and 0.3 * scale in edges
    assert np.cumsum(bars) == pytest.approx(np.cumsum(np.histogram(values, edges)[0]), abs=20)


@pytest.mark.parametrize("value", [0, 7, -3.5e9])
def test_equal_values_make_one_bar(value):
    histogram = Histogram()
    histogram.add(np.full(4, float(value)))
    assert [count for count in histogram.bars()[0] if count] == [4]


def test_the_report_of_a_job_has_its_words_counts_and_threshold(tmp_path):
    sample, names = two_channel_cells(), {"channel_names": ("DAPI", "marker")}
    pixels = np.moveaxis(sample.image, -1, 0)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    nuclei = tt.Recipe(image=names | {"channels": "DAPI"})
    cells = tt.Recipe(
        expand={"enabled": True, "around": "nuclei", "distance": 4},
        classes={"rule": {"column": "mean_marker", "value": 900}},
    )
    job = Job(Results(out := tmp_path / "out"), {"nuclei": Group(nuclei), "cells": Group(cells)})
    list(run_batch([tmp_path / "a.tif"], job, InProcess()))
    assert "nuclei: outlined on DAPI by the shipped network" in words(out)
    assert "cells all 30 negative 18 60.0% positive 12 40.0%" in words(out)
    assert "mean marker n = 30, threshold at 900" in words(out)

    record = job.results.record("a")
    job.results.report_notes.keep_last_run(LastRun())
    job.results.amend("a", replace(record, provenance=record.provenance | {"model": "digest"}))
    write_tables(job.results)
    assert "nuclei: outlined on DAPI with a model" in words(out)
