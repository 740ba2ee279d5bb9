"""What a batch found, gathered in one pass over its rows. Of each image, only totals are kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from topotrace.batch.histogram import Histogram
from topotrace.batch.records import Record
from topotrace.curves.calibration import Calibration
from topotrace.jobs.groups import Groups, describe_job, pixel_size_of
from topotrace.metrics.classes import threshold_in
from topotrace.metrics.columns import (
    counts_in_averages,
    describe,
    is_number,
    main_columns,
    statistic_of,
)
from topotrace.metrics.measurements import Row
from topotrace.metrics.units import Sampling, Units
from topotrace.parameters import Recipe, Threshold

DOUBT = "doubt"


class Quantity(NamedTuple):
    """A column of one group. Its heading has the unit, so that µm are never pooled with pixels."""

    group: str | None
    column: str
    heading: str


class Spread(NamedTuple):
    """The values that one image has of a quantity."""

    size: int
    mean: float
    deviation: float


@dataclass
class ImageTotals:
    """One image's counts and means."""

    stem: str
    note: str = ""
    corrected: bool = False
    # The counts by group, and then by class.
    counts: dict[str | None, Counter[str | None]] = field(default_factory=dict)
    spreads: dict[Quantity, Spread] = field(default_factory=dict)


class Findings:
    """The totals of each image, and the histograms and jobs of them all."""

    def __init__(self) -> None:
        self.images: list[ImageTotals] = []
        self.left_out: dict[str, str] = {}  # the results that do not count, each with the reason
        self.jobs: Counter[tuple[str, ...]] = Counter()  # how many images each was used on
        self.groups: dict[tuple[str, ...], Groups] = {}  # those of each job
        self.versions: dict[str, list[str]] = defaultdict(list)  # the images that each outlined
        self.recipes: dict[str | None, Recipe] = {}
        self.counts: dict[str | None, Counter[str | None]] = defaultdict(Counter)
        self.histograms: dict[Quantity, Histogram] = defaultdict(Histogram)
        self.thresholds: dict[Quantity, set[float]] = defaultdict(set)

    def add(self, stem: str, record: Record, groups: Groups, rows: Iterable[Row]) -> None:
        """Take in an image, and the job that made its result."""
        sentences = tuple(describe_job(groups))
        self.jobs[sentences] += 1
        self.groups.setdefault(sentences, groups)
        self.versions[" and ".join(record.outlined_by)].append(stem)
        self.recipes |= {name: group.recipe for name, group in groups.items()}
        rules = {name: group.recipe.classes.rule for name, group in groups.items()}
        thresholds = {name: rule for name, rule in rules.items() if isinstance(rule, Threshold)}
        counts: dict[str | None, Counter[str | None]] = {name: Counter() for name in groups}
        image = ImageTotals(stem, record.notes, record.corrected, counts)

        columns: dict[str | None, list[str]] = {}
        values = defaultdict(list)
        counted_ids = set()
        for row in rows:
            group = row.get("group") or None
            if group not in columns:
                columns[group] = _columns_to_show(row, thresholds.get(group))
            if row["id"] not in counted_ids:  # an object on several planes has several rows
                counted_ids.add(row["id"])
                counts.setdefault(group, Counter())[row.get("class") or None] += 1
            for column in columns[group]:
                if is_number(row.get(column)) and (column == DOUBT or counts_in_averages(row)):
                    values[group, column, row["unit"], row.get("time_unit")].append(row[column])

        size = pixel_size_of(groups)
        sampling = Sampling(Calibration((size[0], size[0]), size[1])) if size else Sampling()
        for (group, column, unit, time_unit), listed in values.items():
            quantity = Quantity(group, column, describe(column, unit, time_unit).heading)
            array = np.array(listed, float)
            image.spreads[quantity] = Spread(len(array), array.mean(), array.std())
            if column != DOUBT:
                self.histograms[quantity].add(array)
            if group in thresholds and thresholds[group].column == column:
                value = threshold_in(thresholds[group], Units(unit, time_unit), sampling)
                if value is not None:
                    self.thresholds[quantity].add(value)
        for group, classes in counts.items():
            self.counts[group].update(classes)
        self.images.append(image)


def _columns_to_show(row: Row, threshold: Threshold | None) -> list[str]:
    filled = dict.fromkeys(row, 0.0)  # other rows may have a value that this one lacks
    means = [name for name in main_columns([filled]) if statistic_of(name)]
    sizes = ["area", "volume", "mean_speed"]  # whichever the object has
    return list(dict.fromkeys([*sizes, *means, *(threshold.columns if threshold else ()), DOUBT]))
