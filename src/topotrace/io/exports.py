"""Everything that is written for one image."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.io import recipes
from topotrace.io.coco import write_coco
from topotrace.io.drawings import OVERLAY_SIDE, write_overlay, write_svg
from topotrace.io.files import replacing
from topotrace.io.geojson import write_geojson
from topotrace.io.imagej import write_roi_set
from topotrace.io.label_images import write_labels
from topotrace.io.tables import columns_of, write_table
from topotrace.metrics.measurements import Row
from topotrace.parameters import Recipe

ENDINGS = {
    "geojson": ".geojson",
    "labels": ".labels.tif",
    "measurements": ".measurements.csv",
    "rois": ".rois.zip",
    "overlay": ".overlay.png",
    "coco": ".coco.json",
    "svg": ".svg",
}


@dataclass(frozen=True)
class Outlined:
    """An image with its labelled regions and their measurements."""

    name: str
    shape: tuple[int, ...]
    regions: Sequence[Region]
    rows: Sequence[Row]
    read: Callable[[Region | None, Window], np.ndarray]  # of a region's plane, or of the first


def export_paths(stem: Path, recipe: Recipe) -> list[Path]:
    """List every file that `export` would write, the recipe last."""
    endings = [ENDINGS[name] for name, wanted in recipe.export if wanted]
    return [stem.with_name(stem.name + ending) for ending in (*endings, recipes.SUFFIX)]


def export(stem: Path, image: Outlined, recipe: Recipe, **facts: Any) -> list[Path]:
    """Write the formats that the recipe asks for, and the recipe beside them."""
    regions, shape, record = image.regions, image.shape, recipes.provenance(recipe, **facts)
    writers: dict[str, Callable[[Path], None]] = {
        "geojson": lambda path: write_geojson(path, regions, record),
        "labels": lambda path: write_labels(path, regions, shape, record),
        "measurements": lambda path: write_table(path, columns_of(image.rows), image.rows),
        "rois": lambda path: write_roi_set(path, regions, record),
        "overlay": lambda path: _overlay(path, image, record),
        "coco": lambda path: write_coco(path, regions, shape, image.name, record),
        "svg": lambda path: write_svg(path, regions, shape, record),
    }
    written = []
    for name, wanted in recipe.export:
        if wanted:
            written.append(stem.with_name(stem.name + ENDINGS[name]))
            with replacing(written[-1]) as partial:
                writers[name](partial)
    recipes.save_recipe(stem.with_name(stem.name + recipes.SUFFIX), recipe, **facts)
    return written


def _overlay(path: Path, image: Outlined, record: Any) -> None:
    """Of a stack, the plane with the most regions."""
    counts = Counter((region.axes, region.plane) for region in image.regions)
    fullest = max(counts, key=counts.__getitem__, default=None)
    regions = [region for region in image.regions if (region.axes, region.plane) == fullest]
    stride = -(-max(image.shape[-2:]) // OVERLAY_SIDE)
    pixels = image.read(regions[0] if regions else None, np.s_[::stride, ::stride])
    write_overlay(path, regions, pixels, stride, record)
