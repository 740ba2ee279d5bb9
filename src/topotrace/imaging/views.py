"""A source that stands in front of another."""

from collections.abc import Mapping

import numpy as np

from topotrace.curves.calibration import Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.imaging.source import WHOLE, AxisTransform, ImageSource, PatientSpace


class SourceView(ImageSource):
    """This answers as its source does, but for what a subclass overrides."""

    def __init__(self, source: ImageSource) -> None:
        self.source = source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def axes(self) -> str:
        return self.source.axes

    @property
    def channels(self) -> tuple[str, ...]:
        return self.source.channels

    @property
    def rgb(self) -> bool:
        return self.source.rgb

    @property
    def scale(self) -> tuple[float, ...]:
        return self.source.scale

    @property
    def units(self) -> tuple[str, ...]:
        return self.source.units

    @property
    def inverted(self) -> bool:
        return self.source.inverted

    @property
    def patient_space(self) -> PatientSpace | None:
        return self.source.patient_space

    @property
    def transforms(self) -> Mapping[str, AxisTransform]:
        return self.source.transforms

    @property
    def significant_bits(self) -> int | None:
        return self.source.significant_bits

    @property
    def given_white(self) -> float | None:
        return self.source.given_white

    @property
    def frame_times(self) -> tuple[float, ...]:
        return self.source.frame_times

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        return self.source.read(plane, window)

    def calibration(self, plane: Plane) -> Calibration:
        return self.source.calibration(plane)

    def fingerprint(self) -> str:
        return self.source.fingerprint()
