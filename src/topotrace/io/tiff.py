"""What TIFF files say about their pixels, in the plain, ImageJ and OME dialects."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from topotrace.curves.calibration import PIXELS, Calibration

_LAZY_FROM = 100_000_000  # bytes
_MICROMETRES = ("um", "µm", "μm", "micron", "microns", "\\u00b5m")


def _is_palette(tiff: tifffile.TiffFile) -> bool:
    """ImageJ's palettes only tint intensities, which we want as they are."""
    return (
        tiff.series[0].keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE and not tiff.is_imagej
    )


def tiff_axes(tiff: tifffile.TiffFile, as_colours: bool) -> str:
    return tiff.series[0].axes + "S" * (as_colours and _is_palette(tiff))


def tiff_pixels(tiff: tifffile.TiffFile, as_colours: bool) -> Any:
    """A large file is read only where it is indexed."""
    series, path = tiff.series[0], tiff.filehandle.path
    if series.nbytes < _LAZY_FROM:
        data = series.asarray()
    elif series.dataoffset is not None:
        data = tifffile.memmap(path, mode="r")
    else:
        import dask.array

        data = dask.array.from_zarr(tifffile.imread(path, aszarr=True, level=0))
    if as_colours and _is_palette(tiff):
        return np.asarray(series.keyframe.colormap).T[np.asarray(data)]
    return data


def tiff_calibration(tiff: tifffile.TiffFile) -> Calibration:
    """Dots per inch describe a print, not the specimen, so they are ignored."""
    page = tiff.series[0].keyframe
    across, down = (1 / dots if dots else 1.0 for dots in page.get_resolution())
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata or "").find(".//{*}Pixels")
        if pixels is not None and (width := pixels.get("PhysicalSizeX")):
            height = pixels.get("PhysicalSizeY", width)
            return _calibration(float(height), float(width), pixels.get("PhysicalSizeXUnit", "µm"))
    elif unit := (tiff.imagej_metadata or {}).get("unit"):
        return _calibration(down, across, unit)
    elif page.resolutionunit == tifffile.RESUNIT.CENTIMETER and across < 1e-3:
        return _calibration(1e4 * down, 1e4 * across, "µm")
    return PIXELS


def _calibration(height: float, width: float, unit: str) -> Calibration:
    return Calibration((height, width), "micrometer" if unit.lower() in _MICROMETRES else unit)
