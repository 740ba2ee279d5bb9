"""An experiment: a batch's images, with the columns that their names and a plate map give them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product, takewhile
from pathlib import Path

from topotrace.batch.inputs import Input, InputImage
from topotrace.batch.patterns import JOINING, Pattern, natural_order, without_suffix
from topotrace.errors import TopoTraceError
from topotrace.io.file_sets import FileSet
from topotrace.io.plate_maps import read_plate_map, well_name
from topotrace.io.readers import is_image
from topotrace.metrics.columns import is_own_column
from topotrace.words import counted, some_names

Place = tuple[str, ...]  # a file's frame, slice and channel, each "" if the pattern lacks it
_NOUNS = ("frame", "slice", "channel")


@dataclass(frozen=True)
class Experiment:
    """The images that a run will do, and sentences on whatever is left out or lacking."""

    images: list[InputImage]
    notes: list[str]

    @property
    def column_names(self) -> list[str]:
        return list(dict.fromkeys(name for image in self.images for name in image.columns))

    def describe(self) -> list[str]:
        """Count the images and files, and list each column's values."""
        sets = [image.file.file_set for image in self.images if image.file.file_set]
        found = f"Found {counted(len(self.images), 'image')}"
        if sets:
            sizes = zip(*((x.frames, x.slices, len(x.channels)) for x in sets), strict=True)
            axes = [counted(n, x) for x, n in zip(_NOUNS, map(max, sizes), strict=True) if n > 1]
            found += f" in {counted(sum(len(each.files) for each in sets), 'file')}"
            found += f", with {' and '.join(axes)}" if axes else ""
        lines = [f"{found}."]
        for name in self.column_names:
            values = {image.columns.get(name, "") for image in self.images} - {""}
            lines.append(f"{name}: {some_names(sorted(values, key=natural_order), 4)}")
        return lines + self.notes


def arrange(
    images: Sequence[InputImage], pattern: str | None = None, plate_map: Path | None = None
) -> Experiment:
    """Join files and give each image its columns. No image file is read."""
    notes: list[str] = []
    arranged = _by_pattern(images, Pattern(pattern), notes) if pattern else _with_folders(images, 1)
    if plate_map:
        arranged = _with_map(arranged, plate_map, notes)
    return Experiment(arranged, notes)


def image_at(path: Path, pattern: str | None) -> InputImage:
    """Return the image that a file is part of, with its columns, if the file fits the pattern."""
    path = path.absolute()
    if not pattern or (own := Pattern(pattern)).match(path) is None:
        return InputImage(Input(path))
    files = path.parents[own.depth - 1].glob("/".join(["[!.]*"] * own.depth))
    fitting = sorted({path, *(x for x in files if own.match(x) is not None and is_image(x))})
    return next(
        image
        for image in arrange([InputImage(Input(file)) for file in fitting], pattern).images
        if image.path == path
        or (image.file.file_set and path.resolve() in image.file.file_set.paths(image.path))
    )


def _with_folders(images: Sequence[InputImage], depth: int) -> list[InputImage]:
    """Add the column `folder`, if images differ in the folders above their last `depth` names."""
    above = [image.path.absolute().parts[:-depth] for image in images]
    if len(set(above)) < 2:
        return list(images)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*above, strict=False))))
    return [
        replace(image, columns={"folder": "/".join(parts[shared:])} | image.columns)
        for image, parts in zip(images, above, strict=True)
    ]


def _by_pattern(
    images: Sequence[InputImage], pattern: Pattern, notes: list[str]
) -> list[InputImage]:
    values = {image.path: pattern.match(image.path.absolute()) for image in images}
    fitting = {path: own for path, own in values.items() if own is not None}
    others = ["/".join(x.absolute().parts[-pattern.depth :]) for x in values if x not in fitting]
    if not fitting:
        raise TopoTraceError(f"No file fits {pattern.text}. There are: {some_names(others, 3)}.")
    if others:
        notes.append(f"These do not fit the pattern, and are left out: {some_names(others)}.")
    is_joined = not set(JOINING).isdisjoint(pattern.fields)
    sets: dict[object, dict[Place, InputImage]] = defaultdict(dict)
    for image in _with_folders([x for x in images if x.path in fitting], pattern.depth):
        own = fitting[image.path]
        columns = {name: own[name] for name in own if name not in JOINING} | image.columns
        key = (image.series, *columns.items()) if is_joined else image
        place = tuple(_plain_number(own.get(field, "")) for field in JOINING)
        if other := sets[key].get(place):
            raise TopoTraceError(
                f"By {pattern.text}, {other.path.name} and {image.path.name} are the same part of "
                "one image. Put a name in braces, such as {field}, where their names differ."
            )
        name = pattern.joined_name(image.path.absolute(), own) if is_joined else None
        sets[key][place] = replace(image, columns=columns, name=name)
    if not is_joined:
        return [image for files in sets.values() for image in files.values()]
    channels = _in_order(place[-1] for files in sets.values() for place in files)
    joined = [_join(files, channels) for files in sets.values()]
    shared = {image.file: image.file for image in joined}  # series share their files' digests
    joined = [replace(image, file=shared[image.file]) for image in joined]
    if broken := [x.path.name for x in joined if x.file.file_set and x.file.file_set.fault]:
        notes.append(f"The images of these files lack others, and will fail: {some_names(broken)}.")
    numbers = [str(number) for number in range(1, len(channels) + 1)]
    if channels != numbers and all(map(str.isdecimal, channels)):
        notes.append(f"The files' channels {', '.join(channels)} count as {', '.join(numbers)}.")
    return joined


def _plain_number(text: str) -> str:
    return str(int(text)) if text.isdecimal() else text


def _in_order(values: Iterable[str]) -> list[str]:
    return sorted(set(values), key=lambda value: (natural_order(value), value))


def _join(files: dict[Place, InputImage], channels: list[str]) -> InputImage:
    """Make one image of some files. It needs every channel of the run, or numbers would shift."""
    frames, slices = (_in_order(place[axis] for place in files) for axis in (0, 1))
    places = list(product(frames, slices, channels))
    present = [files[place] for place in places if place in files]
    lacking = [_describe(place) for place in places if place not in files]
    lacking += _gaps("frame", frames) + _gaps("slice", slices)
    folder = present[0].path.resolve().parent
    is_numbered = all(map(str.isdecimal, channels))
    file_set = FileSet(
        tuple(Path(os.path.relpath(x.path.resolve(), folder)).as_posix() for x in present),
        len(frames),
        len(slices),
        tuple("" if is_numbered else name for name in channels if name),
        f"it has no file for {some_names(lacking, 3)}." if lacking else "",
    )
    return replace(present[0], file=Input(present[0].path, file_set=file_set))


def _describe(place: Place) -> str:
    return " of ".join(
        f"{noun} {x}" for noun, x in zip(_NOUNS[::-1], place[::-1], strict=True) if x
    )


def _gaps(noun: str, values: list[str]) -> list[str]:
    """Name the first plane missing from each gap, where planes are not evenly numbered."""
    pairs = list(pairwise(int(value) for value in values if value))
    step = min((after - before for before, after in pairs), default=0)
    return [f"{noun} {before + step}" for before, after in pairs if after - before > step]


def _with_map(images: list[InputImage], path: Path, notes: list[str]) -> list[InputImage]:
    """Add a map's columns. Its rows are found by `image`, or else by the columns that both have."""
    rows = read_plate_map(path)
    headings = list(rows[0]) if rows else []
    known = {name.casefold(): name for image in images for name in image.columns}
    known["image"] = "image"
    keys = {x: known[x.casefold()] for x in headings if x.casefold() in known}
    if not keys:
        raise TopoTraceError(
            f"{path.name} needs one of the columns {', '.join(known.values())}, and has "
            f"{some_names(headings) or 'none'}. A pattern with {{well}} gives images their wells."
        )
    added = {x: f"map_{x}" if is_own_column(x) else x for x in headings if x not in keys}
    by_key: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        key = tuple(_comparable(name, row[heading]) for heading, name in keys.items())
        columns = {name: row[heading] for heading, name in added.items()}
        if by_key.setdefault(key, columns) != columns:
            twice = " ".join(row[heading] for heading in keys)
            raise TopoTraceError(f"{path.name} has two different rows for {twice or 'no well'}.")
    mapped, lacking = [], []
    for image in images:
        own = image.columns | {"image": (image.name or without_suffix(image.path.name))}
        own["image"] += image.ending
        key = tuple(_comparable(name, own.get(name, "")) for name in keys.values())
        if key not in by_key:
            lacking.append(" ".join(own.get(name, "") for name in keys.values()))
        blank = dict.fromkeys(added.values(), "")
        mapped.append(replace(image, columns=image.columns | by_key.get(key, blank)))
    if lacking:
        words = f"{path.name} has no row for {some_names(_in_order(lacking))}."
        if len(lacking) == len(images):
            raise TopoTraceError(words)
        notes.append(words)
    return mapped


def _comparable(column: str, value: str) -> str:
    value = well_name(value) if column == "well" else without_suffix(value)
    return _plain_number(value).casefold()
