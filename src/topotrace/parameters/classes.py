"""The classes of a group's objects, and the rules that give them."""

import math
import re
import zlib
from typing import Annotated, Any, Literal, Self

from pydantic import StringConstraints, model_validator

from topotrace.errors import TopoTraceError
from topotrace.parameters.base import Settings, setting
from topotrace.parameters.colours import CLASS_COLOURS

GRADES = ("0", "1+", "2+", "3+")  # the classes that give an H-score
LEFT_OUT = "left out"  # the class of the outlines that a filter leaves out of the tables
_LEFT_OUT_COLOUR = "#777777"
_FILTER = re.compile(r"`?([^\s<>=`]+)`?(?:\s*([<>=]=?)\s*([-+.\deE]+))?")

Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-fA-F]{6}$")]


class Rule(Settings):
    """A rule's numbers are in these units of length and time. None is whichever an image has."""

    unit: str | None = None
    time_unit: str | None = None


class Threshold(Rule):
    """An object is of the class `above` if its `column` exceeds `value`, and else `below`."""

    column: str
    value: float
    above: str = "positive"
    below: str = "negative"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def classes(self) -> tuple[str, ...]:
        return (self.above, self.below)

    def renamed(self, old: str, new: str) -> Self:
        above, below = _renamed(self.classes, old, new)
        return self.replace(above=above, below=below)


class Thresholds(Rule):
    """Each of the `columns` has rising `values`, and each combination of levels is a class.

    The `classes` start with the one that is below all, and the last column changes fastest.
    """

    columns: tuple[str, ...]
    values: tuple[tuple[float, ...], ...]
    classes: tuple[str, ...]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if len(self.values) != len(self.columns) or not (self.values and all(self.values)):
            raise ValueError("each column needs its thresholds")
        if any(list(each) != sorted(set(each)) for each in self.values):
            raise ValueError("a column's thresholds must rise")
        if len(self.classes) != (count := math.prod(len(each) + 1 for each in self.values)):
            raise ValueError(f"these thresholds make {count} classes")
        return self

    def renamed(self, old: str, new: str) -> Self:
        return self.replace(classes=_renamed(self.classes, old, new))


class Filter(Rule):
    """An object is left out if its `column` compares so with `value`. Text may stand for it."""

    column: str
    comparison: Literal["<", "<=", "=", ">=", ">"] = ">"
    value: float = 0

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read `area < 50`, or a column alone, such as `touches_frame`, for "above 0"."""
        if not (match := _FILTER.fullmatch(text.strip())):
            raise TopoTraceError(f"Write a filter as touches_frame or area < 50, not as {text!r}.")
        column, comparison, value = match.groups()
        comparison = (comparison or ">").replace("==", "=")
        return cls.of(column=column, comparison=comparison, value=value or 0)

    @model_validator(mode="before")
    @classmethod
    def _take_text(cls, given: Any) -> Any:
        return cls.from_text(given).model_dump() if isinstance(given, str) else given


class LearntRule(Rule):
    """A linear classifier: the class with the highest score wins.

    A class's score is its `offsets` plus its row of `weights` times (columns - means) / scales.
    """

    columns: tuple[str, ...]
    classes: tuple[str, ...]
    means: tuple[float, ...]
    scales: tuple[float, ...]
    weights: tuple[tuple[float, ...], ...]
    offsets: tuple[float, ...]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        by_column = {len(each) for each in (self.columns, self.means, self.scales, *self.weights)}
        by_class = {len(each) for each in (self.classes, self.weights, self.offsets)}
        if len(by_column) > 1 or len(by_class) > 1 or not self.classes or 0 in self.scales:
            raise ValueError("its numbers do not fit its columns and classes")
        return self

    def renamed(self, old: str, new: str) -> Self:
        return self.replace(classes=_renamed(self.classes, old, new))


class ClassSettings(Settings):
    """These settings name and colour the classes, and say how an object gets one."""

    names: tuple[str, ...] = setting((), "Classes", "The name of each class.")
    colours: tuple[Colour, ...] = setting((), "Colours", "The colour of each class, as #rrggbb.")
    rule: Threshold | Thresholds | LearntRule | None = setting(
        None,
        "Rule",
        "A threshold, several thresholds, or what was learnt from examples. It gives a class to "
        "each object that has none. Its numbers are converted from its `unit` and `time_unit`.",
        unset="none",
    )
    nuclei: str | None = setting(
        None,
        "Nuclei",
        "The group that is the nuclei of these cells, and is left out of their cytoplasm. The "
        "unnamed group is called objects.",
        unset="by Expand or by name",
    )
    formulas: tuple[str, ...] = setting(
        (),
        "New columns",
        "Formulas such as `ratio = nucleus_mean_GFP / cytoplasm_mean_GFP`. Each makes a column, "
        "which rules, filters and later formulas may use.",
    )
    filters: tuple[Filter, ...] = setting(
        (),
        "Leave out",
        "Conditions such as `touches_frame` or `area < 50`. An object that meets any keeps its "
        "outline, and is left out of all tables and counts.",
    )

    def colour_of(self, name: str) -> str:
        """Return the colour that was chosen for a class, or else one that others do not have."""
        colours = dict(zip(self.names, self.colours, strict=False))
        for known in (*self.names, *(self.rule.classes if self.rule else ())):
            colours.setdefault(known, _unused_colours(colours)[0])
        if name in colours:
            return colours[name]
        if name == LEFT_OUT:
            return _LEFT_OUT_COLOUR
        unused = _unused_colours(colours)
        return unused[zlib.crc32(name.encode(errors="replace")) % len(unused)]

    def renamed(self, old: str, new: str) -> Self:
        """Return a copy in which a class has another name. If that is taken, the two merge."""
        colours: dict[str, str] = {}
        for name in self.names:
            if name != old or new == old or new not in self.names:
                colours[new if name == old else name] = self.colour_of(name)
        rule = self.rule.renamed(old, new) if self.rule else None
        return self.replace(names=tuple(colours), colours=tuple(colours.values()), rule=rule)


def _unused_colours(colours: dict[str, str]) -> tuple[str, ...]:
    used = {colour.lower() for colour in colours.values()}
    return tuple(colour for colour in CLASS_COLOURS if colour not in used) or CLASS_COLOURS


def _renamed(names: tuple[str, ...], old: str, new: str) -> tuple[str, ...]:
    return tuple(new if name == old else name for name in names)
