"""DICOM files. Only pixels and their sizes are taken, so nothing about the patient goes further."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import pixels

from topotrace.io.readers.stored import Series, Stored, lazy_array
from topotrace.io.readers.units import Step, step_of


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List a file's frames as one series."""
    yield [Series("", partial(_load, path))]


def _load(path: Path) -> Stored:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    data = first = _frame(path, header, 0)
    rgb = first.ndim == 3
    axes = "YXS" if rgb else "YX"
    if (count := int(header.get("NumberOfFrames") or 1)) > 1:
        data = lazy_array(
            lambda slices: _frame(path, header, slices[0].start),
            (count, *first.shape),
            (1, *first.shape),
            first.dtype,
        )
        axes = ("T" if "FrameTime" in header or "FrameTimeVector" in header else "Z") + axes
    return Stored(data, axes, _steps(header), rgb=rgb)


def _frame(path: Path, header: Any, index: int) -> np.ndarray:
    """Read a frame in its modality's own units, which are Hounsfield's for CT."""
    values = pixels.pixel_array(path, index=index)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return pixels.apply_color_lut(values, header)
    if values.ndim == 3:
        return values
    return pixels.apply_modality_lut(values, _group(header, "PixelValueTransformation", index))


def _group(header: Any, name: str, index: int = 0) -> Any:
    """Return the part of a header that holds some facts of a frame. Enhanced files nest them."""
    for key, item in (("PerFrame", index), ("Shared", 0)):
        groups = header.get(f"{key}FunctionalGroupsSequence")
        if groups and (found := groups[item].get(f"{name}Sequence")):
            return found[0]
    return header


def _steps(header: Any) -> dict[str, Step | None]:
    sizes = _group(header, "PixelMeasures")
    down, across = sizes.get("PixelSpacing") or header.get("ImagerPixelSpacing") or (None, None)
    return {
        "T": step_of(header.get("FrameTime"), "millisecond"),
        "Z": step_of(sizes.get("SpacingBetweenSlices") or sizes.get("SliceThickness"), "mm"),
        "Y": step_of(down, "mm"),
        "X": step_of(across, "mm"),
    }
