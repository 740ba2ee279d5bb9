"""OME-Zarr as its specification and bioformats2raw lay it out."""

import numpy as np
import pytest
import zarr
from stack_scenes import exported
from typer.testing import CliRunner

from topotrace import FileError, from_labels, read_regions, to_labels
from topotrace.batch.run import find_inputs
from topotrace.cli import app
from topotrace.io.images import open_image, series_names
from topotrace.io.pairs import paired, read_examples

DISC = (np.hypot(*(np.mgrid[:40, :48] - 20)) < 9).astype(np.uint8)
IMAGE = np.random.default_rng(0).normal(100 + 900.0 * DISC, 5).astype(np.uint16)
FIVE_AXES = np.s_[None, None, None]


def write(path, pixels, axes="tczyx", changes=(), unit=None, copies=1, **more):
    named = [{"name": axis} | ({"unit": unit} if unit and axis in "zyx" else {}) for axis in axes]
    level = {"path": "0", "coordinateTransformations": list(changes)}
    about = {"multiscales": [{"axes": named, "datasets": [level], **more}] * copies}
    zarr.create_group(path, zarr_format=2, attributes=about).create_array("0", data=pixels)
    return path


def change(kind, *values):
    return {"type": kind, kind: list(values)}


@pytest.mark.parametrize("unit", ["micrometer", None])
def test_labels_have_the_combined_transforms_of_their_image(tmp_path, unit):
    own = [change("scale", 1, 4, 0.5, 0.25), change("translation", 0, 1, 100, -7)]
    shared = [change("scale", 1, 2, 2, 2), change("translation", 0, 0, 5, 5)]
    pixels = np.stack([IMAGE] * 2)[None]
    path = write(tmp_path / "b.zarr", pixels, "czyx", own, unit, coordinateTransformations=shared)
    image = open_image(path)
    assert image.scale == ((8, 1, 0.5) if unit else (16, 2, 1))
    exported(tmp_path, image, from_labels(np.stack([DISC] * 2)), ome_zarr=True)
    with zarr.storage.ZipStore(tmp_path / "a.labels.ome.zarr.zip") as store:
        (about,) = zarr.open_group(store, mode="r").attrs["ome"]["multiscales"]
    expected = [change("scale", 8, 1, 0.5), change("translation", 2, 205, -9)]
    assert about["datasets"][0]["coordinateTransformations"] == expected
    assert [axis.get("unit") for axis in about["axes"]] == [unit] * 3


@pytest.mark.parametrize("stack", [(), (1, 1), (3, 1), (1, 3), (2, 3)])
def test_labels_are_read_from_an_image_and_from_an_export(tmp_path, stack):
    labels = np.zeros((*stack, *DISC.shape), np.uint32)
    labels[(-1,) * len(stack)] = np.uint32(70_000) * DISC
    axes = "ctzyx" if stack else "cyx"
    path = write(tmp_path / "b.zarr", np.ones_like(labels)[None], axes)
    write(path / "labels" / "cells", labels[None], axes)
    image = open_image(path)
    exported(tmp_path, image, from_labels(labels), ome_zarr=True)
    for place in (path, path / "labels/cells/.zattrs", tmp_path / "a.labels.ome.zarr.zip"):
        regions = read_regions(place, axes=image.axes)
        assert np.array_equal(to_labels(regions, image.shape), labels)


def test_labels_that_are_ambiguous_or_of_another_size_are_refused(tmp_path):
    path = write(tmp_path / "a.zarr", IMAGE, "yx")
    with pytest.raises(FileError, match="camera"):
        read_regions(path)
    write(path / "labels" / "cells", DISC[::2, ::2], "yx")
    with pytest.raises(FileError, match=r"planes of \(20, 24\)"):
        read_regions(path)
    write(path / "labels" / "nuclei", DISC, "yx")
    with pytest.raises(FileError, match="cells, nuclei"):
        read_regions(path)


def test_two_multiscales_are_one_image(tmp_path):
    assert series_names(write(tmp_path / "a.zarr", IMAGE, "yx", copies=2)) == [None]


@pytest.mark.parametrize("in_xml", [False, True])
def test_the_label_and_overview_of_a_converted_slide_are_left_out(tmp_path, in_xml):
    path, names = tmp_path / "a.zarr", ["macro image", "labelled cells", "label image"]
    root = zarr.create_group(path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    for number, name in enumerate(names):
        write(path / str(number), IMAGE + number, "yx", name=None if in_xml else name)
    if in_xml:
        root.create_group("OME")
        images = "".join(f'<Image Name="{name}"/>' for name in names)
        (path / "OME" / "METADATA.ome.xml").write_text(f'<OME xmlns="ome">{images}</OME>')
    for series in (None, "1"):
        assert np.array_equal(open_image(path, series=series).read_all()[..., 0], IMAGE + 1)
    with pytest.raises(FileError, match="label or overview"):
        open_image(path / "2")


def test_a_field_of_a_plate_is_an_input(tmp_path):
    field = write(tmp_path / "plate.zarr" / "A" / "1" / "0", IMAGE, "yx")
    assert find_inputs([field]) == [field]
    assert open_image(field).shape == IMAGE.shape


@pytest.mark.parametrize("depth", [1, 3])
def test_cut_ignores_axes_of_one_plane_and_gives_labels_that_have_them(tmp_path, depth):
    path = write(tmp_path / "a.zarr", np.stack([IMAGE] * depth)[None, None])
    words = ["cut", path, "--box", 6, 6, 34, 34, "--out", tmp_path / "out"]
    done = CliRunner().invoke(app, list(map(str, words)))
    assert done.exit_code == 0, done.output
    regions = read_regions(tmp_path / "out" / "a.geojson", axes="TZYX")
    assert ((to_labels(regions, (1, depth, *DISC.shape)) > 0) != DISC).mean() < 0.01


def test_training_takes_an_image_and_a_mask_of_one_plane_in_five_axes(tmp_path):
    write(tmp_path / "images" / "a.zarr", IMAGE[FIVE_AXES])
    write(tmp_path / "masks" / "a.zarr", DISC[FIVE_AXES])
    (example,) = read_examples(paired(tmp_path))
    assert np.array_equal(example.labels, DISC)
