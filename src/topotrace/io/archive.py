"""One file of arrays and JSON, with a kind and a format version. Nothing in it is ever a pickle."""

import json
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.errors import FileError
from topotrace.io.files import PathLike, replacing

MAX_UNPACKED_BYTES = 4_000_000_000
Arrays = Mapping[str, np.ndarray]


def write_archive(
    path: PathLike, kind: str, format_version: int, facts: Any, arrays: Arrays
) -> None:
    header = {
        "kind": kind,
        "format": format_version,
        "topotrace": version("topotrace"),
        kind: facts,
    }
    with (
        replacing(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("header.json", json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: Path, kind: str, newest: int) -> tuple[Any, dict[str, np.ndarray]]:
    with opened_zip(path) as archive:
        header = json.loads(archive.read("header.json"))
        check_header(path, header, kind, newest)
        arrays = {}
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    arrays[name.removesuffix(".npy")] = np.load(member, allow_pickle=False)
    return header[kind], arrays


def opened_zip(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        archive.close()
        raise FileError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB."
        )
    return archive


def check_header(path: Path, header: Mapping[str, Any], kind: str, newest: int) -> None:
    if header.get("kind") != kind:
        raise FileError(f"{path} is not a TopoTrace {kind}.")
    if int(header["format"]) > newest:
        raise FileError(
            f"{path} has format {header['format']}, from a newer TopoTrace; this one reads up to "
            f"{newest}. Upgrade to open it."
        )
