"""The one table of the files that hold outlines or are made from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from topotrace.curves.region import Region
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import long_axes
from topotrace.io import (
    coco,
    ctc,
    drawings,
    geff,
    geojson,
    imagej,
    label_images,
    napari_csv,
    nifti_labels,
    qupath,
    tables,
    zarr_labels,
)
from topotrace.io.objects import Contents, Found
from topotrace.metrics.stacks import is_linked


@dataclass(frozen=True)
class FileType:
    """How one type of file is read and written, and what it is called."""

    write: Callable[[Path, Contents], None] | None = None
    read: Callable[[Path], Found] | None = None
    suffixes: tuple[str, ...] = ()  # by which `read_regions` and `write_regions` choose it
    ending: str = ""  # of its name in an export
    needs_shape: bool = False
    for_each_group: bool = False  # it cannot hold objects that overlap
    goes_with: str | None = None  # the switch that exports it, if it has none of its own
    suits: Callable[[ImageSource, Sequence[Region]], bool] | None = None  # None suits any image


def _has_linked_objects(_: ImageSource, regions: Sequence[Region]) -> bool:
    return is_linked(regions)


def _has_solids_in_time(source: ImageSource, regions: Sequence[Region]) -> bool:
    return len(long_axes(source)) > 1 and is_linked(regions)


# A type is exported if `ExportSettings` has a switch of the same name.
FILE_TYPES = {
    "geojson": FileType(qupath.write_geojson, geojson.read_geojson, (".geojson",), ".geojson"),
    "gzipped geojson": FileType(read=geojson.read_gzipped_geojson, suffixes=(".gz",)),
    "roi": FileType(imagej.write_roi, imagej.read_roi, (".roi",)),
    "rois": FileType(imagej.write_roi_set, imagej.read_roi_set, (".zip",), ".rois.zip"),
    "shapes": FileType(napari_csv.write_shapes_csv, napari_csv.read_shapes_csv, (".csv",)),
    "labels": FileType(
        label_images.write_labels,
        label_images.read_label_image,
        (".tif", ".tiff"),
        ".labels.tif",
        needs_shape=True,
        for_each_group=True,
    ),
    "nifti labels": FileType(
        nifti_labels.write_nifti_labels,
        ending=".labels.nii.gz",
        for_each_group=True,
        goes_with="labels",
        suits=nifti_labels.is_scan,
    ),
    "ome_zarr": FileType(
        zarr_labels.write_zarr_labels, ending=".labels.ome.zarr.zip", for_each_group=True
    ),
    "png labels": FileType(read=label_images.read_label_image, suffixes=(".png",)),
    "svg": FileType(drawings.write_svg, suffixes=(".svg",), ending=".svg", needs_shape=True),
    "coco": FileType(coco.write_coco, suffixes=(".json",), ending=".coco.json", needs_shape=True),
    "measurements": FileType(tables.write_measurements, ending=".measurements.csv"),
    "objects": FileType(
        tables.write_objects,
        ending=".objects.csv",
        goes_with="measurements",
        suits=_has_linked_objects,
    ),
    "frames": FileType(
        tables.write_frames,
        ending=".frames.csv",
        goes_with="measurements",
        suits=_has_solids_in_time,
    ),
    "ctc": FileType(ctc.write_ctc, ending=".ctc.zip", for_each_group=True, suits=ctc.is_film),
    "geff": FileType(geff.write_geff, ending=".geff.zip", for_each_group=True, suits=ctc.is_film),
    "summary": FileType(tables.write_summary, ending=".summary.csv", goes_with="measurements"),
    "overlay": FileType(drawings.write_overlay, ending=".overlay.png"),
}
