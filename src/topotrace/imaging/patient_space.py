"""Where a scan's voxels lie in the patient, which its labels need in order to lie on it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class PatientSpace:
    """NIfTI's two affines, from (column, row, slice) to (right, anterior, superior).

    Programs differ in which one they prefer, so both are kept. A code of 1 means the scanner's
    coordinates.
    """

    sform: np.ndarray
    qform: np.ndarray
    sform_code: int = 1
    qform_code: int = 1
    unit: str = "mm"
