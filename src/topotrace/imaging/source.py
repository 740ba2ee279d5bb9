"""An image as its file or its layers describe it. Nothing here is guessed from its values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topotrace.curves.calibration import Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window

WHOLE: Window = np.s_[:, :]


class AxisTransform(NamedTuple):
    """An index along an axis lies at `index * scale + translation`, as in OME-Zarr."""

    scale: float
    translation: float
    unit: str | None


@dataclass(frozen=True, eq=False)
class PatientSpace:
    """Where a scan's voxels lie in the patient, which its labels need in order to lie on it.

    These are NIfTI's two affines, from (column, row, slice) to (right, anterior, superior).
    Programs differ in which one they prefer. A code of 1 means the scanner's coordinates.
    """

    sform: np.ndarray
    qform: np.ndarray
    sform_code: int = 1
    qform_code: int = 1
    unit: str = "mm"


class ImageSource(ABC):
    """One image, be it a file or several layers, whose pixels are read only when asked for."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The size along each axis. Channels are not among the axes."""

    @property
    @abstractmethod
    def axes(self) -> str:
        """A letter for each axis of `shape`: T, Z, Y, X, or Q where nothing says what it is."""

    @property
    @abstractmethod
    def channels(self) -> tuple[str, ...]:
        """The name of each channel."""

    @property
    @abstractmethod
    def rgb(self) -> bool:
        """Whether the channels are the red, green and blue of a colour picture."""

    @property
    @abstractmethod
    def scale(self) -> tuple[float, ...]:
        """The step along each axis of `shape`, in `units`. It is 1 where nothing says."""

    @property
    @abstractmethod
    def units(self) -> tuple[str, ...]:
        """The unit of each step, as in "micrometer" or "second", or "pixel" where nothing says."""

    @property
    def inverted(self) -> bool:
        """Whether the file asks for its least value to be shown as white."""
        return False

    @property
    def patient_space(self) -> PatientSpace | None:
        """Where a scan lies in the patient, if its file says."""
        return None

    @property
    def transforms(self) -> Mapping[str, AxisTransform]:
        """Where other viewers place the image, by the letter of each axis for which it is known."""
        return {}

    @property
    def significant_bits(self) -> int | None:
        """How many bits of each value the camera filled, if the file says."""
        return None

    @property
    def given_white(self) -> float | None:
        """The value of white that a user gave, for the densities of stains."""
        return None

    @property
    def frame_times(self) -> tuple[float, ...]:
        """The time of each frame since the first, in the unit of T, if it was recorded."""
        return ()

    def planes(self) -> list[Plane]:
        """List the planes that span the last two axes, in the order that they are stored."""
        return [Plane.at(position) for position in np.ndindex(self.shape[:-2])]

    @abstractmethod
    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        """Return a window of a plane as (rows, columns, channels). This may wait for a disk."""

    @abstractmethod
    def calibration(self, plane: Plane) -> Calibration:
        """Return the size of the plane's pixels."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Return a digest of the pixels, which differs if they do."""


class PlaneReader:
    """A plane that acts as an array, but reads only the windows that it is indexed with."""

    def __init__(self, source: ImageSource, plane: Plane) -> None:
        self.source = source
        self.plane = plane
        self.shape = plane.shape_in(source.shape)

    def __getitem__(self, window: Window) -> np.ndarray:
        return self.source.read(self.plane, window)
