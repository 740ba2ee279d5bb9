"""What TIFF files say about their pixels, in the plain, ImageJ and OME dialects."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from topotrace.curves.calibration import PIXELS, Calibration

_LAZY_FROM = 100_000_000  # bytes
_FINEST_PRINT = 1e-3  # centimetres; a larger pixel is a printer's, not a microscope's
_MICROMETRES_PER_CM = 1e4
_MICROMETRES = ("um", "µm", "μm", "micron", "microns", "\\u00b5m")


def _is_palette(tiff: tifffile.TiffFile) -> bool:
    """Tell whether values are indices of colours. ImageJ's palettes only tint intensities."""
    return (
        tiff.series[0].keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE and not tiff.is_imagej
    )


def is_colour(tiff: tifffile.TiffFile) -> bool:
    """Tell whether the file calls its samples colours. tifffile decodes YCbCr to RGB."""
    colours = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    return tiff.series[0].keyframe.photometric in colours or _is_palette(tiff)


def axes_of(tiff: tifffile.TiffFile, as_colours: bool) -> str:
    """Return the axes of what `read_pixels` gives."""
    axes = tiff.series[0].axes
    return axes + "S" if as_colours and _is_palette(tiff) else axes


def channel_names_of(tiff: tifffile.TiffFile) -> list[str]:
    """Return the names of an OME file's channels, some of which may be empty."""
    pixels = _ome_pixels(tiff)
    if pixels is None:
        return []
    return [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]


def read_pixels(tiff: tifffile.TiffFile, as_colours: bool) -> Any:
    """Return the first series. A large one is read only where it is indexed."""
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


def calibration_of(tiff: tifffile.TiffFile) -> Calibration:
    """Return the size of a pixel. Dots per inch describe a print, so they are ignored."""
    page = tiff.series[0].keyframe
    across, down = (1 / dots if dots else 1.0 for dots in page.get_resolution())
    if tiff.is_ome:
        pixels = _ome_pixels(tiff)
        if pixels is not None and (width := pixels.get("PhysicalSizeX")):
            height = pixels.get("PhysicalSizeY", width)
            return _calibration(float(height), float(width), pixels.get("PhysicalSizeXUnit", "µm"))
    elif unit := (tiff.imagej_metadata or {}).get("unit"):
        return _calibration(down, across, unit)
    elif page.resolutionunit == tifffile.RESUNIT.CENTIMETER and across < _FINEST_PRINT:
        return _calibration(_MICROMETRES_PER_CM * down, _MICROMETRES_PER_CM * across, "µm")
    return PIXELS


def _ome_pixels(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    if not tiff.is_ome:
        return None
    return ElementTree.fromstring(tiff.ome_metadata or "").find(".//{*}Pixels")


def _calibration(height: float, width: float, unit: str) -> Calibration:
    return Calibration((height, width), "micrometer" if unit.lower() in _MICROMETRES else unit)
