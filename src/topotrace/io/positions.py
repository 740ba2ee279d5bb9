"""Matching our planes with other programs' slices and frames, by the names of the axes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.errors import FileError
from topotrace.imaging.source import ImageSource

_WORDS = {"Z": "slice", "T": "frame"}


class Position(NamedTuple):
    """Where another program has an outline in a stack, counted from 0. None is unsaid."""

    z: int | None = None
    t: int | None = None
    page: int | None = None  # in a plain stack, which does not say whether it runs in z or t


def stack_axes(axes: str) -> str:
    """Return the letters of the axes that planes are stacked along, such as "TZ" for "TZCYX"."""
    letters = axes.upper().replace("C", "").replace("S", "")
    if not letters.endswith("YX") or not set(letters[:-2]) <= set("TZQ"):
        raise FileError(f"Axes are some of T, Z, C and Q, and then YX, as in ZYX; not {axes!r}.")
    return letters[:-2]


def stack_of(source: ImageSource) -> str:
    """Return the letters of the axes before an image's last two, with Q for all but T and Z."""
    return "".join(letter if letter in "TZ" else "Q" for letter in source.axes[:-2])


def named(stack: str, first_choice: str = "Z") -> str:
    """Give the last unnamed axes, Q, whichever of the names Z and T are free."""
    free = [letter for letter in "TZ" if letter not in stack]
    if stack.count("Q") == 1 and first_choice in free:
        free = [first_choice]
    letters = [free.pop() if letter == "Q" and free else letter for letter in reversed(stack)]
    return "".join(reversed(letters))


def position_of(region: Region, stack: str | None) -> Position:
    """Return a region's slice and frame. One that was drawn in a side view has neither."""
    if not region.lies_in.spans_last_axes:
        return Position()
    letters = named("Q" * len(region.plane) if stack is None else stack)
    indices = dict(zip(letters, region.plane, strict=True))
    return Position(indices.get("Z"), indices.get("T"))


def axes_in_use(positions: Collection[Position]) -> str:
    """Return those of T and Z along which any position lies past the first index."""
    has_frames = any(position.t for position in positions)
    has_slices = any(position.z or position.page for position in positions)
    return "T" * has_frames + "Z" * has_slices


def plane_at(
    position: Position, stack: str, default: Plane, shape: Sequence[int] | None, channels: int
) -> Plane:
    """Return the plane at a position. Along axes that it leaves unsaid, `default` holds."""
    if position == Position():
        return default
    indices = {"Z": position.z, "T": position.t}
    if position.page is not None:
        long_axes = [name for axis, name in enumerate(stack) if not shape or shape[axis] > 1]
        # ImageJ too takes a page for a slice if there are slices, and otherwise for a frame.
        if along := next((name for name in "ZT" if name in long_axes), None):
            indices[along] = position.page
        elif position.page >= channels:
            indices["Z"] = position.page
    for name, index in indices.items():
        if index and name not in stack:
            raise FileError(
                f"There are outlines on {_WORDS[name]}s that this image lacks: one is on "
                f"{_WORDS[name]} {index + 1}, and the image's axes are {stack}YX."
            )
    unsaid = default.position if default.spans_last_axes else (0,) * len(stack)
    said = [indices.get(name) for name in stack]
    return Plane.at([b if a is None else a for a, b in zip(said, unsaid, strict=True)])


def require_planes(regions: Collection[Region], stack: str, shape: Sequence[int] | None) -> None:
    """Raise if a region lies on a plane that an image of these axes and this shape lacks."""
    for plane in {region.lies_in for region in regions}:
        places = zip(plane.position, plane.other_axes, strict=True)
        if len(plane.position) != len(stack) or (
            shape and not all(0 <= index < shape[axis] for index, axis in places)
        ):
            size = f" and its shape is {tuple(shape)}" if shape else ""
            raise FileError(
                "There are outlines on slices that this image lacks: one is on plane "
                f"{plane.position}, counted from 0, and the image's axes are {stack}YX{size}."
            )
