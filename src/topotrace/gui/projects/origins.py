"""Where a layer's pixels came from, and reading them from there again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import npe2
import numpy as np

from topotrace.errors import FileError
from topotrace.gui.canvas.file_layers import READER, channel_levels
from topotrace.imaging.fingerprint import fingerprint, has_fingerprint
from topotrace.imaging.layout import MAX_CHANNELS
from topotrace.imaging.source import PatientSpace
from topotrace.io.files import reading
from topotrace.io.images import ImageFile, open_format_2_images, open_images
from topotrace.workspace.project import Origin

NAPARI = "napari"


@dataclass(frozen=True)
class Pixels:
    """An image as a reader gives it."""

    levels: list[Any]  # finest first
    name: str | None = None
    patient_space: PatientSpace | None = None

    @property
    def data(self) -> Any:
        return self.levels if len(self.levels) > 1 else self.levels[0]


def checked_origin(claimed: Origin, pixels: Any) -> tuple[Origin, bool]:
    """Return the origin with a fingerprint, and whether it was seen to give these pixels again.

    This is for workers. Another plugin's reader may open dialogs, so it is not tried there.
    """
    origin = replace(claimed, fingerprint=fingerprint(pixels))
    if origin.files and origin.reader in (NAPARI, READER, None):
        for files in dict.fromkeys([origin.files, _stack_from(origin.files[0], pixels.shape[0])]):
            tried = replace(origin, files=files)
            try:
                if matching(tried, read_again(tried, pixels.shape)):
                    return tried, True
            except FileError:
                continue
    return origin, False


def read_again(origin: Origin, shape: tuple[int, ...]) -> list[Pixels]:
    """Return every image or channel in the files that has this shape, a colour axis aside."""
    with reading(origin.files[0]):
        if origin.reader == READER:
            files = [
                file
                for file in _every_reading(origin.files[0])
                if file.shape == shape[: len(file.shape)]
            ]
            return [
                Pixels(levels, patient_space=file.patient_space)
                for file in files
                for levels in channel_levels(file)
            ]
        paths = [str(path) for path in origin.files]
        layers = npe2.read(paths, stack=len(paths) > 1, plugin_name=origin.reader or NAPARI)
        return [each for layer in layers for each in _of_shape(layer, shape, origin.files[0].stem)]


def _every_reading(path: Path) -> list[ImageFile]:
    """Open a file's images as they are read today, and as a project of format 2 knows them."""
    try:
        images = open_images(path)
    except FileError:
        if earlier := open_format_2_images(path):
            return earlier
        raise
    return [*images, *open_format_2_images(path)]


def is_whole_file(path: Path, expected: str) -> bool:
    """Say whether all that napari's own reader gives for a file has this fingerprint."""
    with reading(path):
        data = npe2.read([str(path)], stack=False, plugin_name=NAPARI)[0][0]
        return has_fingerprint(data[0] if isinstance(data, list) else data, expected)


def matching(origin: Origin, found: list[Pixels]) -> Pixels | None:
    """Return the one with the origin's fingerprint."""
    with reading(origin.files[0]):
        wanted = origin.fingerprint or ""
        return next((each for each in found if has_fingerprint(each.levels[0], wanted)), None)


def _of_shape(layer: tuple[Any, ...], shape: tuple[int, ...], stem: str) -> Iterator[Pixels]:
    """`layer` is what a reader gives: the data, then perhaps options and a kind of layer."""
    data = layer[0]
    options = layer[1] if len(layer) > 1 else {}
    kind = layer[2] if len(layer) > 2 else None
    if kind not in ("image", None) or data is None:
        return
    levels = list(data) if isinstance(data, list | tuple) else [data]
    whole, name = tuple(levels[0].shape), options.get("name")
    if whole == shape or (whole[:-1] == shape and whole[-1] in (3, 4)):
        yield Pixels(levels, name if isinstance(name, str) else None)
    for axis, size in enumerate(whole):
        if whole[:axis] + whole[axis + 1 :] == shape and size <= MAX_CHANNELS:
            for channel in range(size):
                where = (*[np.s_[:]] * axis, channel)
                name = f"{stem} [{channel}]" if channel else stem  # as napari names them
                yield Pixels([level[where] for level in levels], name)


def _stack_from(first: Path, count: int) -> tuple[Path, ...]:
    """Guess the files of a stack. napari remembers only the first."""

    def natural(path: Path) -> list[Any]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]

    files = sorted(first.parent.glob(f"*{first.suffix}"), key=natural)
    following = files[files.index(first) :][:count] if first in files else []
    return tuple(following) if len(following) == count else (first,)
