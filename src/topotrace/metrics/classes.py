"""Sorting objects into classes by their measurements: by a threshold, or as examples show."""

import logging
import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from operator import mul
from typing import NamedTuple, TypeVar, cast

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.metrics.columns import (
    NEIGHBOUR_COLUMNS,
    POSITIONS,
    Row,
    channel_of,
    column_symbol,
    describe,
    is_number,
    numeric_columns,
    statistic_of,
    time_power,
    unit_power,
)
from topotrace.metrics.intensities import BACKGROUND
from topotrace.metrics.units import UNCALIBRATED, Sampling, Units
from topotrace.parameters import ClassSettings, Filter, LearntRule, Threshold, Thresholds

logger = logging.getLogger(__name__)

_OUTLYING_PERCENT = 1  # at each end; so few objects do not draw a threshold to themselves
# These depend on where an object lies, on how it was found, or on a single pixel.
_NOT_LEARNT = (*POSITIONS, "box_height", "box_width", "touches_frame", "score", "doubt")
_OF_SURROUNDINGS = (*NEIGHBOUR_COLUMNS, BACKGROUND)
_LEARNT_STATISTICS = (None, "mean", "sd")
_ROUNDING = 1e-12
_PRIOR_EXAMPLES = 4  # the spread that all objects suggest for a class counts as this many
_MIN_VARIANCE = 0.01  # within a class, as a share of that among all objects
_MIN_SEPARATION = 0.4  # of the best column's, for another to be used as well

Rules = Threshold | Thresholds | LearntRule | Filter
AnyRule = TypeVar("AnyRule", bound=Rules)


class _OtsuResult(NamedTuple):
    threshold: float
    variance_left: float  # within the two sides, as a share of the whole


def class_of(row: Row, settings: ClassSettings, sampling: Sampling = UNCALIBRATED) -> str | None:
    """Return a row's own class, or else the rule's. It is None if the rule lacks a number.

    The row's numbers are converted to the rule's units. Where they cannot be, that is an error.
    """
    rule = settings.rule
    if row.get("class") or rule is None:
        return row.get("class") or None
    if not all(is_number(row.get(column)) for column in rule.columns):
        return None
    measured = [
        in_units_of(rule, row[column], column, Units.in_row(row, column), sampling)
        for column in rule.columns
    ]
    if isinstance(rule, Threshold):
        return rule.above if measured[0] > rule.value else rule.below
    if isinstance(rule, Thresholds):
        place = 0
        for value, thresholds in zip(measured, rule.values, strict=True):
            place = place * (len(thresholds) + 1) + bisect_left(thresholds, value)
        return rule.classes[place]
    values = [
        (value - mean) / scale
        for value, mean, scale in zip(measured, rule.means, rule.scales, strict=True)
    ]
    scores = [
        sum(map(mul, weights, values), offset)
        for weights, offset in zip(rule.weights, rule.offsets, strict=True)
    ]
    return rule.classes[scores.index(max(scores))]


def in_units_of(rule: Rules, value: float, column: str, units: Units, sampling: Sampling) -> float:
    """Convert a measurement to a rule's units, or raise and say why that cannot be done."""
    try:
        return sampling.convert(value, column, units, Units(rule.unit, rule.time_unit))
    except TopoTraceError as error:
        symbol = column_symbol(column, rule.unit, rule.time_unit)
        which = "filter" if isinstance(rule, Filter) else "rule for classes"
        raise TopoTraceError(
            f"The {which} has {column} in {symbol}, but {error}. "
            "Calibrate the image, or set the rule again."
        ) from None


def threshold_in(rule: Threshold, units: Units, sampling: Sampling) -> float | None:
    """Return a threshold's value in other units, or None if it cannot be converted."""
    try:
        return sampling.convert(rule.value, rule.column, Units(rule.unit, rule.time_unit), units)
    except TopoTraceError:
        return None


def with_units(rule: AnyRule, units: Units) -> AnyRule:
    """Return a rule that has these units, where its columns need one and it has none."""
    length = units.length if any(map(unit_power, rule.columns)) else None
    time = units.time if any(map(time_power, rule.columns)) else None
    update = {"unit": rule.unit or length, "time_unit": rule.time_unit or time}
    return cast(AnyRule, rule.model_copy(update=update))


def combination_names(columns: Sequence[str]) -> tuple[str, ...]:
    """Name the classes of one threshold on each column, from "GFP- RFP-" to "GFP+ RFP+"."""
    words = [channel_of(column) if statistic_of(column) else "" for column in columns]
    if len(set(words)) < len(words):
        words = [""] * len(words)
    words = [
        f"ch{word}" if word.isdecimal() else word.rstrip("+-") or column.replace("_", " ")
        for word, column in zip(words, columns, strict=True)
    ]
    return tuple(map(" ".join, product(*((f"{word}-", f"{word}+") for word in words))))


def describe_rule(rule: Rules) -> str:
    """Say in a clause what a rule or a filter does."""

    def amount(column: str, *values: float) -> str:
        symbol = column_symbol(column, rule.unit, rule.time_unit)
        return f"{', '.join(f'{value:g}' for value in values)} {symbol}".rstrip()

    def title(column: str) -> str:
        return describe(column, "").heading

    if isinstance(rule, Filter):
        limit = f"{rule.comparison} {amount(rule.column, rule.value)}"
        return f"left out if {title(rule.column)} {limit}"
    if isinstance(rule, Threshold):
        return f"{rule.above} if {title(rule.column)} is above {amount(rule.column, rule.value)}"
    if isinstance(rule, LearntRule):
        return f"{' or '.join(rule.classes)}, as learnt from examples"
    cuts = zip(rule.columns, rule.values, strict=True)
    where = " and ".join(f"{title(name)} above {amount(name, *values)}" for name, values in cuts)
    return f"{' or '.join(rule.classes)}, by {where}"


def best_threshold(values: Iterable[float | None]) -> float:
    """Return Otsu's threshold of the numbers, or 0 without any.

    References
    ----------
    Otsu, "A threshold selection method from gray-level histograms", IEEE Transactions on Systems,
    Man, and Cybernetics 9, 1979.
    """
    numbers = np.array(list(values), float)
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return 0.0
    low, high = np.percentile(
        numbers, [_OUTLYING_PERCENT, 100 - _OUTLYING_PERCENT], method="nearest"
    )
    return _otsu(np.clip(numbers, low, high) if low < high else numbers).threshold


def learn_rule(rows: Sequence[Row], given: Sequence[str | None]) -> LearntRule:
    """Learn a linear rule from the class that is given for some rows; the others have None.

    It is a diagonal linear discriminant on the few best columns. Two examples say little
    of a class's spread, so a column counts for more if all the objects are bimodal in it.
    """
    classes = list(dict.fromkeys(name for name in given if name))
    if len(classes) < 2:
        raise TopoTraceError("To learn classes, give examples of at least two.")
    examples = [row for row, name in zip(rows, given, strict=True) if name]
    columns = _usable_columns(rows, examples)
    table = np.array([[row.get(column) for column in columns] for row in rows], float)
    means, scales = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
    table = (table - means) / scales
    members = [table[[name == wanted for name in given]] for wanted in classes]
    centres = np.array([own.mean(axis=0) for own in members])
    scatter = sum(len(own) * own.var(axis=0) for own in members)
    expected = np.array([_otsu(column[np.isfinite(column)]).variance_left for column in table.T])
    freedom = len(examples) - len(classes) + _PRIOR_EXAMPLES
    variances = np.maximum((scatter + _PRIOR_EXAMPLES * expected) / freedom, _MIN_VARIANCE)
    used = np.zeros(len(columns), bool)
    for first, second in combinations(centres, 2):
        separation = (first - second) ** 2 / variances
        used |= separation >= _MIN_SEPARATION * separation.max()
    weights = (centres / variances)[:, used]
    rule = LearntRule(
        columns=tuple(column for column, is_used in zip(columns, used, strict=True) if is_used),
        classes=tuple(classes),
        means=tuple(means[used].tolist()),
        scales=tuple(scales[used].tolist()),
        weights=tuple(map(tuple, weights.tolist())),
        offsets=tuple((-(weights * centres[:, used]).sum(axis=1) / 2).tolist()),
    )
    logger.info("The rule for classes uses %s.", ", ".join(rule.columns))
    return with_units(rule, Units(examples[0].get("unit"), examples[0].get("time_unit")))


def _usable_columns(rows: Sequence[Row], examples: Sequence[Row]) -> list[str]:
    """List the columns that may be learnt from, which all examples have and differ in."""
    columns = [
        column
        for column in numeric_columns(rows)
        if column not in _NOT_LEARNT
        and not column.startswith(_OF_SURROUNDINGS)
        and statistic_of(column) in _LEARNT_STATISTICS
        and all(is_number(row.get(column)) for row in examples)
        and _differ([row[column] for row in examples])
    ]
    if not columns:
        raise TopoTraceError("The examples measure the same, so their classes cannot be learnt.")
    return columns


def _differ(values: Sequence[float]) -> bool:
    """Tell whether numbers differ by more than their rounding."""
    return not math.isclose(min(values), max(values), abs_tol=_ROUNDING)


def _otsu(values: np.ndarray) -> _OtsuResult:
    """Find the gap between values that leaves the least variance on its two sides."""
    ordered = np.sort(values)
    if ordered[0] == ordered[-1]:
        return _OtsuResult(float(ordered[0]), 1.0)
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    best = int(between.argmax())
    return _OtsuResult(
        float(ordered[best : best + 2].mean()), float(1 - between[best] / ordered.var())
    )
