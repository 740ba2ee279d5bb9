"""Solids without side views: outlined slice by slice, linked, and ended at their poles."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np

from topotrace.curves.overlap import disjoint
from topotrace.curves.raster import rasterise, to_labels
from topotrace.curves.region import Region
from topotrace.curves.specks import without_specks
from topotrace.imaging.filters import blur
from topotrace.models.model import Model
from topotrace.segmentation.limits import lifted
from topotrace.segmentation.shared_settings import SharedSettings
from topotrace.stacks.contrast import SMOOTHING, Contrast, cap_within
from topotrace.stacks.planes import OUTLINED, SURVEYED, Planes, StackProgress
from topotrace.stacks.sections import (
    Chain,
    Section,
    link_sections,
    resolve_forks,
    split_at_waists,
)

logger = logging.getLogger(__name__)

_LINKED = 0.9  # the share of the work that is done by then
_POLE_REACH = 0.5  # how far past its last outline a solid may go on, in its own widths
_FLAT = 0.5  # a chain is flat if its depth is under this share of its width
_FAINT = 0.35  # as a share of the usual contrast


def iter_linked_solids(
    planes: Planes, blank: set[int], step: float, shared: SharedSettings, model: Model | None
) -> Generator[StackProgress, None, list[list[Region]]]:
    """Return the regions of each solid. Slices are `step` pixels apart, and one is held at once."""
    count, shape = planes.count, planes.read(0).shape[:2]
    # The limits judge whole solids, or else a solid would lose its poles or its middle.
    unlimited = lifted(shared.recipe.choose).replace(min_area=0)
    shared = replace(shared, recipe=shared.recipe.model_copy(update={"choose": unlimited}))

    slices: list[list[Section]] = [[] for _ in range(count)]
    for z in range(count):
        regions = []
        if z not in blank:
            pixels = planes.read(z)
            regions = shared.segment(pixels, planes.rgb, model)
            image = shared.image(pixels, model)
            values, taken = blur(image.values(), SMOOTHING), to_labels(regions, shape) > 0
            found = [Section(z, each, Contrast.of(each, values, taken)) for each in regions]
            slices[z] = resolve_forks(found, slices[z - 1] if z else [])
        share = SURVEYED + (OUTLINED - SURVEYED) * (z + 1) / count
        yield StackProgress(share, [region.replace(plane=(z,)) for region in regions])

    for z in reversed(range(count - 1)):
        slices[z] = resolve_forks(slices[z], slices[z + 1])
        yield StackProgress(OUTLINED, [])
    ends: dict[Section, Chain] = {}
    for z in range(count):
        link_sections(ends, slices, z, step, gap=int(step < shared.preprocessing.radius))
        yield StackProgress(OUTLINED + (_LINKED - OUTLINED) * (z + 1) / count, [])
    chains = [part for chain in ends.values() for part in split_at_waists(chain)]
    chains = _without_out_of_focus(chains, step) if count > 1 else chains

    solids: list[dict[int, Region]] = [{} for _ in chains]
    spans = [_span(chain, step) for chain in chains]
    for z in range(count):
        near = [index for index, span in enumerate(spans) if z in span]
        if near and z not in blank:
            # A solid's own outline wins any area that another's pole reaches for.
            near.sort(key=lambda index: abs(_nearest(chains[index], z).z - z))
            values = blur(shared.image(planes.read(z), model).values(), SMOOTHING)
            outlines = {i: each for i in near if (each := _outline(chains[i], z, values, step))}
            for index, pieces in zip(outlines, disjoint(list(outlines.values())), strict=True):
                if pieces:
                    solids[index][z] = pieces[0]
        yield StackProgress(_LINKED + (1 - _LINKED) * (z + 1) / count, [])

    whole: list[dict[int, Region]] = []
    for chain, solid in zip(chains, solids, strict=True):
        whole += _in_one_piece(solid, chain, shape)
        yield StackProgress(1.0, [])
    logger.info("Linked %d solids, with slices %.2f pixels apart.", len(whole), step)
    return [[region.replace(plane=(z,)) for z, region in solid.items()] for solid in whole]


def _without_out_of_focus(chains: list[Chain], step: float) -> list[Chain]:
    """Drop the chains that are both flat and faint, as is the glow of objects out of focus."""
    if not chains:
        return []
    contrasts = [max(section.contrast.magnitude for section in chain) for chain in chains]
    median = np.median(np.repeat(contrasts, [len(chain) for chain in chains]))
    return [
        chain
        for chain, magnitude in zip(chains, contrasts, strict=True)
        if magnitude >= _FAINT * median or len(chain) * step >= _FLAT * max(s.width for s in chain)
    ]


def _span(chain: Chain, step: float) -> range:
    """Return the slices that a chain's solid may reach."""
    reach = int(np.ceil(_POLE_REACH * max(section.width for section in chain) / step))
    return range(chain[0].z - reach, chain[-1].z + reach + 1)


def _nearest(chain: Chain, z: int) -> Section:
    return min(chain, key=lambda section: abs(section.z - z))


def _outline(chain: Chain, z: int, values: np.ndarray, step: float) -> Region | None:
    """Return a solid's outline on one slice: as found if it is in focus, or else its cap."""
    nearest = _nearest(chain, z)
    # Only sections nearby set the level, so that a long object may dim with depth.
    reach = max(max(section.width for section in chain) / step, 1)
    nearby = [section.contrast for section in chain if abs(section.z - nearest.z) <= reach]
    full = max(nearby, key=lambda contrast: contrast.magnitude)
    if nearest.z == z and not nearest.contrast.has_faded_from(full):
        return nearest.region
    if full.is_clear and (cap := cap_within(nearest.region, values, full)):
        return cap
    is_gap = nearest.z != z and chain[0].z < z < chain[-1].z
    return nearest.region if is_gap and not full.is_clear else None


def _in_one_piece(
    solid: dict[int, Region], chain: Chain, shape: Sequence[int]
) -> list[dict[int, Region]]:
    """Return the runs of outlines that share pixels from slice to slice, and hold a section."""
    runs: list[dict[int, Region]] = []
    below: np.ndarray = np.empty(0, int)
    for z, outline in solid.items():
        region = without_specks([outline])[0]
        (rows, columns), mask = rasterise(region, shape)
        down, across = np.nonzero(mask)
        pixels = (down + rows.start) * shape[1] + across + columns.start
        if len(pixels):
            if not (runs and z - 1 in runs[-1] and np.isin(pixels, below).any()):
                runs.append({})
            runs[-1][z] = region
        below = pixels
    return [run for run in runs if any(section.z in run for section in chain)]
