"""What the readers and writers of outlines share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from topotrace.curves.overlap import valid_pieces
from topotrace.curves.region import Region
from topotrace.imaging.source import ImageSource
from topotrace.metrics.measurements import Row

MAX_VERTICES = 50_000_000
MAX_COORDINATE = 1e8
OWN_ATTRIBUTES = ("label", "score", "plane", "axes", "group", "parent")


@dataclass(frozen=True)
class Contents:
    """What a writer is given. Only an export has rows and a source."""

    regions: Sequence[Region]  # each with a label
    provenance: dict[str, Any]
    image_name: str
    shape: tuple[int, ...]
    rows: Sequence[Row] = ()
    source: ImageSource | None = None


@dataclass
class Found:
    """What a reader gives: a file's objects, each a list of pieces, and a count of the rest."""

    objects: list[list[Region]] = field(default_factory=list)
    skipped: int = 0  # entries that have no area
    vertices: int = 0
    parents: dict[int, int] = field(default_factory=dict)  # by place in `objects`, where ids lack

    def add(self, pieces: Sequence[Region], **attributes: Any) -> int | None:
        """Add an object and return its place in `objects`, or count it if it has no area."""
        for ring in (ring for piece in pieces for ring in piece.rings):
            self.vertices += len(ring)
            if self.vertices > MAX_VERTICES or abs(ring).max() > MAX_COORDINATE:
                raise ValueError(
                    f"it passes the limit of {MAX_VERTICES:,} vertices, "
                    f"or of {MAX_COORDINATE:g} on a coordinate"
                )
        valid = [part.replace(**attributes) for piece in pieces for part in valid_pieces(piece)]
        if not valid:
            self.skipped += 1
            return None
        self.objects.append(valid)
        return len(self.objects) - 1

    def link(self, child: int | None, parent: int | None) -> None:
        """Give an object a parent, by their places, unless it has one or would be its own."""
        if child is None or parent is None or child in self.parents:
            return
        ancestor = parent
        while ancestor in self.parents:
            ancestor = self.parents[ancestor]
        if ancestor != child:
            self.parents[child] = parent

    def regions(self) -> list[Region]:
        """Return all pieces. Objects that lack an id get a free one.

        If some objects have a plane, the others are put on the first.
        """
        firsts = [pieces[0] for pieces in self.objects]
        # A parent that the file leaves out keeps its id, lest a stranger take over its children.
        taken = {first.label for first in firsts} | {first.parent for first in firsts}
        free = (label for label in range(1, len(firsts) + len(taken) + 1) if label not in taken)
        labels = [first.label or next(free) for first in firsts]
        depth = max((len(first.plane) for first in firsts), default=0)
        regions = []
        for place, pieces in enumerate(self.objects):
            for piece in pieces:
                if missing := depth - len(piece.plane):
                    piece = piece.replace(plane=(0,) * missing + piece.plane)
                parent = labels[self.parents[place]] if place in self.parents else piece.parent
                regions.append(piece.with_attributes(label=labels[place], parent=parent))
        return regions


def objects_of(regions: Iterable[Region]) -> list[list[Region]]:
    """Gather the valid pieces of each object on each plane."""
    objects = defaultdict(list)
    for region in regions:
        objects[region.label, region.lies_in].extend(valid_pieces(region))
    return [pieces for pieces in objects.values() if pieces]


def title(region: Region) -> str:
    """Return a region's id and name, as another program's list shows them."""
    return f"{region.label} {region.name}" if region.name else str(region.label)


def own_attributes(region: Region) -> dict[str, Any]:
    """Return those of a region's fields that other programs have no place for."""
    values = {name: getattr(region, name) for name in OWN_ATTRIBUTES}
    return {name: value for name, value in values.items() if value is not None}
