"""What the report needs and the records lack: thumbnails, and how the last run went."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from topotrace.batch.ownership import HIDDEN
from topotrace.io.drawings import read_thumbnail
from topotrace.io.file_types import FILE_TYPES
from topotrace.io.files import reading, replacing, writing

# The folders of an absolute path, whose names may hold spaces.
_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:)?[\\/]+(?:(?:[^\\/:']|[:'](?!\s))+[\\/]+)+""")


@dataclass
class LastRun:
    """The job of the latest run, and the images that it gave no result."""

    failures: list[tuple[str, str]] = field(default_factory=list)  # each one's name, and why
    unreached: int = 0
    job: dict[str, Any] = field(default_factory=dict)  # its provenance; unknown before format 3
    # The results whose images are gone or have changed, each with the reason.
    outdated: dict[str, str] = field(default_factory=dict)


def without_folders(words: str) -> str:
    """Shorten each path in a message to its last name, for a file that may be passed on."""
    return _FOLDERS.sub("", words)


class ReportNotes:
    """The notes lie in a results folder's hidden folder."""

    def __init__(self, folder: Path) -> None:
        self._thumbnails = folder / HIDDEN / "report" / "thumbnails"
        self._last_run = folder / HIDDEN / "report" / "last run.json"

    def keep_thumbnail(self, stem: str, files: Iterable[Path]) -> None:
        """Take the thumbnail from the overlay among a result's files. Without one, it has none."""
        path = self._thumbnails / f"{stem}.base64"
        with writing(path):
            path.unlink(missing_ok=True)
        for file in files:
            if file.name == stem + FILE_TYPES["overlay"].ending:
                with reading(file):
                    thumbnail = read_thumbnail(file)
                with replacing(path) as partial:
                    partial.write_text(thumbnail, "ascii")

    def thumbnail(self, stem: str) -> str | None:
        """Return a result's thumbnail as a JPEG in base 64."""
        try:
            return (self._thumbnails / f"{stem}.base64").read_text("ascii")
        except (OSError, ValueError):
            return None

    def keep_last_run(self, run: LastRun) -> None:
        with replacing(self._last_run) as partial:
            partial.write_text(json.dumps(asdict(run)), "utf-8")

    def last_run(self) -> LastRun:
        try:
            return LastRun(**json.loads(self._last_run.read_bytes()))
        except (OSError, ValueError, TypeError):  # the next run writes it anew
            return LastRun()
