"""One image's objects as a scatter of two columns, or as a histogram of one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from topotrace.metrics.columns import Row, describe, is_number
from topotrace.words import group_title

_PLAIN, _SELECTED = "#56b4e9", "#e69f00"
_EDGE = "#777777"  # a pale class would not show on paper without it
_NO_CLASS = "no class"
_BINS = 30


@dataclass(frozen=True)
class Scatter:
    """The point that is drawn for each object."""

    axes: Axes
    ids: np.ndarray
    points: np.ndarray
    selected: Line2D

    def highlight(self, ids: Collection[int]) -> None:
        self.selected.set_data(*self.points[np.isin(self.ids, list(ids))].T)

    def nearest(self, x: float, y: float, reach: float) -> list[int]:
        """Return the id of the point nearest a place on the canvas, if one is within reach."""
        distances = np.hypot(*(self.axes.transData.transform(self.points) - (x, y)).T)
        return [int(self.ids[distances.argmin()])] if (distances <= reach).any() else []

    def within(self, loop: np.ndarray) -> list[int]:
        """Return the ids of the points inside a loop, which is in the columns' units."""
        return self.ids[Path(loop).contains_points(self.points)].tolist()


def draw_scatter(
    axes: Axes, rows: Sequence[Row], across: str, up: str, colours: Mapping[str, str]
) -> Scatter:
    """Draw a point, in its class's colour, for each object that has both values."""
    known = [row for row in rows if is_number(row.get(across)) and is_number(row.get(up))]
    classes = _by_class(known)
    marks = [
        axes.plot(
            [row[across] for row in own],
            [row[up] for row in own],
            "o",
            color=colours.get(name, _PLAIN),
            markersize=4,
            markeredgewidth=0.5,
            markeredgecolor=_EDGE,
            alpha=0.8,
        )[0]
        for name, own in classes.items()
    ]
    (selected,) = axes.plot([], [], "o", color=_SELECTED, fillstyle="none", markersize=9, mew=2)
    _finish(axes, _heading(across, rows), _heading(up, rows), marks, list(classes))
    points = np.array([(row[across], row[up]) for row in known], float).reshape(-1, 2)
    return Scatter(axes, np.array([row["id"] for row in known], int), points, selected)


def draw_histogram(
    axes: Axes, rows: Sequence[Row], column: str, colours: Mapping[str, str]
) -> None:
    """Draw how many objects have each value, with the classes stacked."""
    classes = _by_class([row for row in rows if is_number(row.get(column))])
    # numpy cannot make bins for values that differ only by their rounding.
    values = [
        np.array([row[column] for row in own], np.float32).astype(float) for own in classes.values()
    ]
    if values:
        fills = [colours.get(name, _PLAIN) for name in classes]
        axes.hist(values, _BINS, stacked=True, color=fills, edgecolor=_EDGE, linewidth=0.5)
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    counted = group_title(rows[0].get("group") if rows else None)
    _finish(axes, _heading(column, rows), counted, axes.containers, list(classes))


def _by_class(rows: Sequence[Row]) -> dict[str, list[Row]]:
    classes: dict[str, list[Row]] = {}
    for row in rows:
        classes.setdefault(row.get("class") or "", []).append(row)
    return dict(sorted(classes.items()))


def _heading(column: str, rows: Sequence[Row]) -> str:
    first = rows[0] if rows else {}
    return describe(column, first.get("unit", "pixel"), first.get("time_unit")).heading


def _finish(axes: Axes, across: str, up: str, marks: Sequence[Any], names: list[str]) -> None:
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if any(names):
        labels = [name or _NO_CLASS for name in names]
        place: dict[str, Any] = {
            "loc": "lower left",
            "bbox_to_anchor": (0, 1),
            "ncols": 3,
            "borderaxespad": 0,
        }
        for text in axes.legend(marks, labels, frameon=False, **place).get_texts():
            text.set_parse_math(False)
