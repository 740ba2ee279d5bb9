"""A DICOM file, or a folder of slices. Nothing that names the patient goes further."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import pixels, uid

from topotrace.curves.calibration import Step
from topotrace.io.files import reading
from topotrace.io.readers import dicom_jpeg
from topotrace.io.readers.dicom_folders import series_in
from topotrace.io.readers.dicom_frames import Frame, frame_count
from topotrace.io.readers.dicom_stacks import Stack, in_stored_order, stack_of
from topotrace.io.readers.stored import Series, Stored, lazy_array
from topotrace.io.readers.units import step_of, step_of_times

dicom_jpeg.register()


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List a file's frames as one series, or each series of slices in a folder."""
    if path.is_dir():
        yield [Series(_label(frames[0]), partial(_load, frames)) for frames in series_in(path)]
    else:
        yield [Series("", partial(_load_file, path))]


@contextmanager
def open_format_2_series(path: Path) -> Iterator[list[Series]]:
    """List a file's frames as one series, in the order in which they are stored."""

    def load() -> Stored:
        frames = _frames_of(path)
        with suppress(ValueError):  # format 2 also took frames that are on no grid
            stack = stack_of(frames)
            is_in_order = all(frame.index == index for index, frame in enumerate(stack.frames))
            if is_in_order and len(stack.sizes) < 2:
                return _load_stack(stack)
        return _load_stack(in_stored_order(frames))

    def load_unscaled() -> Stored:
        return _load_stack(in_stored_order(_frames_of(path)), in_grays=False)

    yield [] if path.is_dir() else [Series("", load, load_unscaled=load_unscaled)]


def companions(path: Path) -> list[Path]:
    """List the slices that a folder stands for."""
    return [frame.path for frames in series_in(path) for frame in frames] if path.is_dir() else []


def _label(frame: Frame) -> str:
    # A series' description is free text, which may name the patient.
    number = frame.header.get("SeriesNumber")
    return "" if number is None else f"series{int(number)}"


def _load_file(path: Path) -> Stored:
    return _load(_frames_of(path))


def _frames_of(path: Path) -> list[Frame]:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise ValueError("it is a DICOM file without an image, such as a report or an index")
    return [Frame(path, header, index) for index in range(frame_count(header))]


def _load(frames: Sequence[Frame]) -> Stored:
    _require_plain_frames(frames[0].header)
    return _load_stack(stack_of(frames))


def _load_stack(stack: Stack, in_grays: bool = True) -> Stored:
    frames, header = stack.frames, stack.frames[0].header
    read = partial(_values, read_file=lru_cache(maxsize=1)(pydicom.dcmread), in_grays=in_grays)
    data = first = read(stack.frames[0])
    rgb = first.ndim == 3
    if counts := tuple(stack.sizes.values()):
        is_rescaled = any("RescaleSlope" in x.group("PixelValueTransformation") for x in frames)

        def read_plane(slices: tuple[slice, ...]) -> np.ndarray:
            position = [part.start for part in slices[: len(counts)]]
            return read(stack.frames[int(np.ravel_multi_index(position, counts))])

        data = lazy_array(
            read_plane,
            (*counts, *first.shape),
            (*[1] * len(counts), *first.shape),
            float if is_rescaled and not rgb else first.dtype,
        )
    height, width = frames[0].pixel_size or (None, None)
    steps = {
        "T": _time_step(stack.times),
        "Z": step_of(stack.z_step, "mm"),
        "Y": step_of(height, "mm"),
        "X": step_of(width, "mm"),
    }
    return Stored(
        data,
        "".join(stack.sizes) + ("YXS" if rgb else "YX"),
        steps,
        rgb=rgb,
        inverted=header.PhotometricInterpretation == "MONOCHROME1",
        patient_space=stack.patient_space,
    )


def _time_step(milliseconds: Sequence[float]) -> Step | None:
    step = step_of_times(milliseconds)
    return Step(step.size, "millisecond", step.times) if step else None


def _require_plain_frames(header: Any) -> None:
    """Refuse frames that are parts of one picture, or that hold several."""
    kinds = header.get("ImageType") or ()
    if header.get("SOPClassUID") == uid.VLWholeSlideMicroscopyImageStorage:
        if any(kind in kinds for kind in ("LABEL", "OVERVIEW", "THUMBNAIL")):
            raise ValueError("it is a slide's label or overview, which is never outlined")
        if frame_count(header) > 1:
            raise ValueError("it is a tiled DICOM slide; convert it to OME-TIFF or OME-Zarr")
    if "MOSAIC" in kinds:
        raise ValueError("it is a Siemens mosaic of slices; convert it to NIfTI")


def _values(frame: Frame, read_file: Callable[[Path], Any], in_grays: bool) -> np.ndarray:
    """Read a frame in its modality's own units: Hounsfield's for CT, and grays for a dose."""
    header = frame.header
    syntax = header.file_meta.TransferSyntaxUID
    # No frame of a deflated file can be reached without unpacking all of it.
    source = read_file(frame.path) if syntax == uid.DeflatedExplicitVRLittleEndian else frame.path
    plugin = dicom_jpeg.plugin_for(syntax)
    with reading(frame.path):
        if not pixels.get_decoder(syntax).is_available:
            raise ValueError(f"its compression, {syntax.name}, is not read; export it uncompressed")
        values = pixels.pixel_array(source, index=frame.index, decoding_plugin=plugin)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return pixels.apply_color_lut(values, header)
    if values.ndim == 3:
        return values
    if in_grays and (scaling := header.get("DoseGridScaling")):
        return values * float(scaling)
    return pixels.apply_modality_lut(values, frame.group("PixelValueTransformation"))
