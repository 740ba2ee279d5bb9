"""Leica's LIF files."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import liffile
import numpy as np
from scipy.spatial import KDTree

from topotrace.curves.calibration import Step
from topotrace.errors import FileError
from topotrace.io.readers.stored import LAZY_FROM, Series, Stored, by_position
from topotrace.io.readers.units import step_of, step_of_metres, step_of_times

_CHANNELS = ("C", "λ", "Λ")  # detectors, and the wavelengths of emission and of excitation
_POSITION = "M"
_TOUCHING = 1.01  # fields; tiles that are no further apart belong to one picture


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List each image of a project, and each position in one, as a series."""
    lazy = path.stat().st_size >= LAZY_FROM
    with liffile.LifFile(path) as file:
        found = []
        for image in file.images:
            if not _is_tile_scan(image):
                found += _positions(image, lazy)
            elif not any(_is_merged_from(other, image) for other in file.images):
                found.append(Series(image.path, partial(_refuse_tiles, path, image.path)))
        yield found


@contextmanager
def open_format_2_series(path: Path) -> Iterator[list[Series]]:
    """List each tile of a tile scan as a series too."""
    lazy = path.stat().st_size >= LAZY_FROM
    with liffile.LifFile(path) as file:
        yield [series for image in file.images for series in _positions(image, lazy)]


def _positions(image: Any, lazy: bool) -> list[Series]:
    whole = Series(image.path, partial(_load, image, lazy))
    return by_position(whole, image.sizes, _POSITION, partial(_recorded_step, image))


def _is_tile_scan(image: Any) -> bool:
    """Tell whether an image has several positions that are not known to lie apart."""
    count = image.sizes.get(_POSITION, 1)
    if count == 1:
        return False
    tiles = image.xml_element.findall('./Data/Image/Attachment[@Name="TileScanInfo"]/Tile')
    sides = [np.ptp(image.coords[axis]) for axis in "YX" if axis in image.coords]
    if len(tiles) != count or not sides:
        return True
    places = [[float(tile.get(name, 0)) for name in ("PosY", "PosX")] for tile in tiles]
    distances, _ = KDTree(places).query(places, k=[2], p=np.inf)
    pixels = max(image.sizes.get(axis, 2) for axis in "YX")
    return bool(np.min(distances) <= _TOUCHING * max(sides) * pixels / (pixels - 1))


def _is_merged_from(image: Any, tiles: Any) -> bool:
    return bool(image.path.startswith((f"{tiles.path}_Merged", f"{tiles.path}_Merging")))


def _refuse_tiles(path: Path, name: str) -> Stored:
    raise FileError(
        f"{path} holds the tile scan {name}, whose tiles are not joined, so objects on their edges "
        "would count twice. Join them with Mosaic Merge in LAS X, and save the project."
    )


def _recorded_step(image: Any, position: Mapping[str, int]) -> Step | None:
    """Return when a position's frames began, if each plane has a time stamp."""
    sizes = {name: size for name, size in image.sizes.items() if name not in set("YXS")}
    stamps = image.timestamps if "T" in sizes else None
    if stamps is None or len(stamps) != math.prod(sizes.values()):
        return None
    seconds = ((stamps - stamps[0]) / np.timedelta64(1, "s")).reshape(*sizes.values())
    own = seconds[tuple(position.get(name, slice(None)) for name in sizes)]
    time_axis = [name for name in sizes if name not in position].index("T")
    return step_of_times(np.moveaxis(own, time_axis, 0).reshape(sizes["T"], -1).min(axis=1))


def _dye_names(image: Any) -> list[str]:
    """Name each channel by its own dye, or else by that of the detector that was on for it."""
    channels = image.xml_element.findall("./Data/Image/ImageDescription/Channels/*")
    channels.sort(key=lambda channel: int(channel.get("BytesInc", 0)))
    dyes = [channel.findtext("ChannelProperty[Key='DyeName']/Value", "") for channel in channels]
    hardware = image.xml_element.find('./Data/Image/Attachment[@Name="HardwareSetting"]')
    if not any(dyes) and hardware is not None:
        setting = "ATLConfocalSettingDefinition"
        scans = hardware.findall(f".//LDM_Block_Sequential_List/{setting}")
        dyes = []
        for scan in scans or hardware.findall(setting):
            bands = scan.findall("Spectro/*") or hardware.findall(f"{setting}/Spectro/*")
            by_detector = {band.get("Channel"): band.get("DyeName", "") for band in bands}
            active = scan.findall("DetectorList/Detector[@IsActive='1']")
            dyes += [by_detector.get(detector.get("Channel"), "") for detector in active]
    if not any(dyes) or len(dyes) != len(channels) or "S" in image.sizes:
        return []
    return [dye.removeprefix("Leica/") for dye in dyes]


def _load(image: Any, lazy: bool) -> Stored:
    letters = [
        "C" if name.startswith(_CHANNELS) else name if name in set("TZYXSM") else "N"
        for name in image.sizes
    ]
    if "Y" not in letters and "Z" in letters:  # a section along the optical axis
        letters[letters.index("Z")] = "Y"
    steps = {}
    for name, letter in zip(image.sizes, letters, strict=True):
        if letter in "TZYX" and len(places := image.coords.get(name, ())) > 1:
            size = places[1] - places[0]
            steps[letter] = step_of(size, "second") if letter == "T" else step_of_metres(size)
    steps["T"] = _recorded_step(image, {}) or steps.get("T")
    data = image.asarray(out="memmap" if lazy else None)
    return Stored(
        data,
        "".join(letters),
        steps,
        rgb=image.sizes.get("S") == 3,
        channel_names=_dye_names(image),
    )
