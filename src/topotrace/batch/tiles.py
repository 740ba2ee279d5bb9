"""A large image as overlapping tiles. An object belongs to the tile that holds its middle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from topotrace.batch.job import Job
from topotrace.batch.runner import Runner
from topotrace.curves.overlap import disjoint
from topotrace.curves.region import Region
from topotrace.io.images import ImageFile, open_image
from topotrace.metrics.measurements import Row, measure
from topotrace.pipeline.segmentation import segment

_OVERLAP, _MOST_OVERLAP = 96, 1536
_DOUBT = 3  # pixels by which two tiles may disagree about a middle, so both claim it


@dataclass(frozen=True)
class Tile:
    job: Job
    source: Path
    plane: tuple[int, ...]
    corner: tuple[int, int]


@dataclass(frozen=True)
class _Object:
    region: Region
    row: Row
    on_seam: bool


def segment_tiled(
    source: Path, image: ImageFile, job: Job, runner: Runner
) -> tuple[list[Region], list[Row]]:
    regions, rows = list[Region](), list[Row]()
    corners = [
        (r, c)
        for r in range(0, image.shape[-2], job.tile)
        for c in range(0, image.shape[-1], job.tile)
    ]
    for plane in np.ndindex(image.shape[:-2]):
        found = {}
        for tile, objects in runner.map(
            _segment, [Tile(job, source, plane, corner) for corner in corners]
        ):
            if isinstance(objects, Exception):
                raise objects
            found[tile.corner] = objects
        merged = _merged([each for corner in corners for each in found.pop(corner)])
        if job.recipe.choose.count:
            merged = sorted(merged, key=lambda each: -(each.region.score or 0))[
                : job.recipe.choose.count
            ]
        for label, each in enumerate(merged, len(regions) + 1):
            regions.append(each.region.labelled(label))
            rows.append(each.row | {"id": label})
    return regions, rows


def _segment(tile: Tile) -> list[_Object]:
    job, image = tile.job, open_image(tile.source, tile.job.axes)
    shape, overlap = np.array(image.shape[-2:]), _OVERLAP
    first, last = np.array(tile.corner), np.add(tile.corner, job.tile)
    while True:  # with a wider overlap, until none of its objects is cut short
        low, high = np.maximum(first - overlap, 0), np.minimum(last + overlap, shape)
        pixels = image.plane(tile.plane, (slice(low[0], high[0]), slice(low[1], high[1])))
        regions = segment(pixels, model=job.model, recipe=job.recipe)
        boxes = np.array([region.bounds for region in regions]).reshape(-1, 2, 2) + low
        middles = boxes.mean(axis=1)
        own = ((middles >= first - _DOUBT) & (middles < last + _DOUBT)).all(axis=1)
        cut = (
            ((boxes[:, 0] < low + 1) & (low > 0)) | ((boxes[:, 1] > high - 2) & (high < shape))
        ).any(axis=1)
        if not (own & cut).any() or overlap >= _MOST_OVERLAP:
            break
        overlap *= 4
    # Another tile's object can reach only about as far in as the largest here is wide.
    reach = np.ptp(boxes[own], axis=1).max(initial=0) + _DOUBT
    on_seam = ((boxes[:, 0] < first + reach) | (boxes[:, 1] > last - reach)).any(axis=1)
    objects = []
    for index in np.flatnonzero(own):
        region = regions[index].shifted(low).replace(plane=tile.plane)
        (row,) = measure([regions[index].replace(plane=tile.plane)], pixels, image.calibration)
        for name, offset in zip(
            ("centre_row", "centre_column"), low * image.calibration.spacing, strict=True
        ):
            row[name] += float(offset)
        objects.append(_Object(region, row, bool(on_seam[index])))
    return objects


def _merged(objects: Sequence[_Object]) -> list[_Object]:
    """What two tiles both found comes out once; what merely touches is clipped."""
    seam = [each for each in objects if each.on_seam]
    clipped = dict(zip(map(id, seam), disjoint([each.region for each in seam]), strict=True))
    merged = []
    for each in objects:
        pieces = clipped.get(id(each), [each.region])
        if pieces and pieces[0] is each.region:
            merged.append(each)
        elif pieces and (share := pieces[0].area / each.region.area) > 0.6:
            merged.append(_Object(pieces[0], each.row | {"area": share * each.row["area"]}, True))
    return merged
