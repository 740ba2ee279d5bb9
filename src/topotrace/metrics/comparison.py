"""Conditions compared by their replicates, which are images or wells and never single objects."""

import math
import random
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from topotrace.errors import TopoTraceError
from topotrace.metrics.columns import Row, counts_in_averages, is_number
from topotrace.metrics.summary import ALL_CLASSES, AVERAGE, NO_CLASS, summarise

IMAGE, WELL, COUNT, SHARE = "image", "well", "count_per_image", "share"
UNNAMED = "(none)"  # the value of a column that an image lacks
PLATE_COLUMNS = ("plate", "folder")  # wells of one name differ if one of these does
_PLACES = (WELL, "plate", "field", "site", "row", "column")
_SERIES = ("group", "class")
_UNITS = ("unit", "time_unit")
_NOT_AVERAGED = ("count", SHARE, "invented_walls")
_CONTROL = re.compile(r"control|ctrl|untreated|vehicle|dmso|mock|\bwt\b", re.IGNORECASE)
_SAMPLE_SIZE = 3000  # objects of each group that are kept for plots


@dataclass
class ImageData:
    """All that a comparison needs of one image. Its size does not follow the number of objects."""

    name: str
    columns: dict[str, str]
    summary: list[Row]
    # For each row of the summary, how many values an average rests on, if not all its objects.
    sizes: list[dict[str, int]] = field(default_factory=list)
    sample: list[Row] = field(default_factory=list)  # the group and numbers of random objects

    def values(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(
            self.name if name == IMAGE else self.columns.get(name) or UNNAMED for name in names
        )


def image_data(
    name: str, columns: Mapping[str, str], summary: list[Row], rows: Iterable[Row], images: int
) -> ImageData:
    """Read the rows of one of so many images, once."""
    quota, chance = math.ceil(_SAMPLE_SIZE / images), random.Random(0)
    sizes: dict[tuple[str | None, str], Counter[str]] = defaultdict(Counter)
    samples: dict[str | None, list[Row]] = defaultdict(list)
    seen: Counter[str | None] = Counter()
    for row in filter(counts_in_averages, rows):
        group, numbers = row.get("group"), [key for key in row if is_number(row[key])]
        sizes[group, ALL_CLASSES].update(numbers)
        sizes[group, row.get("class") or NO_CLASS].update(numbers)
        seen[group] += 1
        # Reservoir sampling gives every object the same chance.
        place = seen[group] - 1 if seen[group] <= quota else chance.randrange(seen[group])
        if place < quota:
            samples[group][place : place + 1] = [{"group": group} | {x: row[x] for x in numbers}]
    fewer = [
        {
            AVERAGE + column: size
            for column, size in sizes[row["group"], row["class"]].items()
            if size != row["count"]
        }
        for row in summary
    ]
    sample = [row for own in samples.values() for row in own]
    return ImageData(name, dict(columns), summary, fewer, sample)


def choose_columns(
    images: Sequence[Mapping[str, str]], by: str | None, replicate: str | None
) -> tuple[list[str], list[str]]:
    """Return the columns that name a condition, if any do, and those that name a replicate."""
    known = list(dict.fromkeys(name for columns in images for name in columns))
    conditions, replicates = split_names(by), split_names(replicate)
    if not conditions:
        varied = [name for name in known if len({x.get(name) for x in images}) > 1]
        likely = [name for name in varied if name not in (*_PLACES, *replicates)]
        likely.sort(key=lambda name: (name != "condition", name == "folder"))
        conditions = likely[:1] or [name for name in varied if name == WELL]
    if not replicates:
        has_wells = WELL in known and all(columns.get(WELL) for columns in images)
        replicates = [WELL if has_wells else IMAGE]
    if WELL in replicates:
        plates = [name for name in PLATE_COLUMNS if name in known]
        replicates = list(dict.fromkeys([*plates, *replicates]))
    return conditions, replicates


def require_columns(known: Iterable[str], by: str | None, replicate: str | None) -> None:
    """Raise unless conditions and replicates are named by columns that describe whole images."""
    choices = list(dict.fromkeys([IMAGE, *known]))
    for name in (*split_names(by), *split_names(replicate)):
        if name not in choices:
            raise TopoTraceError(
                f"The images have no column {name} to compare by or to take as the replicate. "
                f"They have: {', '.join(choices)}. Subfolders, a pattern or a plate map add more."
            )


def split_names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


@dataclass(frozen=True)
class Replicate:
    """The images of one replicate, and its values for each group and class."""

    condition: tuple[str, ...]
    name: tuple[str, ...]
    images: list[ImageData]
    rows: list[Row]


class Comparison:
    """The images, sorted into conditions and replicates. Images in different units stay apart."""

    def __init__(
        self, images: Sequence[ImageData], by: Sequence[str], replicate: Sequence[str]
    ) -> None:
        self.images, self.by, self.replicate = images, list(by), list(replicate)
        units = {image.name: _units_of(image) for image in images}
        found = Counter(filter(None, units.values()))
        self.units = list(found)
        usual = max(found, key=found.__getitem__, default=(None, None))
        members = defaultdict(list)
        for image in images:
            key = image.values(by), image.values(replicate), units[image.name] or usual
            members[key].append(image)
        self.replicates = [
            Replicate(condition, name, own, _pooled(own, unit))
            for (condition, name, unit), own in members.items()
        ]
        self.replicates.sort(key=lambda each: [*map(_sort_key, each.condition + each.name)])

    def sizes(self) -> list[int]:
        """Return the number of replicates in each condition."""
        return list(Counter(each.condition for each in self.replicates).values())

    def replicate_rows(self) -> list[Row]:
        """Return a row for each replicate, group and class."""
        return [
            dict(zip(self.by + self.replicate, each.condition + each.name, strict=True)) | row
            for each in self.replicates
            for row in each.rows
        ]

    def rows(self) -> list[Row]:
        """Return a row for each condition, group and class, with the mean and SD of replicates."""
        members = defaultdict(list)
        labels = (*self.by, *_SERIES, *_UNITS)
        for each in self.replicate_rows():
            members[tuple((name, each[name]) for name in labels if name in each)].append(each)
        compared = []
        for key, own in members.items():
            row: Row = dict(key) | {"replicates": len(own)}
            row |= {name: sum(each[name] for each in own) for name in ("images", "count")}
            for name in dict.fromkeys(name for each in own for name in each):
                if name not in row and name not in self.replicate:
                    values = [each[name] for each in own if is_number(each.get(name))]
                    row[name] = statistics.fmean(values) if values else None
                    row[f"sd_{name}"] = statistics.stdev(values) if values[1:] else None
            compared.append(row)
        return compared


def _sort_key(text: str) -> tuple[bool, list[str | float]]:
    """Put controls first, and numbers by their value, so that "day 2" comes before "day 10"."""
    parts = re.split(r"(\d+(?:\.\d+)?)", text.casefold())
    numbered: list[str | float] = [
        float(part) if place % 2 else part for place, part in enumerate(parts)
    ]
    return not _CONTROL.search(text), numbered


def _units_of(image: ImageData) -> tuple[str | None, ...] | None:
    units = (tuple(map(row.get, _UNITS)) for row in image.summary if row.get("unit"))
    return next(units, None)


def _pooled(images: Sequence[ImageData], units: Sequence[str | None]) -> list[Row]:
    """Return the summary that the objects of some images have together."""
    members = defaultdict(list)
    for image in images:
        for row, sizes in zip(image.summary, image.sizes, strict=True):
            members[tuple(map(row.get, _SERIES))].append((row, sizes))
    counts = {key: sum(row["count"] for row, _ in own) for key, own in members.items()}
    pooled = []
    for key, own in members.items():
        total = counts[(*key[:-1], ALL_CLASSES)]
        result: Row = dict(zip(_SERIES, key, strict=True))
        result |= {name: unit for name, unit in zip(_UNITS, units, strict=True) if unit}
        result |= {"images": len(own), "count": counts[key], COUNT: counts[key] / len(own)}
        result[SHARE] = counts[key] / total if total else None
        for name in dict.fromkeys(name for row, _ in own for name in row):
            weighted = [
                (row[name], weight)
                for row, sizes in own
                if is_number(row.get(name)) and (weight := sizes.get(name, row["count"]))
            ]
            if weighted and name not in _NOT_AVERAGED:
                result[name] = statistics.fmean(*zip(*weighted, strict=True))
        pooled.append(result)
    return pooled


def compare(rows: Iterable[Row], by: str, replicate: str | None = None) -> list[Row]:
    """Compare conditions by their replicates, as a batch's `comparison.csv` does.

    The objects of a replicate are averaged first, and then the replicates, each with one vote.

    Parameters
    ----------
    rows : iterable of dict
        What `measure` or `run_job` gave, each with its `image` and the columns named below.
    by : str
        The column that names the condition, or several with commas between them.
    replicate : str, optional
        The column that names the replicate. By default it is `well`, or else `image`.

    Returns
    -------
    comparison : list of dict
        A row for each condition, group and class. It has the number of `replicates`, and their
        mean and SD of each share and average, as in `average_area` and `sd_average_area`.

    Examples
    --------
    >>> import topotrace as tt
    >>> areas = [("a", 10.0), ("a", 10.0), ("a", 10.0), ("b", 30.0)]
    >>> rows = [{"image": name, "drug": "none", "area": area} for name, area in areas]
    >>> [(row["replicates"], row["average_area"]) for row in tt.compare(rows, "drug")]
    [(2, 20.0)]
    """
    by_image = defaultdict(list)
    for row in rows:
        if IMAGE not in row:
            raise TopoTraceError("To be compared, each row needs the name of its image.")
        by_image[row[IMAGE]].append(row)
    names = (*split_names(by), *split_names(replicate), WELL, *PLATE_COLUMNS)
    summaries = defaultdict(list)
    for row in summarise(row for own in by_image.values() for row in own):
        summaries[row[IMAGE]].append(row)
    images = []
    for image, own in by_image.items():
        columns = {name: str(own[0][name]) for name in names if name in own[0]}
        for name in columns:
            if len({row.get(name) for row in own}) > 1:
                raise TopoTraceError(f"The column {name} differs within the image {image}.")
        images.append(image_data(str(image), columns, summaries[image], own, len(by_image)))
    described = [image.columns for image in images]
    require_columns((name for columns in described for name in columns), by, replicate)
    return Comparison(images, *choose_columns(described, by, replicate)).rows()
