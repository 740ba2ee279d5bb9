"""The measurements table: one row for each object on each plane."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import shapely

from topotrace.curves.calibration import PIXELS, Calibration
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region, numbered

Row = dict[str, Any]


def measure(
    regions: Iterable[Region], image: Any = None, calibration: Calibration = PIXELS
) -> list[Row]:
    """Measure objects, the pieces of one label together. `image` is the plane that they lie in."""
    objects: dict[tuple[Any, ...], list[Region]] = {}
    for region in numbered(regions):
        objects.setdefault((region.label, region.plane), []).append(region)
    return [_row(objects[key], image, calibration) for key in sorted(objects)]


def _row(pieces: Sequence[Region], image: Any, calibration: Calibration) -> Row:
    first = pieces[0]
    centre = shapely.GeometryCollection([piece.polygon for piece in pieces]).centroid
    row: Row = {
        "id": first.label,
        "name": first.name,
        "class": first.category,
        "plane": " ".join(map(str, first.plane)),
        "area": sum(map(calibration.area, pieces)),
        "perimeter": sum(map(calibration.perimeter, pieces)),
        "centre_row": centre.x * calibration.spacing[0],
        "centre_column": centre.y * calibration.spacing[1],
        "unit": calibration.unit,
        "pieces": len(pieces),
        "holes": sum(len(piece.holes) for piece in pieces),
        "score": first.score,
    }
    if image is not None:
        means = mean_values(pieces, image)
        row["mean"] = float(means.mean())
        if len(means) > 1:
            row |= {f"mean_{channel}": float(mean) for channel, mean in enumerate(means, 1)}
    return row


def mean_values(pieces: Sequence[Region], image: Any) -> np.ndarray:
    """The mean of each channel over the regions' pixels, missing values left out."""
    masks = (rasterise(piece, image.shape[:2]) for piece in pieces)
    values = np.concatenate([np.atleast_3d(image[window])[mask] for window, mask in masks]).astype(
        float
    )
    values = values[np.isfinite(values).all(axis=1)]
    return values.mean(axis=0) if len(values) else np.full(values.shape[1], np.nan)
