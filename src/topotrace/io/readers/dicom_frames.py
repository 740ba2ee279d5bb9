"""What a DICOM header says of one frame: where it lies, when it was taken, and its pixels' size."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.valuerep import DT

_ULTRASOUND_PICTURE = 1  # the spatial format of a region that is no trace or spectrum
_ULTRASOUND_CENTIMETRES = 3
_MM_PER_CM = 10
_MS_PER_SECOND = 1000


@dataclass(frozen=True)
class Frame:
    """One plane of a file. Lengths are in millimetres, and times in milliseconds."""

    path: Path
    header: Any
    index: int = 0

    def group(self, name: str) -> Any:
        """Return the part of the header that holds some facts. Enhanced files nest them."""
        for key, item in (("PerFrame", self.index), ("Shared", 0)):
            groups = self.header.get(f"{key}FunctionalGroupsSequence")
            if groups and (found := groups[item].get(f"{name}Sequence")):
                return found[0]
        return self.header

    @cached_property
    def directions(self) -> np.ndarray | None:
        """The unit vectors along a row, down a column and out of the plane, one in each row."""
        cosines = self.group("PlaneOrientation").get("ImageOrientationPatient")
        if not cosines:
            return None
        across, down = np.array(cosines, float).reshape(2, 3)
        normal = np.cross(across, down)
        return np.array([across, down, normal]) if normal.any() else None

    @cached_property
    def position(self) -> np.ndarray | None:
        """The centre of the first pixel in the patient's coordinates, if the frame has its own."""
        corner = self.group("PlanePosition").get("ImagePositionPatient")
        if not corner or self.directions is None:
            return None
        position = np.array(corner, float)
        if frame_count(self.header) == 1 or "PerFrameFunctionalGroupsSequence" in self.header:
            return position
        if offsets := self.header.get("GridFrameOffsetVector"):  # of a dose map
            return np.asarray(position + (offsets[self.index] - offsets[0]) * self.directions[2])
        return None

    @cached_property
    def pixel_size(self) -> tuple[float, float] | None:
        """The height and width of a pixel in the patient."""
        header = self.header
        stated = self.group("PixelMeasures").get("PixelSpacing")
        at_detector = self.group("FramePixelDataProperties").get("ImagerPixelSpacing")
        is_calibrated = stated and (
            stated != at_detector or header.get("PixelSpacingCalibrationType")
        )
        if at_detector and not is_calibrated:
            factor = _magnification(header)
            return at_detector[0] / factor, at_detector[1] / factor
        return (float(stated[0]), float(stated[1])) if stated else _ultrasound_pixel_size(header)

    @property
    def nominal_z_step(self) -> float | None:
        """The step that the header states, for frames whose positions do not give one."""
        sizes = self.group("PixelMeasures")
        step = sizes.get("SpacingBetweenSlices") or sizes.get("SliceThickness")
        return abs(float(step)) if step else None

    @property
    def time_point(self) -> int | None:
        """The number of the time point that the frame belongs to."""
        number = self.group("FrameContent").get("TemporalPositionIndex")
        number = number or self.header.get("TemporalPositionIdentifier")
        return int(number) if number else None

    @property
    def trigger_time(self) -> float | None:
        """The time since the heartbeat or other trigger."""
        delay = self.group("CardiacSynchronization").get("NominalCardiacTriggerDelayTime")
        delay = self.header.get("TriggerTime") if delay is None else delay
        return None if delay is None else float(delay)

    @property
    def clock_time(self) -> float | None:
        """The time of acquisition."""
        header = self.header
        text = self.group("FrameContent").get("FrameAcquisitionDateTime")
        text = text or header.get("AcquisitionDateTime")
        if not text and header.get("AcquisitionTime"):
            text = f"{header.get('AcquisitionDate') or '20000101'}{header.AcquisitionTime}"
        if not text:
            return None
        return float(_MS_PER_SECOND * (DT(text).replace(tzinfo=None) - DT("2000")).total_seconds())

    @property
    def contrast(self) -> tuple[Any, ...]:
        """What tells apart pictures of one place and time: echoes, phase maps, diffusion."""
        kind = self.group("MRImageFrameType")
        echo = self.group("MREcho")
        return (
            str(kind.get("FrameType") or kind.get("ImageType")),
            echo.get("EffectiveEchoTime") or str(echo.get("EchoNumbers")),
            self.group("MRDiffusion").get("DiffusionBValue"),
        )


def frame_count(header: Any) -> int:
    """Return how many frames a file holds."""
    return int(header.get("NumberOfFrames") or 1)


def _magnification(header: Any) -> float:
    """Return how much larger than the patient a radiograph is at its detector (PS3.3 10.7.1)."""
    if factor := header.get("EstimatedRadiographicMagnificationFactor"):
        return float(factor)
    detector, patient = (header.get(f"DistanceSourceTo{end}") for end in ("Detector", "Patient"))
    return float(detector / patient) if detector and patient else 1.0


def _ultrasound_pixel_size(header: Any) -> tuple[float, float] | None:
    """Return the size that all of a screen's pictures share, if they do (PS3.3 C.8.5.5)."""
    sizes = {
        (_MM_PER_CM * abs(region.PhysicalDeltaY), _MM_PER_CM * abs(region.PhysicalDeltaX))
        for region in header.get("SequenceOfUltrasoundRegions") or ()
        if region.get("RegionSpatialFormat") == _ULTRASOUND_PICTURE
        and region.get("PhysicalUnitsXDirection") == _ULTRASOUND_CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == _ULTRASOUND_CENTIMETRES
    }
    return sizes.pop() if len(sizes) == 1 else None
