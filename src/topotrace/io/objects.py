"""What the formats of outlines share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from topotrace.curves.overlap import valid_pieces
from topotrace.curves.region import Region

MAX_VERTICES = 50_000_000
MAX_COORDINATE = 1e8


@dataclass
class Found:
    """The objects of a file, each a list of pieces, and how many entries had no area."""

    objects: list[list[Region]] = field(default_factory=list)
    skipped: int = 0
    vertices: int = 0

    def add(self, pieces: Sequence[Region], **attributes: Any) -> None:
        for ring in (ring for piece in pieces for ring in piece.rings):
            self.vertices += len(ring)
            if self.vertices > MAX_VERTICES or abs(ring).max() > MAX_COORDINATE:
                raise ValueError(
                    f"it passes the limit of {MAX_VERTICES:,} vertices, "
                    f"or of {MAX_COORDINATE:g} on a coordinate"
                )
        if valid := [
            part.replace(**attributes) for piece in pieces for part in valid_pieces(piece)
        ]:
            self.objects.append(valid)
        else:
            self.skipped += 1

    def regions(self) -> list[Region]:
        """Objects without an id get free ones. If some have a plane, the rest are on the first."""
        taken = {pieces[0].label for pieces in self.objects}
        free = (label for label in range(1, len(self.objects) + 1) if label not in taken)
        depth, regions = max((len(pieces[0].plane) for pieces in self.objects), default=0), []
        for pieces in self.objects:
            label, missing = pieces[0].label or next(free), (0,) * (depth - len(pieces[0].plane))
            regions += [
                (p.replace(plane=missing + p.plane) if missing else p).labelled(label)
                for p in pieces
            ]
        return regions


def objects_of(regions: Iterable[Region]) -> list[list[Region]]:
    """Valid pieces, grouped by label and plane."""
    objects: dict[tuple[Any, ...], list[Region]] = {}
    for region in regions:
        objects.setdefault((region.label, region.plane, region.axes), []).extend(
            valid_pieces(region)
        )
    return [pieces for pieces in objects.values() if pieces]


def title(region: Region) -> str:
    return f"{region.label} {region.name}" if region.name else str(region.label)


def own_attributes(region: Region) -> dict[str, Any]:
    """What other programs have no place for."""
    return {name: getattr(region, name) for name in ("label", "score", "plane", "axes")}
