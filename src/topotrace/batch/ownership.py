"""A run replaces or deletes only a file that it wrote and that nobody has changed since."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from topotrace.errors import FileError
from topotrace.io.files import reading, replacing, writing

HIDDEN = ".topotrace"
_WAIT_SECONDS = 600  # for another process to move its files in, or to write a long table


class FilesKept(FileError):
    """Files are in the way that may hold somebody's work."""


def digest_of(path: Path) -> str | None:
    """Name a file by its contents, or return None if it is not there."""
    with reading(path):
        if not path.exists():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path, name: str = "write", wait: float = _WAIT_SECONDS) -> Iterator[None]:
    """Hold one of a folder's locks. The system frees it however the process ends."""
    with ExitStack() as held:
        with writing(folder):
            (folder / HIDDEN).mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(folder / HIDDEN / f"{name}.lock", timeout=wait))
            except Timeout:
                raise FileError(
                    f"Another run is writing to {folder}. Wait for it to end, or choose another "
                    "folder for the results."
                ) from None
        yield


@contextmanager
def drafting(folder: Path, prefix: str = "draft-") -> Iterator[Path]:
    """Give a hidden place on the folder's disk, where files are made before they are moved in."""
    with writing(folder):
        # On Windows, files made in one of tempfile's folders stay private when they are moved.
        drafts = folder / HIDDEN / f"{prefix}{uuid.uuid4().hex[:8]}"
        drafts.mkdir(parents=True)
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


@dataclass(frozen=True)
class Ledger:
    """The digests of the files that one owner, such as an image's result, put in a folder.

    Whoever changes it holds the folder's lock.
    """

    folder: Path
    owner: str

    @property
    def _path(self) -> Path:
        return self.folder / HIDDEN / "written" / f"{self.owner}.json"

    def entries(self) -> dict[str, list[str]]:
        """Return the digests that count as the owner's, by the name of their file."""
        try:
            return json.loads(self._path.read_bytes())
        except (OSError, ValueError):  # without a ledger, every file is kept as somebody else's
            return {}

    def foreign(self, names: Iterable[str]) -> list[str]:
        """List those of the files that exist and are not as the owner left them."""
        entries = self.entries()
        return [
            name
            for name in names
            if digest_of(self.folder / name) not in (None, *entries.get(name, ()))
        ]

    def require_own(self, names: Iterable[str]) -> None:
        """Raise if any of the files exists and is not as the owner left it."""
        if foreign := self.foreign(names):
            raise FilesKept(self.why_kept(foreign))

    def why_kept(self, names: Sequence[str]) -> str:
        """Return the sentences that tell a user why these files were not replaced."""
        it = "it" if len(names) == 1 else "them"
        return (
            f"Kept {', '.join(names)} in {self.folder}: something else wrote or changed {it}. "
            f"To go on, move {it} away or choose another folder for the results."
        )

    def claim(self, digests: Mapping[str, str]) -> None:
        """Count these contents as the owner's too."""
        entries = self.entries()
        for name, digest in digests.items():
            entries[name] = sorted({*entries.get(name, ()), digest})
        self._write(entries)

    def move_in(self, drafts: Sequence[Path]) -> dict[str, str]:
        """Put drafts in place of the owner's files, and return their digests.

        Nothing is moved if a foreign file is in the way.
        """
        digests = {draft.name: digest_of(draft) or "" for draft in drafts}
        self.require_own(digests)
        # Claimed first, so that after a crash both the old and the new files are the owner's.
        self.claim(digests)
        for draft in drafts:
            with writing(self.folder / draft.name):
                draft.replace(self.folder / draft.name)
        outdated = {Path(name).name for name in self.entries()} - set(digests)
        for name in outdated - set(self.foreign(outdated)):
            with writing(self.folder / name):
                (self.folder / name).unlink(missing_ok=True)
        self._write({name: [digest] for name, digest in digests.items()})
        return digests

    def _write(self, entries: Mapping[str, list[str]]) -> None:
        with replacing(self._path) as partial:
            partial.write_text(json.dumps(entries), "utf-8")
