"""The series of slices in a folder of DICOM files, whatever the files are called."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pydicom
from pydicom.misc import is_dicom

from topotrace.io.readers.dicom_frames import Frame, frame_count
from topotrace.io.readers.dicom_stacks import is_parallel


def image_header(path: Path) -> Any:
    """Return the header of a DICOM image, or None for any other file or a damaged one."""
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True) if is_dicom(path) else ()
    except Exception:  # pydicom raises many kinds; the file is named when it is left out or opened
        return None
    return header if "Rows" in header else None


def series_in(folder: Path) -> list[list[Frame]]:
    """List each set of two or more parallel slices of one series, in the scanner's order."""
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    headers = {path: image_header(path) for path in files if path.is_file()}
    slices = [Frame(path, header) for path, header in headers.items() if _is_slice(path, header)]
    stacks: dict[tuple[Any, ...], list[list[Frame]]] = defaultdict(list)
    for frame in sorted(slices, key=_numbers):
        header = frame.header
        alike = stacks[header.SeriesInstanceUID, header.Rows, header.Columns, frame.contrast]
        if parallel := next((stack for stack in alike if is_parallel(stack[0], frame)), None):
            parallel.append(frame)
        else:
            alike.append([frame])
    return [stack for alike in stacks.values() for stack in alike if len(stack) > 1]


def _is_slice(path: Path, header: Any) -> bool:
    if header is None or frame_count(header) > 1 or not header.get("SeriesInstanceUID"):
        return False
    return Frame(path, header).position is not None


def _numbers(frame: Frame) -> tuple[int, int]:
    return int(frame.header.get("SeriesNumber") or 0), int(frame.header.get("InstanceNumber") or 0)
