"""COCO JSON, for export only. Its polygons cannot have holes, so those objects are run lengths."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.io.objects import Contents, objects_of


def write_coco(path: Path, contents: Contents) -> None:
    """Write an annotation for each object, and an image for each plane that has any."""
    shape, image_name = contents.shape, contents.image_name
    images: dict[Plane, dict[str, Any]] = {}
    categories: dict[str, int] = {}
    annotations = []
    for number, pieces in enumerate(objects_of(contents.regions), 1):
        first = pieces[0]
        height, width = (shape[axis] for axis in first.axes or (-2, -1))
        image = {"id": len(images) + 1, "file_name": image_name, "height": height, "width": width}
        image = images.setdefault(first.lies_in, image | {"plane": first.plane})
        outlines = [piece.outline[:, ::-1] + 0.5 for piece in pieces]
        low, high = np.concatenate(outlines).min(0), np.concatenate(outlines).max(0)
        segmentation: Any = [outline.ravel().round(3).tolist() for outline in outlines]
        if any(piece.holes for piece in pieces):
            segmentation = {"size": [height, width], "counts": _run_lengths(pieces, height, width)}
        annotations.append(
            {
                "id": number if first.plane else first.label,  # labels repeat from plane to plane
                "label": first.label,
                "image_id": image["id"],
                "category_id": categories.setdefault(
                    first.category or "object", len(categories) + 1
                ),
                "segmentation": segmentation,
                "area": sum(piece.area for piece in pieces),
                "bbox": [*low, *(high - low)],
                "iscrowd": 0,
            }
        )
    blank = {"id": 1, "file_name": image_name, "height": shape[-2], "width": shape[-1]}
    content = {
        "info": contents.provenance,
        "images": list(images.values()) or [blank],
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "annotations": annotations,
    }
    path.write_text(json.dumps(content), "utf-8")


def _run_lengths(pieces: Sequence[Region], height: int, width: int) -> list[int]:
    """Return the alternating lengths of background and object, down each column in turn."""
    changes = np.empty(0, int)
    for piece in pieces:
        (rows, columns), mask = rasterise(piece, (height, width))
        column, row = np.nonzero(np.diff(mask.T, prepend=False, append=False))
        changes = np.append(changes, (column + columns.start) * height + row + rows.start)
    places, times = np.unique(changes, return_counts=True)  # a run may go on into the next column
    return np.diff(places[times % 2 == 1], prepend=0, append=height * width).tolist()
