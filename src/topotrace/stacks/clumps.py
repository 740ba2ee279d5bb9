"""Parting clumps: outlines that show a neck and the same rounder parts frame after frame."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.candidates.candidates import Candidates
from topotrace.curves.overlap import polygons_in
from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.stacks.sightings import (
    BACKWARD,
    FORWARD,
    Film,
    Sighting,
    has_neck,
    tracks_in,
)

_WITHIN = 0.8  # the share of a part that must lie in the clump
_PART_SIZES = (0.1, 0.8)  # as shares of the clump
_MIN_COVER = 0.6  # of the clump, by all its parts
_MIN_WORTH = 0.3  # of the parts' scores together, as a share of the clump's
_MIN_FRAMES, _MIN_SHARE = 3, 0.5  # of a track, in which it must look like a clump
_CELL_MARGIN = 2  # pixels


def parts_of(region: Region, candidates: Candidates) -> list[Region]:
    """Return the rounder candidates that would divide a necked region nearly as well, if any."""
    if region.holes or not has_neck(region.polygon):
        return []
    table, scores = candidates.table, candidates.scores
    found = table.properties
    shared, size = table.shared_pixels(region)
    itself = (shared / (size + found.pixels - shared)).argmax()
    rows = table.best_disjoint(
        scores.additive,
        (shared >= _WITHIN * found.pixels)
        & (found.area > _PART_SIZES[0] * size)
        & (found.area < _PART_SIZES[1] * size)
        & (found.compactness > found.compactness[itself])
        & (scores.salience > 0),
    )
    if (
        len(rows) < 2
        or shared[rows].sum() < _MIN_COVER * size
        or scores.additive[rows].sum() < _MIN_WORTH * scores.additive[itself]
    ):
        return []
    return [candidates[row] for row in rows]


def part_clumps(film: Film) -> None:
    """Replace the outlines of lasting clumps by their parts, which are left unlinked."""
    for track in tracks_in(film):
        clumps = [each for each in track if each.parts]
        if len(clumps) < max(_MIN_FRAMES, _MIN_SHARE * len(track)):
            continue
        for clump in clumps:
            parts = shared_out(clump.regions[0], [[part] for part in clump.parts])
            clump.unlink(FORWARD, BACKWARD)
            film[clump.frame].remove(clump)
            film[clump.frame] += [
                Sighting.flat(clump.frame, [p], clump.contrast) for p in parts if p
            ]


def shared_out(whole: Region, claims: Sequence[Sequence[Region]]) -> list[Region | None]:
    """Give each point of a region to the claim that it lies deepest in, or nearest to."""
    corner = np.floor(whole.bounds[:2]).astype(int) - _CELL_MARGIN
    shape = np.ceil(whole.bounds[2:]).astype(int) + _CELL_MARGIN + 1 - corner
    depths = []
    for claim in claims:
        mask = to_labels([region.shifted(-corner) for region in claim], shape) > 0
        depths.append(ndi.distance_transform_edt(mask) - ndi.distance_transform_edt(~mask))
    cells = from_labels(np.argmax(depths, axis=0) + 1, smooth=True)
    parts: list[Region | None] = []
    for label in range(1, len(claims) + 1):
        own = shapely.union_all([c.shifted(corner).polygon for c in cells if c.label == label])
        pieces = polygons_in(whole.polygon.intersection(own))
        parts.append(whole.shaped(pieces[0]) if pieces else None)
    return parts
