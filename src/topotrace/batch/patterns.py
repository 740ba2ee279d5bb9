"""Patterns such as {condition}/{well}_w{channel}.tif, which say what files' names mean."""

import re
import unicodedata
from pathlib import PurePath

from topotrace.errors import TopoTraceError
from topotrace.io.readers import SUFFIXES
from topotrace.metrics.columns import is_own_column

JOINING = ("t", "z", "channel")  # these join files into one image, and are not columns
_PART = re.compile(r"(\{[^{}]*\}|\*+)")
_SUFFIX = re.compile(rf"(\.ome)?({'|'.join(map(re.escape, SUFFIXES))})$", re.IGNORECASE)
_WORD, _ANY_TEXT = r"[^/_\-. ]+", "[^/]+"


def without_suffix(name: str) -> str:
    """Return a name without the suffix of an image, such as .ome.tif."""
    return _SUFFIX.sub("", name)


def natural_order(text: str) -> list[str | int]:
    """Return a key that sorts 2 before 10."""
    return [int(x) if x.isdecimal() else x.casefold() for x in re.split(r"(\d+)", text)]


class Pattern:
    """A pattern describes the end of a path: a file's name, and any folders above it."""

    def __init__(self, text: str) -> None:
        self.text = unicodedata.normalize("NFC", text).strip().replace("\\", "/").removeprefix("./")
        self.depth = self.text.count("/") + 1
        self._has_suffix = without_suffix(self.text) != self.text or self.text.endswith(".*")
        self._parts = [_as_field(part) or part for part in _PART.split(self.text) if part]
        self.fields = list(dict.fromkeys(x[1:-1] for x in self._parts if _as_field(x)))
        self._check()
        # Single words are tried first, so that a field holds a separator only if it must.
        self._expressions = [self._compile(value) for value in (_WORD, _ANY_TEXT)]

    def match(self, path: PurePath) -> dict[str, str] | None:
        """Return the value of each field in a path, or None if the path does not fit."""
        end = unicodedata.normalize("NFC", "/".join(path.parts[-self.depth :]))
        end = end if self._has_suffix else without_suffix(end)
        for expression in self._expressions:
            if found := expression.fullmatch(end):
                return dict(zip(self.fields, found.groups(), strict=True))
        return None

    def joined_name(self, path: PurePath, values: dict[str, str]) -> str:
        """Name an image after a file, less the parts that join it: A01 for A01_w1.tif."""
        last = without_suffix("".join(self._parts).rpartition("/")[2]).removesuffix(".*")
        last = re.sub(r"[_\-. ]*[A-Za-z]*\{(t|z|channel)\}|\*", "", last)
        name = _PART.sub(lambda field: values[field[0][1:-1]], last).strip("_-. ")
        folders = [x for x in path.parts[:-1] if x not in map(values.get, JOINING)]
        return name or (folders[-1] if len(folders) > 1 else path.stem)

    def _check(self) -> None:
        for part, following in zip(self._parts, [*self._parts[1:], ""], strict=True):
            name = part[1:-1]
            if not _as_field(part):
                if "{" in part or "}" in part:
                    self._refuse("each { needs a } with a name between them, as in {well}")
            elif not name.isidentifier():
                self._refuse(f"{part} needs a name of letters, digits and _, as in {{well}}")
            elif name not in JOINING and is_own_column(name):
                self._refuse(f"the tables have a column {name} already. Give {part} another name")
            is_one_digit = part == "{channel}" and following.startswith("*")
            if _PART.fullmatch(part) and _PART.fullmatch(following) and not is_one_digit:
                self._refuse(f"nothing shows where {part} ends and {following} begins")

    def _refuse(self, reason: str) -> None:
        raise TopoTraceError(f"In the pattern {self.text}, {reason}.")

    def _compile(self, value: str) -> re.Pattern[str]:
        pieces = []
        for place, part in enumerate(self._parts):
            if not _as_field(part):
                pieces.append("[^/]*" if part.startswith("*") else re.escape(part))
            elif part in self._parts[:place]:
                pieces.append(f"(?P={part[1:-1]})")
            elif "".join(self._parts[place : place + 2]).startswith("{channel}*"):
                pieces.append(r"(?P<channel>\d)")
            else:
                own = r"\d+" if part in ("{t}", "{z}") else value
                pieces.append(f"(?P<{part[1:-1]}>{own})")
        return re.compile("".join(pieces), re.IGNORECASE)


def _as_field(part: str) -> str | None:
    """Return a field as it is best written, or None if the part is no field."""
    if not (part.startswith("{") and _PART.fullmatch(part)):
        return None
    name = part[1:-1].strip()
    return f"{{{name.lower() if name.lower() in (*JOINING, 'well') else name}}}"
