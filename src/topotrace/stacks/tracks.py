"""Following objects through a film: one label for each track, and mothers at divisions."""

import logging
from collections.abc import Generator, Iterator, Sequence
from functools import lru_cache

import numpy as np

from topotrace.curves.overlap import disjoint
from topotrace.curves.region import Region, by_label, greatest_doubt
from topotrace.curves.specks import without_specks
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.limits import Limits
from topotrace.stacks.clumps import merge_halves
from topotrace.stacks.detections import BACKWARD, FORWARD, Detection, Film, tracks_in
from topotrace.stacks.detector import detect
from topotrace.stacks.divisions import find_divisions
from topotrace.stacks.linking import Motion, close_gaps, link_neighbours
from topotrace.stacks.planes import OUTLINED, SURVEYED, Planes, StackProgress, survey
from topotrace.stacks.recovery import Recovery

logger = logging.getLogger(__name__)

_MIN_FAINT_FRAMES = 3  # an object that never stands out must be seen in so many
_MAX_ISOLATED_DOUBT = 0.5


def iter_tracks(
    planes: Planes, recipe: Recipe, model: Model | None
) -> Generator[StackProgress, None, list[Region]]:
    """Outline each frame, link the outlines into tracks, and correct them from nearby frames.

    The regions have `plane=(t,)`. A mother's track ends at her division, and her label is her
    daughters' `mother`. Frames are read several times, and only a few are held at once.
    """
    shared, blank = yield from survey(planes, recipe, model)
    if shared is None:
        return []
    shape = planes.read(0).shape[:2]

    def image_of(number: int) -> NormalisedImage:
        return shared.image(planes.read(number), model)

    @lru_cache(maxsize=2)
    def values_of(number: int) -> np.ndarray:
        if number in blank:
            return np.zeros((*shape, len(shared.preprocessing.value_range.low)))
        return image_of(number).values()

    film: Film = []
    for number in range(planes.count):
        found = [] if number in blank else detect(number, image_of(number), shared.recipe, model)
        film.append(found)
        clear = [each for each in found if not each.faint]
        share = SURVEYED + (OUTLINED - SURVEYED) * (number + 1) / planes.count
        yield StackProgress(share, [r.replace(plane=(number,)) for s in clear for r in s.regions])

    motion = Motion.estimate(film)

    def link_and_correct() -> Iterator[int]:
        link_neighbours(film, motion)
        merge_halves(film)
        _drop_beyond(Limits.within(recipe.choose, shape), film)
        link_neighbours(film, motion)
        # Objects that meet are kept apart first, so that their parting is not taken for a division.
        yield from Recovery(film, motion, values_of, recipe.choose, FORWARD).run()
        find_divisions(film, motion)
        yield from Recovery(film, motion, values_of, recipe.choose, BACKWARD).run()
        close_gaps(film, motion)

    for done, _ in enumerate(link_and_correct()):
        yield StackProgress(OUTLINED + (1 - OUTLINED) * done / (2 * planes.count), [])
    tracks = [track for track in tracks_in(film) if _is_confirmed(track, planes.count)]
    logger.info(
        "Linked %d tracks with a median step of %.1f pixels; %d outlines come from other frames.",
        len(tracks),
        motion.step,
        sum(each.inferred for track in tracks for each in track),
    )
    regions = []
    for frame in _labelled(tracks, planes.count):
        regions += [without_specks(pieces[:1])[0] for pieces in disjoint(frame) if pieces]
        yield StackProgress(1.0, [])
    return regions


def link_solids(frames: Sequence[list[Region]], spacing: Sequence[float] | None) -> list[Region]:
    """Link each frame's solids, whose regions have `plane=(z,)`, into tracks with `plane=(t, z)`.

    `spacing` is the size of a voxel along z, the rows and the columns.
    """
    voxel = (1.0, 1.0, 1.0) if spacing is None else spacing
    film = [
        [Detection.solid(number, slices, voxel) for slices in by_label(regions).values()]
        for number, regions in enumerate(frames)
    ]
    motion = Motion.estimate(film)
    link_neighbours(film, motion)
    find_divisions(film, motion)
    close_gaps(film, motion)
    return [region for frame in _labelled(tracks_in(film), len(film)) for region in frame]


def _drop_beyond(limits: Limits, film: Film) -> None:
    """Remove the outlines that merging halves has put beyond a limit."""
    for frame in film:
        for detection in [each for each in frame if not limits.allow(each.regions)]:
            detection.unlink(FORWARD, BACKWARD)
            frame.remove(detection)


def _is_confirmed(track: list[Detection], frame_count: int) -> bool:
    """Tell an object from a faint or doubtful outline that the other frames do not bear out."""
    first = track[0]
    if first.mother or track[-1].divides:
        return True
    if all(each.faint for each in track):
        return sum(not each.inferred for each in track) >= _MIN_FAINT_FRAMES
    is_isolated = len(track) == 1 and 0 < first.frame < frame_count - 1
    return not is_isolated or (greatest_doubt(first.regions) or 0) < _MAX_ISOLATED_DOUBT


def _labelled(tracks: list[list[Detection]], frame_count: int) -> list[list[Region]]:
    """Return each frame's regions, with their track's label and mother, and their frame."""
    labels = {track[-1]: label for label, track in enumerate(tracks, 1)}
    frames: list[list[Region]] = [[] for _ in range(frame_count)]
    for label, track in enumerate(tracks, 1):
        mother = labels[track[0].mother] if track[0].mother else None
        for detection in track:
            frames[detection.frame] += [
                region.replace(label=label, mother=mother, plane=(detection.frame, *region.plane))
                for region in detection.regions
            ]
    return frames
