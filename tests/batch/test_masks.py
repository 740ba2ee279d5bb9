"""Another tool's masks in a batch, and one contrast for all its pictures."""

import numpy as np
import pytest
import tifffile
from batches import InProcess, correct, counts
from PIL import Image
from typer.testing import CliRunner

import topotrace as tt
from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job
from topotrace.batch.masks import without_masks
from topotrace.batch.results import Results
from topotrace.batch.run import find_inputs, run_batch
from topotrace.cli import app
from topotrace.jobs.masks import with_masks

LABELS = np.zeros((40, 60), np.uint16)
LABELS[5:15, 5:15], LABELS[20:32, 30:50] = 7, 300
IMAGE = np.where(LABELS, 100, 10).astype(np.uint16)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels)


def run(folder, masks, **options):
    groups = with_masks({None: tt.Group(tt.Recipe().with_options(**options))})
    sources = without_masks(find_inputs([folder / "in"]), folder / masks)
    job = Job(Results(folder / "out"), groups, masks=folder / masks)
    return [report.words for report in run_batch(sources, job, InProcess())]


def test_masks_beside_their_images_keep_their_ids_until_they_change_or_are_corrected(tmp_path):
    for stem in ("a", "a_2"):
        save(tmp_path / f"in/{stem}.tif", IMAGE + len(stem))
    save(tmp_path / "in/a_cp_masks.tif", LABELS)
    assert "no mask in" in run(tmp_path, "in")[0]
    assert np.array_equal(tifffile.imread(tmp_path / "out/a.labels.tif"), LABELS)
    save(tmp_path / "in/a_2_cp_masks.tif", LABELS * (LABELS > 7))
    assert run(tmp_path, "in") == ["2 objects, already done", "1 object"]

    result = OpenResult(Results(tmp_path / "out"), "a")
    correct(result, result.regions[:1])
    for stem in ("a", "a_2"):
        save(tmp_path / f"in/{stem}_cp_masks.tif", 2 * LABELS)
    assert "Its mask has changed" in run(tmp_path, "in")[0]
    assert sorted(counts(tmp_path / "out").values()) == [1, 2]


def test_subfolders_have_their_own_masks_and_all_pictures_one_contrast(tmp_path):
    for name, gain in (("control", 1), ("treated", 4)):
        save(tmp_path / "in" / name / "a.tif", gain * IMAGE)
        save(tmp_path / "masks" / name / "a.tif", gain * LABELS)

    def pictures():
        paths = sorted((tmp_path / "out").glob("*.overlay.png"))
        return [np.array(Image.open(path).convert("L")) for path in paths]

    run(tmp_path, "masks")
    table = tt.to_dataframe(tmp_path / "out/measurements.csv")
    found = {(row.folder, row.id, row.mean) for row in table.itertuples()}
    assert found == {
        (name, gain * label, gain * 100)
        for name, gain in (("control", 1), ("treated", 4))
        for label in (7, 300)
    }
    plain = pictures()
    run(tmp_path, "masks", show_ids=True)
    for before, after in zip(plain, pictures(), strict=True):
        assert not np.array_equal(before, after)
    for drawn in (plain, pictures()):
        assert sorted(picture[90, 90] for picture in drawn) == [round(255 * 90 / 390), 255]


def test_an_image_that_is_named_alone_or_joined_from_channels_finds_its_mask(tmp_path):
    for name in ("A01_w1", "A01_w2"):
        save(tmp_path / f"in/{name}.tif", IMAGE)
    save(tmp_path / "in/A01_w2_cp_masks.tif", LABELS)
    assert without_masks([tmp_path / "in/A01_w2.tif"], tmp_path / "in")
    assert run(tmp_path, "in", pattern="{well}_w{channel}.tif") == ["2 objects"]


def test_a_script_repairs_expands_and_parts_a_binary_mask():
    broken = LABELS.copy()
    broken[:, 40], broken[9, 9] = 0, 0
    regions, _ = tt.run_job(IMAGE, tt.Recipe(), mask=broken)
    assert np.array_equal(tt.to_labels(regions, broken.shape), broken)
    job = {
        None: tt.Group(tt.Recipe().with_options(repair_masks=True, holes=0)),
        "cells": tt.Group(tt.Recipe(expand={"enabled": True, "distance": 2})),
    }
    regions, rows = tt.run_job(IMAGE, job, mask=broken)
    assert [(x.label, len(x.holes)) for x in regions] == [(7, 0), (300, 0), (301, 0), (302, 0)]
    assert [row["parent"] for row in rows[:2]] == [301, 302]
    assert [row["area"] for row in tt.run_job(IMAGE, tt.Recipe(), mask=LABELS > 0)[1]] == [100, 240]
    with pytest.raises(tt.TopoTraceError, match="60 × 40 pixels, and the image 40 × 60"):
        tt.run_job(IMAGE, tt.Recipe(), mask=LABELS.T)


@pytest.mark.parametrize(("link", "count"), [("Z", 2), ("apart", 6)])
def test_an_id_spans_the_planes_of_a_stack_only_if_they_are_linked(link, count):
    recipe = tt.Recipe().with_options(link=link)
    regions, _ = tt.run_job(np.stack([IMAGE] * 3)[..., None], recipe, mask=np.stack([LABELS] * 3))
    assert len(regions) == 6 and len({region.label for region in regions}) == count


def test_cellposes_pickle_and_idle_options_are_refused_with_advice(tmp_path):
    save(tmp_path / "in/a.tif", IMAGE)
    (tmp_path / "in/a_seg.npy").write_bytes(b"never read")
    save(tmp_path / "masks/a.tif", LABELS)

    def refusal(*options):
        words = ["segment", tmp_path / "in", "--out", tmp_path / "out", *options]
        result = CliRunner().invoke(app, list(map(str, words)))
        assert result.exit_code == 1
        return result.output

    assert "--save_tif" in refusal("--masks", tmp_path / "in")
    assert "no effect" in refusal("--masks", tmp_path / "masks", "--min-area", 5)
    assert "no effect" in refusal("--repair-masks")
    with pytest.raises(tt.FileError, match="pickle"):
        tt.read_regions(tmp_path / "in/a_seg.npy")
