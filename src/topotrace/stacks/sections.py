"""Piling up the outlines of single slices, so that each pile is one solid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.stacks.clumps import shared_out
from topotrace.stacks.fading import Contrast
from topotrace.stacks.sightings import has_neck

_WITHIN = 0.6  # the share of an outline that lies over another, if it is to be a part of it
_MIN_COVER = 0.4  # of a clump, by its parts on the next slice
_MIN_IOU = 0.25  # of one solid's outlines on neighbouring slices
_MIN_IOU_OVER_GAP = 0.5
_STEEPEST_CAP = 4  # by how many slice steps a solid's width may change from one slice to the next
_WAIST = 0.7  # two solids meet where the bulk falls below this share of that on both sides
_TOUCHING = 1.5  # pixels


@dataclass(eq=False)
class Section:
    """A section is one solid's outline on one slice."""

    z: int
    region: Region
    contrast: Contrast

    @property
    def width(self) -> float:
        """The diameter of a disc of the same area, in pixels."""
        return 2 * float(np.sqrt(self.region.area / np.pi))


Pile = list[Section]  # in order of depth, with at most one section on each slice


def overlaps(
    these: Sequence[Section], those: Sequence[Section]
) -> Iterator[tuple[Section, Section, float]]:
    """Yield each pair of sections that lie over each other, and the area that they share."""
    if not (these and those):
        return
    mine, theirs = (np.array([s.region.polygon for s in each]) for each in (these, those))
    first, second = shapely.STRtree(theirs).query(mine)
    areas = shapely.area(shapely.intersection(mine[first], theirs[second]))
    for i, j, area in zip(first, second, areas, strict=True):
        if area > 0:
            yield these[i], those[j], area


def settle_forks(sections: list[Section], beside: list[Section]) -> list[Section]:
    """Return a slice's sections, made to agree with a slice beside it about what is one object.

    A section with a neck is parted if it lies over several. Sections that touch without a neck
    are joined if they lie over one.
    """
    parts: dict[Section, list[Section]] = {}
    halves: dict[Section, list[Section]] = {}
    for section, other, area in overlaps(sections, beside):
        if area > _WITHIN * other.region.area:
            parts.setdefault(section, []).append(other)
        if area > _WITHIN * section.region.area:
            halves.setdefault(other, []).append(section)
    settled = {section: [section] for section in sections}
    for section, others in parts.items():
        whole = section.region
        covered = sum(other.region.area for other in others) > _MIN_COVER * whole.area
        if len(others) > 1 and covered and has_neck(whole.polygon):
            shares = shared_out(whole, [[other.region] for other in others])
            settled[section] = [replace(section, region=share) for share in shares if share]
    for other, group in halves.items():
        if len(group) > 1 and not has_neck(other.region.polygon):
            grown = shapely.union_all([each.region.polygon.buffer(_TOUCHING) for each in group])
            union = grown.buffer(-_TOUCHING)
            if isinstance(union, shapely.Polygon) and union.area and not has_neck(union):
                largest = max(group, key=lambda each: each.region.area)
                settled |= {each: [] for each in group}
                settled[largest] = [replace(largest, region=largest.region.shaped(union))]
    return [section for group in settled.values() for section in group]


def pile_on(
    ends: dict[Section, Pile], slices: Sequence[list[Section]], z: int, step: float, gap: int
) -> None:
    """Add the sections of slice `z` to the piles that they fit best, or start new piles.

    `ends` has each pile under its last section. Slices are `step` pixels apart, and a pile may
    miss up to `gap` of them.
    """
    free = dict.fromkeys(slices[z])
    for missed in range(min(gap + 1, z)):
        open_ends = [section for section in slices[z - 1 - missed] if section in ends]
        fits = [
            (area / (section.region.area + end.region.area - area), area, section, end)
            for section, end, area in overlaps(list(free), open_ends)
        ]
        least = _MIN_IOU_OVER_GAP if missed else _MIN_IOU
        for iou, area, section, end in sorted(fits, key=lambda fit: -fit[0]):
            is_cap = not missed and _is_cap(section, end, area, step)
            if (iou > least or is_cap) and section in free and end in ends:
                ends[section] = ends.pop(end)
                ends[section].append(section)
                del free[section]
    ends.update({section: [section] for section in free})


def _is_cap(one: Section, other: Section, shared: float, step: float) -> bool:
    """Tell whether the smaller of two sections could be the pole of the larger's solid."""
    is_within = shared > _WITHIN * min(one.region.area, other.region.area)
    return is_within and abs(one.width - other.width) < _STEEPEST_CAP * step


def part_at_waists(pile: Pile) -> list[Pile]:
    """Part a pile wherever it narrows, dims or steps aside between two bulges."""
    cut = _waist_of(pile)
    return part_at_waists(pile[:cut]) + part_at_waists(pile[cut:]) if cut else [pile]


def _waist_of(pile: Pile) -> int | None:
    """Return the index of the first section past a pile's deepest waist, if it has one."""
    if len(pile) == 1:
        return None
    full = max((section.contrast for section in pile), key=lambda contrast: contrast.height)
    heights = np.array([section.contrast.height if full.is_clear else 1 for section in pile])
    bulk = heights * [section.region.area for section in pile]
    # Slices where nothing was found, between two outlines that taper towards them, are a waist.
    for cut, (before, after) in enumerate(pairwise(pile), 1):
        tapers = bulk[cut - 1] < _WAIST * bulk[:cut].max() and bulk[cut] < _WAIST * bulk[cut:].max()
        if tapers and after.z > before.z + 1:
            return cut
    # What neighbouring sections share also dips where two solids meet obliquely.
    filled = [shapely.Polygon(section.region.outline) for section in pile]
    contacts = shapely.area(shapely.intersection(filled[:-1], filled[1:]))
    contact_shares = _shares_of_bulges(contacts * np.minimum(heights[:-1], heights[1:]))
    shares = _shares_of_bulges(bulk)
    waist = int(shares.argmin())
    if shares[waist] < _WAIST:
        return waist + int(bulk[waist - 1] < bulk[waist + 1])  # it goes with the side it is like
    return int(contact_shares.argmin()) + 1 if contact_shares.min() < _WAIST else None


def _shares_of_bulges(sizes: np.ndarray) -> np.ndarray:
    """Divide each size by the lesser of the greatest before it and the greatest after it."""
    bulges = np.minimum(np.maximum.accumulate(sizes), np.maximum.accumulate(sizes[::-1])[::-1])
    return np.divide(sizes, bulges, out=np.ones(len(sizes)), where=bulges > 0)
