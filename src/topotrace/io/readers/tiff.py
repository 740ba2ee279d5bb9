"""The series and pixels of TIFF files, from plain ones to slides."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from topotrace.io.readers.stored import LAZY_FROM, Series, Stored, by_position, is_opacity, lazily
from topotrace.io.readers.tiff_metadata import Metadata

# A slide's label and overview are no specimen, and may show a patient's name.
_SLIDE_EXTRAS = ("label", "macro", "thumbnail", "overview", "map", "probability")
_POSITIONS = "RPM"
_APPENDED = "N"  # an axis of pages that were written as images, so that they are not channels
_SIGNED_OFFSET = -32768  # ImageJ stores signed 16-bit values as unsigned ones, less this


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List a file's series. Like pages that were appended one by one are a single stack."""
    with TiffFile(path) as file:
        metadata = Metadata(file)
        numbered = list(enumerate(file.series))
        kept = [pair for pair in numbered if not _is_preview(file, pair[1])] or numbered
        lazy = sum(series.nbytes for _, series in kept) >= LAZY_FROM
        found = []
        for number, series in kept:
            whole = Series(series.name, partial(_load, series, number, metadata, lazy))
            found += by_position(
                whole, dict(zip(series.axes, series.shape, strict=True)), _POSITIONS
            )
        kinds = {
            (each.name, each.shape, each.dtype, each.axes, *metadata.steps(number).values())
            for number, each in kept
        }
        are_pages = kept and kept[0][1].axes in ("YX", "YXS", "SYX") and not file.is_ome
        if len(found) > 1 and len(kinds) == 1 and are_pages:
            found = [Series("", partial(_stacked, found))]
        yield found


def _is_preview(file: TiffFile, series: TiffPageSeries) -> bool:
    name = series.name.lower().removesuffix(" image")
    is_extra = name in _SLIDE_EXTRAS and not file.is_shaped and series is not file.series[0]
    return is_extra or (series.keyframe.is_reduced and series is not file.series[0])


def _stacked(pages: Sequence[Series]) -> Stored:
    loaded = [page.load() for page in pages]
    data = np.stack([lazily(page.data) for page in loaded])
    return replace(loaded[0], data=data, axes=_APPENDED + loaded[0].axes, coarser=())


def _load(series: TiffPageSeries, number: int, metadata: Metadata, lazy: bool) -> Stored:
    page, axes = series.keyframe, series.axes
    data, *coarser = (_pixels(series, level, lazy) for level in range(len(series.levels)))
    samples = data.shape[axes.index("S")] if "S" in axes else 1
    alpha = samples in (2, 4) and any(page.extrasamples)
    if alpha:
        alpha = is_opacity(np.moveaxis(data, axes.index("S"), 0)[-1])
    stored = Stored(
        data,
        axes.replace("E", "C"),  # wavelengths
        metadata.steps(number),
        # tifffile decodes YCbCr to RGB.
        rgb=page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and samples - alpha == 3,
        alpha=alpha,
        palette=None if metadata.imagej else _palette(series),
        channel_names=metadata.channel_names(number),
        coarser=coarser,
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
