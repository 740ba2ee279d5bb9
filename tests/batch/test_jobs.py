"""A whole job gives the known numbers, and the same by every way of running it."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from batches import InProcess
from typer.testing import CliRunner

import topotrace as tt
from topotrace.batch import runner
from topotrace.batch.corrections import OpenResult
from topotrace.batch.records import read_rows
from topotrace.batch.results import Results
from topotrace.cli import app
from topotrace.imaging.views import BufferedSource
from topotrace.io.images import ImageFile, open_image
from topotrace.jobs.driver import find_and_measure
from topotrace.jobs.groups import describe_job

FIXTURES = Path(__file__).parents[1] / "fixtures"
CENTRES = [(40, 40), (40, 128), (40, 216), (128, 40), (128, 128), (128, 216)]
LEVELS = [100, 900, 200, 800, 700, 600]
NAMES = ["DAPI", "GFP"]


def cells():
    image = np.zeros((170, 260, 2), np.uint16)
    for (row, column), level in zip(CENTRES, LEVELS, strict=True):
        radius = np.hypot(*(np.indices(image.shape[:2]) - np.reshape([row, column], (2, 1, 1))))
        image[radius < 10, 0] = 1000
        image[radius < 24, 1] = level
    return image


def job(column="cytoplasm_mean_GFP", value=500, distance=3, channel="dapi"):
    grown = tt.Recipe(
        image={"channels": "GFP"},
        expand={"enabled": True, "around": "nuclei", "distance": distance},
        classes={"rule": {"column": column, "value": value}},
    )
    return {"cells": tt.Group(grown), "nuclei": tt.Group(tt.Recipe(image={"channels": channel}))}


def save(path, image, names=NAMES):
    size = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    metadata = {"axes": "CYX", "Channel": {"Name": names}} | size
    tifffile.imwrite(path, np.moveaxis(image, 2, 0), ome=True, metadata=metadata)
    return path


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def of_group(rows, group):
    """Return a group's rows in the order of `CENTRES`."""
    own = [row for row in rows if row.get("group") == group]
    return sorted(own, key=lambda row: (row["centre_row"] > 50, row["centre_column"]))


def levels(rows):
    return sorted(row["cytoplasm_mean_GFP"] for row in rows if row["group"] == "cells")


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    monkeypatch.setattr(runner.Runner, "map", InProcess.map)


@pytest.fixture
def segment(tmp_path):
    source = save(tmp_path / "a.tif", cells())

    def run(groups, *more):
        tt.save_job(tmp_path / "job.recipe.json", groups)
        recipe = ["--recipe", tmp_path / "job.recipe.json"]
        return command("segment", source, "--out", tmp_path / "out", *recipe, *more)

    return run


def saved_rows(tmp_path):
    return list(read_rows(Results(tmp_path / "out").record_path("a")))


def test_the_command_and_the_api_give_the_known_counts_and_means(tmp_path, segment):
    assert segment(job()).exit_code == 0
    calibration = tt.Calibration((0.5, 0.5), "micrometer")
    _, rows = tt.run_job(cells(), job(), channel_names=NAMES, calibration=calibration)
    assert rows == saved_rows(tmp_path)
    assert rows == tt.run_job(tmp_path / "a.tif", tmp_path / "out/a.recipe.json")[1]
    assert [row["id"] for row in rows] == list(range(1, 13))
    for nucleus, cell, level in zip(
        of_group(rows, "nuclei"), of_group(rows, "cells"), LEVELS, strict=True
    ):
        assert (nucleus["parent"], cell["count_nuclei"]) == (cell["id"], 1)
        assert cell["cytoplasm_mean_GFP"] == nucleus["mean_GFP"] == level
        assert cell["class"] == ("positive" if level > 500 else "negative")
        assert cell["area"] == pytest.approx(np.pi * (5 + 3) ** 2, rel=0.05)
        assert nucleus["doubt"] < 0.5
    with (tmp_path / "out/summary.csv").open(encoding="utf-8-sig") as file:
        counts = {(row["group"], row["class"]): row["count"] for row in csv.DictReader(file)}
    assert (counts["cells", "positive"], counts["cells", "negative"]) == ("4", "2")
    labels = tifffile.imread(tmp_path / "out/a.cells.labels.tif")
    assert set(np.unique(labels)) == {0, *range(7, 13)}


def test_any_change_of_the_job_makes_results_again(segment):
    segment(job())
    assert "already done" in segment(job()).output
    assert "already done" not in segment(job(value=150)).output
    assert "already done" not in segment({"nuclei": job()["nuclei"]}).output


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"channel": "Cy5"}, "no channel Cy5. The image has: 1 (DAPI), 2 (GFP)"),
        ({"channel": 3}, "no channel 3"),
        ({"column": "mean_Cy5"}, "mean_DAPI"),
    ],
)
def test_what_an_image_lacks_is_an_error_that_lists_what_it_has(segment, wrong, words):
    result = segment(job(**wrong))
    assert result.exit_code == 1
    assert words in result.output


def test_cells_need_a_group_to_grow_round():
    with pytest.raises(tt.TopoTraceError, match="round nuclei, which the job never outlines"):
        tt.run_job(cells(), {"cells": job()["cells"]}, channel_names=NAMES)


def test_channels_go_by_name_whatever_their_order_in_a_file(tmp_path):
    named = job() | {
        "nuclei": tt.Group(tt.Recipe(image={"channels": "DAPI", "channel_names": NAMES}))
    }
    swapped = save(tmp_path / "b.tif", cells()[..., ::-1], NAMES[::-1])
    assert levels(tt.run_job(swapped, named)[1]) == sorted(LEVELS)
    assert levels(tt.run_job(cells(), named)[1]) == sorted(LEVELS)


def test_options_alone_do_the_common_job(tmp_path):
    source = save(tmp_path / "a.tif", cells())
    command("segment", source, "--out", tmp_path / "out", "--channels", 1, "--expand-by", 3)
    assert levels(saved_rows(tmp_path)) == sorted(LEVELS)


def test_segment_and_the_picker_use_the_chosen_channel():
    for channel, radius in ((1, 10), (2, 24)):
        largest = max(region.area for region in tt.segment(cells(), channels=channel))
        picker = tt.Picker(cells(), recipe=tt.Recipe(image={"channels": channel}))
        clicked = picker.outline([(40, 128, True)]).area
        assert [largest, clicked] == pytest.approx([np.pi * radius**2] * 2, rel=0.15)
    with pytest.raises(tt.TopoTraceError, match=r"no channel DAPI\. The image has: 1, 2"):
        tt.segment(cells(), channels="DAPI")
    with pytest.raises(tt.TopoTraceError, match="channels"):
        tt.propose(cells(), channels=1)


def test_cut_and_train_use_the_chosen_channel(tmp_path):
    source = save(tmp_path / "a.tif", cells())
    command("cut", source, "--out", tmp_path, "--box", 5, 93, 75, 163, "--channels", "DAPI")
    nucleus = tifffile.imread(tmp_path / "a.labels.tif") > 0
    assert nucleus.sum() == pytest.approx(np.pi * 10**2, rel=0.1)
    tifffile.imwrite(tmp_path / "mask.tif", (cells()[..., 0] > 0).astype(np.uint8))
    options = ["--out", tmp_path / "m.topomodel", "--learner", "densities", "--channels", "dapi"]
    command("train", source, tmp_path / "mask.tif", *options)
    assert tt.load_model(tmp_path / "m.topomodel").channels == 1


def test_each_plane_of_a_stack_has_its_own_cells():
    stack = np.stack([cells(), cells()[::-1]])
    _, rows = tt.run_job(stack, job(), channel_names=NAMES)
    assert len({row["id"] for row in rows}) == len(rows) == 24
    for plane in "01":
        assert levels([row for row in rows if row["plane"] == plane]) == sorted(LEVELS)


@pytest.mark.parametrize("distance", [8, None])
def test_cells_on_the_seams_of_tiles_are_found_once_and_whole(distance):
    image = ImageFile("a", cells(), "YX", channel_names=NAMES)
    _, tiled, _ = find_and_measure(lambda: image, job(distance=distance), 100, InProcess().map)
    _, whole = tt.run_job(cells(), job(distance=distance), channel_names=NAMES)
    assert len(tiled) == 12
    for ours, theirs in zip(of_group(tiled, "cells"), of_group(whole, "cells"), strict=True):
        assert (ours["class"], ours["count_nuclei"]) == (theirs["class"], 1)
        assert ours["area"] == pytest.approx(theirs["area"], rel=0.05)


def test_the_pieces_of_an_object_keep_one_id_in_tiles():
    pixels = np.zeros((100, 300, 1), np.uint8)
    rows, columns = np.indices(pixels.shape[:2])
    for column in (30, 52, 117, 139, 230, 252):
        pixels[np.hypot(rows - 50, columns - column) < 9] = 200
    pairs = {None: tt.Group(tt.Recipe(choose={"components": 2}))}
    _, tiled, _ = find_and_measure(lambda: ImageFile("a", pixels, "YX"), pairs, 64)
    assert [row["pieces"] for row in tiled] == [2, 2, 2]


def test_a_buffered_source_reads_what_its_source_does():
    rng = np.random.default_rng(0)
    image = ImageFile("a", rng.random((2, 700, 600, 1)), "ZYX")
    buffered = BufferedSource(image, 100)
    for top, left, side in rng.integers(0, 600, (100, 3)).tolist():
        plane, window = image.planes()[top > 500], np.s_[top : top + side // 4, left : left + 30]
        assert np.array_equal(buffered.read(plane, window), image.read(plane, window))


def test_a_recipe_never_runs_without_the_model_that_it_names(tmp_path, segment):
    image = cells()[..., 0]
    model = tt.train([image], [image > 0], learner="densities")
    assert segment(job() | {"nuclei": tt.Group(job()["nuclei"].recipe, model)}).exit_code == 0
    (file,) = tmp_path.glob("*.topomodel")
    left = tmp_path / "out/a.recipe.json"
    again = ["segment", tmp_path / "a.tif", "--out", tmp_path / "out", "--recipe", left]
    refused = command(*again)
    assert refused.exit_code == 1
    assert f"nuclei with the model {json.loads(left.read_text())['model']}" in refused.output
    assert "already done" in command(*again, "--model", file).output
    file.rename(tmp_path / "out/any.topomodel")
    assert "already done" in command(*again).output


def test_a_recipe_of_format_1_still_runs_without_the_model_that_it_mentions(tmp_path):
    old = json.loads((FIXTURES / "format-1.recipe.json").read_text("utf-8")) | {"model": "abc"}
    (tmp_path / "old.json").write_text(json.dumps(old))
    assert tt.load_job(tmp_path / "old.json") == {
        None: tt.Group(tt.load_recipe(tmp_path / "old.json"))
    }


def test_a_correction_gets_classes_and_parents_anew_but_keeps_a_persons_class(tmp_path, segment):
    segment(job())
    rows = saved_rows(tmp_path)
    nuclei, grown = ([row["id"] for row in of_group(rows, name)] for name in ("nuclei", "cells"))
    result = OpenResult(Results(tmp_path / "out"), "a")
    regions = {region.label: region for region in result.regions}
    # The dim first cell moves to the bright second, which is deleted; a new one takes its place.
    regions[99] = regions[grown[0]].replace(label=99, category=None)
    regions[grown[0]] = regions[grown[0]].shifted((0, 88))
    regions[grown[2]] = regions[grown[2]].replace(category="positive")
    del regions[grown[1]]
    result.correct(list(regions.values()))
    result = OpenResult(Results(tmp_path / "out"), "a")
    result.correct([each.shifted((0, each.label == grown[2])) for each in result.regions])
    now = {row["id"]: row for row in saved_rows(tmp_path)}
    classes = [now[label]["class"] for label in (99, grown[0], grown[2])]
    assert classes == ["negative", "positive", "positive"]
    assert [now[label]["parent"] for label in nuclei[:2]] == [99, grown[0]]
    assert open_image(tmp_path / "out/a.cells.labels.tif").read_all().max() == 99
    assert list(tt.load_job(tmp_path / "out/a.recipe.json")) == ["nuclei", "cells"]


def test_a_job_is_described_in_plain_words():
    assert describe_job(job("mean_GFP", 40, distance=None)) == [
        "cells: grown round nuclei as far as GFP shows; positive if mean GFP is above 40",
        "nuclei: outlined on dapi by the shipped network",
    ]


def test_a_renamed_class_keeps_its_colour_and_its_rule():
    rule = {"column": "area", "value": 1, "above": "large", "below": "small"}
    before = tt.Recipe(classes={"names": ["small", "large"], "rule": rule}).classes
    after = before.renamed("large", "big")
    assert after.rule.classes == ("big", "small")
    assert after.colour_of("big") == before.colour_of("large") != before.colour_of("small")
