"""Where a solid or a track may be linked wrongly, judged from its outlines alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of, time_axis_of
from topotrace.metrics.stacks import is_linked
from topotrace.words import counted

_MIN_DOUBT = 0.5  # a link with less is not reported
_SIZE_RATIO = 1.5  # a change by this factor from frame to frame has the least doubt reported
_JUMP = 3.0  # as has a step this many times the film's usual one, if it is longer than a radius
_WAIST = 0.6  # as has a slice with this share of the area that its solid has above and below
_LOOSE_END, _GAP, _RIVAL = 0.8, 0.6, 0.7  # the doubts of faults that have no degree


class LinkDoubt(NamedTuple):
    """A doubt from 0 to 1, the region to look at, and what the object does there."""

    value: float
    region: Region
    reason: str


class _Section(NamedTuple):
    """An object in one frame or on one slice."""

    region: Region  # the largest
    size: float
    centre: np.ndarray
    touches_edge: bool

    @classmethod
    def of(cls, regions: Sequence[Region], shape: Sequence[int]) -> "_Section":
        polygons, areas = [r.polygon for r in regions], [r.area for r in regions]
        centre = np.average(shapely.get_coordinates(shapely.centroid(polygons)), 0, areas)
        bounds = shapely.total_bounds(polygons)
        margin = min(*bounds[:2], *(np.subtract(shape[-2:], 1) - bounds[2:]))
        return cls(regions[int(np.argmax(areas))], sum(areas), centre, margin < 2)

    @property
    def radius(self) -> float:
        return math.sqrt(self.region.area / math.pi)


_Chains = dict[int, dict[int, _Section]]  # by id, and then by frame or slice in order


def link_doubts(regions: Sequence[Region], source: ImageSource) -> list[LinkDoubt]:
    """Return the doubtful links among one group's objects, worst first, and one for each region."""
    regions = [region for region in regions if region.lies_in.spans_last_axes and region.area]
    time, depth = time_axis_of(source), depth_axis_of(source)
    if not is_linked(regions):
        return []
    doubts: list[LinkDoubt] = []
    if time is not None:
        doubts += _track_doubts(_chains(regions, time, source.shape))
    if depth is not None:
        frames = defaultdict(list)
        for region in regions:
            frames[0 if time is None else region.plane[time]].append(region)
        for volume in frames.values():
            doubts += _solid_doubts(_chains(volume, depth, source.shape))
    worst = {each.region: each for each in sorted(doubts, key=lambda each: each.value)}
    return sorted((x for x in worst.values() if x.value >= _MIN_DOUBT), key=lambda x: -x.value)


def _chains(regions: Sequence[Region], axis: int, shape: Sequence[int]) -> _Chains:
    grouped: dict[int, dict[int, list[Region]]] = defaultdict(lambda: defaultdict(list))
    for region in regions:
        grouped[region.label or 0][region.plane[axis]].append(region)
    return {
        label: {index: _Section.of(own[index], shape) for index in sorted(own)}
        for label, own in grouped.items()
    }


def _degree(excess: float) -> float:
    """Return a doubt that is 0.5 where a measure is at its limit, and nears 1 far beyond it."""
    return excess**2 / (1 + excess**2)


def _track_doubts(tracks: _Chains) -> Iterator[LinkDoubt]:
    frames = defaultdict(list)
    for track in tracks.values():
        for frame, section in track.items():
            frames[frame].append(section.centre)
    centres = {frame: np.array(points) for frame, points in frames.items()}
    moves = defaultdict(list)
    for track in tracks.values():
        for frame in (frame for frame in track if frame - 1 in track):
            moves[frame].append(track[frame].centre - track[frame - 1].centre)
    # The stage's drift is no jump. It takes a few tracks to tell it from their own motion.
    drift = {t: np.median(own, axis=0) * (len(own) > 2) for t, own in moves.items()}
    lengths = [math.hypot(*(move - drift[t])) for t, own in moves.items() for move in own]
    usual = float(np.median(lengths)) if lengths else 0.0
    daughters = Counter(next(iter(track.values())).region.mother for track in tracks.values())
    for label, track in tracks.items():
        first, last = track[min(track)], track[max(track)]
        if min(track) > min(frames) and not (first.region.mother or first.touches_edge):
            yield LinkDoubt(_LOOSE_END, first.region, "begins here, with no mother")
        if max(track) < max(frames) and not (daughters[label] or last.touches_edge):
            yield LinkDoubt(_LOOSE_END, last.region, "ends here, with no daughters")
        if daughters[label] not in (0, 2):
            yield LinkDoubt(_GAP, last.region, f"has {counted(daughters[label], 'daughter')}")
        for (then, before), (frame, now) in pairwise(track.items()):
            if frame - then > 1:
                missed = counted(frame - then - 1, "frame")
                yield LinkDoubt(_GAP, now.region, f"was missing for {missed} before this")
                continue
            if not (before.touches_edge or now.touches_edge):
                ratio = now.size / before.size
                doubt = _degree(math.log(ratio) / math.log(_SIZE_RATIO))
                yield LinkDoubt(doubt, now.region, f"is {ratio:.1f} times its size a frame ago")
            expected = before.centre + drift[frame]
            step = math.dist(now.centre, expected)
            doubt = _degree(step / max(_JUMP * usual, before.radius))
            yield LinkDoubt(doubt, now.region, "has jumped since the last frame")
            if step > before.radius and np.hypot(*(centres[frame] - expected).T).min() < step / 2:
                yield LinkDoubt(_RIVAL, now.region, "may have changed places with a neighbour")


def _solid_doubts(solids: _Chains) -> Iterator[LinkDoubt]:
    tops = defaultdict(list)
    for solid in solids.values():
        tops[min(solid)].append(solid[min(solid)].region)
    for solid in solids.values():
        for (then, _), (index, now) in pairwise(solid.items()):
            if index - then > 1:
                missed = counted(index - then - 1, "slice")
                yield LinkDoubt(_GAP, now.region, f"lacks {missed} before this")
        sections = list(solid.values())
        sizes = np.array([section.size for section in sections])
        around = np.minimum(np.maximum.accumulate(sizes), np.maximum.accumulate(sizes[::-1])[::-1])
        waist = int(np.argmin(sizes / around))
        doubt = _degree(math.log(sizes[waist] / around[waist]) / math.log(_WAIST))
        yield LinkDoubt(doubt, sections[waist].region, "narrows here, as if it were two")
        last = sections[-1].region
        if sections[-1].size > _WAIST * sizes.max():  # a whole solid would taper
            for other in tops[max(solid) + 1] + tops[max(solid) + 2]:
                if last.polygon.intersection(other.polygon).area > max(last.area, other.area) / 2:
                    yield LinkDoubt(_LOOSE_END, last, f"may go on as object {other.label}")
