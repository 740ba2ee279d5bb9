"""Recognising an input by its contents, wherever it has been moved."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from topotrace.batch.ownership import digest_of
from topotrace.errors import FileError
from topotrace.io.file_sets import FileSet
from topotrace.io.files import reading
from topotrace.io.images import (
    ImageFile,
    format_2_names,
    open_format_2_image,
    open_image,
    series_names,
)
from topotrace.io.plate_maps import well_name
from topotrace.io.readers import is_image, is_zarr
from topotrace.io.sources import files_of

_BLOCKS, _BLOCK_BYTES = 128, 65_536  # a sample reads no more of a file than this
_SAMPLED_FILES = 16  # of a folder of chunks


@dataclass(frozen=True)
class Identity:
    """What a record remembers of its input."""

    sample: str  # a digest of parts spread over the input, which is quick however large that is
    stamp: str  # a digest of sizes and times
    whole: str  # a digest of every byte


@dataclass(frozen=True)
class Input:
    """An image's files, or its folder. Each digest is made once, when it is needed."""

    path: Path
    is_alone: bool = False  # whether to leave out the other files of its set
    file_set: FileSet | None = None  # the files that a pattern joins, of which this is the first

    @cached_property
    def stamps(self) -> list[tuple[int, int]]:
        with reading(self.path):
            paths = sorted(self.path.rglob("*")) if self._is_store else self._files
            return [(path.stat().st_size, path.stat().st_mtime_ns) for path in paths]

    @cached_property
    def stamp(self) -> str:
        return _digest(self.stamps)

    @cached_property
    def sample(self) -> str:
        files, content = self._files, hashlib.sha256()
        if joined := self.file_set:  # the same files make another image along other axes
            content.update(_digest([joined.frames, joined.slices, joined.channels]).encode())
        with reading(self.path):
            for path in files[:: len(files) // _SAMPLED_FILES + 1]:
                size = path.stat().st_size
                content.update(str(size).encode())
                with path.open("rb") as file:
                    for start in range(0, size, max(size // _BLOCKS, _BLOCK_BYTES)):
                        file.seek(start)
                        content.update(file.read(_BLOCK_BYTES))
        return content.hexdigest()

    @cached_property
    def identity(self) -> Identity:
        stamp = self.stamp  # first, so that a change during the reading shows in the next run
        is_folder = self.path.is_dir() and not self.file_set
        # Only in a folder do names count, since a file may be renamed.
        parts = [
            (path.relative_to(self.path).as_posix() if is_folder else ".", digest_of(path))
            for path in self._files
        ]
        return Identity(self.sample, stamp, _digest(parts))

    def matches(self, known: Identity) -> bool:
        """Compare contents. All is read only if the sample agrees and the times do not."""
        return self.sample == known.sample and (
            self.stamp == known.stamp or self.identity.whole == known.whole
        )

    def matches_own_file(self, known: Identity) -> bool:
        """Compare as format 2 did, which knew only one file of a set."""
        is_set = self.path.is_file() and not self.file_set and len(self._files) > 1
        return is_set and Input(self.path, is_alone=True).matches(known)

    @property
    def _is_store(self) -> bool:
        """Whether all that is in the folder is the image. A folder of slices may hold more."""
        return self.path.is_dir() and is_image(self.path) and not self.file_set

    @cached_property
    def _files(self) -> list[Path]:
        if self.file_set:
            return [file for path in self.file_set.paths(self.path) for file in Input(path)._files]
        if not self._is_store:
            files = [self.path] if self.is_alone else files_of(self.path)
            return [file for file in files if not file.is_dir()]
        with reading(self.path):
            files = [path for path in self.path.rglob("*") if path.is_file()]
        # macOS adds files of its own, and Windows sorts paths without regard to case.
        own = [path for path in files if not path.name.startswith(("._", ".DS_Store"))]
        return sorted(own, key=Path.as_posix)


@dataclass(frozen=True)
class InputImage:
    """One of the images in an input. They share its digests."""

    file: Input
    series: str | None = None
    is_first: bool = True
    format_2_series: str | None = None  # its name in format 2, where that listed more series
    name: str | None = None  # if it is joined from several files, what their names share
    columns: dict[str, str] = field(default_factory=dict, compare=False)  # such as its well

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def ending(self) -> str:
        """What the image adds to its file's stem."""
        return "" if self.series is None else f"_{self.series}"

    def is_series(self, recorded: str | None) -> bool:
        """Tell whether a record means this series. One that names none means the first."""
        return (
            self.is_first if recorded is None else recorded in (self.series, self.format_2_series)
        )


def images_in(path: Path) -> list[InputImage]:
    """List an input's images. An unreadable one counts as one, and fails when its turn comes."""
    file = Input(path)
    try:
        names, earlier = series_names(path), format_2_names(path)
        wells = dict(zip(names, _wells_in(path), strict=False))
    except FileError:
        return [InputImage(file)]
    return [
        InputImage(file, name, name == names[0], earlier.get(name), columns=wells.get(name, {}))
        for name in names
    ]


def _wells_in(path: Path) -> list[dict[str, str]]:
    """Return the plate, well and field of each image, if the input is an OME-Zarr plate."""
    if not is_zarr(path):
        return []
    from topotrace.io.readers.zarr_stores import plate_places

    with reading(path):
        plate = path.name.removesuffix(".zip").removesuffix(".zarr").removesuffix(".ome")
        return [
            {"plate": plate, "well": well_name("".join(place[:2])), "field": place[-1]}
            for place in plate_places(path)
        ]


def open_recorded(
    path: Path,
    axes: str | None,
    series: str | None,
    as_format_2: bool = False,
    file_set: FileSet | None = None,
) -> ImageFile:
    """Open the image that a record means."""
    if file_set:
        return file_set.open(path, axes, series)
    if as_format_2 and (image := open_format_2_image(path, axes, series)):
        return image
    return open_image(path, axes, series or series_names(path)[0])


def _digest(facts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
