"""Axes, planes and units on the way out and in."""

import json

import numpy as np
import pytest
import tifffile
import zarr
from roifile import ROI_TYPE, ImagejRoi, roiread
from scenes import circle, square
from stack_scenes import exported, stack

from topotrace import FileError, Region, read_regions, to_labels, write_regions
from topotrace.curves.plane import Plane
from topotrace.io import label_images
from topotrace.io.regions import read_found


def box(plane, **attributes):
    return Region(square(2, 3, 5), label=7, plane=plane, **attributes)


def roi_file(folder, **fields):
    roi = ImagejRoi.frompoints(square(5, 5, 4), name="7")
    for name, value in ({"roitype": ROI_TYPE.POLYGON} | fields).items():
        setattr(roi, name, value)
    roi.tofile(folder / "a.roi")
    return folder / "a.roi"


@pytest.mark.parametrize(
    ("numbers", "axes", "plane"),
    [
        ((2, 4, 1, 0), "ZYX", (3,)),
        ((2, 1, 4, 0), "TYX", (3,)),
        ((2, 1, 4, 0), "QYX", (3,)),
        ((2, 4, 2, 0), "ZTYX", (3, 1)),
        ((2, 4, 2, 0), "QQYX", (1, 3)),
        ((2, 1, 1, 0), "YX", ()),
        ((0, 0, 0, 2), "YX", ()),
        ((0, 0, 0, 4), "TYX", (3,)),
        ((0, 4, 0, 0), "TZYX", (2, 3)),
        ((2, 0, 0, 0), "ZYX", (2,)),
        ((2, 4, 1, 0), "TYX", None),
        ((2, 4, 1, 0), "YX", None),
        ((0, 0, 0, 3), "YX", None),
        ((1, 6, 1, 0), "ZYX", None),
    ],
)
def test_a_roi_lands_by_name_or_is_refused(tmp_path, numbers, axes, plane):
    names = ("c_position", "z_position", "t_position", "position")
    found = read_found(roi_file(tmp_path, **dict(zip(names, numbers, strict=True))))
    source, in_view = stack(axes, (5,) * len(axes), channels=2), Plane.at([2] * (len(axes) - 2))
    if plane is None:
        with pytest.raises(FileError, match="this image lacks"):
            found.regions_on(source, in_view)
    else:
        assert found.regions_on(source, in_view)[0].plane == plane


def test_without_axes_a_plane_has_the_indices_in_use(tmp_path):
    path = roi_file(tmp_path, c_position=2, z_position=4, t_position=1)
    assert read_regions(path)[0].plane == (3,)
    assert read_regions(path, axes="TZCYX")[0].plane == (0, 3)


@pytest.mark.parametrize("suffix", [".geojson", ".zip", ".tif"])
def test_our_files_are_matched_by_name(tmp_path, suffix):
    write_regions(path := tmp_path / f"a{suffix}", [box((1, 2))], axes="ZTYX", shape=(2, 3, 9, 9))
    assert read_regions(path, axes="ZTYX")[0].plane == (1, 2)
    assert read_regions(path, axes="TZYX")[0].plane == (2, 1)
    with pytest.raises(FileError, match="frame 3"):
        read_regions(path, axes="ZYX")
    with pytest.raises(FileError, match="lacks"):
        write_regions(path, [box((2, 2))], axes="ZTYX", shape=(2, 3, 9, 9))


@pytest.mark.parametrize("suffix", [".geojson", ".zip"])
def test_frames_are_not_slices_and_side_views_come_back(tmp_path, suffix):
    write_regions(path := tmp_path / f"a{suffix}", [box((2,)), box((4,), axes=(0, 2))], axes="TYX")
    assert [r.lies_in for r in read_regions(path)] == [Plane.at([2]), Plane((0, 2), (4,))]
    with pytest.raises(FileError, match="frame 3"):
        read_regions(path, axes="ZYX")


def test_a_time_lapse_with_channels_is_exported_as_one(tmp_path):
    exported(tmp_path, stack("TYX", (4, 9, 9), channels=2), [box((2,))])
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert feature["geometry"]["plane"] == {"c": -1, "z": 0, "t": 2}
    (roi,) = roiread(tmp_path / "a.rois.zip")
    assert (roi.position, roi.z_position, roi.t_position) == (0, 0, 3)
    with tifffile.TiffFile(tmp_path / "a.labels.tif") as tiff:
        assert (tiff.is_imagej, tiff.series[0].axes) == (True, "TYX")


def test_an_older_roi_that_imagej_moved_and_saved_again(tmp_path):
    props = 'topotrace: {"label": 7, "plane": [1], "category": "a "b""}\n'
    (region,) = read_regions(roi_file(tmp_path, props=props, position=5))
    assert (region.label, region.plane, region.category) == (7, (4,), 'a "b"')


@pytest.mark.parametrize("tiled_from", [1, 2**31])
@pytest.mark.parametrize("stack_shape", [(), (2,), (2, 2, 2)])
def test_labels_written_in_parts_are_whole(tmp_path, monkeypatch, tiled_from, stack_shape):
    for name, value in {"_TILED_FROM": tiled_from, "_TILE": 16, "_PIXELS_PER_STRIP": 300}.items():
        monkeypatch.setattr(label_images, name, value)
    regions = [Region(circle((25, 21), 19.3), label=2**24 + 1, plane=(1,) * len(stack_shape))]
    write_regions(tmp_path / "a.tif", regions, shape=(shape := (*stack_shape, 45, 41)))
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), to_labels(regions, shape))


def test_ome_zarr_labels_have_axes_steps_and_levels(tmp_path):
    units = ("micrometer", "second", "micrometer", "micrometer")
    source = stack("ZTYX", (2, 3, 20, 1100), (3, 10, 0.5, 0.25), units)
    regions = [Region(circle((9, 1020), 7.3), label=70_000, plane=(1, 2))]
    exported(tmp_path, source, regions, ome_zarr=True)
    expected = to_labels(regions, source.shape).swapaxes(0, 1)
    with zarr.storage.ZipStore(tmp_path / "a.labels.ome.zarr.zip") as store:
        group = zarr.open_group(store, mode="r")
        assert np.array_equal(group["0"], expected)
        assert np.array_equal(group["1"], expected[..., ::2, ::2])
        (about,) = group.attrs["ome"]["multiscales"]
    assert about["axes"][0] == {"name": "t", "type": "time", "unit": "second"}
    assert about["datasets"][1]["coordinateTransformations"][0]["scale"] == [10, 3, 1, 0.5]
