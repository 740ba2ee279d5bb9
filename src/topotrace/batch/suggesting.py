"""Suggesting a pattern from the names of an experiment's files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

from topotrace.batch.experiment import arrange
from topotrace.batch.inputs import InputImage
from topotrace.batch.patterns import JOINING, Pattern, without_suffix
from topotrace.errors import TopoTraceError

_WELL = re.compile(r"[A-P](0?[1-9]|1\d|2[0-4])")
_NUMBERED = re.compile(r"([A-Za-z]+)(\d+)")
_STAIN = re.compile(
    r"dapi|hoechst|e?[gyrc]fp|fitc|tritc|cy[357]|mcherry|txred|texasred|phalloidin|dic|brightfield",
    re.IGNORECASE,
)
_FIELD_OF_PREFIX = {
    **dict.fromkeys(["w", "ch", "channel"], "channel"),
    **dict.fromkeys(["z", "slice"], "z"),
    **dict.fromkeys(["t", "frame"], "t"),
    **dict.fromkeys(["s", "f", "site", "field", "fov", "pos", "xy"], "field"),
    **dict.fromkeys(["rep", "replicate"], "replicate"),
    **{word: word for word in ("well", "plate", "day", "mouse")},
}
_MAX_CHANNELS = 8
_MIN_PLANES = 3


def suggest_for(images: Sequence[InputImage], earlier: str | None = None) -> str | None:
    """Keep an earlier pattern that fits all the images, or else suggest one."""
    paths = list(dict.fromkeys(image.path.absolute() for image in images))
    for text in filter(None, [earlier, suggest_pattern(paths)]):
        with suppress(TopoTraceError):
            pattern = Pattern(text)
            if all(pattern.match(path) is not None for path in paths):
                _open_first(arrange(images, text).images)
                return text
    return suggest_pattern(paths, may_join=False)


def _open_first(images: Sequence[InputImage]) -> None:
    """Raise if the first whole set of files cannot be joined, or if no set is whole."""
    joined = [(image, image.file.file_set) for image in images if image.file.file_set]
    if joined:
        image, file_set = min(joined, key=lambda pair: bool(pair[1].fault))
        file_set.open(image.path, series=image.series)


def suggest_pattern(paths: Sequence[PurePath], may_join: bool = True) -> str | None:
    """Return a pattern that fits all the paths, or None if their names show nothing of use.

    With `may_join` false, the parts that look like channels, slices or frames become columns.
    """
    levels = list(zip(*(reversed(path.parts) for path in paths), strict=False))
    while levels and len(set(levels[-1])) == 1:
        levels.pop()
    if not levels or len({len(path.parts) for path in paths}) > 1:
        return None
    names, *folders = levels
    fields = _Fields(may_join)
    parts = [fields.describe(level, is_folder=True) for level in reversed(folders)]
    stems = [without_suffix(name) for name in names]
    suffixes = {name[len(stem) :].lower() for name, stem in zip(names, stems, strict=True)}
    parts.append(fields.describe_names(stems) + (suffixes.pop() if len(suffixes) == 1 else ""))
    if not fields.has_meaning:
        return None
    try:
        pattern = Pattern("/".join(parts))
    except TopoTraceError:  # the names themselves hold braces
        return None
    return pattern.text if all(pattern.match(path) is not None for path in paths) else None


class _Fields:
    """This names the parts of a path that vary, each with a field of its own."""

    def __init__(self, may_join: bool) -> None:
        self._may_join = may_join
        self._used: list[str] = []

    @property
    def has_meaning(self) -> bool:
        return any(not name.startswith("part") for name in self._used)

    def describe_names(self, stems: Sequence[str]) -> str:
        """Describe names word by word. Where they differ in length, their ends are compared."""
        words = [re.findall(r"[_\-. ]+|[^_\-. ]+", stem) for stem in stems]
        count = min(map(len, words))
        if any(len(each) > count for each in words):
            start = [len(each) - count + 1 for each in words]
            words = [["".join(x[:n]), *x[n:]] for x, n in zip(words, start, strict=True)]
        return "".join(self.describe(values) for values in zip(*words, strict=True))

    def describe(self, values: Sequence[str], is_folder: bool = False) -> str:
        """Describe one part of all the paths, by its text if that never varies."""
        distinct = set(values)
        if len(distinct) == 1:
            return values[0]
        numbered = [found for found in map(_NUMBERED.fullmatch, distinct) if found]
        prefixes = {found[1] for found in numbered} if len(numbered) == len(distinct) else set()
        prefix = prefixes.pop() if len(prefixes) == 1 else ""
        if all(map(_WELL.fullmatch, distinct)) and "well" not in self._used:
            return self._field("well")
        if name := _FIELD_OF_PREFIX.get(prefix.lower()):
            numbers = sorted({int(found[2]) for found in numbered})
            if name in JOINING and not (self._may_join and _can_join(name, numbers)):
                name = {"t": "timepoint", "z": "section", "channel": "part"}[name]
            return prefix + self._field(name)
        if all(map(_STAIN.fullmatch, distinct)):
            return self._field("channel" if self._may_join else "stain")
        is_repeated_word = len(distinct) < len(values) and all(map(str.isalpha, distinct))
        if "condition" not in self._used and (is_folder or is_repeated_word):
            return self._field("condition")
        return self._field("sample" if is_folder else "part")

    def _field(self, name: str) -> str:
        self._used.append(name)
        count = self._used.count(name)
        return f"{{{name}{count if count > 1 else ''}}}"


def _can_join(field: str, numbers: list[int]) -> bool:
    """Tell channels and planes from, say, the hours t0, t24 and t48 of different specimens."""
    if field == "channel":
        return numbers[-1] <= _MAX_CHANNELS
    return len(numbers) >= _MIN_PLANES and numbers[-1] - numbers[0] == len(numbers) - 1
