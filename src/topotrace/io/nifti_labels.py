"""Labels as NIfTI, which lie on their scan in 3D Slicer, ITK-SNAP and FSL."""

import gzip
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from topotrace.curves.region import Region
from topotrace.imaging.source import ImageSource
from topotrace.io.label_images import LabelPlanes
from topotrace.io.objects import Contents

_TIME_UNITS = {"second": "sec", "millisecond": "msec", "microsecond": "usec"}


def is_scan(source: ImageSource, _: Sequence[Region]) -> bool:
    """Tell whether an image has a place in a patient."""
    return source.patient_space is not None


def write_nifti_labels(path: Path, contents: Contents) -> None:
    """Write the ids on the scan's own grid, a plane at a time."""
    import nibabel

    source = contents.source
    assert source is not None and source.patient_space is not None
    space, shape = source.patient_space, contents.shape
    # Unnamed axes keep the order of the scan, whatever the user has called them.
    planes = LabelPlanes(replace(contents, axes="YX".rjust(len(shape), "Q")))
    header: Any = nibabel.Nifti1Header()
    header.set_data_shape(shape[::-1])
    header.set_data_dtype(planes.dtype)
    header.set_intent("label")
    header.set_qform(space.qform, space.qform_code)
    header.set_sform(space.sform, space.sform_code)
    time_unit = _TIME_UNITS.get(source.units[-4]) if len(shape) > 3 else None
    header.set_xyzt_units(space.unit, time_unit)
    if time_unit:
        header["pixdim"][4] = source.scale[-4]
    # With no name and no time in it, the same labels give the same bytes.
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 3, raw, mtime=0) as file:
        header.write_to(file)
        for _, plane in planes.tiles((shape[-2], shape[-1])):
            file.write(plane.tobytes())
