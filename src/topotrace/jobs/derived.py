"""What a job makes of the measurements: its formulas' columns, and what its filters leave out."""

import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from topotrace.jobs.groups import Groups
from topotrace.metrics.classes import in_units_of
from topotrace.metrics.columns import Row, count_columns, is_number
from topotrace.metrics.formulas import Formula
from topotrace.metrics.relations import Nesting
from topotrace.metrics.units import Sampling, Units
from topotrace.parameters import Filter

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


def with_formulas(rows: Sequence[Row], groups: Groups) -> list[Row]:
    """Add each group's formulas to its rows. The columns are empty in those of other groups."""
    formulas = {name: list(map(Formula, x.recipe.classes.formulas)) for name, x in groups.items()}
    names = [formula.name for own in formulas.values() for formula in own]
    if not names:
        return list(rows)
    rows = [dict.fromkeys([*row, *names]) | row for row in rows]
    for row in rows:
        for formula in formulas.get(row.get("group"), ()):
            row[formula.name] = formula.value(row)
    return rows


def filtered_out(
    rows: Mapping[int | None, Row], groups: Groups, nesting: Nesting, sampling: Sampling
) -> set[int | None]:
    """Return the ids that meet a filter, and the cells that thereby lose all their nuclei."""
    filters = {name: group.recipe.classes.filters for name, group in groups.items()}
    left_out = {
        label
        for label, row in rows.items()
        if any(_meets(row, each, sampling) for each in filters.get(row.get("group"), ()))
    }
    nuclei = defaultdict(set)
    for label, row in rows.items():
        cell = rows.get(row.get("parent"))
        if cell and (cell.get("group"), row.get("group")) in nesting.cells.items():
            nuclei[cell["id"]].add(label)
    return left_out | {cell for cell, own in nuclei.items() if own <= left_out}


def with_contents(
    rows: Mapping[int | None, Row], labels: Collection[int | None]
) -> set[int | None]:
    """Return these ids, and those of all that lies in them."""
    found = set(labels)
    while more := {label for label, row in rows.items() if row.get("parent") in found} - found:
        found |= more
    return found


def recounted(rows: Sequence[Row], left_out: Collection[int | None]) -> list[Row]:
    """Return a table in which no object counts those that are left out."""
    if not left_out:
        return list(rows)
    by_key = {(row["id"], row.get("plane"), row.get("frame")): row for row in rows}
    columns = count_columns(row.get("group") for row in rows if row.get("parent"))
    fewer: dict[object, Counter[str]] = defaultdict(Counter)
    for (label, *place), row in by_key.items():
        inner = row
        for _ in columns if label in left_out else ():  # each step outwards is to another group
            if (key := (inner.get("parent"), place[0], place[1])) not in by_key:
                break
            fewer[key][columns[row.get("group")]] += 1
            inner = by_key[key]
    return [
        row | {name: row[name] - count for name, count in fewer[key].items() if row.get(name)}
        for key, row in by_key.items()
    ]


def _meets(row: Row, condition: Filter, sampling: Sampling) -> bool:
    column = condition.column
    if not is_number(row.get(column)):
        return False
    value = in_units_of(condition, row[column], column, Units.in_row(row, column), sampling)
    return bool(_COMPARISONS[condition.comparison](value, condition.value))
