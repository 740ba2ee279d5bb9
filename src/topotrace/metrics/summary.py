"""Counts, shares and averages of the measurements, by image, group and class."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from topotrace.metrics.columns import POSITIONS, Row, counts_in_averages, is_number, numeric_columns
from topotrace.parameters.classes import GRADES

ALL_CLASSES = "(all)"
NO_CLASS = "(none)"
AVERAGE = "average_"
_RESERVED = re.compile(f'"*({re.escape(ALL_CLASSES)}|{re.escape(NO_CLASS)})"*')


class _Tally:
    """The running totals of some objects."""

    def __init__(self) -> None:
        self._flat_objects = 0
        self.invented_walls = 0
        self._stacked_ids: set[int] = set()  # an object on several planes has several rows
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()

    @property
    def count(self) -> int:
        return self._flat_objects + len(self._stacked_ids)

    def add(self, row: Row, numbers: dict[str, float]) -> None:
        if row.get("plane"):
            self._stacked_ids.add(row["id"])
        else:
            self._flat_objects += 1
        if not counts_in_averages(row):
            self.invented_walls += 1
            return
        self._counts.update(numbers.keys())
        for column, value in numbers.items():
            self._sums[column] += value

    def average(self, column: str) -> float | None:
        return self._sums[column] / self._counts[column] if self._counts[column] else None


def summarise(rows: Iterable[Row]) -> list[Row]:
    """Return a row for all of each image's group, and then one for each of its classes.

    The columns are `image` (if the rows have one), `group`, `class`, `count`, `share` (of the
    group, from 0 to 1), `unit`, and the average of each measurement, such as `average_area`.
    Rings whose wall is invented stay out of the averages, and `invented_walls` counts them.
    With the classes 0, 1+, 2+ and 3+, a whole group's row has its `h_score`.
    A class that only other images have gets a count of 0. The rows are read once and not kept.

    Parameters
    ----------
    rows : iterable of dict
        What `measure` or `run_job` gave.

    Returns
    -------
    summary : list of dict
        The rows of an export's summary file.

    Examples
    --------
    >>> import topotrace as tt
    >>> rows = [{"class": "positive", "area": 30.0}, {"class": "negative", "area": 10.0}]
    >>> [(row["class"], row["count"], row["average_area"]) for row in tt.summarise(rows)]
    [('(all)', 2, 20.0), ('negative', 1, 10.0), ('positive', 1, 30.0)]
    """
    tallies: dict[tuple[Any, Any], dict[str | None, _Tally]] = {}  # None is for all classes
    classes: dict[str | None, set[str]] = defaultdict(set)
    units = {}
    seen: Row = {}  # a number from each column
    for row in rows:
        key = row.get("image"), row.get("group")
        name = _class_name(row)
        numbers = {column: value for column, value in row.items() if is_number(value)}
        if key not in tallies:
            tallies[key], units[key] = defaultdict(_Tally), _units_of(row)
        tallies[key][None].add(row, numbers)
        tallies[key][name].add(row, numbers)
        classes[row.get("group")].add(name)
        seen |= numbers
    has_rings = seen.pop("invented_wall", None) is not None
    columns = [column for column in numeric_columns([seen]) if column not in POSITIONS]
    has_grades = any(own & set(GRADES) for own in classes.values())
    summary = []
    for (image, group), own in tallies.items():
        names = [] if classes[group] == {NO_CLASS} else sorted(classes[group])
        score = h_score({name: own[name].count for name in names if name != NO_CLASS})
        for name, tally in [(ALL_CLASSES, own[None]), *((name, own[name]) for name in names)]:
            summary.append(
                ({} if image is None else {"image": image})
                | {"group": group, "class": name, "count": tally.count}
                | {"share": tally.count / own[None].count}
                | ({"h_score": score if tally is own[None] else None} if has_grades else {})
                | units[image, group]
                | ({"invented_walls": tally.invented_walls} if has_rings else {})
                | {AVERAGE + column: tally.average(column) for column in columns}
            )
    return summary


def h_score(counts: Mapping[Any, int]) -> float | None:
    """Return 100 times the mean grade, or None unless every class that occurs is a grade."""
    classed = {name: count for name, count in counts.items() if name and count}
    if not classed or classed.keys() - GRADES:
        return None
    return 100 * sum(GRADES.index(name) * n for name, n in classed.items()) / sum(classed.values())


def _class_name(row: Row) -> str:
    """Return a row's class, in quotes if it could be taken for the whole group or for no class."""
    name = row.get("class") or None
    if name is None:
        return NO_CLASS
    return f'"{name}"' if _RESERVED.fullmatch(str(name)) else name


def _units_of(row: Row) -> Row:
    time = {"time_unit": row["time_unit"]} if "time_unit" in row else {}
    return {"unit": row.get("unit")} | time
