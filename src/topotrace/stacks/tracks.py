"""Following objects through a film: one label for each track, and mothers at divisions."""

import logging
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from topotrace.curves.region import Region, by_label
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.proposing import CandidatePool
from topotrace.stacks.detections import Detection, Film, tracks_in
from topotrace.stacks.frame_candidates import FrameCandidates
from topotrace.stacks.linking import link_film
from topotrace.stacks.planes import SURVEYED, Planes, StackProgress, survey
from topotrace.stacks.selection import select_in_windows
from topotrace.stacks.track_topology import keep_holes_constant

logger = logging.getLogger(__name__)

_SELECTED = 0.97  # the share of the work that is done when all frames have their objects
_WINDOW_PIXELS = 16_000_000  # in the frames that are held at once,
_WINDOW_FRAMES = (4, 8)  # unless they would be fewer or more than this


def iter_tracks(
    planes: Planes, recipe: Recipe, model: Model | None
) -> Generator[StackProgress, None, list[Region]]:
    """Choose each frame's objects by their agreement with nearby frames, and link them into tracks.

    The regions have `plane=(t,)`. A mother's track ends at her division, and her label is her
    daughters' `mother`. Only a few frames are held at once.
    """
    shared, blank = yield from survey(planes, recipe, model)
    if shared is None:
        return []
    numbers = [number for number in range(planes.count) if number not in blank]
    shape = planes.read(0).shape[:2]

    def frames() -> Iterator[FrameCandidates]:
        for number in numbers:
            image = shared.image(planes.read(number), model)
            pool = CandidatePool(image, shared.recipe.propose, model)
            yield FrameCandidates(number, pool, shared.recipe, len(numbers))

    film: Film = [[] for _ in range(planes.count)]
    window = int(np.clip(_WINDOW_PIXELS // np.prod(shape), *_WINDOW_FRAMES))
    # Each frame is one step when it is read, and another when its objects are chosen.
    for done, frame in enumerate(select_in_windows(frames(), window), 1):
        regions = []
        if frame:
            film[frame.number] = found = frame.finished()
            regions = [r.replace(plane=(frame.number,)) for each in found for r in each.regions]
        yield StackProgress(SURVEYED + (_SELECTED - SURVEYED) * done / (2 * len(numbers)), regions)
    for _ in link_film(film):
        yield StackProgress(_SELECTED, [])
    tracks = tracks_in(film)
    for track in tracks:
        keep_holes_constant(track, film, shape)
    logger.info("Linked %d tracks.", len(tracks))
    yield StackProgress(1.0, [])
    return _labelled(tracks)


def link_solids(frames: Sequence[list[Region]], spacing: Sequence[float] | None) -> list[Region]:
    """Link each frame's solids, whose regions have `plane=(z,)`, into tracks with `plane=(t, z)`.

    `spacing` is the size of a voxel along z, the rows and the columns.
    """
    voxel = (1.0, 1.0, 1.0) if spacing is None else spacing
    film = [
        [Detection.solid(number, slices, voxel) for slices in by_label(regions).values()]
        for number, regions in enumerate(frames)
    ]
    for _ in link_film(film):
        pass
    return _labelled(tracks_in(film))


def _labelled(tracks: list[list[Detection]]) -> list[Region]:
    """Return all regions by frame, with their track's label and mother, and their frame."""
    labels = {track[-1]: label for label, track in enumerate(tracks, 1)}
    regions = []
    for label, track in enumerate(tracks, 1):
        mother = labels[track[0].mother] if track[0].mother else None
        regions += [
            region.replace(label=label, mother=mother, plane=(detection.frame, *region.plane))
            for detection in track
            for region in detection.regions
        ]
    return sorted(regions, key=lambda region: region.plane[0])
