"""Sources that stand in front of another."""

from collections.abc import Mapping

import numpy as np

from topotrace.curves.calibration import Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.imaging.source import WHOLE, AxisTransform, ImageSource, PatientSpace

_MARGIN = 128  # pixels kept round a tile, for the objects that reach out of it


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


class BufferedSource(SourceView):
    """This keeps the tile that was read last, so that it is not unpacked for each object anew."""

    def __init__(self, source: ImageSource, side: int) -> None:
        super().__init__(source)
        self._side = side
        self._plane: Plane | None = None
        self._low = self._high = np.zeros(2, int)
        self._pixels = np.empty(0)

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        shape = plane.shape_in(self.shape)
        low, high, steps = np.transpose(list(map(slice.indices, window, shape)))
        if (steps != 1).any() or (high <= low).any():
            return self.source.read(plane, window)
        if plane != self._plane or (low < self._low).any() or (high > self._high).any():
            corner = (low + high) // 2 // self._side * self._side
            self._low = np.maximum(np.minimum(corner - _MARGIN, low), 0)
            self._high = np.minimum(np.maximum(corner + self._side + _MARGIN, high), shape)
            self._pixels = self.source.read(plane, _window(self._low, self._high))
            self._plane = plane
        return self._pixels[_window(low - self._low, high - self._low)]


def _window(low: np.ndarray, high: np.ndarray) -> Window:
    return np.s_[int(low[0]) : int(high[0]), int(low[1]) : int(high[1])]
