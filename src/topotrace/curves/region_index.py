"""Looking regions up by plane and place."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane


class RegionIndex:
    """A list of regions that does not change. All look-ups keep its order."""

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self.regions = tuple(regions)

    @cached_property
    def bounds(self) -> np.ndarray:
        """A row of top, left, bottom and right for each region."""
        numbers = chain.from_iterable(map(attrgetter("bounds"), self.regions))
        return np.fromiter(numbers, float).reshape(-1, 4)

    @cached_property
    def _planes(self) -> "dict[Plane, RegionIndex] | None":
        """Each plane's index, or None if all regions lie in one."""
        planes = list(map(attrgetter("lies_in"), self.regions))
        if planes and planes.count(planes[0]) == len(planes):
            return None
        return {plane: RegionIndex(own) for plane, own in by_plane(self.regions).items()}

    def changed(self, gone: Sequence[Region], new: Sequence[Region]) -> "RegionIndex":
        """Return the index without a few regions and with others last, reusing what it knows."""
        rows, regions = sorted(map(self.regions.index, gone), reverse=True), list(self.regions)
        for row in rows:
            del regions[row]
        index, known = RegionIndex([*regions, *new]), vars(self)
        if "bounds" in known:
            index.bounds = np.vstack([np.delete(self.bounds, rows, 0), RegionIndex(new).bounds])
        is_flat = regions and known.get("_planes", {}) is None
        if is_flat and all(region.lies_in == regions[0].lies_in for region in new):
            index._planes = None
        return index

    def on(self, plane: Plane) -> "RegionIndex":
        if self._planes is None:
            return self if self.regions[0].lies_in == plane else RegionIndex()
        return self._planes.get(plane) or RegionIndex()

    def in_box(self, box: Sequence[float]) -> list[Region]:
        """Return the regions whose bounds meet a box of top, left, bottom and right."""
        top, left, bottom, right = self.bounds.T
        meets = (top <= box[2]) & (left <= box[3]) & (bottom >= box[0]) & (right >= box[1])
        return [self.regions[row] for row in np.flatnonzero(meets).tolist()]

    def nearest(self, point: np.ndarray, count: int) -> list[Region]:
        """Return the regions whose bounds have their middles nearest to a point."""
        middles = (self.bounds[:, :2] + self.bounds[:, 2:]) / 2
        rows = np.argsort(np.hypot(*(middles - point).T), kind="stable")[:count]
        return [self.regions[row] for row in np.sort(rows).tolist()]

    def near(self, others: Sequence[Region], reach: float = 1) -> list[Region]:
        """Return those on the planes of the others that are within reach of a box round them."""
        found = []
        for plane, own in by_plane(others).items():
            boxes = RegionIndex(own).bounds
            box = [*(boxes[:, :2].min(axis=0) - reach), *(boxes[:, 2:].max(axis=0) + reach)]
            found += self.on(plane).in_box(box)
        return found
