import numpy as np
import pytest
from scenes import circle, square

from topotrace import Region, TopoTraceError, measure, to_labels
from topotrace.metrics.columns import describe, main_columns, numeric_columns
from topotrace.metrics.intensities import channel_words

BOX = Region(square(1, 1, 4))


def test_statistics_of_a_cell_and_of_its_cytoplasm():
    image = np.random.default_rng(0).integers(0, 65535, (40, 40, 2), np.uint16)
    cell = Region(circle((20, 20), 14), label=1, group="cells")
    nuclei = [Region(circle((10, 13), 5), label=2), Region(circle((27, 27), 5), label=3)]
    spot = Region(square(20, 12, 2), label=4, group="spots")
    rows = measure([cell, *nuclei, spot], image, channels=["DAPI", "GFP"])
    inside = to_labels([cell], (40, 40)) > 0
    for start, mask in {"": inside, "cytoplasm_": inside > to_labels(nuclei, (40, 40))}.items():
        values = image[mask, 1].astype(float)
        expected = {"mean": values.mean(), "median": np.median(values), "sd": values.std(ddof=1)}
        expected |= {"min": values.min(), "max": values.max(), "sum": values.sum()}
        assert {name: rows[0][f"{start}{name}_GFP"] for name in expected} == pytest.approx(expected)
    assert rows[1]["cytoplasm_mean_GFP"] is None
    assert all(list(row) == list(rows[0]) for row in rows)
    assert main_columns(rows) == [
        *("id", "class", "area", "mean_DAPI", "mean_GFP"),
        *("cytoplasm_mean_DAPI", "cytoplasm_mean_GFP", "count_objects", "count_spots"),
    ]
    assert not {"id", "parent", "mean", "mean_1", "name"} & set(numeric_columns(rows))
    assert all(describe(column, "pixel").meaning for column in rows[0])


def test_the_released_columns_come_first():
    (row,) = measure([BOX], np.full((6, 6, 2), (2, 4)), channels=["DAPI", "GFP"])
    released = "id name class plane area perimeter centre_row centre_column unit pieces holes score"
    assert list(row)[:15] == [*released.split(), "mean", "mean_1", "mean_2"]
    assert (row["mean"], row["mean_1"], row["mean_2"]) == (3, 2, 4)
    (grey,) = measure([BOX], np.full((6, 6), 5), channels=["DAPI"])
    assert grey["sum"] == 80 and main_columns([grey]) == ["id", "class", "area", "mean"]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["channel 1", "", "Alexa 488 (nm)"], ["1", "2", "Alexa_488_nm"]),
        (["GFP", "gfp", "GFP_1"], ["GFP_1_1", "gfp_2", "GFP_1_3"]),
        (["2", "1", "488"], ["2_1", "1_2", "488"]),
        (["CD4+", "CD4-", "核", "?"], ["CD4+", "CD4-", "核", "4"]),
    ],
)
def test_awkward_channel_names_keep_their_own_columns(names, words):
    assert channel_words(names) == words
    (row,) = measure([BOX], np.ones((6, 6, 1)) * np.arange(len(names)), channels=names)
    assert [row[f"mean_{word}"] for word in words] == list(range(len(names)))


def test_too_few_names_are_refused():
    with pytest.raises(TopoTraceError, match="3 channels, but 1"):
        measure([BOX], np.ones((6, 6, 3)), channels=["DAPI"])


@pytest.mark.parametrize(
    ("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (float, 1), (float, 255)]
)
def test_stains_are_optical_densities_though_the_image_shows_no_white(dtype, white):
    colour = white * 10 ** -(np.array([0.3, 0.5]) @ [[0.651, 0.701, 0.290], [0.269, 0.568, 0.778]])
    (row,) = measure([BOX], np.full((6, 6, 3), colour).astype(dtype), rgb=True)
    assert (row["mean_haematoxylin"], row["mean_DAB"]) == pytest.approx((0.3, 0.5), abs=0.01)
    assert row["mean_red"] == row["mean_1"]


def test_headings_have_units():
    headings = [describe(name, "micrometer").heading for name in ("area", "cytoplasm_sd_GFP", "x")]
    assert headings == ["area µm²", "cytoplasm SD GFP", "x"]
