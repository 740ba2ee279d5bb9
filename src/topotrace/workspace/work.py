"""What the user has decided about one image, as a value: an edit gives a new one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import shapely

from topotrace.curves.overlap import disjoint
from topotrace.curves.region import Region

PlaneKey = tuple[tuple[int, int] | None, tuple[int, ...]]


def plane_key(region: Region) -> PlaneKey:
    return region.axes, region.plane


def on_plane(regions: Iterable[Region], key: PlaneKey) -> list[Region]:
    axes, plane = key
    return [region for region in regions if region.plane == plane and region.axes == axes]


@dataclass(frozen=True, eq=False)
class Work:
    accepted: tuple[Region, ...] = ()  # labelled, valid, and disjoint within each plane
    kept: tuple[Region, ...] = ()  # candidates fetched or edited by hand, which no slider removes
    rejected: tuple[Region, ...] = ()

    def without(self, regions: Iterable[Region]) -> "Work":
        gone = set(regions)
        return replace(
            self,
            accepted=tuple(region for region in self.accepted if region not in gone),
            kept=tuple(region for region in self.kept if region not in gone),
        )

    def accept(self, objects: Sequence[Sequence[Region]]) -> "Work":
        """Add objects, each a list of pieces, clipped against what is accepted and each other.

        Those without a label get new ones. An object with no room left stays as it was.
        """
        labels = [piece.label or 0 for pieces in (self.accepted, *objects) for piece in pieces]
        fresh = count(max(labels, default=0) + 1)
        given = [piece for pieces in objects for piece in pieces]
        clipped: dict[Region, list[Region]] = {}
        for key in {plane_key(piece) for piece in given}:
            here = on_plane(given, key)
            clipped.update(zip(here, disjoint(here, on_plane(self.accepted, key)), strict=True))
        added: list[Region] = []
        for pieces in objects:
            if left := [part for piece in pieces for part in clipped[piece]]:
                label = left[0].label or next(fresh)
                added += (part.labelled(label) for part in left)
        work = self.without(piece for piece in given if clipped[piece])
        return replace(work, accepted=(*work.accepted, *added))

    def reject(self, regions: Sequence[Region]) -> "Work":
        return replace(self.without(regions), rejected=(*self.rejected, *regions))

    def keep(self, regions: Sequence[Region]) -> "Work":
        return replace(self, kept=(*self.kept, *regions))

    def reshape(self, shapes: Mapping[Region, Sequence[Region]]) -> "Work":
        """Give regions new geometry. The accepted stay accepted and the rest become kept."""
        accepted = set(self.accepted)
        objects, kept = [], []
        for old, pieces in shapes.items():
            new = [
                old.replace(outline=piece.outline, holes=piece.holes, carried=False)
                for piece in pieces
            ]
            if old in accepted:
                objects.append(new)
            else:
                kept += new
        return self.without(shapes).accept(objects).keep(kept)

    def covered_by(self, regions: Sequence[Region]) -> list[Region]:
        """The accepted regions that these mostly cover, or mostly lie in."""
        pairs, shared, areas = overlaps(regions, self.accepted)
        return [self.accepted[i] for i in np.unique(pairs[1, shared > 0.5 * areas.min(axis=0)])]

    def undecided(self, proposed: Sequence[Region]) -> list[Region]:
        """The proposed regions that no decision or edit has already dealt with."""
        dealt_with = set()
        pairs, shared, areas = overlaps(proposed, self.accepted + self.kept)
        dealt_with.update(pairs[0, shared > 0.5 * areas.min(axis=0)].tolist())
        pairs, shared, areas = overlaps(proposed, self.rejected)
        dealt_with.update(pairs[0, shared > 0.5 * (areas.sum(axis=0) - shared)].tolist())
        return [region for i, region in enumerate(proposed) if i not in dealt_with]


def overlaps(
    regions: Sequence[Region], others: Sequence[Region]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs on one plane that overlap much: (2, N) indices, shared areas, and (2, N) own areas."""
    found = []
    if regions and others:
        tree = shapely.STRtree([other.polygon for other in others])
        for i, j in tree.query([region.polygon for region in regions]).T.tolist():
            a, b = regions[i], others[j]
            if plane_key(a) == plane_key(b) and (shared := _much_shared(a, b)):
                found.append((i, j, shared, a.area, b.area))
    table = np.array(found).reshape(-1, 5).T
    return table[:2].astype(int), table[2], table[3:]


def _much_shared(a: Region, b: Region) -> float:
    """The shared area, or 0 where their boxes alone show it to be under half of the smaller."""
    if a.polygon is b.polygon:
        return a.area
    height = min(a.bounds[2], b.bounds[2]) - max(a.bounds[0], b.bounds[0])
    width = min(a.bounds[3], b.bounds[3]) - max(a.bounds[1], b.bounds[1])
    if height * width < 0.5 * min(a.area, b.area):
        return 0.0
    return float(a.polygon.intersection(b.polygon).area)
