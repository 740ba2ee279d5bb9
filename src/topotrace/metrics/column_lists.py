"""Which columns a list or a table offers, and under which headings it sorts them."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from topotrace.metrics.columns import (
    FRAME_COLUMNS,
    NEIGHBOUR_COLUMNS,
    OF_CONTENTS,
    POSITIONS,
    TRACK_COLUMNS,
    Row,
    is_own_column,
    main_columns,
    numeric_columns,
    statistic_of,
)
from topotrace.metrics.intensities import BACKGROUND, CORRELATION, CYTOPLASM, NUCLEUS

_FORMULAS, _BRIGHTNESS, _CYTOPLASM, _NUCLEUS = "Formulas", "Brightness", "Cytoplasm", "Nucleus"
_CONTENTS, _SHAPE, _MOTION = "Contents", "Size and shape", "Time and motion"
_PLACE, _OTHER = "Position", "Identity and quality"
_SECTIONS = _FORMULAS, _CONTENTS, _BRIGHTNESS, _CYTOPLASM, _NUCLEUS, _SHAPE, _MOTION, _PLACE, _OTHER
_OF_IDENTITY = ("id", "name", "class", "group", "parent", "mother", "unit", "score", "doubt")
_USUAL_SHAPES = ("perimeter", "circularity")


def by_section(columns: Iterable[str]) -> dict[str, list[str]]:
    """Sort columns under a few headings, such as Brightness."""
    sections: dict[str, list[str]] = {section: [] for section in _SECTIONS}
    for column in columns:
        sections[_section_of(column)].append(column)
    return {section: names for section, names in sections.items() if names}


class ColumnLists:
    """The columns of some rows, which all have the same keys. The rows are searched only once."""

    def __init__(self, rows: Sequence[Row] = ()) -> None:
        self.rows = rows
        first_values = {
            name: next((row[name] for row in rows if row.get(name) not in (None, "")), None)
            for name in (rows[0] if rows else ())
        }
        self._merged: list[Row] = [first_values] if rows else []
        self._numeric = numeric_columns(self._merged)

    @property
    def filled(self) -> list[str]:
        """The columns in which any row has a value."""
        return [name for row in self._merged for name, value in row.items() if value is not None]

    @property
    def listed(self) -> list[str]:
        """All that is worth a threshold, a colour or a plot."""
        return [name for name in self._numeric if not name.startswith("box_")]

    @property
    def usual(self) -> list[str]:
        """The few measurements that most jobs need."""
        listed = self.listed
        of_nucleus = [x for x in listed if x.startswith(NUCLEUS) and statistic_of(x) == "mean"]
        return [name for name in (*self.in_table, *of_nucleus, *_USUAL_SHAPES) if name in listed]

    @cached_property
    def in_table(self) -> list[str]:
        """The columns that a table shows at first, without those that say nothing."""
        main = main_columns(self.rows[:20]) if "g_ratio" in self._numeric else []
        main = list(filter(self._is_telling, dict.fromkeys([*main, *main_columns(self._merged)])))
        formulas = by_section(self._numeric).get(_FORMULAS, [])
        leading = [name for name in main if name in ("id", "class", "mother")]
        counts = [name for name in main if name.startswith(OF_CONTENTS)]
        return list(dict.fromkeys([*leading, *formulas, *counts, *main]))

    def _is_telling(self, column: str) -> bool:
        if column in ("class", "invented_wall"):
            return any(row.get(column) for row in self.rows)
        if column.startswith(OF_CONTENTS):  # that each cell has its one nucleus is no news
            return not all(row.get(column) == 1 and row.get(NUCLEUS + "area") for row in self.rows)
        return True


def _section_of(column: str) -> str:
    if column in _OF_IDENTITY:
        return _OTHER
    if column.startswith(OF_CONTENTS):
        return _CONTENTS
    if not is_own_column(column):
        return _FORMULAS
    if column.startswith((CYTOPLASM, NUCLEUS)):
        return _CYTOPLASM if column.startswith(CYTOPLASM) else _NUCLEUS
    if statistic_of(column) or column.startswith((BACKGROUND, CORRELATION)):
        return _BRIGHTNESS
    if column in (*FRAME_COLUMNS, *TRACK_COLUMNS):
        return _MOTION
    is_place = column in (*POSITIONS, *NEIGHBOUR_COLUMNS, "plane", "touches_frame")
    return _PLACE if is_place else _SHAPE
