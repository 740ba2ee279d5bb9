"""What the columns of the measurements mean, and which of them suit which purpose."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

from topotrace.metrics.intensities import (
    BACKGROUND,
    COLOURS,
    CORRELATION,
    CYTOPLASM,
    NUCLEUS,
    NUCLEUS_SHAPES,
    STAINS,
    channel_words,
)
from topotrace.words import UNNAMED_GROUP

Row = dict[str, Any]


class Described(NamedTuple):
    """A column as a table shows it."""

    heading: str  # short, with the unit
    meaning: str


class _Column(NamedTuple):
    title: str
    meaning: str
    power: int = 0  # of the unit of length
    time_power: int = 0


_GENERAL = {
    "image": _Column("image", "The image that the object is in."),
    "id": _Column("id", "The object's number, which is the same in every exported file."),
    "name": _Column("name", "The object's name, if it was given one."),
    "class": _Column("class", "The object's class, such as positive or negative."),
    "group": _Column("group", "Its group, such as nuclei."),
    "parent": _Column("parent", "The id of the object that this one lies in."),
    "mother": _Column("mother", "The id of the track that this one divided from."),
    "plane": _Column("plane", "The frame and slice of a stack, counted from 0."),
    "area": _Column("area", "The area inside the outline, without holes.", 2),
    "perimeter": _Column("perimeter", "The length of the outline and of its holes' edges.", 1),
    "centre_row": _Column("centre row", "How far down the image the centroid is.", 1),
    "centre_column": _Column("centre column", "How far across the image the centroid is.", 1),
    "unit": _Column("unit", "The unit of lengths and areas."),
    "pieces": _Column("pieces", "The number of separate pieces."),
    "holes": _Column("holes", "The number of holes."),
    "score": _Column("score", "How object-like it is, compared with others in this image."),
    "doubt": _Column("doubt", "How likely the outline is to need correcting, from 0 to 1."),
}
_SHAPES = {
    "circularity": _Column("circularity", "1 for a disc; less for a long or ragged outline."),
    "solidity": _Column("solidity", "The share of its convex hull that the object fills."),
    "major_axis": _Column("major axis", "The length of the ellipse that fits best.", 1),
    "minor_axis": _Column("minor axis", "The width of the ellipse that fits best.", 1),
    "feret_max": _Column("max Feret", "The greatest width that callipers would measure.", 1),
    "feret_min": _Column("min Feret", "The least width that callipers would measure.", 1),
    "midline_length": _Column(
        "midline length", "From tip to tip along its middle, if bent too.", 1
    ),
    "box_top": _Column("box top", "How far down the image the bounding box starts.", 1),
    "box_left": _Column("box left", "How far across the image the bounding box starts.", 1),
    "box_height": _Column("box height", "The height of the bounding box.", 1),
    "box_width": _Column("box width", "The width of the bounding box.", 1),
    "touches_frame": _Column("touches frame", "1 if it reaches the image's edge, and 0 if not."),
    "hole_area": _Column("hole area", "The area of all its holes.", 2),
    "wall_thickness": _Column("wall thickness", "The mean thickness of a ring's wall.", 1),
    "g_ratio": _Column("g-ratio", "A ring's inner diameter over its outer one, from their areas."),
    "axon_diameter": _Column("axon diameter", "That of a disc with the hole's area.", 1),
    "fibre_diameter": _Column("fibre diameter", "That of a disc with the filled ring's area.", 1),
    "invented_wall": _Column(
        "invented wall", "1 if the image does not show all of the ring. Averages leave it out."
    ),
}
_NEIGHBOURS = {
    "nearest_neighbour": _Column(
        "nearest neighbour", "From its centroid to the nearest one in its group.", 1
    ),
    "touching_neighbours": _Column(
        "touching neighbours", "How many objects of its group are less than a pixel away."
    ),
}
_SOLIDS = {
    "volume": _Column("volume", "The slices' areas times the step between them.", 3),
    "surface": _Column("surface", "The area of a smooth skin over the slices' outlines.", 2),
    "sphericity": _Column("sphericity", "1 for a ball; less for a flat, long or ragged solid."),
    "centre_depth": _Column("centre depth", "How deep in the stack the centroid is.", 1),
    "slices": _Column("slices", "The number of slices that it is outlined on."),
}
_FRAMES = {
    "frame": _Column("frame", "The frame, counted from 0."),
    "time": _Column("time", "The time since the film's first frame.", 0, 1),
    "time_unit": _Column("time unit", "The unit of times, also in speeds."),
    "speed": _Column("speed", "How fast the centroid has moved since it was last seen.", 1, -1),
    "displacement": _Column("displacement", "How far the centroid is from where it began.", 1),
}
_TRACKS = {
    "first_frame": _Column("first frame", "The frame where the track begins, counted from 0."),
    "last_frame": _Column("last frame", "The frame where the track ends, counted from 0."),
    "duration": _Column("duration", "The time from its first frame to its last.", 0, 1),
    "path_length": _Column("path length", "The sum of the centroid's steps.", 1),
    "mean_speed": _Column("mean speed", "The path's length over its duration.", 1, -1),
}
_OWN = _GENERAL | _SHAPES | _NEIGHBOURS | _SOLIDS | _FRAMES | _TRACKS
_FIXED = _OWN | {
    NUCLEUS + name: _OWN[name]._replace(
        title=f"nucleus {_OWN[name].title}", meaning=f"The {_OWN[name].title} of its nucleus."
    )
    for name in NUCLEUS_SHAPES
}
_STATISTICS = {
    "mean": _Column("mean", "The mean"),
    "median": _Column("median", "The median"),
    "sd": _Column("SD", "The standard deviation"),
    "min": _Column("min", "The least value"),
    "max": _Column("max", "The greatest value"),
    "sum": _Column("sum", "The sum"),
}
_SYMBOLS = {
    "pixel": "px",
    "picometer": "pm",
    "angstrom": "Å",
    "nanometer": "nm",
    "micrometer": "µm",
    "millimeter": "mm",
    "centimeter": "cm",
    "inch": "in",
    "meter": "m",
    "kilometer": "km",
    "millisecond": "ms",
    "second": "s",
    "minute": "min",
    "hour": "h",
}
_EXPONENTS = {1: "", 2: "²", 3: "³"}
_COUNT, _SHARE, _DENSITY = "count_", "share_", "density_"
OF_CONTENTS = (_COUNT, _SHARE, _DENSITY)  # of the objects in a parent or a region
_SPARE_WORD = "main"  # for the unnamed group, if another group is called objects
_OF_RINGS = ("g_ratio", "invented_wall", "axon_diameter", "fibre_diameter")

SHAPE_COLUMNS = tuple(_SHAPES)
FRAME_COLUMNS = tuple(_FRAMES)
TRACK_COLUMNS = tuple(_TRACKS)
NEIGHBOUR_COLUMNS = tuple(_NEIGHBOURS)
STACK_COLUMNS = (*_SOLIDS, NUCLEUS + "volume", *_FRAMES, *_TRACKS)
_IDENTIFIERS = ("id", "parent", "mother", "plane", "frame")
POSITIONS = (
    "centre_depth",
    "centre_row",
    "centre_column",
    "box_top",
    "box_left",
    "time",
    "first_frame",
    "last_frame",
)


def describe(column: str, unit: str, time_unit: str | None = None) -> Described:
    """Return any column's heading and meaning. The units are those of its row."""
    title, meaning, *_ = _FIXED.get(column) or _from_name(column)
    symbol = column_symbol(column, unit, time_unit)
    return Described(f"{title} {symbol}" if symbol else title, meaning)


def is_own_column(name: str) -> bool:
    """Tell whether the tables of objects or the summary may have a column of this name."""
    of_summary = name in ("count", "share", "h_score", "note") or name.startswith(
        ("average_", _COUNT)
    )
    is_of_channel = name.partition("_")[0] == BACKGROUND or name.startswith(CORRELATION)
    return of_summary or is_of_channel or name in _FIXED or statistic_of(name) is not None


def headings(columns: Iterable[str], rows: Sequence[Row]) -> dict[str, str]:
    """Return each column's heading, in the units of these rows."""
    first = rows[0] if rows else {}
    return {x: describe(x, first.get("unit", ""), first.get("time_unit")).heading for x in columns}


def is_reserved(column: str) -> bool:
    """Tell whether a name has a fixed meaning, so that no formula may take it."""
    return column in _FIXED or column == "plane_unit"


def column_symbol(column: str, unit: str | None, time_unit: str | None = None) -> str:
    """Return the short form of a column's unit, such as µm² or px/s. It may be empty."""
    power = unit_power(column)
    length = f"{unit_symbol(unit)}{_EXPONENTS[power]}" if power and unit else ""
    time = unit_symbol(time_unit or "")
    speed = f"{length}/{time or 'time'}" if length else ""
    return {-1: speed, 0: length, 1: time}[time_power(column)]


def unit_symbol(unit: str) -> str:
    """Return the short form of a unit, such as µm, or the unit itself if it has none."""
    return _SYMBOLS.get(unit, unit)


def unit_power(column: str) -> int:
    """Return 1 for a column of lengths, 2 for one of areas, and 0 for one without the unit."""
    return _FIXED[column].power if column in _FIXED else 0


def time_power(column: str) -> int:
    """Return 1 for a column of times, -1 for one of speeds, and 0 for any other."""
    return _FIXED[column].time_power if column in _FIXED else 0


def count_columns(groups: Iterable[str | None]) -> dict[str | None, str]:
    """Name the column that counts each group's objects in their parents."""
    ordered = sorted(set(groups), key=lambda group: (group is not None, group))
    unnamed = _SPARE_WORD if UNNAMED_GROUP in ordered else UNNAMED_GROUP
    words = channel_words([unnamed if group is None else group for group in ordered])
    return {group: _COUNT + word for group, word in zip(ordered, words, strict=True)}


def numeric_columns(rows: Sequence[Row]) -> list[str]:
    """List the columns that are worth a histogram. A named channel is listed under its name."""
    columns = dict.fromkeys(chain.from_iterable(rows))
    return [
        column
        for column in columns
        if column not in _IDENTIFIERS
        and not _is_second_mean(column, columns)
        and any(is_number(row.get(column)) for row in rows)
    ]


def main_columns(rows: Sequence[Row]) -> list[str]:
    """List the few columns that a table shows at first."""
    numeric = numeric_columns(rows)
    is_colour = all(f"mean_{name}" in numeric for name in (*COLOURS, *STAINS))
    means = [
        column
        for column in numeric
        if statistic_of(column) == "mean"
        and not column.startswith(NUCLEUS)
        # A cell's colours would crowd out its stains.
        and not (is_colour and column.startswith(CYTOPLASM) and column.endswith(COLOURS))
    ]
    if is_colour:
        means.sort(key=lambda column: channel_of(column) not in STAINS)
    counts = [column for column in numeric if column.startswith(OF_CONTENTS)]
    rings = [column for column in _OF_RINGS if column in numeric]
    sizes = ["volume", "sphericity"] if "volume" in numeric else ["area"]
    of_tracks = ("first_frame", "last_frame", "mean_speed", "speed", "displacement")
    motion = [column for column in of_tracks if column in numeric]
    mothers = ["mother"] if any(row.get("mother") for row in rows) else []
    usual = [*motion, *sizes, *means, *counts]
    are_rings = 2 * sum(is_number(row.get("g_ratio")) for row in rows) > len(rows)
    return ["id", "class", *mothers, *(rings + usual if are_rings else usual + rings[:2])]


def statistic_of(column: str) -> str | None:
    """Return the statistic of a column of intensities, such as "mean", or None for any other."""
    statistic = _without_part(column).partition("_")[0]
    return statistic if statistic in _STATISTICS and column not in _FIXED else None


def channel_of(column: str) -> str:
    """Return the channel of a column of intensities. It is empty for an image of one channel."""
    return _without_part(column).partition("_")[2].replace("_", " ")


def _without_part(column: str) -> str:
    return column.removeprefix(CYTOPLASM).removeprefix(NUCLEUS)


def counts_in_averages(row: Row) -> bool:
    """Tell whether an object's measurements rest on the image, and not on an invented wall."""
    return not row.get("invented_wall")


def is_number(value: Any) -> bool:
    """Tell whether a cell holds a finite number."""
    return isinstance(value, float | int | Real) and math.isfinite(value)


def _is_second_mean(column: str, columns: Collection[str]) -> bool:
    """Tell whether a mean is over all channels, or by the number of a channel that has a name.

    Those are the means without a median, in a table that has medians.
    """
    return (
        re.fullmatch(r"mean(_\d+)?", column) is not None
        and column.replace("mean", "median", 1) not in columns
        and any(statistic_of(other) == "median" for other in columns)
    )


def _from_name(column: str) -> _Column:
    """Describe a column that is named after a channel or a group."""
    if column.startswith(_COUNT):
        group = column.removeprefix(_COUNT).replace("_", " ")
        return _Column(f"{group} count", f"How many objects of the group {group} lie in this one.")
    if column.startswith(_SHARE):
        subject = column.removeprefix(_SHARE).replace("_", " ")
        return _Column(f"{subject} share", "That class's share of its group here, from 0 to 1.")
    if column.startswith(_DENSITY):
        title = column.removeprefix(_DENSITY).replace("_", " ").replace(" per mm2", " per mm²")
        return _Column(title, "The count over the area that was searched.")
    if column.partition("_")[0] == BACKGROUND:
        meaning = "The median of the pixels round the object that are clear of other objects."
        return _Column(column.replace("_", " "), meaning)
    if column.startswith(CORRELATION):
        return _Column(column.replace("_", " "), "Pearson's r of two channels in the object.")
    statistic = statistic_of(column)
    if statistic is None:
        return _Column(column.replace("_", " "), "")
    title, meaning, *_ = _STATISTICS[statistic]
    channel = channel_of(column)
    subject = f"channel {channel}" if channel.isdecimal() else channel or "the pixels"
    meaning += f" of {subject} in the object"
    if column.startswith(CYTOPLASM):
        title, meaning = f"cytoplasm {title}", f"{meaning}, without its nucleus"
    elif column.startswith(NUCLEUS):
        title, meaning = f"nucleus {title}", f"{meaning}'s nucleus"
    scale = " In a colour picture it is an optical density." if channel in STAINS else ""
    return _Column(f"{title} {channel}".strip(), f"{meaning}.{scale}")
