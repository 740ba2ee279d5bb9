"""How likely each outline is to need correcting, and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from topotrace.candidates.doubt_along import doubt_along
from topotrace.candidates.doubt_cues import Descriptor, Maps, Patch, Population, own_cues
from topotrace.curves.region import Region
from topotrace.curves.search_area import SearchArea
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.limits import without_dropped
from topotrace.segmentation.objects import find_with_dropped
from topotrace.segmentation.proposing import CandidatePool

_SMOOTHING = 0.1  # of a typical object's radius
_MIN_SMOOTHING = 0.7  # working pixels
_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Doubt:
    """How likely a region is to need correcting, from 0 to 1, and where."""

    value: float
    along: tuple[np.ndarray, ...]  # for each of the region's rings, from 0 to 1 at each vertex


class _Measured(NamedTuple):
    """What is known of a region by itself."""

    cues: dict[str, float]
    descriptor: Descriptor


def doubt(
    image: np.ndarray | NormalisedImage,
    regions: Iterable[Region],
    *,
    model: Model | None = None,
    rgb: bool | None = None,
) -> list[float]:
    """Estimate how likely each region is to need correcting.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        The image that the regions lie in.
    regions : iterable of Region
        They may come from any source. Give all those of the image, since each is compared with
        the others of its group.
    model : Model, optional
        The model that found them, or any that knows their kind.
    rgb : bool, optional
        Whether three or four channels are a colour picture, as in `segment`.

    Returns
    -------
    doubts : list of float
        For each region, roughly the chance that its IoU with the true object is under 0.6. It is
        1 for a region that holds none of the picture, or all of it, and 0 for one that a person
        made (`by_hand`).

    Examples
    --------
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> image = samples.blurred_donut()
    >>> (ring,) = tt.segment(image)
    >>> right, misplaced = tt.doubt(image, [ring, ring.shifted((60, 60))])
    >>> right < 0.5 < misplaced
    True
    """
    regions = list(regions)
    return Doubter(NormalisedImage.of(image, rgb), model=model).values(regions) if regions else []


def segment_with_doubts(
    image: NormalisedImage, model: Model | None, recipe: Recipe, area: SearchArea | None = None
) -> list[Region]:
    """Find the objects that `segment` does, and give each its doubt from the same candidates.

    Those that a limit drops follow, marked and without a doubt.
    """
    pool = CandidatePool(image, recipe.propose, model)
    regions = find_with_dropped(pool, recipe, area)
    if not (kept := without_dropped(regions)):
        return regions
    doubts = dict(zip(kept, Doubter(image, recipe=recipe, pool=pool).values(kept), strict=True))
    return [each.with_attributes(doubt=doubts.get(each)) for each in regions]


class Doubter:
    """This assesses outlines on one image. The slow work is done once, when it is made.

    A `pool` of the image's candidates saves most of that work, and brings its own model.
    """

    def __init__(
        self,
        image: np.ndarray | NormalisedImage,
        *,
        model: Model | None = None,
        recipe: Recipe | None = None,
        pool: CandidatePool | None = None,
    ) -> None:
        settings = (recipe or Recipe()).propose
        pool = pool or CandidatePool(NormalisedImage.of(image), settings, model)
        self._candidates = pool.at(settings.threshold)
        self._maps = _maps_of(pool)
        self._weights = pool.decoder.doubt_weights
        self._measured: WeakKeyDictionary[Region, _Measured | None] = WeakKeyDictionary()

    def assess(
        self, regions: Sequence[Region], *, among: Sequence[Region] | None = None
    ) -> list[Doubt]:
        """Return each region's doubt, and where on its outline that lies.

        `among` is all the regions of the image, and by default `regions`. Each is measured only
        the first time that it is given.
        """
        alongs = [self._along(region) for region in regions]
        return list(map(Doubt, self.values(regions, among=among), alongs))

    def values(
        self, regions: Sequence[Region], *, among: Sequence[Region] | None = None
    ) -> list[float]:
        """Return only the values of `assess`, which is quicker."""
        chances = [
            round(self._weights.chance(cues), _DECIMALS) if cues else 1.0
            for cues in self.cues(regions, among=among)
        ]
        return [0.0 if r.by_hand else chance for r, chance in zip(regions, chances, strict=True)]

    def cues(
        self, regions: Sequence[Region], *, among: Sequence[Region] | None = None
    ) -> list[dict[str, float]]:
        """Return each region's cues by name. There are none if it has no edge in the picture."""
        everyone = dict.fromkeys([*(among or ()), *regions])
        groups = {region.group for region in regions}
        populations = {
            group: self._population([region for region in everyone if region.group == group])
            for group in groups
        }
        cues = []
        for region in regions:
            own, usual = self._measure(region), populations[region.group]
            cues.append(own.cues | usual.cues(own.descriptor) if own and usual else {})
        return cues

    def _population(self, regions: Sequence[Region]) -> Population | None:
        descriptors = [each.descriptor for each in map(self._measure, regions) if each]
        return Population(descriptors) if descriptors else None

    def _measure(self, region: Region, patch: Patch | None = None) -> _Measured | None:
        if region not in self._measured:
            measured = None
            if patch := patch or Patch.of(region, self._maps):
                cues = own_cues(region, patch, self._maps, self._candidates)
                measured = _Measured(cues, Descriptor.of(patch))
            self._measured[region] = measured
        return self._measured[region]

    def _along(self, region: Region) -> tuple[np.ndarray, ...]:
        if (patch := Patch.of(region, self._maps)) is None:
            return tuple(np.ones(len(ring)) for ring in region.rings)
        self._measure(region, patch)  # while its patch is at hand
        return doubt_along(region, patch, self._maps)


def _maps_of(pool: CandidatePool) -> Maps:
    grid, image = pool.grid, pool.searched.cropped()
    values = blur(image.values(grid.factor), max(_SMOOTHING * pool.radius, _MIN_SMOOTHING))
    if (evidence := pool.decoder.evidence) is None:
        return Maps(grid, values)
    inside = expit(evidence.inside_on(Grid.of(values, grid.factor)))
    return Maps(grid, values, inside, core=grid.values[..., 1] / 100)
