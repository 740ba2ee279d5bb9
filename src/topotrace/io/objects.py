"""What the readers and writers of outlines share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from topotrace.curves.overlap import valid_pieces
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, greatest_doubt
from topotrace.errors import FileError
from topotrace.imaging.display import Limits
from topotrace.imaging.source import ImageSource
from topotrace.io.legend import LegendEntry
from topotrace.io.positions import (
    Position,
    axes_in_use,
    named,
    plane_at,
    position_of,
    require_planes,
    stack_axes,
    stack_of,
)
from topotrace.metrics.measurements import Row
from topotrace.metrics.stacks import StackTables
from topotrace.parameters.figure import FigureSettings

MAX_FILE_BYTES = 2_000_000_000
MAX_VERTICES = 50_000_000
MAX_COORDINATE = 1e8
OWN_ATTRIBUTES = (
    "label",
    "ruled_category",
    "score",
    "doubt",
    "by_hand",
    "invented_wall",
    "plane",
    "axes",
    "group",
    "parent",
    "mother",
)


@dataclass(frozen=True)
class OverlayStyle:
    """How the picture of the outlines is drawn."""

    figure: FigureSettings = field(default_factory=FigureSettings)
    limits: Sequence[Limits] = ()  # a batch's contrast, for the channels that are given none
    channel_names: Sequence[str] = ()  # the job's, in place of the image's
    plane: Plane | None = None
    shows_classes: bool = True  # or else only groups have colours
    colours: Mapping[int, str] = field(default_factory=dict)  # by id, in place of those
    legend: Sequence[LegendEntry] = ()  # for these colours


@dataclass(frozen=True)
class Contents:
    """What a writer is given. Only an export has rows and a source."""

    regions: Sequence[Region]  # each with a label
    provenance: dict[str, Any]
    image_name: str
    shape: tuple[int, ...]
    rows: Sequence[Row] = ()
    source: ImageSource | None = None
    axes: str | None = None  # the image's, with a C if it has channels, as in "ZCYX"
    class_colours: Mapping[tuple[str | None, str], str] = field(default_factory=dict)  # by group
    tables: StackTables = field(default_factory=StackTables)
    style: OverlayStyle = field(default_factory=OverlayStyle)

    @property
    def stack(self) -> str | None:
        """The letters of the axes that planes are stacked along, if they are known."""
        return None if self.axes is None else stack_axes(self.axes)


@dataclass
class Found:
    """What a reader gives: a file's objects, each a list of pieces, and a count of the rest."""

    objects: list[list[Region]] = field(default_factory=list)
    skipped: int = 0  # entries that have no area
    vertices: int = 0
    parents: dict[int, int] = field(default_factory=dict)  # by place in `objects`, where ids lack
    positions: dict[int, Position] = field(default_factory=dict)  # by place, as the file says
    stack: str | None = None  # the axes that the pieces' own planes count along, if known
    provenance: dict[str, Any] = field(default_factory=dict)  # if TopoTrace wrote the file
    _entries: set[tuple[Any, ...]] = field(default_factory=set)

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

    def add_entry(
        self, pieces: Sequence[Region], position: Position, **attributes: Any
    ) -> int | None:
        """Add an object of a format that has one entry for each object on each plane.

        A second entry with the same id is a copy that somebody made, so it gets its own id.
        """
        identity = (position, *(str(attributes.get(key)) for key in ("label", "plane", "axes")))
        if identity in self._entries:
            attributes["label"] = None
        self._entries.add(identity)
        place = self.add(pieces, **attributes)
        if place is not None:
            self.positions[place] = position
        return place

    def link(self, child: int | None, parent: int | None) -> None:
        """Give an object a parent, by their places, unless it has one or would be its own."""
        if child is None or parent is None or child in self.parents:
            return
        ancestor = parent
        while ancestor in self.parents:
            ancestor = self.parents[ancestor]
        if ancestor != child:
            self.parents[child] = parent

    def regions(self, axes: str | None = None) -> list[Region]:
        """Return all pieces, on the planes of an image with these axes.

        Without axes, a plane has an index for each axis that the file's outlines spread along.
        """
        stack = self._likely_stack() if axes is None else stack_axes(axes)
        return self._placed(stack, Plane.at([0] * len(stack)), None, channels=1)

    def regions_on(self, source: ImageSource, plane_in_view: Plane | None = None) -> list[Region]:
        """Return all pieces on an image's planes, or raise if it lacks one of those.

        Outlines that name no plane go on the plane in view, or else on the first.
        """
        stack = stack_of(source)
        default = plane_in_view or Plane.at([0] * len(stack))
        return self._placed(stack, default, source.shape, len(source.channels))

    def _likely_stack(self) -> str:
        positions = self.positions.values()
        in_use = axes_in_use(positions)
        depth = max((len(pieces[0].plane) for pieces in self.objects), default=0)
        own = self.stack or "Q" * depth
        if own and len(own) >= len(in_use):
            return own if "Q" in own or set(in_use) <= set(own) else "Q" * len(own)
        return in_use or ("Z" if set(positions) - {Position()} else "")

    def _placed(
        self, stack: str, default: Plane, shape: Sequence[int] | None, channels: int
    ) -> list[Region]:
        is_time_lapse = axes_in_use(self.positions.values()) == "T"
        names = named(stack, first_choice="T" if is_time_lapse else "Z")
        pairs = zip(self.stack or stack, stack, strict=False)
        has_same_axes = all(ours == theirs or "Q" in (ours, theirs) for ours, theirs in pairs)
        regions = []
        for place, pieces in enumerate(self._labelled()):
            plane, position = pieces[0].lies_in, self.positions.get(place, Position())
            fits = has_same_axes and len(plane.position) == len(stack)
            if not fits and self.stack and len(plane.position) == len(self.stack):
                if not plane.spans_last_axes:
                    raise FileError(
                        f"There are outlines on a side view of the axes {self.stack}YX, "
                        f"and the image's axes are {stack}YX."
                    )
                position = position_of(pieces[0], self.stack)  # it names what a page does not
            if not plane.position or (position != Position() and not fits):
                plane = plane_at(position, names, default, shape, channels)
            regions += [piece.placed(plane) for piece in pieces]
        require_planes(regions, stack, shape)
        return regions

    def _labelled(self) -> Iterator[list[Region]]:
        """Yield each object's pieces with its id and relatives. A missing id is filled in."""
        firsts = [pieces[0] for pieces in self.objects]
        # A relative that the file leaves out keeps its id, lest a stranger take its place.
        taken = {label for first in firsts for label in (first.label, first.parent, first.mother)}
        free = (label for label in range(1, len(firsts) + len(taken) + 1) if label not in taken)
        labels = [first.label or next(free) for first in firsts]
        groups = {first.label: first.group for first in firsts}
        for place, (first, pieces) in enumerate(zip(firsts, self.objects, strict=True)):
            parent = labels[self.parents[place]] if place in self.parents else first.parent
            mother = first.mother
            # Earlier versions wrote a mother as a parent, in the object's own group.
            if first.plane and first.parent and (first.parent, first.group) in groups.items():
                parent, mother = None, mother or first.parent
            yield [
                piece.with_attributes(label=labels[place], parent=parent, mother=mother)
                for piece in pieces
            ]


def objects_of(regions: Iterable[Region]) -> list[list[Region]]:
    """Gather the valid pieces of each object on each plane. They all get the object's doubt."""
    objects = defaultdict(list)
    for region in regions:
        objects[region.label, region.lies_in].extend(valid_pieces(region))
    return [_with_one_doubt(pieces) for pieces in objects.values() if pieces]


def _with_one_doubt(pieces: Sequence[Region]) -> list[Region]:
    doubt = greatest_doubt(pieces)
    return [piece.with_attributes(doubt=doubt) for piece in pieces]


def title(region: Region) -> str:
    """Return a region's id and name, as another program's list shows them."""
    return f"{region.label} {region.name}" if region.name else str(region.label)


def own_record(region: Region, position: Position, stack: str | None) -> dict[str, Any]:
    """Return what other programs have no place for, and the position that they are given."""
    values = {name: getattr(region, name) for name in OWN_ATTRIBUTES}
    values |= {"position": position, "stack": stack or None}
    return {name: x for name, x in values.items() if x is not None and x is not False}


def own_attributes(record: dict[str, Any], *, is_moved: bool) -> dict[str, Any]:
    """Return a region's fields from its record. Once it is moved, the recorded plane is void."""
    void = ("plane", "axes") if is_moved else ()
    return {name: record[name] for name in OWN_ATTRIBUTES if name in record and name not in void}
