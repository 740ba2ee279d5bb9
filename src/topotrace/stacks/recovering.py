"""Recovering objects that a frame missed or joined, from the frames beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from topotrace.curves.overlap import disjoint, frame_of, polygons_in, valid_area
from topotrace.curves.region import Region
from topotrace.parameters import ChoiceSettings
from topotrace.segmentation.limits import Limits
from topotrace.stacks.clumps import shared_out
from topotrace.stacks.likeness import Likeness, Match
from topotrace.stacks.linking import LONGEST_GAP, link
from topotrace.stacks.motion import Motion
from topotrace.stacks.sightings import BACKWARD, FORWARD, Film, Sighting, has_neck, loose

_SEARCH = 0.7  # of an object's reach
_MIN_CORRELATION = 0.6
_MIN_STRENGTH = 0.3
_MIN_FREE = 0.6  # the share of a missed object that is in the frame and clear of the others
_MIN_PART = 0.4  # the share of its size that each of several joined objects must get back
_MAX_OVERLAP = 0.5  # of the smallest object, where an outline without a neck is to be divided
_FRAMES_PER_SIGHTING = 10  # an object is inferred for so many frames for each that showed it


class _Claim(NamedTuple):
    """An object of the frame before, and where it seems to be now."""

    source: Sighting
    likeness: Likeness
    match: Match
    regions: list[Region]

    @property
    def area(self) -> shapely.Geometry:
        return shapely.union_all([valid_area(region) for region in self.regions])


@dataclass
class Recovery:
    """One pass through a film, which follows every track that stops into the next frame."""

    film: Film
    motion: Motion
    read: Callable[[int], np.ndarray]  # a frame's normalised values
    wanted: ChoiceSettings
    direction: int
    # Inferred objects keep the look of their last true outline, so that errors do not add up.
    _likenesses: dict[Sighting, Likeness] = field(default_factory=dict)

    def run(self) -> Iterator[int]:
        """Mend and link the frames in turn, and yield the number of each."""
        previous: list[Sighting] = []
        for number in range(len(self.film))[:: self.direction]:
            if previous and abs(number - previous[0].frame) <= LONGEST_GAP + 1:
                self._follow(previous, number)
            if frame := self.film[number]:
                previous = frame
                self._likenesses = {s: v for s, v in self._likenesses.items() if s.frame == number}
            yield number

    def _follow(self, previous: list[Sighting], number: int) -> None:
        frame = self.film[number]
        for each in previous:
            each.unlink(self.direction)  # what was recovered there may be a better partner
        link(loose(previous, self.direction), loose(frame, -self.direction), self.motion)
        claims = [
            self._claim(each, number)
            for each in loose(previous, self.direction)
            if self._is_vouched_for(each)
        ]
        present = list(frame)
        tree = shapely.STRtree([each.shadow for each in present])
        guests: dict[Sighting, list[_Claim]] = {}
        missed: list[Region] = []
        for claim in sorted(claims, key=lambda claim: -claim.match.correlation):
            if claim.match.correlation < _MIN_CORRELATION:
                continue
            area = claim.area
            near = [present[index] for index in tree.query(area)]
            shared = [area.intersection(each.shadow).area for each in near]
            if sum(shared) > (1 - _MIN_FREE) * area.area:
                guests.setdefault(near[int(np.argmax(shared))], []).append(claim)
            else:
                others = [region for each in near for region in each.regions]
                missed += self._restore(claim, number, others + missed)
        for host, claimants in guests.items():
            if owner := host.links.get(-self.direction):
                claimants.append(self._claim(owner, number))
            if len(claimants) > 1 and host.mother is None and not host.divides:
                self._share_out(host, claimants)

    def _is_vouched_for(self, sighting: Sighting) -> bool:
        """Tell whether a track has been seen often enough to be inferred once more."""
        if sighting not in self._likenesses:
            return not sighting.faint or bool(sighting.links)
        seen = self._likenesses[sighting].seen
        needed = abs(sighting.frame - seen.frame) // _FRAMES_PER_SIGHTING
        true_ones = (each for each in seen.onwards(-self.direction) if not each.inferred)
        return any(count >= needed for count, _ in enumerate(true_ones))

    def _claim(self, source: Sighting, number: int) -> _Claim:
        likeness = self._likenesses.get(source) or Likeness.of(source, self.read(source.frame))
        expected = self.motion.places([source])[0] + self.motion.offsets[number]
        match = likeness.find(self.read(number), expected, _SEARCH * self.motion.reach(source))
        regions = [region.shifted(match.shift) for region in likeness.seen.regions]
        return _Claim(source, likeness, match, regions)

    def _restore(self, claim: _Claim, number: int, others: list[Region]) -> list[Region]:
        """Add a missed object if the image shows it, and return its regions."""
        if claim.match.strength < _MIN_STRENGTH:
            return []
        picture = frame_of(self.read(number).shape)
        if self.wanted.drop_on_frame and not picture.buffer(-1).contains(claim.area):
            return []
        within = [
            region.shaped(part)
            for region in claim.regions
            for part in polygons_in(valid_area(region).intersection(picture))[:1]
        ]
        regions = [pieces[0] for pieces in disjoint(within, others) if pieces]
        size = sum(region.area for region in regions)
        if size < _MIN_FREE * claim.likeness.seen.size or not self._has_room(number, 1, [regions]):
            return []
        self._add(claim, number, regions)
        return regions

    def _share_out(self, host: Sighting, claims: list[_Claim]) -> None:
        """Divide an outline among the objects that it joins, if it is large enough for them."""
        if not has_neck(host.shadow) and _pile_up(claims):
            return  # it is one object, such as the mother of the two
        while len(claims) > 1 and len(host.regions) == 1:
            parts = shared_out(host.regions[0], [claim.regions for claim in claims])
            sizes = np.array([part.area if part else 0 for part in parts])
            shares = sizes / [claim.likeness.seen.size for claim in claims]
            if shares.min() < _MIN_PART:
                del claims[shares.argmin()]
                continue
            if self._has_room(host.frame, len(claims) - 1, [[part] for part in parts if part]):
                host.unlink(FORWARD, BACKWARD)
                self.film[host.frame].remove(host)
                for claim, part in zip(claims, filter(None, parts), strict=True):
                    self._add(claim, host.frame, [part]).faint = host.faint
            return

    def _has_room(self, number: int, more: int, objects: list[list[Region]]) -> bool:
        """Tell whether the recipe allows a frame more objects, and allows these."""
        limits = Limits.within(self.wanted, self.read(number).shape)
        count = len(self.film[number]) + more
        return all(map(limits.allow, objects)) and count <= (self.wanted.count or count)

    def _add(self, claim: _Claim, number: int, regions: list[Region]) -> Sighting:
        sighting = Sighting.flat(number, regions, claim.source.contrast)
        sighting.inferred, sighting.faint = True, claim.source.faint
        sighting.link(claim.source)
        self.film[number].append(sighting)
        self._likenesses[sighting] = claim.likeness
        return sighting


def _pile_up(claims: list[_Claim]) -> bool:
    """Tell whether the objects were found on top of each other, and not side by side."""
    areas = [claim.area for claim in claims]
    sizes = shapely.area(areas)
    return bool(sizes.sum() - shapely.union_all(areas).area > _MAX_OVERLAP * sizes.min())
