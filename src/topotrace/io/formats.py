"""Numbered file formats, and the steps that bring an old file up to date."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

Migration = Callable[[Any], Any]


@dataclass(frozen=True)
class Format:
    """One kind of TopoTrace's own files.

    The first migration turns the JSON of format 1 into that of format 2, and so on. Adding one is
    therefore what raises the format's number.
    """

    kind: str
    migrations: Sequence[Migration] = ()

    @property
    def number(self) -> int:
        return len(self.migrations) + 1

    def wrap(self, content: Any) -> dict[str, Any]:
        """Return the content under a header that gives its kind, its format and our version."""
        header = {"kind": self.kind, "format": self.number, "topotrace": version("topotrace")}
        return header | {self.kind: content}

    def unwrap(self, wrapped: Mapping[str, Any]) -> Any:
        """Return the content of what any version's `wrap` made, in today's format."""
        if wrapped.get("kind") != self.kind:
            raise ValueError(f"it is not a TopoTrace {self.kind}")
        number = int(wrapped["format"])
        if not 1 <= number <= self.number:
            raise ValueError(
                f"it has format {number}, and this TopoTrace reads up to {self.number}. "
                "Upgrade to open it"
            )
        content = wrapped[self.kind]
        for migrate in self.migrations[number - 1 :]:
            content = migrate(content)
        return content
