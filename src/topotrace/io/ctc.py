"""Tracks as the Cell Tracking Challenge's results, for export only, in one zip."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
import tifffile

from topotrace.curves.region import Region
from topotrace.errors import FileError
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import long_axes
from topotrace.io.label_images import LabelPlanes
from topotrace.io.objects import Contents

_MAX_LABEL = np.iinfo(np.uint16).max
_MIN_DIGITS = 3  # of the frame in a mask's name


@dataclass
class _Tracklet:
    """The frames in a row that show one object. The format calls that a track."""

    label: int
    first: int
    last: int
    parent: int = 0


def is_film(source: ImageSource, _: Sequence[Region]) -> bool:
    """Tell whether an image is a T or a TZ stack, which are all that the format holds."""
    return sorted(source.axes[axis] for axis in long_axes(source)) in (["T"], ["T", "Z"])


def write_ctc(path: Path, contents: Contents) -> None:
    """Write a 16-bit `maskTTT.tif` for each frame, and the tracks' lines in `res_track.txt`."""
    planes = LabelPlanes(contents)
    size = planes.shape[-2], planes.shape[-1]
    frames = planes.shape[planes.stack.index("T")]
    slices = int(np.prod(planes.shape[:-2])) // frames
    # The masks decide, since an outline may be too thin to hold any pixel.
    shown = [np.unique(tile[tile > 0]).tolist() for _, tile in planes.tiles(size)]
    frames_of = defaultdict(set)
    for page, ids in enumerate(shown):
        for label in ids:
            frames_of[label].add(page // slices)
    tracklets = _tracklets(
        frames_of, {each.label or 0: each.mother or 0 for each in contents.regions}
    )
    labels: dict[int, dict[int, int]] = defaultdict(dict)  # by frame, and then by id
    for label, own in tracklets.items():
        for tracklet in own:
            for frame in range(tracklet.first, tracklet.last + 1):
                labels[frame][label] = tracklet.label

    tiles = (tile for _, tile in planes.tiles(size))
    digits = max(_MIN_DIGITS, len(str(frames - 1)))
    lines = sorted((r.label, r.first, r.last, r.parent) for own in tracklets.values() for r in own)
    with ZipFile(path, "w") as archive:
        for frame in range(frames):
            shape = (slices, *size) if slices > 1 else size
            mask = _mask(islice(tiles, slices), shape, labels[frame])
            archive.writestr(ZipInfo(f"mask{frame:0{digits}}.tif"), mask)
        text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
        archive.writestr(ZipInfo("res_track.txt"), text)


def _tracklets(
    frames_of: Mapping[int, set[int]], mothers: Mapping[int, int]
) -> dict[int, list[_Tracklet]]:
    """Cut each object at its gaps. The first part keeps its id, and is the parent of the next."""
    free = count(max(mothers, default=0) + 1)
    tracklets: dict[int, list[_Tracklet]] = {}
    for label, frames in sorted(frames_of.items()):
        first, *later = sorted(frames)
        own = tracklets[label] = [_Tracklet(label, first, first)]
        for frame in later:
            if frame == own[-1].last + 1:
                own[-1].last = frame
            else:
                own.append(_Tracklet(next(free), frame, frame, own[-1].label))
    if next(free) - 1 > _MAX_LABEL:
        raise FileError(f"The Cell Tracking Challenge's format ends at label {_MAX_LABEL:,}.")
    for label, (tracklet, *_) in tracklets.items():
        earlier = [each for each in tracklets.get(mothers[label], []) if each.last < tracklet.first]
        tracklet.parent = earlier[-1].label if earlier else 0
    return tracklets


def _mask(tiles: Iterator[np.ndarray], shape: tuple[int, ...], labels: Mapping[int, int]) -> bytes:
    lookup = np.zeros(max(labels, default=0) + 1, np.uint16)
    lookup[list(labels)] = list(labels.values())
    file, pages = BytesIO(), (lookup[tile] for tile in tiles)
    tifffile.imwrite(
        file, pages, shape=shape, dtype=np.uint16, photometric="minisblack", compression="zlib"
    )
    return file.getvalue()
