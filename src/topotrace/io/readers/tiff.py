"""The series and pixels of TIFF files, from plain ones to slides."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPageSeries

from topotrace.errors import FileError
from topotrace.io.readers import tiff_sets
from topotrace.io.readers.stored import LAZY_FROM, Series, Stored, by_position, is_opacity, lazily
from topotrace.io.readers.tiff_metadata import Metadata
from topotrace.io.readers.tiff_previews import previews

_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
_POSITIONS = "RPM"
_APPENDED = "N"  # an axis of pages that were written as images, so that they are not channels
_SIGNED_OFFSET = -32768  # ImageJ stores signed 16-bit values as unsigned ones, less this


def companions(path: Path) -> list[Path]:
    return tiff_sets.set_files(path)


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List a file's series. Like pages that were appended one by one are a single stack."""
    with tiff_sets.open_set(path) as file:
        absent = [each.name for each in tiff_sets.files_of_absent_images(file)]
        metadata, left_out = Metadata(file), previews(file)
        kept = [pair for pair in enumerate(file.series) if pair[0] not in left_out]
        if left_out and not kept:
            raise FileError(f"{path} holds only a slide's label or overview.")
        lazy = sum(series.nbytes for _, series in kept) >= LAZY_FROM
        found, lacking = [], []
        for number, series in kept:
            whole = Series(series.name, partial(_load, series, number, metadata, lazy))
            for part in _positions(path, whole, series):
                if part.is_missing:
                    lacking.append(f"the file of {part.label.strip()}")
                else:
                    found.append(part)
        kinds = {
            (each.name, each.shape, each.dtype, each.axes, *metadata.steps(number).values())
            for number, each in kept
        }
        are_pages = kept and kept[0][1].axes in ("YX", "YXS", "SYX") and not file.is_ome
        if len(found) > 1 and len(kinds) == 1 and are_pages:
            found = [Series("", partial(_stacked, found))]
        if missing := absent or lacking:
            found.append(Series("", partial(_refuse, path, missing), is_missing=True))
        yield found


def _positions(path: Path, whole: Series, series: TiffPageSeries) -> Iterator[Series]:
    """Split a series by position. Each gives only planes that its files hold."""
    sizes = dict(zip(series.axes, series.shape, strict=True))
    split = [index for index, axis in enumerate(series.axes) if axis in _POSITIONS]
    axes = "".join(axis for axis in series.axes if axis not in _POSITIONS)
    planes = np.moveaxis(tiff_sets.stored_planes(series), split, range(len(split)))
    planes = planes.reshape(-1, *planes.shape[len(split) :])
    for part, held in zip(by_position(whole, sizes, _POSITIONS), planes, strict=True):
        load = partial(_held, path, part, held, axes)
        yield Series(part.label, load, is_missing=not held.any())


def _held(path: Path, part: Series, planes: np.ndarray, axes: str) -> Stored:
    count = tiff_sets.whole_frames(str(path), planes, axes)
    stored = part.load()
    if count is None:
        return stored
    planned = planes.shape[axes.index("T")]
    warnings.warn(f"{path.name} holds only {count} of its {planned} frames.", stacklevel=1)
    first = (*[slice(None)] * stored.axes.index("T"), slice(count))
    return stored.changed(lambda level: level[first])


def _refuse(path: Path, missing: Sequence[str]) -> NoReturn:
    raise tiff_sets.missing_error(path, missing)


def _stacked(pages: Sequence[Series]) -> Stored:
    loaded = [page.load() for page in pages]
    data = np.stack([lazily(page.data) for page in loaded])
    return replace(loaded[0], data=data, axes=_APPENDED + loaded[0].axes, coarser=())


def _load(series: TiffPageSeries, number: int, metadata: Metadata, lazy: bool) -> Stored:
    page, axes = series.keyframe, series.axes
    becomes_rgb = page.compression in _JPEG and page.axes.endswith("S") and not page.extrasamples
    if page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel > 1 and not becomes_rgb:
        raise ValueError("its colours are YCbCr, which is read only from JPEG. Save it as RGB")
    data, *coarser = (_pixels(series, level, lazy) for level in range(len(series.levels)))
    samples = data.shape[axes.index("S")] if "S" in axes else 1
    alpha = samples in (2, 4) and any(page.extrasamples)
    if alpha:
        alpha = is_opacity(np.moveaxis(data, axes.index("S"), 0)[-1])
    stored = Stored(
        data,
        axes.replace("E", "C"),  # wavelengths
        metadata.steps(number),
        rgb=page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and samples - alpha == 3,
        alpha=alpha,
        palette=None if metadata.imagej else _palette(series),
        channel_names=metadata.channel_names(number),
        coarser=coarser,
        significant_bits=metadata.significant_bits(number),
    )
    if metadata.imagej.get("cf") == 0:  # ImageJ's straight line from stored values to real ones
        offset, slope = metadata.imagej.get("c0", 0), metadata.imagej.get("c1", 1)
        return stored.changed(partial(_calibrated, offset, slope))
    return stored


def _pixels(series: TiffPageSeries, level: int, lazy: bool) -> Any:
    part, file = series.levels[level], series.parent
    if not lazy:
        return part.asarray()
    if file and part.dataoffset is not None and not part.is_multifile:
        dtype = part.dtype.newbyteorder(file.byteorder)
        return np.memmap(file.filehandle.path, dtype, "r", part.dataoffset, part.shape)
    import dask.array

    return dask.array.from_zarr(series.aszarr(level=level))


def _calibrated(offset: float, slope: float, data: Any) -> Any:
    values = lazily(data).astype(np.float32) * slope + offset
    return values.astype(np.int16) if (offset, slope) == (_SIGNED_OFFSET, 1) else values


def _palette(series: TiffPageSeries) -> np.ndarray | None:
    """Return the colours that values index, unless those are a ramp that only tints intensities."""
    if series.keyframe.photometric != PHOTOMETRIC.PALETTE:
        return None
    colours = np.asarray(series.keyframe.colormap).T
    rises = np.diff(colours.astype(int), axis=0)
    if (rises >= 0).all() or (rises < 0).all():
        return None
    # The standard asks for 16 bits, but some writers give 8.
    return (colours >> 8 if colours.max() > np.iinfo(np.uint8).max else colours).astype(np.uint8)
