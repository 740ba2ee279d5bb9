"""What TIFF files say of their axes and channels, in the plain, ImageJ, OME and slide dialects."""

import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from topotrace.io.readers.units import Step, step_of, step_of_metres

_FINEST_PRINT = 1e-3  # centimetres; a larger pixel is a printer's, not a microscope's
_MICROMETRES_PER_CM = 1e4


class Metadata:
    """One file's descriptions, each parsed once. Series are given by their number."""

    def __init__(self, file: tifffile.TiffFile) -> None:
        self._file = file
        self.imagej: dict[str, Any] = file.imagej_metadata or {}
        self._ome: list[ElementTree.Element] = []
        if file.series and file.series[0].kind == "ome":
            images = ElementTree.fromstring(file.ome_metadata or "").findall(".//{*}Pixels")
            self._ome = [pixels for pixels in images if pixels.find("{*}TiffData") is not None]

    def channel_names(self, number: int) -> list[str]:
        """Return the names of an OME file's channels, some of which may be empty."""
        channels = self._ome[number].findall("{*}Channel") if self._ome else []
        return [channel.get("Name", "") for channel in channels]

    def steps(self, number: int) -> dict[str, Step | None]:
        """Return the step along each axis. Dots per inch describe a print, so they are ignored."""
        if self._ome:
            return _ome_steps(self._ome[number])
        page = self._file.series[number].keyframe
        across, down = (1 / dots if dots else 1.0 for dots in page.get_resolution())
        if self.imagej:
            return _imagej_steps(self.imagej, across, down)
        if page.is_svs and (size := re.search(r"\|\s*MPP\s*=\s*([\d.]+)", page.description)):
            return dict.fromkeys("YX", step_of(size[1], "micrometer"))
        if lsm := self._file.lsm_metadata:
            steps = {axis: step_of_metres(lsm[f"VoxelSize{axis}"]) for axis in "ZYX"}
            return steps | {"T": step_of(lsm.get("TimeIntervall"), "second")}
        if page.resolutionunit == tifffile.RESUNIT.CENTIMETER and across < _FINEST_PRINT:
            sizes = {"Y": _MICROMETRES_PER_CM * down, "X": _MICROMETRES_PER_CM * across}
            return {axis: step_of(size, "micrometer") for axis, size in sizes.items()}
        return {}


def _ome_steps(pixels: ElementTree.Element) -> dict[str, Step | None]:
    fields = {axis: (f"PhysicalSize{axis}", "µm") for axis in "ZYX"} | {"T": ("TimeIncrement", "s")}
    return {
        axis: step_of(pixels.get(name), pixels.get(f"{name}Unit", unit))
        for axis, (name, unit) in fields.items()
    }


def _imagej_steps(about: dict[str, Any], across: float, down: float) -> dict[str, Step | None]:
    def unit(key: str, default: str) -> str:
        """ImageJ writes letters beyond ASCII as Java's escapes."""
        return re.sub(
            r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), str(about.get(key, default))
        )

    length = unit("unit", "")
    return {
        "T": step_of(about.get("finterval"), unit("tunit", "second")),
        "Z": step_of(about.get("spacing", 1), unit("zunit", length)),
        "Y": step_of(down, unit("yunit", length)),
        "X": step_of(across, length),
    }
