"""Linking the outlines of neighbouring slices by their overlap into chains, one for each solid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.stacks.clumps import divide_among
from topotrace.stacks.contrast import Contrast
from topotrace.stacks.detections import has_neck

_MIN_INSIDE = 0.6  # the share of an outline that lies over another, if it is to be a part of it
_MIN_COVER = 0.4  # of a clump, by its parts on the next slice
_MIN_IOU = 0.25  # of one solid's outlines on neighbouring slices
_MIN_IOU_OVER_GAP = 0.5
_MAX_CAP_SLOPE = 4  # by how many slice steps a solid's width may change from one slice to the next
_MAX_WAIST_RATIO = 0.7  # of the mass (area times contrast) to its peaks on both sides
_CLOSING_RADIUS = 1.5  # pixels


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


Chain = list[Section]  # in order of depth, with at most one section on each slice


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


def resolve_forks(sections: list[Section], beside: list[Section]) -> list[Section]:
    """Return a slice's sections, made to agree with a slice beside it about what is one object.

    A section with a neck is split if it lies over several. Sections that touch without a neck
    are joined if they lie over one.
    """
    parts: dict[Section, list[Section]] = {}
    halves: dict[Section, list[Section]] = {}
    for section, other, area in overlaps(sections, beside):
        if area > _MIN_INSIDE * other.region.area:
            parts.setdefault(section, []).append(other)
        if area > _MIN_INSIDE * section.region.area:
            halves.setdefault(other, []).append(section)
    resolved = {section: [section] for section in sections}
    for section, others in parts.items():
        whole = section.region
        covered = sum(other.region.area for other in others) > _MIN_COVER * whole.area
        if len(others) > 1 and covered and has_neck(whole.polygon):
            shares = divide_among(whole, [[other.region] for other in others])
            resolved[section] = [replace(section, region=share) for share in shares if share]
    for other, group in halves.items():
        if len(group) > 1 and not has_neck(other.region.polygon):
            grown = shapely.union_all(
                [each.region.polygon.buffer(_CLOSING_RADIUS) for each in group]
            )
            union = grown.buffer(-_CLOSING_RADIUS)
            if isinstance(union, shapely.Polygon) and union.area and not has_neck(union):
                largest = max(group, key=lambda each: each.region.area)
                resolved |= {each: [] for each in group}
                resolved[largest] = [replace(largest, region=largest.region.shaped(union))]
    return [section for group in resolved.values() for section in group]


def link_sections(
    ends: dict[Section, Chain], slices: Sequence[list[Section]], z: int, step: float, gap: int
) -> None:
    """Add the sections of slice `z` to the chains that they fit best, or start new chains.

    `ends` has each chain under its last section. Slices are `step` pixels apart, and a chain may
    miss up to `gap` of them.
    """
    free = dict.fromkeys(slices[z])
    for missed in range(min(gap + 1, z)):
        open_ends = [section for section in slices[z - 1 - missed] if section in ends]
        fits = [
            (area / (section.region.area + end.region.area - area), area, section, end)
            for section, end, area in overlaps(list(free), open_ends)
        ]
        min_iou = _MIN_IOU_OVER_GAP if missed else _MIN_IOU
        for iou, area, section, end in sorted(fits, key=lambda fit: -fit[0]):
            is_cap = not missed and _is_cap(section, end, area, step)
            if (iou > min_iou or is_cap) and section in free and end in ends:
                ends[section] = ends.pop(end)
                ends[section].append(section)
                del free[section]
    ends.update({section: [section] for section in free})


def _is_cap(one: Section, other: Section, shared: float, step: float) -> bool:
    """Tell whether the smaller of two sections could be the pole of the larger's solid."""
    is_within = shared > _MIN_INSIDE * min(one.region.area, other.region.area)
    return is_within and abs(one.width - other.width) < _MAX_CAP_SLOPE * step


def split_at_waists(chain: Chain) -> list[Chain]:
    """Split a chain wherever it narrows, dims or steps aside between two peaks of mass."""
    cut = _waist_of(chain)
    return split_at_waists(chain[:cut]) + split_at_waists(chain[cut:]) if cut else [chain]


def _waist_of(chain: Chain) -> int | None:
    """Return the index of the first section past a chain's deepest waist, if it has one."""
    if len(chain) == 1:
        return None
    full = max((section.contrast for section in chain), key=lambda contrast: contrast.magnitude)
    contrasts = np.array([section.contrast.magnitude if full.is_clear else 1 for section in chain])
    mass = contrasts * [section.region.area for section in chain]
    # Slices where nothing was found, between two outlines that taper towards them, are a waist.
    for cut, (before, after) in enumerate(pairwise(chain), 1):
        tapers = (
            mass[cut - 1] < _MAX_WAIST_RATIO * mass[:cut].max()
            and mass[cut] < _MAX_WAIST_RATIO * mass[cut:].max()
        )
        if tapers and after.z > before.z + 1:
            return cut
    # What neighbouring sections share also dips where two solids meet obliquely.
    filled = [shapely.Polygon(section.region.outline) for section in chain]
    contacts = shapely.area(shapely.intersection(filled[:-1], filled[1:]))
    contact_shares = _relative_to_peaks(contacts * np.minimum(contrasts[:-1], contrasts[1:]))
    shares = _relative_to_peaks(mass)
    waist = int(shares.argmin())
    if shares[waist] < _MAX_WAIST_RATIO:
        return waist + int(mass[waist - 1] < mass[waist + 1])  # it goes with the side it is like
    return int(contact_shares.argmin()) + 1 if contact_shares.min() < _MAX_WAIST_RATIO else None


def _relative_to_peaks(sizes: np.ndarray) -> np.ndarray:
    """Divide each size by the lesser of the greatest before it and the greatest after it."""
    peaks = np.minimum(np.maximum.accumulate(sizes), np.maximum.accumulate(sizes[::-1])[::-1])
    return np.divide(sizes, peaks, out=np.ones(len(sizes)), where=peaks > 0)
