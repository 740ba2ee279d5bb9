"""A measurement by condition, with faint objects and bold replicates, and by well on a plate."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from topotrace.metrics.columns import describe, is_number, unit_symbol
from topotrace.metrics.comparison import COUNT, PLATE_COLUMNS, SHARE, WELL, Comparison, Replicate
from topotrace.metrics.summary import ALL_CLASSES, AVERAGE
from topotrace.words import group_title

if TYPE_CHECKING:  # matplotlib is slow to import, and the docks import this at their start
    from matplotlib.figure import Figure

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_WELL_NAME = re.compile(r"([A-Z]|A[A-F])0*([1-9]|[1-3]\d|4[0-8])", re.IGNORECASE)
_PLATES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))  # rows and columns
_MIN_WELLS = 3
_MAX_LABELS = 48
_TAIL = 0.005  # this share of the objects at each end may lie beyond the axis


class Measurement(NamedTuple):
    """A column of the replicates' rows, for one group and class."""

    group: str | None
    column: str
    category: str = ALL_CLASSES

    def heading(self, comparison: Comparison) -> str:
        """Name it, with its unit if all images have the same."""
        if self.column == SHARE:
            words = f"{self.category} %"
        elif self.column == "h_score":
            words = "H-score"
        elif self.column == COUNT:
            words = "count per image"
        else:
            unit, time_unit = comparison.units[0] if len(comparison.units) == 1 else ("", None)
            words = describe(self.column.removeprefix(AVERAGE), unit or "", time_unit).heading
        has_names = any(row["group"] for each in comparison.replicates for row in each.rows)
        return f"{group_title(self.group)}: {words}" if has_names else words

    def of(self, replicate: Replicate) -> float | None:
        for row in replicate.rows:
            is_own = (row["group"], row["class"]) == (self.group, self.category)
            if is_own and is_number(row.get(self.column)):
                return row[self.column] * (100 if self.column == SHARE else 1)
        return None

    def of_all(self, replicates: Iterable[Replicate]) -> list[float]:
        return [value for value in map(self.of, replicates) if value is not None]

    def of_objects(self, replicate: Replicate) -> Iterator[float]:
        column = self.column.removeprefix(AVERAGE)
        for image in replicate.images if column != self.column else ():
            yield from (x[column] for x in image.sample if x["group"] == self.group and column in x)


def conditions_of(comparison: Comparison) -> dict[str, list[Replicate]]:
    """Return the replicates by the name of their condition, and of their unit if units differ."""
    conditions = defaultdict(list)
    for replicate in comparison.replicates:
        name, unit = (
            ", ".join(replicate.condition),
            replicate.rows and replicate.rows[0].get("unit"),
        )
        is_mixed = len(comparison.units) > 1 and unit
        conditions[f"{name} ({unit_symbol(str(unit))})" if is_mixed else name].append(replicate)
    return conditions


def draw_comparison(figure: "Figure", comparison: Comparison, measurement: Measurement) -> None:
    """Draw the objects and replicates of each condition, with the replicates' mean and SD."""
    conditions = conditions_of(comparison)
    axes, chance = figure.subplots(), np.random.default_rng(0)
    objects: list[tuple[float, float, str]] = []
    dots: list[tuple[float, float, str]] = []
    bars, labels = [], []
    for place, (name, replicates) in enumerate(conditions.items()):
        colour = _COLOURS[place % len(_COLOURS)]
        values = measurement.of_all(replicates)
        offsets = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
        dots += [(place + x, y, colour) for x, y in zip(offsets, values, strict=True)]
        own = [value for each in replicates for value in measurement.of_objects(each)]
        objects += [(place + chance.uniform(-0.33, 0.33), y, colour) for y in own]
        if values:
            bars.append((place, np.mean(values), np.std(values, ddof=1) if values[1:] else np.nan))
        is_upright = len(conditions) <= 6
        label = textwrap.fill(name, 12) + "\n" if is_upright else f"{name[:30]}, "
        labels.append(f"{label}n = {len(values)}")
    if objects:
        x, y, colours = zip(*objects, strict=True)
        axes.scatter(x, y, s=7, c=colours, alpha=0.2, linewidths=0)
    if dots:
        x, y, colours = zip(*dots, strict=True)
        size = 55 if len(dots) <= 40 else 18
        axes.scatter(x, y, s=size, c=colours, edgecolors="black", linewidths=0.8, zorder=3)
        x, y, deviations = zip(*bars, strict=True)
        axes.errorbar(x, y, deviations, fmt="none", color="black", linewidth=1, capsize=4, zorder=4)
        axes.hlines(y, np.subtract(x, 0.3), np.add(x, 0.3), color="black", linewidth=1.4, zorder=4)
    beyond = 0
    if objects and dots:  # a few far objects must not squeeze the replicates together
        heights = np.array([y for _, y, _ in objects])
        ends = [
            np.quantile(heights, _TAIL, method="lower"),
            np.quantile(heights, 1 - _TAIL, method="higher"),
            *(y for _, y, _ in dots),
            *(y + sign * sd for _, y, sd in bars for sign in (-1, 1) if np.isfinite(sd)),
        ]
        if margin := 0.06 * np.ptp(ends):
            low, high = axes.set_ylim(min(ends) - margin, max(ends) + margin)
            beyond = int(np.sum((heights < low) | (heights > high)))
    elif measurement.column in (SHARE, COUNT):
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    step = math.ceil(len(labels) / _MAX_LABELS) or 1
    axes.set_xticks(range(0, len(labels), step), labels[::step], rotation=90 * (len(labels) > 6))
    axes.set(xlim=(-0.6, len(labels) - 0.4), xlabel=", ".join(comparison.by))
    axes.set_ylabel(measurement.heading(comparison))
    axes.spines[["top", "right"]].set_visible(False)
    key = f"Large dots: each {comparison.replicate[-1]}. Bars: their mean ± SD."
    axes.set_title(key + (f"\nDots beyond the axis: {beyond}." if beyond else ""), size=8)


def comparison_size(comparison: Comparison) -> tuple[float, float]:
    """Return a width and height in inches that suit the number of conditions."""
    count = len(conditions_of(comparison))
    return (max(3.4, 1 + count), 3.4) if count <= 6 else (min(4 + 0.2 * count, 12), 4.4)


def wells_of(comparison: Comparison) -> Comparison | None:
    """Sort the images by plate and well, or return None if they are of no plate."""
    images = [x for x in comparison.images if _WELL_NAME.fullmatch(x.columns.get(WELL, ""))]
    if len({image.columns[WELL] for image in images}) < _MIN_WELLS or comparison.units[1:]:
        return None
    plates = [name for name in PLATE_COLUMNS if any(name in x.columns for x in images)]
    places = {image.values([*plates, WELL]) for image in images}
    conditions = [name for name in comparison.by if name not in (*plates, "image")]
    if len({image.values([*plates, WELL, *conditions]) for image in images}) > len(places):
        plates += conditions  # a well that holds two conditions must be two wells
    return Comparison(images, plates, [WELL])


def plates_size(wells: Comparison) -> tuple[float, float]:
    rows, columns = _grid_of(len({each.condition for each in wells.replicates}))
    return 1 + 4.4 * columns, 0.3 + 3.1 * rows


def draw_plates(figure: "Figure", wells: Comparison, measurement: Measurement) -> None:
    """Draw a heat map of each plate, all on one scale. Wells without a value are grey."""
    from matplotlib import colormaps

    places = [_place_of(each.name[0]) for each in wells.replicates]
    shape = next(shape for shape in _PLATES if np.all(np.less(places, shape)))
    plates: dict[tuple[str, ...], np.ndarray] = defaultdict(lambda: np.full(shape, np.nan))
    for place, well in zip(places, wells.replicates, strict=True):
        plates[well.condition][place] = measurement.of(well)
    values = np.ma.masked_invalid(list(plates.values())).compressed()
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    colours = colormaps["viridis"].with_extremes(bad="#e8e8e8")
    letters = [("A" if row >= 26 else "") + chr(ord("A") + row % 26) for row in range(shape[0])]
    for number, (name, plate) in enumerate(plates.items(), 1):
        axes = figure.add_subplot(*_grid_of(len(plates)), number)
        edges = [np.arange(side + 1) - 0.5 for side in shape[::-1]]
        mesh = axes.pcolormesh(*edges, plate, cmap=colours, vmin=low, vmax=high, ec="white", lw=0.3)
        axes.set_xticks(range(shape[1]), map(str, range(1, shape[1] + 1)))
        axes.set_yticks(range(shape[0]), letters)
        axes.tick_params(length=0, labelsize=min(9, 170 / shape[1]))
        axes.set(aspect="equal", title=", ".join(name), frame_on=False)
        axes.invert_yaxis()
    figure.colorbar(mesh, ax=figure.axes, label=measurement.heading(wells), shrink=0.8)


def _grid_of(count: int) -> tuple[int, int]:
    columns = math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def _place_of(well: str) -> tuple[int, int]:
    letters = well.rstrip("0123456789").upper()
    return 26 * (len(letters) - 1) + ord(letters[-1]) - ord("A"), int(well[len(letters) :]) - 1
