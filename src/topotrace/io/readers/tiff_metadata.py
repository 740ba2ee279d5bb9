"""What TIFF files say of their axes and channels, in the plain, ImageJ, OME and slide dialects."""

import re
from typing import Any
from xml.etree import ElementTree

import tifffile

from topotrace.curves.calibration import Step
from topotrace.io.readers.tiff_sets import ome_images
from topotrace.io.readers.units import in_seconds, step_of, step_of_metres, step_of_times

_FINEST_PRINT = 1e-3  # centimetres; a larger pixel is a printer's, not a microscope's
_MICROMETRES_PER_CM = 1e4
_MM_PLANE = "MicroManagerMetadata"  # the tag that describes one plane


class Metadata:
    """One file's descriptions, each parsed once. Series are given by their number."""

    def __init__(self, file: tifffile.TiffFile) -> None:
        self._file = file
        self.imagej: dict[str, Any] = file.imagej_metadata or {}
        self._ome: list[ElementTree.Element] = []
        if file.series and file.series[0].kind in ("ome", "mmstack"):
            images = ome_images(file)  # tifffile has no series for one whose files are missing
            self._ome = [pixels for pixels, files in images if all(x.is_file() for x in files)]
        self._micro_manager = (file.micromanager_metadata or {}).get("Summary") or {}
        self._metamorph = (file.metaseries_metadata or {}).get("PlaneInfo") or {}

    def channel_names(self, number: int) -> list[str]:
        """Return the names of the channels, some of which may be empty."""
        if self._file.is_mmstack and (names := self._micro_manager.get("ChNames")):
            return list(names)
        if self._file.series[number].kind == "qpi":
            pages = [page.aspage() for page in self._file.series[number].pages if page]
            return [ElementTree.fromstring(x.description).findtext("Name", "") for x in pages]
        if lsm := self._file.lsm_metadata:
            return list((lsm.get("ChannelColors") or {}).get("ColorNames", ()))
        if self._metamorph:
            return [self._metamorph.get("_IllumSetting_", "")]
        channels = self._ome[number].findall("{*}Channel") if self._ome else []
        return [channel.get("Name", "") for channel in channels]

    def significant_bits(self, number: int) -> int | None:
        """Return how many bits of each value an OME file says that the camera filled."""
        bits = self._ome[number].get("SignificantBits", "") if self._ome else ""
        return int(bits) if bits.isdecimal() else None

    def steps(self, number: int) -> dict[str, Step | None]:
        """Return the step along each axis. Dots per inch describe a print, so they are ignored."""
        if self._ome:
            return _ome_steps(self._ome[number])
        page = self._file.series[number].keyframe
        across, down = (1 / dots if dots else 1.0 for dots in page.get_resolution())
        if self._micro_manager:
            return _micro_manager_steps(self._micro_manager, page.tags.valueof(_MM_PLANE) or {})
        if self._metamorph:
            return _metaseries_steps(self._metamorph)
        if (stk := self._file.stk_metadata) and stk.get("SpatialCalibration"):
            sizes = {"Z": stk.get("ZDistance", [0])[0]}
            sizes |= {axis: stk.get(f"{axis}Calibration") for axis in "YX"}
            return {
                axis: step_of(size, stk.get("CalibrationUnits")) for axis, size in sizes.items()
            }
        if self.imagej:
            # ImageJ's rule for Micro-Manager's files, which give dots per centimetre beside "um".
            if (
                page.resolutionunit == tifffile.RESUNIT.CENTIMETER
                and self.imagej.get("unit") == "um"
            ):
                across, down = _MICROMETRES_PER_CM * across, _MICROMETRES_PER_CM * down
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
    steps = {
        axis: step_of(pixels.get(name), pixels.get(f"{name}Unit", unit))
        for axis, (name, unit) in fields.items()
    }
    return steps | {"T": _ome_recorded_step(pixels) or steps["T"]}


def _ome_recorded_step(pixels: ElementTree.Element) -> Step | None:
    """Return the times at which the frames began, if the planes give one for each."""
    starts: dict[int, float] = {}
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        frame = int(plane.get("TheT", 0))
        time = in_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
        starts[frame] = min(time, starts.get(frame, time))
    if len(starts) != int(pixels.get("SizeT", 1)):
        return None
    return step_of_times([starts[frame] for frame in sorted(starts)])


def _micro_manager_steps(summary: dict[str, Any], plane: dict[str, Any]) -> dict[str, Step | None]:
    """A run that was cut off has no OME-XML. An objective without a calibration has size 0."""
    size = step_of(plane.get("PixelSizeUm") or summary.get("PixelSize_um"), "micrometer")
    return {
        "T": step_of(summary.get("Interval_ms"), "millisecond"),
        "Z": step_of(summary.get("z-step_um"), "micrometer"),
        "Y": size,
        "X": size,
    }


def _metaseries_steps(plane: dict[str, Any]) -> dict[str, Step | None]:
    if not plane.get("spatial-calibration-state"):
        return {}
    unit = plane.get("spatial-calibration-units")
    return {axis: step_of(plane.get(f"spatial-calibration-{axis.lower()}"), unit) for axis in "YX"}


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
