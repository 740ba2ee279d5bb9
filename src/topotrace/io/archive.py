"""One zip file of JSON and arrays. Nothing in it is ever a pickle."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.errors import FileError
from topotrace.io.files import PathLike, replacing

MAX_UNPACKED_BYTES = 4_000_000_000
Arrays = Mapping[str, np.ndarray]


def write_archive(path: PathLike, wrapped: dict[str, Any], arrays: Arrays) -> None:
    """Write what `Format.wrap` gave, and the arrays that it names."""
    with (
        replacing(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("header.json", json.dumps(wrapped, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return an archive's JSON, which is for `Format.unwrap`, and its arrays."""
    with opened_zip(Path(path)) as archive:
        wrapped = json.loads(archive.read("header.json"))
        arrays = {}
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = np.load(member, allow_pickle=False)
    return wrapped, arrays


def opened_zip(path: Path) -> zipfile.ZipFile:
    """Open a zip file, unless it would unpack to more than the limit."""
    archive = zipfile.ZipFile(path)
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        archive.close()
        raise FileError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB."
        )
    return archive
