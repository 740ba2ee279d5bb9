"""NIfTI files, in the order of their voxels. Nothing is turned to match the anatomy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from topotrace.imaging.source import PatientSpace
from topotrace.io.readers.stored import LAZY_FROM, Series, Stored, lazy_array
from topotrace.io.readers.units import step_of, step_without_unit

_AXES = "XYZTCNN"


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List the file as one series."""
    yield [Series("", partial(_load, path))]


def _load(path: Path) -> Stored:
    image: Any = nibabel.load(path, mmap=False, keep_file_open=True)
    return replace(_voxels(image), patient_space=_patient_space(image))


def _patient_space(image: Any) -> PatientSpace:
    (sform, sform_code), (qform, qform_code) = image.get_sform(True), image.get_qform(True)
    return PatientSpace(
        sform if sform_code else image.affine,
        qform if qform_code else image.header.get_base_affine(),
        sform_code,
        qform_code,
        image.header.get_xyzt_units()[0],
    )


def _voxels(image: Any) -> Stored:
    voxels, shape = image.dataobj, image.shape
    axes = _AXES[: len(shape)]
    length, time = image.header.get_xyzt_units()
    sizes = zip(axes, image.header.get_zooms(), strict=True)
    steps = {
        axis: step_of(size, time if axis == "T" else length) or step_without_unit(size)
        for axis, size in sizes
    }
    if voxels.dtype.names:
        colours = structured_to_unstructured(np.asarray(voxels).T)
        return Stored(colours, axes[::-1] + "S", steps, rgb=True, alpha=colours.shape[-1] == 4)
    if np.prod(shape) * voxels.dtype.itemsize < LAZY_FROM:
        return Stored(np.asarray(voxels).T, axes[::-1], steps)
    dtype = voxels[(slice(1),) * len(shape)].dtype  # after the header's slope and intercept
    data = lazy_array(voxels.__getitem__, shape, (*shape[:2], *[1] * len(shape[2:])), dtype)
    return Stored(data.T, axes[::-1], steps)
